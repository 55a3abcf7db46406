"""--keep-columns: tells each column's type from all its cells, and reads them by it."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, log, quoted
from beam_pipeline.fields.columns import MISSING_INT
from beam_pipeline.sources.formats.table.cells import NumberParser, integer, is_missing
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.options import ALL, GROUP, LabelOptions
from beam_pipeline.sources.text.sheets import Typed, list_in

_CODE = re.compile(r"\+.*|-?0[0-9].*|-?[0-9]{19,}")  # as a number, it would lose something
_WORDS = {int: "whole numbers", float: "floats", str: "text"}
_MISSING = {int: str(MISSING_INT), float: "NaN"}
_EXACT = 2**24  # up to here, a float32 holds every whole number


def asked_columns(columns: TableColumns, options: LabelOptions) -> dict[int, str]:
    """Those that are named, each with the name to store it under."""
    asked = {}
    for item in (item for item in options.keep_columns or () if item != ALL):
        old, new = (item, "") if item in columns.names else item.partition("=")[::2]
        column = columns.find("--keep-columns", old.strip())
        asked[column] = new.strip() or _own_name(columns, column)
    if options.group_column:
        column = columns.find("--group-column", options.group_column)
        is_kept = ALL in (options.keep_columns or ())
        asked.setdefault(column, _own_name(columns, column) if is_kept else GROUP)
    return asked


def _own_name(columns: TableColumns, column: int) -> str:
    return (columns.table.header and columns.names[column]) or f"column_{column + 1}"


class Kept:
    def __init__(
        self, columns: TableColumns, options: LabelOptions, used: Collection[int | None]
    ) -> None:
        self._columns, self._decimal = columns, options.decimal
        rest = [i for i in range(len(columns.names)) if i not in used]
        every = {i: _own_name(columns, i) for i in rest if ALL in (options.keep_columns or ())}
        self.names = every | asked_columns(columns, options)
        if twice := [name for name, count in Counter(self.names.values()).items() if count > 1]:
            raise UsageError(
                f"--keep-columns: {columns.file} has two columns named {quoted(twice[0])}. "
                "Rename one by its number, as in --keep-columns all,3=other."
            )
        self._forms: dict[int, tuple[type, bool]] = {}  # a type, and whether of a list
        self._gaps = Counter[int]()
        if self.names:
            self._tell_types()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_parsers"}

    @cached_property
    def _parsers(self) -> dict[int, Callable[[str], Any]]:
        return {column: self._parser(column) for column in self.names}

    def _parser(self, column: int) -> Callable[[str], Any]:
        """Gives a cell's value as it looks by itself, or None."""
        table = self._columns.table
        whole = (cells[column] for _, cells in table.rows())
        numbers = NumberParser(self._columns.sampled(column), whole, table.delimiter, self._decimal)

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
                return numbers.read(cell) if (number := integer(cell)) is None else number
            except ValueError:
                return cell

        return parse

    def _tell_types(self) -> None:
        seen: dict[int, set[tuple[type | None, bool]]] = {column: set() for column in self.names}
        large = set()
        for _, cells in self._columns.table.rows():
            for column, parse in self._parsers.items():
                if (value := parse(cells[column])) is None:
                    self._gaps[column] += 1
                    continue
                is_list = isinstance(value, list)
                for one in (value or [None]) if is_list else [value]:
                    seen[column].add((kind := _type_of(one), is_list))
                    if kind in (int, float) and _EXACT < abs(one) < math.inf:
                        large.add(column)
        self._forms = {column: _common(forms) for column, forms in seen.items()}
        if rounded := [self.names[i] for i in sorted(large) if self._forms[i][0] is float]:
            log.warning(
                f"Floats keep about 7 digits, so large values of {listed(rounded)} are rounded."
            )

    @property
    def types(self) -> dict[str, Any]:
        return {
            self.names[column]: list[kind] if is_list else kind  # type: ignore[valid-type]
            for column, (kind, is_list) in self._forms.items()
        }

    def reading(self) -> list[str]:
        def described(column: int) -> str:
            kind, is_list = self._forms[column]
            words = "lists of " * is_list + _WORDS[kind]
            if self._gaps[column] and (is_list or kind in _MISSING):
                words += (
                    f"; {self._gaps[column]:,} missing, as {'[]' if is_list else _MISSING[kind]}"
                )
            return f"{self.names[column]} ({words})"

        return [f"Kept: {listed([*map(described, self.stored)], 200)}."] if self.stored else []

    @property
    def stored(self) -> list[int]:
        return [column for column, name in self.names.items() if name != GROUP]

    def roles(self) -> dict[str, list[int]]:
        groups = [column for column, name in self.names.items() if name == GROUP]
        return {"groups": groups, "kept values": self.stored}

    def read(self, cells: Sequence[str]) -> dict[str, Any]:
        values = {}
        for column, (kind, is_list) in self._forms.items():
            cell = cells[column]
            value = str(cell) if kind is str and not is_list else self._parsers[column](cell)
            values[self.names[column]] = value
        return values


def _type_of(value: Any) -> type | None:
    """`object` for what only its text can hold."""
    if value is None or isinstance(value, str):
        return value if value is None else str
    if isinstance(value, int) and MISSING_INT < value < 2**63:
        return int
    is_float = isinstance(value, float) and not 3.4e38 < abs(value) < math.inf
    return float if is_float else object


def _common(forms: set[tuple[type | None, bool]]) -> tuple[type, bool]:
    kinds, lists = {kind for kind, _ in forms} - {None}, {is_list for _, is_list in forms}
    if len(lists) == 1:
        for kind, within in ((str, {str}), (int, {int}), (float, {int, float})):
            if kinds <= within:
                return kind, True in lists
    return str, False
