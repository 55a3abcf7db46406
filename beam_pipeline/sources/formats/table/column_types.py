"""Infers the type of a table's column from all its cells: whole numbers, floats, text or lists."""

import math
import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from beam_pipeline.fields.columns import MISSING_INT
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.text.cells import MAX_FLOAT32, NumberParser, integer, is_missing
from beam_pipeline.sources.text.sheets import Typed, list_in

# Text such as +49, 007 or a very long number, which would lose something as a number.
_CODE = re.compile(r"\+.*|-?0[0-9].*|-?[0-9]{19,}")


class ColumnType(NamedTuple):
    """What the cells of a column hold."""

    item: type  # int, float or str
    is_list: bool


def cell_parser(columns: TableColumns, column: int, decimal: str | None) -> Callable[[str], Any]:
    """Returns a function that gives the value which a cell looks like, or None if missing."""
    table = columns.table
    whole = (cells[column] for _, cells in table.rows())
    numbers = NumberParser(columns.sampled(column), whole, table.delimiter, decimal)

    def parse(cell: str) -> Any:
        if isinstance(cell, Typed):
            return cell.value
        if is_missing(cell):
            return None
        if (values := list_in(cell)) is not None:
            return values
        if _CODE.fullmatch(cell):
            return cell
        try:
            if cell.lower() in ("inf", "-inf"):
                return float(cell)
            number = integer(cell)
            return numbers.read(cell) if number is None else number
        except ValueError:
            return cell

    return parse


def infer_types(
    columns: TableColumns, wanted: Collection[int], decimal: str | None
) -> dict[int, ColumnType]:
    """Returns the type of each of the `wanted` columns, after one pass over the table."""
    if not wanted:
        return {}
    parsers = {column: cell_parser(columns, column, decimal) for column in wanted}
    seen: dict[int, set[tuple[type | None, bool]]] = {column: set() for column in wanted}
    for column, counted_cells in columns.all_cells(wanted):
        for value in map(parsers[column], {cell for cell, _ in counted_cells}):
            if isinstance(value, list):
                seen[column].update((type_of(item), True) for item in value or [None])
            elif value is not None:
                seen[column].add((type_of(value), False))
    return {column: common_type(found) for column, found in seen.items()}


def type_of(value: Any) -> type | None:
    """Returns the type that can store a value, which is `object` if only its text can be stored."""
    if value is None:
        return None
    if isinstance(value, str):
        return str
    if isinstance(value, int) and MISSING_INT < value < 2**63:
        return int
    if isinstance(value, float) and not MAX_FLOAT32 < abs(value) < math.inf:
        return float
    return object


def common_type(seen: set[tuple[type | None, bool]]) -> ColumnType:
    """Returns the type that holds all items, given each one's type and whether it was in a list."""
    item_types = {item_type for item_type, _ in seen} - {None}
    in_lists = {is_list for _, is_list in seen}
    if len(in_lists) == 1:
        for candidate, holds in ((str, {str}), (int, {int}), (float, {int, float})):
            if item_types <= holds:
                return ColumnType(candidate, is_list=True in in_lists)
    return ColumnType(str, is_list=False)
