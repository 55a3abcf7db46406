"""Implements --keep-columns: infers each column's type from all its cells, and reads them by it."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial
from itertools import repeat
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.flags import as_flags
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.core.vocabulary import LABEL_NAMES
from beam_pipeline.fields.columns import MISSING_INT
from beam_pipeline.sources.formats.table.blocks import CountedCells
from beam_pipeline.sources.formats.table.column_types import (
    ColumnType,
    cell_parser,
    common_type,
    type_of,
)
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.formats.table.group_cells import cells_for_typing
from beam_pipeline.sources.options import ALL, GROUP, LabelOptions, split_column_type

_TYPE_WORDS = {int: "whole numbers", float: "floats", str: "text"}
_ITEM_TYPES = {"int64": int, "float32": float, "string": str}  # by dtype
_MISSING_AS = {int: str(MISSING_INT), float: "NaN"}
_GROUPED_NUMBER = re.compile(r"-?[1-9][0-9]{0,2}[,.][0-9]{3}")  # which may be a fraction too
_DECIMAL_ADVICE = "To read them as numbers, give --decimal point or --decimal comma."
_DIGITS = re.compile(r"[+-]?[0-9]{1,40}")
_FLOAT32_EXACT = 2**24  # up to here, a float32 holds every whole number


def only_kept_columns(columns: TableColumns, options: LabelOptions) -> set[int]:
    """Returns the columns that are kept, and so are not taken for labels.

    A column that is named like a label may be the label, even if it is kept as well.
    """
    return _asked_columns(columns, options).keys() - set(columns.named(*LABEL_NAMES))


def _asked_columns(columns: TableColumns, options: LabelOptions) -> dict[int, str]:
    """Returns the columns that --keep-columns and --group-column name, with their stored names."""
    asked = {column: name for column, name, _ in _items(columns, options)}
    if options.group_column:
        column = columns.find("--group-column", options.group_column)
        is_kept = ALL in (options.keep_columns or ())
        asked.setdefault(column, _default_name(columns, column) if is_kept else GROUP)
    return asked


def _items(columns: TableColumns, options: LabelOptions) -> Iterator[tuple[int, str, type | None]]:
    """Yields the column, the stored name and the asked type of each `NAME[=NEW][:TYPE]`."""
    for item in options.keep_columns or ():
        if item == ALL:
            continue
        # A column's own name may hold a `=` or a `:`.
        item, kind = (item, None) if item in columns.names else split_column_type(item)
        name, _, new_name = (item, "", "") if item in columns.names else item.partition("=")
        column = columns.find("--keep-columns", name.strip())
        yield column, new_name.strip() or _default_name(columns, column), kind


def _default_name(columns: TableColumns, column: int) -> str:
    if columns.table.header and columns.names[column]:
        return columns.names[column]
    return f"column_{column + 1}"


class KeptColumnsReader:
    """The columns whose values go with each row as they are. One named GROUP is not stored."""

    def __init__(
        self, columns: TableColumns, options: LabelOptions, used: Collection[int | None]
    ) -> None:
        """Chooses the columns, and infers their types. Raises UsageError.

        Args:
            columns: The table's columns.
            options: The user's options.
            used: The columns that have another role, which `--keep-columns all` leaves out.
        """
        self._columns, self._options = columns, options
        self.names: dict[int, str] = {}  # the stored name of each column
        if ALL in (options.keep_columns or ()):
            unused = (i for i in range(len(columns.names)) if i not in used)
            self.names = {column: _default_name(columns, column) for column in unused}
        self.names |= _asked_columns(columns, options)
        if twice := [name for name, count in Counter(self.names.values()).items() if count > 1]:
            raise UsageError(
                f"--keep-columns: {columns.file} has two columns named {quoted(twice[0])}. "
                "Rename one by its number, as in --keep-columns all,3=other."
            )
        self._stores_nothing = list(self.names.values()) == [GROUP]
        self._missing_counts = Counter[int]()  # by column
        given_types = {column: kind for column, _, kind in _items(columns, options) if kind}
        self._asked_types = self._types_asked_of_dataset() | given_types
        self._required_types = self._types_in_dataset()
        self._types = self._infer_types() if self.names else {}

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the parsers, which are closures. Each process makes its own."""
        return {name: value for name, value in vars(self).items() if name != "_parsers"}

    @cached_property
    def _parsers(self) -> dict[int, Callable[[str], Any]]:
        parsers = {
            column: cell_parser(self._columns, column, self._options.decimal)
            for column in self.names
        }
        for column, kind in self._asked_types.items():
            if kind is not str:
                parsers[column] = partial(_parsed_as_number, parsers[column])
        return parsers

    def _types_in_dataset(self) -> dict[int, ColumnType]:
        """Returns the types of the columns that the dataset in OUTPUT has already."""
        specs = self._options.dataset.columns if self._options.dataset else {}
        return {
            column: ColumnType(_ITEM_TYPES[specs[name].dtype], is_list=bool(specs[name].shape))
            for column, name in self.names.items()
            if name in specs and specs[name].dtype in _ITEM_TYPES
        }

    def _types_asked_of_dataset(self) -> dict[int, type]:
        """Returns the types that --keep-columns has chosen for the dataset in OUTPUT."""
        dataset = self._options.dataset
        items = map(split_column_type, (dataset and dataset.recorded("keep_columns")) or ())
        by_name = {item.rpartition("=")[2]: kind for item, kind in items if kind}
        return {column: by_name[name] for column, name in self.names.items() if name in by_name}

    def _check_fits(self, column: int, cell: str, value: Any) -> None:
        """Raises UsageError if a value lacks the type that --keep-columns or the dataset sets."""
        if asked := self._asked_types.get(column):
            is_list = isinstance(value, list) and asked is not str
            if not _fits(value, ColumnType(asked, is_list)):
                is_ambiguous = isinstance(value, str) and _GROUPED_NUMBER.fullmatch(value)
                advice = _DECIMAL_ADVICE if is_ambiguous else "Fix or empty that cell."
                raise UsageError(
                    f"{self._describe_cell(column, cell)}, which --keep-columns asks to store as "
                    f"{_TYPE_WORDS[asked]}. {advice}"
                )
        required = self._required_types.get(column)
        if required is not None and not _fits(value, required):
            raise UsageError(
                f"{self._describe_cell(column, cell)}, which the dataset stores as "
                f"{_words_for(required)}. Fix or empty that cell, or convert anew with --overwrite."
            )

    def _describe_cell(self, column: int, cell: str) -> str:
        columns = self._columns
        return f"{columns.file} has {quoted(cell)} in the column {quoted(columns.names[column])}"

    @property
    def only_group_column(self) -> int | None:
        """The column of --group-column, if it is the only one and is not stored."""
        return next(iter(self.names)) if self._stores_nothing else None

    def _cells_to_type(self) -> Iterator[tuple[int, CountedCells]]:
        """Yields what `all_cells` does. Of a column that is not stored, fewer cells will do."""
        table, column = self._columns.table, self.only_group_column
        if column is None or not table.parts:
            yield from self._columns.all_cells(self.names)
        else:
            yield from (
                (column, zip(cells, repeat(1))) for cells in cells_for_typing(table, column)
            )

    def _infer_types(self) -> dict[int, ColumnType]:
        """Returns each column's type. It counts the missing cells too, and warns of rounding."""
        seen: dict[int, set[tuple[type | None, bool]]] = {column: set() for column in self.names}
        with_large_numbers, with_words = set(), set()
        grouped_numbers: dict[int, str] = {}  # an example for each column that has any
        for column, counted_cells in self._cells_to_type():
            parse = self._parsers[column]
            for cell, count in counted_cells:
                value = parse(cell)
                if value is None:
                    self._missing_counts[column] += count
                    continue
                self._check_fits(column, cell, value)
                if isinstance(value, str):
                    if _GROUPED_NUMBER.fullmatch(value):
                        grouped_numbers.setdefault(column, value)
                    else:
                        with_words.add(column)
                is_list = isinstance(value, list)
                items = value if is_list else [value]
                for item in items or [None]:  # an empty list still shows a column of lists
                    item_type = type_of(item)
                    seen[column].add((item_type, is_list))
                    if item_type in (int, float) and _FLOAT32_EXACT < abs(item) < math.inf:
                        with_large_numbers.add(column)
                if self._stores_nothing and (str, False) in seen[column]:
                    return {column: ColumnType(str, is_list=False)}  # whatever else it holds
        types = {column: common_type(found) for column, found in seen.items()}
        for column, kind in self._asked_types.items():
            is_list = kind is not str and any(is_list for _, is_list in seen[column])
            types[column] = ColumnType(kind, is_list)
        types |= self._required_types
        self._warn_of_types(
            types, {i: one for i, one in grouped_numbers.items() if i not in with_words}
        )
        if rounded := [self.names[i] for i in sorted(with_large_numbers) if types[i].item is float]:
            log.warning(
                f"Floats keep about 7 digits, so large values of {listed(rounded)} are rounded."
            )
        return types

    def _option_with(self, column: int, new_item: str) -> str:
        """Returns the user's --keep-columns, with a new item for one column."""
        given = list(self._options.keep_columns or ())
        named = [item for item in given if item != ALL]
        items = [ALL] if ALL in given else []
        for item, (other, _, _) in zip(named, _items(self._columns, self._options), strict=True):
            items.append(new_item if other == column else item)
        return as_flags({"keep_columns": items if new_item in items else [*items, new_item]})

    def _warn_of_types(self, types: dict[int, ColumnType], grouped_numbers: dict[int, str]) -> None:
        """Warns of the inferred types that would mislead a model."""
        for column in self.stored:
            if column in self._asked_types or column in self._required_types:
                continue
            own, name = self._columns.names[column] or str(column + 1), self.names[column]
            item = own if own == name else f"{own}={name}"
            if types[column] == (int, False) and (missing := self._missing_counts[column]):
                log.warning(
                    f"The column {quoted(name)} has whole numbers, so its "
                    f"{counted(missing, 'missing value')} will be {MISSING_INT}. For NaN in their "
                    f"place, give {self._option_with(column, f'{item}:float')}."
                )
            elif column in grouped_numbers and not self._options.decimal:
                log.warning(
                    f"The column {quoted(name)} is kept as text, for numbers such as "
                    f"{quoted(grouped_numbers[column])}. {_DECIMAL_ADVICE}"
                )

    @property
    def types(self) -> dict[str, Any]:
        """Each column's type by its stored name, as `SourceInfo.columns` has it."""
        return {
            self.names[column]: list[item] if is_list else item  # type: ignore[valid-type]
            for column, (item, is_list) in self._types.items()
        }

    @property
    def stored(self) -> list[int]:
        """The columns that the records hold."""
        return [column for column, name in self.names.items() if name != GROUP]

    def summary_lines(self) -> list[str]:
        """Returns the line of the source summary on the stored columns, if there are any."""
        if not self.stored:
            return []
        return [f"Kept: {listed(list(map(self._describe, self.stored)), 200)}."]

    def _describe(self, column: int) -> str:
        item, is_list = self._types[column]
        words = _words_for(self._types[column])
        missing_as = "[]" if is_list else _MISSING_AS.get(item)
        if self._missing_counts[column] and missing_as:
            words += f"; {self._missing_counts[column]:,} missing, as {missing_as}"
        return f"{self.names[column]} ({words})"

    def resolved_options(self) -> dict[str, Any]:
        """Returns --keep-columns and --group-column, with names in place of `all` and numbers."""
        resolved: dict[str, Any] = {}
        if self.stored:
            resolved["keep_columns"] = list(map(self._option_item, self.stored))
        if group := self._options.group_column:
            column = self._columns.find("--group-column", group)
            resolved["group_column"] = self._name_or_number(column)
        return resolved

    def _option_item(self, column: int) -> str:
        """Returns the `NAME[=NEW][:TYPE]` by which --keep-columns stores a column in this way."""
        item = self._name_or_number(column)
        if self.names[column] != item:
            item += f"={self.names[column]}"
        if column in self._asked_types:
            item += f":{self._asked_types[column].__name__}"
        return item

    def _name_or_number(self, column: int) -> str:
        """Returns a column's name in the table, or its number if that name is not unique."""
        name = self._columns.names[column]
        return name if name and self._columns.names.count(name) == 1 else str(column + 1)

    def roles(self) -> dict[str, list[int]]:
        """Returns its columns as `TableColumns.summary_lines` takes them."""
        groups = [column for column, name in self.names.items() if name == GROUP]
        return {"groups": groups, "kept values": self.stored}

    def read(self, cells: Sequence[str]) -> dict[str, Any]:
        """Returns a row's values by their stored names."""
        return {self.names[column]: self.value_of(column, cells[column]) for column in self._types}

    def value_of(self, column: int, cell: str) -> Any:
        """Returns a cell's value under the type of its column."""
        item, is_list = self._types[column]
        value = str(cell) if item is str and not is_list else self._parsers[column](cell)
        is_chosen = column in self._required_types or column in self._asked_types
        return _as_whole(value) if item is int and is_chosen else value


def _parsed_as_number(parse: Callable[[str], Any], cell: str) -> Any:
    """Parses a cell of a column that is to hold numbers, where 007 and +49 are such too."""
    value = parse(cell)
    return int(value) if isinstance(value, str) and _DIGITS.fullmatch(value) else value


def _words_for(column_type: ColumnType) -> str:
    words = _TYPE_WORDS[column_type.item]
    return f"lists of {words}" if column_type.is_list else words


def _as_whole(value: Any) -> Any:
    """Returns a float such as 70.0 as an int, in a list too, and any other value as it is."""
    if isinstance(value, list):
        return list(map(_as_whole, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _fits(value: Any, column_type: ColumnType) -> bool:
    """Returns whether a column of this type can store a value that is not missing."""
    item, is_list = column_type
    if item is str and not is_list:
        return True  # any cell is text
    if isinstance(value, list) != is_list:
        return False
    if item is int:
        value = _as_whole(value)
    allowed = {None, item, int} if item is float else {None, item}
    return all(type_of(one) in allowed for one in (value if is_list else [value]))
