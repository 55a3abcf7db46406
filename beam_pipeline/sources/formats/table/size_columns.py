"""Finds and reads the columns that declare an image's width and height."""

from collections.abc import Collection
from typing import NamedTuple

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import quoted
from beam_pipeline.sources.formats.table.columns import TableColumns, mostly
from beam_pipeline.sources.text.cells import integer, is_missing


def find_size_columns(columns: TableColumns, taken: Collection[int] = ()) -> list[int]:
    """Returns the columns of the image's width and height, or nothing unless there are both."""
    size = []
    for side in ("width", "height"):
        named = columns.named(side, f"image{side}", f"img{side}", f"json{side}")
        candidates = [column for column in named if column not in taken]
        if not candidates:
            return []
        size.append(candidates[0])
    return size


class SizeColumns(NamedTuple):
    """The columns of the size in which a row's boxes or run lengths are measured."""

    width: int
    height: int

    def read(self, cells: list[str]) -> list[int] | None:
        """Returns a row's width and height, or None if it lacks one. Raises Rejected."""
        size = []
        for cell in (cells[self.width], cells[self.height]):
            side = 0 if is_missing(cell) else integer(cell)
            if side is None:
                raise Rejected(f"its width or height is {quoted(cell)}, not a number of pixels")
            size.append(side)
        # Labelling tools write 0 for a size that they failed to read.
        return size if all(size) else None


def whole_number_size_columns(columns: TableColumns) -> SizeColumns | None:
    """Returns the size's columns, unless they hold something else, such as lists for the boxes."""
    size = find_size_columns(columns)
    if size and all(mostly(_is_integer, columns.sampled(column)) for column in size):
        return SizeColumns(*size)
    return None


def _is_integer(cell: str) -> bool:
    return integer(cell) is not None
