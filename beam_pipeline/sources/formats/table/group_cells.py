"""Reads a table's --group-column a whole column at a time, where no other column is kept.

This is a measured hot path. It gives the same digests as `noting_groups` does row by row.
"""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

from beam_pipeline.sources.formats.table.fast_columns import grid_of
from beam_pipeline.sources.formats.table.spec import TableSpec
from beam_pipeline.sources.listing.group_column import group_digests, group_number, group_text

# Lines that are empty, or hold a whole number that reads the same in a column of any type.
_PLAIN_NUMBERS = re.compile(r"(?:(?:[1-9][0-9]{0,17}|0|)\n)*+")


def are_plain_numbers(cells: Collection[str]) -> bool:
    """Returns whether every cell is empty, or a number whose text is that of its group."""
    lines = "\n".join(cells) + "\n"
    return lines.count("\n") == len(cells) and _PLAIN_NUMBERS.fullmatch(lines) is not None


def cells_for_typing(table: TableSpec, column: int) -> Iterator[list[str]]:
    """Yields, for each partition of a text table, enough cells to show a column's type."""
    for part in map(table.within, table.parts):
        grid = grid_of(part)
        cells = grid.column(column) if grid else [row[column] for _, row in part.rows()]
        if are_plain_numbers(cells):
            yield [max(cells, key=len)]
        else:
            yield list(dict.fromkeys(cells))


def read_groups(
    cells: list[str], value_of: Callable[[str], Any], with_numbers: bool
) -> tuple[dict[int, int], dict[int, int]]:
    """Returns the `groups` and, if asked to, the `group_numbers` of a RowBatch with these cells."""
    distinct = list(dict.fromkeys(cells))
    texts = distinct
    if not are_plain_numbers(distinct):
        texts = list(map(group_text, map(value_of, distinct)))
    digests = keys = group_digests(texts)
    if len(distinct) < len(cells):
        keys = list(map(dict(zip(distinct, digests, strict=True)).__getitem__, cells))
    groups = dict(enumerate(keys))
    if "" in texts:
        (empty,) = group_digests([""])
        groups = {row: key for row, key in groups.items() if key != empty}
    if not with_numbers:
        return groups, {}
    numbers = zip(digests, map(group_number, texts), strict=True)
    return groups, {digest: number for digest, number in numbers if number is not None}
