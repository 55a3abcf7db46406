"""A source as parts: some thousand checked rows each, which any process can read alone."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.core.names import split_name
from beam_pipeline.fields.catalog import Schema
from beam_pipeline.fields.label import Label, label_of
from beam_pipeline.fields.registry import KINDS
from beam_pipeline.fields.rows import Annotations, Row, RowBatch, SourceInfo

_SHARED_LABELS = 1 << 16


@runtime_checkable
class Partitioned(Protocol):
    """A source that pickles, and knows its parts: byte ranges of a list, or groups of files."""

    def parts(self) -> Sequence[Any]:
        """Nothing if it must be read through `rows` after all."""

    def read_partition(self, part: Any) -> tuple[RowBatch | Iterable[Row], Any]:
        """Its rows, which as columns are checked already, and its remarks on them."""

    def finish(self, remarks: Sequence[Any], rows: int) -> None:
        """Hears of all parts, after which `info().reading` is complete."""


class Coded(NamedTuple):
    """A column with few different values."""

    values: list[Any]
    codes: NDArray[np.integer]

    @classmethod
    def of(cls, column: Sequence[Any]) -> "Coded":
        codes = {value: code for code, value in enumerate(dict.fromkeys(column))}
        kind = np.min_scalar_type(len(codes))
        if len(codes) == 1:
            return cls([*codes], np.zeros(len(column), kind))
        return cls([*codes], np.fromiter(map(codes.__getitem__, column), kind, len(column)))


class Summary(NamedTuple):
    """All that numbering and placing need of a part: a few bytes for each row."""

    class_labels: list[set[Any]]  # for each field
    classes: Coded | None
    splits: Coded
    problems: list[int]
    rooted: int  # how many file names start with a slash
    has_folders: bool
    remarks: Any


def summarize(rows: RowBatch, schema: Schema, remarks: Any) -> Summary:
    has_classes = any(field.names_key == "classes" for field in schema.fields)
    return Summary(
        class_labels=[field.class_labels(rows) for field in schema.fields],
        classes=Coded.of(rows.labels) if has_classes else None,
        splits=Coded.of(rows.splits),
        problems=list(rows.problems),
        rooted=_count_rooted(rows.filenames),
        has_folders=bool(rows.folders),
        remarks=remarks,
    )


def _count_rooted(names: list[str]) -> int:
    may_have = "\n/" in "\n" + "\n".join(names)
    return sum(name.startswith("/") for name in names) if may_have else 0


def checked(rows: Iterable[Row], info: SourceInfo, schema: Schema, first: int = 0) -> RowBatch:
    """`first` is the number of the first row, for messages."""
    columns, kind = RowBatch(), label_of(schema.fields)
    always_annotated = any(field.in_every_row for field in schema.fields)
    shared: dict[Any, Any] = {}  # so that a label which many rows have is checked and held once
    splits: dict[str | None, str | None] = {None: None}
    for number, row in enumerate(rows):
        filename, given, split, problem, annotations, folder = row
        label = None
        if kind is not None and not problem:
            is_plain = type(given) in (str, int, bytes)
            if given is None or (type(given) is str and not given):
                problem = "the label is empty"
            elif not is_plain or (label := shared.get(given)) is None:
                label = _checked_label(filename, given, kind)
                if is_plain and len(shared) < _SHARED_LABELS:
                    shared[given] = label
        if problem:
            columns.problems[number] = problem
        elif annotations or always_annotated:
            columns.annotations[number] = _fitting(filename, annotations, info, schema)
        if split not in splits:
            splits[split] = split_name(str(split), f"Row {first + number}")
        columns.filenames.append(str(filename))
        columns.labels.append(label)
        columns.splits.append(splits[split])
        if folder:
            columns.folders[number] = folder
    return columns


def _checked_label(filename: str, label: Any, kind: Label) -> Any:
    if not isinstance(label, dict | set):  # their keys would be taken for values
        with suppress(TypeError, ValueError):
            return kind.checked(label)
    raise UsageError(f"{quoted(filename)} has the label {quoted(label)}, but needs {kind.needs()}.")


def _fitting(
    filename: str, given: Annotations | None, info: SourceInfo, schema: Schema
) -> Annotations:
    found = given or Annotations()
    try:
        for kind in KINDS:
            if says := kind.lacks(found, info):
                raise ValueError(says)
        for field in schema.fields:
            found = field.tidy(found)
    except ValueError as says:
        raise UsageError(
            f"{quoted(filename)} does not fit its source's info(), which says {says}."
        ) from None
    return found
