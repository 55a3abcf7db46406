"""Presents blocks of typed columns as a table, so that they are read as any other table is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from beam_pipeline.core.errors import UsageError
from beam_pipeline.sources.detect.image_cells import ImageTest
from beam_pipeline.sources.formats.table.blocks import Block, StoredBlock, check_key_count
from beam_pipeline.sources.formats.table.fast_columns import Grid
from beam_pipeline.sources.formats.table.spec import TableSpec
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.text.sheets import Cells, Sheet


@dataclass(frozen=True, kw_only=True)
class BlockSheet(Sheet):
    """A sheet whose rows are in stored blocks. It holds one block in memory at a time."""

    header: Sequence[str]  # the key of each column
    blocks: Sequence[StoredBlock]

    def all_rows(self) -> Iterator[Cells]:
        for stored in self.blocks:
            block = stored.load()
            for line, *cells in zip(block.lines, *map(block.cells, self.header), strict=True):
                yield line, cells

    def keeps_all_rows(self, stored: StoredBlock) -> bool:
        """Returns whether each row of a block is surely a row of the table."""
        return stored.summary.key_without_skips == self.header[0]

    def with_only(self, stored: StoredBlock, block: Block) -> "BlockSheet":
        """Returns the sheet of one block, which the caller has loaded from `stored`."""
        return replace(self, blocks=[replace(stored, load=lambda: block)])

    def grid(self) -> Grid | None:
        """Returns the whole columns of a sheet of one block, unless a row may be skipped."""
        (stored,) = self.blocks
        return _BlockGrid(stored.load(), self.header) if self.keeps_all_rows(stored) else None


class _BlockGrid(Grid):
    def __init__(self, block: Block, header: Sequence[str]) -> None:
        self._block, self._header = block, header

    def raw(self, column: int) -> list[str]:
        return self._block.texts(self._header[column])


def refuse_header_line(options: LabelOptions, kind: str) -> None:
    """Raises UsageError for --header-line, since the keys of the rows are the header."""
    if options.header_line is not None:
        raise UsageError(f"--header-line does not apply to {kind}.")


def table_of_blocks(
    path: str,
    blocks: Sequence[StoredBlock],
    options: LabelOptions,
    kind: str,
    members: Sequence[str] = (),
    unit: str = "line",
) -> TableSpec:
    """Returns the table whose columns are the keys of these blocks. It loads none of them.

    Args:
        path: The file of the rows, or with `members`, their folder.
        blocks: The rows, in order.
        options: The user's options.
        kind: What the source summary calls the table.
        members: The files that the rows come from, if there may be several.
        unit: What messages call a row of those files.
    """
    keys = dict.fromkeys(key for block in blocks for key in block.summary.keys)
    check_key_count(keys)
    # `objects: []` gives the key `objects`, where other rows give `objects.bbox` and the like.
    parents = {key.rpartition(".")[0] for key in keys}
    header = [key for key in keys if key not in parents or not key]
    sheet = BlockSheet(
        path, "utf-8", header=header, blocks=blocks, kind=kind, members=members, unit=unit
    )
    return TableSpec(
        file=sheet,
        delimiter="\t",
        width=len(header),
        header=header,
        header_line=0,
        start=0,
        count=None,
        is_image=ImageTest(f"{path}/." if members else path, options.images),
        skipped={},
    )
