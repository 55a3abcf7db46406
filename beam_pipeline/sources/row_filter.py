"""Applies --where to the rows of any source.

A table compares its own cells, so that it can use columns that are not stored. Every other
condition is applied here, to what a row holds.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from beam_pipeline.core.conditions import Condition, is_absent
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, quoted, suggestion
from beam_pipeline.core.names import split_name
from beam_pipeline.core.vocabulary import fold
from beam_pipeline.fields.filtering import filtered, is_filtered
from beam_pipeline.fields.rows import Annotations, Row, SourceInfo, with_boxes
from beam_pipeline.sources.options import COMPARED, GROUP, NONE, LabelOptions

_Getter = Callable[[Row], Any]


@dataclass(frozen=True)
class RowFilter:
    """The conditions that a source has not applied itself. It can be pickled."""

    of_rows: tuple[tuple[Condition, _Getter], ...] = ()
    of_boxes: tuple[tuple[Condition, int], ...] = ()  # each with a position in `Box.fields`
    has_compared_columns: bool = False  # whether the rows have columns that are not to be stored

    def __bool__(self) -> bool:
        return bool(self.of_rows or self.of_boxes)

    def apply(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Yields every row. One that fails a condition is marked as filtered out."""
        for row in rows:
            if not is_filtered(row.problem):
                row = self._compared(Row(*row))
            yield _without_compared_columns(row) if self.has_compared_columns else row

    def _compared(self, row: Row) -> Row:
        for condition, value_of in self.of_rows:
            value = value_of(row)
            if row.problem and is_absent(value):
                continue  # the value may be what could not be read, so the row stays rejected
            if not condition.matches(value):
                return row._replace(problem=filtered(condition.cause))
        if row.problem or not (row.annotations and row.annotations.boxes):
            return row
        annotations = row.annotations
        for condition, field in self.of_boxes:
            boxes = enumerate(annotations.boxes)
            kept = [position for position, box in boxes if condition.matches(box.fields[field])]
            if not kept:
                return row._replace(problem=filtered(condition.cause))
            annotations = with_boxes(annotations, kept)
        return row._replace(annotations=annotations)


def row_filter_for(info: SourceInfo, options: LabelOptions) -> RowFilter:
    """Finds the column of each condition. Raises UsageError if the source lacks one."""
    getters = _getters(info)
    box_fields = list(info.box_fields) if info.boxes else []
    of_rows, of_boxes = [], []
    for condition in options.conditions:
        if condition in info.applied_conditions:
            continue
        name = _find(condition, [*getters, *box_fields], info, options)
        if name not in getters:
            of_boxes.append((condition, box_fields.index(name)))
            continue
        if getters[name] is _split:
            condition = replace(condition, value=split_name(condition.value, "--where"))
        of_rows.append((condition, getters[name]))
    has_compared = any(name.startswith(COMPARED) for name in info.columns)
    return RowFilter(tuple(of_rows), tuple(of_boxes), has_compared)


def without_compared_columns(info: SourceInfo) -> SourceInfo:
    """Returns `info` without the columns that a source delivers only for --where."""
    columns = {name: kind for name, kind in info.columns.items() if not name.startswith(COMPARED)}
    return info if len(columns) == len(info.columns) else replace(info, columns=columns)


def _without_compared_columns(row: Row) -> Row:
    if not (row.annotations and row.annotations.columns):
        return row
    given = row.annotations.columns
    columns = {name: value for name, value in given.items() if not name.startswith(COMPARED)}
    return row._replace(annotations=row.annotations._replace(columns=columns or None))


def _find(condition: Condition, names: list[str], info: SourceInfo, options: LabelOptions) -> str:
    """Returns the one of `names` that a condition means, in any case and punctuation."""
    wanted = condition.column
    if wanted in names:
        return wanted
    if alike := [name for name in names if fold(wanted) and fold(name) == fold(wanted)]:
        return alike[0]
    known = list(dict.fromkeys([*info.table_columns, *names]))
    advice = suggestion(wanted, known) or f" It has {listed(known, 50)}."
    if options.dataset and "where" not in options.dataset.given:
        advice += f" The condition is the dataset's. To take every row, give --where {NONE}."
    raise UsageError(
        f"--where {quoted(condition)}: the source is {info.description}, with no column "
        f"{quoted(wanted)}.{advice}"
    )


def _getters(info: SourceInfo) -> dict[str, _Getter]:
    """Returns, by name, a function that gives a row's value. A source's own names come first."""
    getters: dict[str, _Getter] = {}
    for name in info.columns:
        if name != GROUP:
            getters[name.removeprefix(COMPARED)] = partial(_column, name)
    if info.label_type in ("attributes", "number"):
        for position, name in enumerate(info.names):
            getters.setdefault(str(name), partial(_part_of_label, position))
    elif info.label_type:
        getters.setdefault("label", partial(_label, tuple(info.names)))
    if info.identity:
        getters.setdefault("identity", _identity)
    getters.setdefault("filename", _filename)
    getters.setdefault("split", _split)
    return getters


def _column(name: str, row: Row) -> Any:
    value = ((row.annotations or Annotations()).columns or {}).get(name)
    return value.tolist() if hasattr(value, "tolist") else value  # type: ignore[union-attr]


def _part_of_label(position: int, row: Row) -> Any:
    label: Any = row.label
    return None if label is None else label[position]


def _label(names: tuple[str, ...], row: Row) -> Any:
    label: Any = row.label
    is_position = hasattr(label, "__index__") and not hasattr(label, "__len__")
    return names[label] if is_position and 0 <= label < len(names) else label


def _identity(row: Row) -> int | None:
    return row.annotations.identity if row.annotations else None


def _filename(row: Row) -> str:
    return str(row.filename)


def _split(row: Row) -> str:
    return split_name(str(row.split or "train"), "--where")
