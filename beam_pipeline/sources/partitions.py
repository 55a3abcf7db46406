"""Defines a source's partitions, and checks and summarizes the rows of one.

A partition is some thousands of rows that any process can read alone. Its rows are checked and
gathered into a RowBatch. Its `PartitionSummary` is all that planning needs of it.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.core.names import split_name
from beam_pipeline.core.regions import Region, original_name
from beam_pipeline.core.system import local_paths
from beam_pipeline.fields.filtering import rows_by_cause
from beam_pipeline.fields.label import Label, label_of
from beam_pipeline.fields.regions import checked_crop, has_regions, in_region
from beam_pipeline.fields.registry import KINDS
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import Annotations, Row, SourceInfo
from beam_pipeline.fields.schema import Schema

_MAX_CACHED_LABELS = 1 << 16
_ROW_LENGTH = len(Row._fields)


@runtime_checkable
class Partitioned(Protocol):
    """A source that can be pickled, and whose partitions can be read in any process.

    A partition may be a byte range of a list, for example, or a group of files.
    """

    def parts(self) -> Sequence[Any]:
        """Returns the partitions, or none if this source must be read through `rows` after all."""

    def read_partition(self, part: Any) -> tuple[RowBatch | Iterable[Row], Any]:
        """Returns a partition's rows, and any remarks on them, such as the lines it skipped.

        Rows may come as a RowBatch if they are checked already, and there is no --where. The
        remarks are passed to `finish`.
        """

    def finish(self, remarks: Sequence[Any], rows: int) -> None:
        """Receives every partition's remarks, and the total number of rows.

        After this call, the source summary in `info().reading` is complete.
        """


class CodedColumn(NamedTuple):
    """A dictionary-encoded column with few different values: row i has `values[codes[i]]`."""

    values: list[Any]
    codes: NDArray[np.integer]

    @classmethod
    def of(cls, column: Sequence[Any]) -> "CodedColumn":
        values = list(dict.fromkeys(column))
        dtype = np.min_scalar_type(len(values))
        if len(values) == 1:
            return cls(values, np.zeros(len(column), dtype))
        code_of = {value: code for code, value in enumerate(values)}
        return cls(values, np.fromiter(map(code_of.__getitem__, column), dtype, len(column)))


class PartitionSummary(NamedTuple):
    """The few bytes for each row that are needed to number the classes and to place the rows."""

    class_labels: list[set[Any]]  # for each field, the classes that occur
    classes: CodedColumn | None  # each row's label, if that is a class
    splits: CodedColumn
    problems: list[int]  # the rows with a problem, by their positions in the partition
    filtered: dict[str, list[int]]  # by cause, those of them that are filtered out
    rooted: int  # how many file names start with a slash
    has_folders: bool  # whether any row has a `Row.folder`
    has_regions: bool  # whether any row has a `Row.crop`
    has_region_names: bool  # whether any is named as a tile or a crop is, as in a dataset of those
    remarks: Any  # as `Partitioned.read_partition` returned them


def summarize(rows: RowBatch, schema: Schema, remarks: Any) -> PartitionSummary:
    """Returns the summary of a partition's checked rows."""
    has_classes = "classes" in schema.names_keys
    return PartitionSummary(
        class_labels=schema.class_labels(rows),
        classes=CodedColumn.of(rows.labels) if has_classes else None,
        splits=CodedColumn.of(rows.splits),
        problems=list(rows.problems),
        filtered=rows_by_cause(rows.problems),
        rooted=_count_rooted(rows.filenames),
        has_folders=bool(rows.folders),
        has_regions=has_regions(rows),
        has_region_names=_has_region_names(rows.filenames),
        remarks=remarks,
    )


def _has_region_names(names: list[str]) -> bool:
    return "#" in "".join(names) and any(original_name(name) != name for name in names)


def _count_rooted(names: list[str]) -> int:
    """Returns how many names start with a slash."""
    # Usually none does, and one search of the joined names shows that faster than a loop.
    if "\n/" not in "\n" + "\n".join(names):
        return 0
    return sum(name.startswith("/") for name in names)


def check_rows(rows: Iterable[Row], info: SourceInfo, schema: Schema, first: int = 0) -> RowBatch:
    """Checks rows against their source's schema, and gathers them into a RowBatch.

    A row with an empty label is kept, with a problem. The loop is a hot path, so each different
    label and split is checked only once.

    Args:
        rows: The rows, as the source gave them.
        info: What the source says that its rows hold.
        schema: The fields that follow from `info`.
        first: The number of the first row in the whole source, for messages.

    Raises:
        UsageError: If a row's label, annotations or split cannot be what `info` says.
    """
    batch = RowBatch()
    label_field = label_of(schema.fields)
    always_annotated = any(field.in_every_row for field in schema.fields)
    checked_labels: dict[Any, Any] = {}  # rows with equal labels also share one object in memory
    checked_splits: dict[str | None, str | None] = {None: None}
    for number, row in enumerate(rows):
        # A source may give plain tuples, which need not have the last of a Row's fields.
        filename, raw_label, split, problem, annotations, folder, crop, image = (
            row if len(row) == _ROW_LENGTH else Row(*row)
        )

        if image is not None:  # else it would have been spooled, and be gone from its row
            raise UsageError(
                f"{quoted(filename)} has an `image`, but earlier rows have none. Give every row "
                "one, or none."
            )
        label = None
        if label_field is not None and not problem:
            if raw_label is None or (type(raw_label) is str and not raw_label):
                problem = "the label is empty"
            elif type(raw_label) not in (str, int, bytes):
                # It is not cached: a list is unhashable, and True and 1.0 are the same key as 1.
                label = _checked_label(filename, raw_label, label_field)
            elif (label := checked_labels.get(raw_label)) is None:
                label = _checked_label(filename, raw_label, label_field)
                if len(checked_labels) < _MAX_CACHED_LABELS:
                    checked_labels[raw_label] = label

        if problem:
            batch.problems[number] = problem
        elif annotations or always_annotated:
            batch.annotations[number] = _checked_annotations(filename, annotations, info, schema)
        if crop is not None and not problem:
            whole = batch.annotations.get(number) or Annotations()
            batch.annotations[number] = in_region(whole, _checked_crop(filename, crop))
        if split not in checked_splits:
            checked_splits[split] = split_name(str(split), f"Row {first + number}")

        batch.filenames.append(local_paths.with_slashes(str(filename)))
        batch.labels.append(label)
        batch.splits.append(checked_splits[split])
        if folder:
            batch.folders[number] = folder
    return batch


def _checked_label(filename: str, label: Any, field: Label) -> Any:
    """Returns a label in the form that its field stores, or raises UsageError."""
    if not isinstance(label, dict | set):  # iterating these would mistake keys for values
        with suppress(TypeError, ValueError):
            return field.validate_label(label)
    raise UsageError(
        f"{quoted(filename)} has the label {quoted(label)}, but needs {field.needs()}."
    )


def _checked_crop(filename: str, crop: Any) -> Region:
    try:
        return checked_crop(crop)
    except ValueError as needs:
        raise UsageError(
            f"{quoted(filename)} has the crop {quoted(crop)}, but needs {needs}."
        ) from None


def _checked_annotations(
    filename: str, annotations: Annotations | None, info: SourceInfo, schema: Schema
) -> Annotations:
    """Returns annotations in the form that their fields store, or raises UsageError."""
    annotations = annotations or Annotations()
    try:
        for kind in KINDS:
            if mismatch := kind.undeclared(annotations, info):
                raise ValueError(mismatch)
        for field in schema.fields:
            annotations = field.validate(annotations)
    except ValueError as error:
        raise UsageError(
            f"{quoted(filename)} does not fit its source's info(), which says {error}."
        ) from None
    return annotations
