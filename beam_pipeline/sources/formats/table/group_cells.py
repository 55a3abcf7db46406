"""Reads a table's --group-column a whole column at a time, where no other column is kept.

This is a measured hot path. It gives the same digests as `noting_groups` does row by row.
"""

from collections.abc import Callable, Iterator
from typing import Any

from beam_pipeline.sources.formats.table.fast_columns import grid_of
from beam_pipeline.sources.formats.table.spec import TableSpec
from beam_pipeline.sources.listing.group_column import group_digest, group_number, group_text

_MOST_PLAIN_DIGITS = 18


def _is_plain_number(cell: str) -> bool:
    """Returns whether a cell is a whole number that reads the same in a column of any type."""
    is_digits = cell.isdigit() and cell.isascii()
    return is_digits and cell[0] != "0" and len(cell) <= _MOST_PLAIN_DIGITS


def are_plain_numbers(cells: list[str]) -> bool:
    """Returns whether every cell that is not empty reads the same in a column of any type."""
    return all(map(_is_plain_number, set(cells) - {"", "0"}))


def cells_for_typing(table: TableSpec, column: int) -> Iterator[list[str]]:
    """Yields, for each partition of a text table, enough cells to show a column's type."""
    for part in map(table.within, table.parts):
        grid = grid_of(part)
        cells = set(grid.column(column) if grid else (row[column] for _, row in part.rows()))
        numbers = set(filter(_is_plain_number, cells))
        yield [*cells - numbers, max(numbers, key=int, default="")]


def read_groups(
    cells: list[str], value_of: Callable[[str], Any], with_numbers: bool
) -> tuple[dict[int, int], dict[int, int]]:
    """Returns the `groups` and, if asked to, the `group_numbers` of a RowBatch with these cells."""
    digests, numbers = {}, {}
    for cell in set(cells):
        if text := cell if _is_plain_number(cell) else group_text(value_of(cell)):
            digests[cell] = group_digest(text)
            if with_numbers and (number := group_number(text)) is not None:
                numbers[digests[cell]] = number
    return {row: digests[cell] for row, cell in enumerate(cells) if cell in digests}, numbers
