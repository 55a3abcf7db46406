"""Reads a part of a table as whole columns, where every line of it is an ordinary row.

It is several times faster than `TableSpec.rows`, and gives up on whatever that would skip,
refuse or repair. Only a line of empty cells, which is no row there, stays one here.
"""

import csv
from collections.abc import Callable
from itertools import chain

from beam_pipeline.core import limits
from beam_pipeline.sources.formats.table.spec import COMMENT_MARKS, TOTALS, TableSpec
from beam_pipeline.sources.text.text_file import LINE_LITTER

_ROW_END = "\0"


class Grid:
    def __init__(self, cells: list[str], width: int, stride: int) -> None:
        self._cells, self._width, self._stride = cells, width, stride

    def raw(self, column: int) -> list[str]:
        """Perhaps with spaces around each cell."""
        return self._cells[column % self._width :: self._stride]

    def column(self, column: int) -> list[str]:
        return list(map(str.strip, self.raw(column)))


def grid_of(table: TableSpec) -> Grid | None:
    if (text := plain_text(table)) is None or (grid := _cells(text, table)) is None:
        return None
    is_list, header = table.delimiter is None, table.header
    if is_list and table.width > 1 and "." in "".join(grid.raw(1)):  # it may be the path's end
        return None
    at = -1 if is_list else 0
    if header and header[at] in text and header[at] in grid.column(at):
        return None
    return None if is_skippable(text, lambda: grid.column(0)) else grid


def is_skippable(text: str, first_cells: Callable[[], list[str]]) -> bool:
    """Whether a line may be a comment or a total. `text` holds the first cells."""
    if not any(mark[0] in text for mark in COMMENT_MARKS) and "total" not in text.lower():
        return False
    return any(cell.startswith(COMMENT_MARKS) or cell.lower() in TOTALS for cell in first_cells())


def plain_text(table: TableSpec) -> str | None:
    """The lines from the first row on, without the last line ending."""
    above = max(0, table.start - table.file.first_line)
    try:
        *skipped, text = table.file.text().split("\n", above)
    except UnicodeError:
        return None
    text, half = text.lstrip(LINE_LITTER).rstrip("\n"), limits.MAX_LINE_CHARS // 2
    is_long = any(text.find("\n", at, at + half) < 0 for at in range(0, len(text) - half, half))
    is_odd = any(mark in text for mark in LINE_LITTER + _ROW_END)
    return None if len(skipped) < above or is_long or is_odd or not text else text


def _cells(text: str, table: TableSpec) -> Grid | None:
    delimiter, width, count = table.delimiter, table.width, text.count("\n") + 1
    if delimiter == " " or (delimiter and '"' in text):
        try:
            rows = list(csv.reader(text.split("\n"), delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            return None
        is_even = len(rows) == count and set(map(len, rows)) == {width}
        return Grid(list(chain.from_iterable(rows)), width, width) if is_even else None
    gap = delimiter or " "
    cells = text.replace("\n", gap + _ROW_END + gap).split(delimiter)
    ends = cells[width :: width + 1]
    is_even = len(cells) == count * (width + 1) - 1 and ends.count(_ROW_END) == count - 1
    return Grid(cells, width, width + 1) if is_even else None
