"""Reads a partition of a table as whole columns, provided that every line is an ordinary row.

This is a measured hot path, several times faster than `TableSpec.rows`, because it runs no Python
code for each row:

1. Take the partition's text as one string (`plain_text`).
2. Split it into one flat list of cells, and check that each line gave the same number of them.
3. Check that no line is a header, a comment or a total.

A column is then a slice of that list. The result is None wherever `TableSpec.rows` would skip,
refuse or repair a line, and the caller falls back on that. The one difference is a line of empty
cells, which is skipped there but stays a row here.
"""

import csv
from collections.abc import Callable
from itertools import chain

from beam_pipeline.core import limits
from beam_pipeline.sources.formats.table.spec import (
    COMMENT_MARKS,
    TableSpec,
    may_start_skipped_line,
)
from beam_pipeline.sources.text.text_file import LINE_LITTER

_ROW_END = "\0"  # an extra cell that marks where a line ended


class Grid:
    """The cells of a partition, row after row in one list.

    A row has `width` cells, and the next one starts `stride` cells after it starts.
    """

    def __init__(self, cells: list[str], width: int, stride: int) -> None:
        self._cells = cells
        self._width = width
        self._stride = stride

    def raw(self, column: int) -> list[str]:
        """Returns a column's cells, which may have spaces around them. Column -1 is the last."""
        return self._cells[column % self._width :: self._stride]

    def column(self, column: int) -> list[str]:
        """Returns a column's cells, without spaces around them."""
        return list(map(str.strip, self.raw(column)))


def grid_of(table: TableSpec) -> Grid | None:
    """Returns the cells of a partition, or None if its lines must be read one by one."""
    text = plain_text(table)
    if text is None:
        return None
    needs_csv_parser = table.delimiter == " " or (table.delimiter and '"' in text)
    grid = _parse_as_csv(text, table) if needs_csv_parser else _split_at_delimiter(text, table)
    if grid is None:
        return None

    is_list = table.delimiter is None
    if is_list and table.width > 1 and "." in "".join(grid.raw(1)):
        return None  # the second word may be the end of a path that holds a space
    if table.header:
        column = -1 if is_list else 0  # a list's header may lack a name for its first column
        name = table.header[column]
        if name in text and name in grid.column(column):  # the first test is the cheaper one
            return None  # the header may be repeated
    if has_comment_or_total(text, lambda: grid.column(0)):
        return None
    return grid


def has_comment_or_total(text: str, first_cells: Callable[[], list[str]]) -> bool:
    """Returns whether any line may be a comment or a total.

    Args:
        text: Any text that includes each line's first cell. Searching it decides most cases.
        first_cells: Returns each line's first cell. It is called only if that search finds a mark.
    """
    if not any(mark[0] in text for mark in COMMENT_MARKS) and "total" not in text.lower():
        return False
    return may_start_skipped_line(first_cells())


def plain_text(table: TableSpec) -> str | None:
    """Returns a partition's text from its first row on, without the last line break.

    Returns None if the text is empty, cannot be decoded, may have too long a line, or holds a
    character that needs care.
    """
    lines_above = max(0, table.start - table.file.first_line)
    try:
        *skipped, text = table.file.text().split("\n", lines_above)
    except UnicodeError:
        return None
    text = text.lstrip(LINE_LITTER).rstrip("\n")
    if len(skipped) < lines_above or not text:
        return None
    if _may_have_long_line(text) or any(mark in text for mark in LINE_LITTER + _ROW_END):
        return None
    return text


def _may_have_long_line(text: str) -> bool:
    """Returns whether a line may exceed the limit, without measuring each line.

    Such a line covers a whole window of half the limit, so it is enough to find a line break in
    each window.
    """
    window = limits.MAX_LINE_CHARS // 2
    starts = range(0, len(text) - window, window)
    return any(text.find("\n", start, start + window) < 0 for start in starts)


def _parse_as_csv(text: str, table: TableSpec) -> Grid | None:
    """Splits text that has quotes or runs of spaces. Returns None unless each line is a row."""
    lines = text.split("\n")
    try:
        rows = list(csv.reader(lines, delimiter=table.delimiter or " ", skipinitialspace=True))
    except csv.Error:
        return None
    if len(rows) != len(lines) or set(map(len, rows)) != {table.width}:
        return None
    return Grid(list(chain.from_iterable(rows)), table.width, stride=table.width)


def _split_at_delimiter(text: str, table: TableSpec) -> Grid | None:
    """Splits text by one call of `str.split`. Returns None unless each line has the table's width.

    Each line break first becomes a cell of its own. If all lines have the right number of cells,
    those marks are evenly spaced, and one slice finds them all.
    """
    separator = table.delimiter or " "
    cells = text.replace("\n", separator + _ROW_END + separator).split(table.delimiter)
    line_count = text.count("\n") + 1
    stride = table.width + 1
    if len(cells) != line_count * stride - 1:  # the last line has no mark
        return None
    if cells[table.width :: stride].count(_ROW_END) != line_count - 1:
        return None
    return Grid(cells, table.width, stride)
