"""Applies --where to a table's cells, each by the type of its column, stored or not."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

from beam_pipeline.core.conditions import Condition
from beam_pipeline.fields.filtering import filtered
from beam_pipeline.fields.rows import SourceInfo
from beam_pipeline.sources.formats.table.column_types import cell_parser, infer_types
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.formats.table.dataset_columns import has_column
from beam_pipeline.sources.options import LabelOptions

_REMEMBERED_CELLS = 4096


class TableConditions:
    """The conditions whose columns a table has. It is false if there are none.

    Args:
        class_names: For each column of class numbers, their names, which a condition may use.
    """

    def __init__(
        self,
        columns: TableColumns,
        options: LabelOptions,
        class_names: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self._columns, self._decimal = columns, options.decimal
        self._class_names = class_names or {}
        self._column_of = {
            condition: columns.find("--where", condition.column)
            for condition in options.conditions
            if has_column(columns, condition.column)
        }
        self._types = infer_types(columns, set(self._column_of.values()), options.decimal)

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the tests, which are closures. Each process makes its own."""
        return {name: value for name, value in vars(self).items() if name != "_tests"}

    def __bool__(self) -> bool:
        return bool(self._column_of)

    def roles(self) -> dict[str, list[int | None]]:
        """Returns its columns as `TableColumns.summary_lines` takes them."""
        return {"conditions": list(dict.fromkeys(self._column_of.values()))}

    def described(self, info: SourceInfo) -> SourceInfo:
        """Returns a copy of the table's `info` that says which conditions are applied already."""
        names = tuple(filter(None, self._columns.names))
        return replace(info, applied_conditions=tuple(self._column_of), table_columns=names)

    def problem_of(self, cells: Sequence[str]) -> str | None:
        """Returns the mark of a row that is filtered out, or None if it passes."""
        for condition, column, passes in self._tests:
            if not passes(cells[column]):
                return filtered(condition.cause)
        return None

    @cached_property
    def _tests(self) -> list[tuple[Condition, int, Callable[[str], bool]]]:
        return [(one, column, self._test(one, column)) for one, column in self._column_of.items()]

    def _test(self, condition: Condition, column: int) -> Callable[[str], bool]:
        names = self._class_names.get(self._columns.names[column], ())
        if condition.value in names:
            condition = replace(condition, value=str(names.index(condition.value)))
        item, is_list = self._types[column]
        parse = cell_parser(self._columns, column, self._decimal)

        def passes(cell: str) -> bool:
            if item is str and not is_list:
                return parse(cell) is not None and condition.matches(str(cell))
            return condition.matches(parse(cell))

        # Typed cells of one column that are equal as text also have equal values.
        return lru_cache(_REMEMBERED_CELLS, typed=True)(passes)
