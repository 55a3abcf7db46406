"""Opens a source, and reads its partitions into a Scratch: in one process, or each in another."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice, repeat
from typing import Any

import numpy as np

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.memory import without_collector
from beam_pipeline.core.options import PathLike
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import Row, Source, SourceInfo
from beam_pipeline.fields.schema import Schema
from beam_pipeline.records.digests import digests
from beam_pipeline.sources.detect.probe import Context
from beam_pipeline.sources.detect.unused_files import UnusedFiles, find_unused_files
from beam_pipeline.sources.format import SourceSpec
from beam_pipeline.sources.inherited_options import with_inherited_options
from beam_pipeline.sources.listing.class_reference import ClassReference, read_reference
from beam_pipeline.sources.listing.group_column import group_column, noting_groups, without_group
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.partitions import Partitioned, check_rows, summarize
from beam_pipeline.sources.registry import (
    detect_source,
    open_custom,
    open_spec,
    open_without_conditions,
)
from beam_pipeline.sources.row_filter import RowFilter, row_filter_for, without_compared_columns
from beam_pipeline.storage.scratch import Scratch

PART_ROWS = 100_000  # in each partition of a source that has none of its own
MOST_HELD_ROWS = 500_000  # beyond these, the partitions go to files


@dataclass(frozen=True)
class OpenedSource:
    """A source whose layout is known, and whose rows can be read."""

    source: Source | None  # None once its rows are read
    partitions: Sequence[Any]  # none if only the process that opened it can read it
    info: SourceInfo
    schema: Schema
    options: LabelOptions
    path: str | None  # None for a source of the caller's own
    detected_format: str  # the format's name, unless the user gave --format
    reference: ClassReference | None  # of --classes-from
    group: str | None  # the name of the column that --group-column means
    # The class names of the dataset that is appended to, which keep their numbers.
    base_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    unused_files: UnusedFiles | None = None  # those of a source folder that may hold labels
    inherited_summary: Sequence[str] = ()  # says which of `options` came from the base dataset
    base_manifest: Manifest | None = None  # of the dataset that is appended to
    row_filter: RowFilter = field(default_factory=RowFilter)  # what is left to apply of --where
    counts_boxes_from_zero: bool = False  # whether a box has the class 0, even if it fails --where


def resolve_classes(options: LabelOptions) -> tuple[LabelOptions, ClassReference | None]:
    """Reads --classes-from, and returns the options with its classes as --classes."""
    if options.classes_from is None:
        return options, None
    reference = read_reference(options.classes_from, options.label_type == "tags")
    return replace(options, classes=reference.names, classes_from=None), reference


def open_resolved(
    source: PathLike | Source | SourceSpec,
    options: LabelOptions,
    reference: ClassReference | None,
    context: Context,
) -> OpenedSource:
    """Opens a source, given what `resolve_classes` returned. A SourceSpec spares the detection."""
    with without_collector():
        if isinstance(source, str | os.PathLike):
            source = detect_source(source, options, context)
        if isinstance(source, SourceSpec):
            opened, path, detected = open_spec(source, context), source.path, source.detected_format
        else:
            opened, path, detected = open_custom(source, options, context), None, ""
        info = opened.info()
        unused = find_unused_files(context.probes[path]) if path else None
        parts = opened.parts() if path and isinstance(opened, Partitioned) else ()
    options = replace(options, images=options.image_folders or None)
    options, inherited = with_inherited_options(options, info)
    row_filter, info = row_filter_for(info, options), without_compared_columns(info)
    group, info = group_column(info, options), without_group(info)
    schema = Schema.of(info)
    return OpenedSource(
        opened,
        parts,
        info,
        schema,
        options,
        path,
        detected,
        reference,
        group,
        unused_files=unused,
        inherited_summary=inherited,
        base_manifest=context.base_manifest,
        row_filter=row_filter,
        counts_boxes_from_zero=_counts_boxes_from_zero(source, info, options, context),
    )


def _counts_boxes_from_zero(
    source: Source | SourceSpec, info: SourceInfo, options: LabelOptions, context: Context
) -> bool:
    """Looks for a box of the class 0 in the whole source, where --where could hide it.

    Such a box is the only sign that bare numbers are positions in --classes from 0, and not from 1.
    """
    has_bare_numbers = info.boxes and not info.box_names and options.classes
    if not (has_bare_numbers and options.conditions and isinstance(source, SourceSpec)):
        return False
    for row in open_without_conditions(source, context).rows():
        for box in row.annotations.boxes if row.annotations else ():
            if box.label == 0 or isinstance(box.label, str):
                return box.label == 0
    return False


def read_partition(opened: OpenedSource, index: int, scratch: Scratch) -> int:
    """Reads one partition into `scratch`, and returns the number of its rows.

    An error is kept and not raised, so that users see the first one of the file.
    """
    assert isinstance(opened.source, Partitioned)
    try:
        with without_collector():
            rows, remarks = opened.source.read_partition(opened.partitions[index])
            if not isinstance(rows, RowBatch):
                rows = _checked(rows, opened)
            else:
                assert not opened.row_filter, "a source must give rows one by one for --where"
    except UsageError as error:
        scratch.put(f"summary-{index}", error)
        return 0
    return _save_partition(opened, index, rows, scratch, remarks)


def read_here(opened: OpenedSource, scratch: Scratch) -> tuple[OpenedSource, int]:
    """Reads all partitions in this process. Returns the source, and how many they are."""
    if opened.partitions:
        sizes = (read_partition(opened, index, scratch) for index in range(len(opened.partitions)))
    else:
        batches = enumerate(_batches_of_stream(opened))
        sizes = (_save_partition(opened, index, rows, scratch) for index, rows in batches)
    partitions = rows = 0
    for size in sizes:
        partitions, rows = partitions + 1, rows + size
        if rows * opened.schema.row_weight > MOST_HELD_ROWS:
            scratch.spill()
    if opened.partitions:
        return opened, partitions
    # Only now does the source know every line that it skipped.
    assert opened.source is not None
    info = replace(opened.info, reading=opened.source.info().reading)
    return replace(opened, source=None, info=info), partitions


def _batches_of_stream(opened: OpenedSource) -> Iterator[RowBatch]:
    """Cuts a source that has no partitions of its own into batches."""
    assert opened.source is not None
    rows, size = iter(opened.source.rows()), max(1, PART_ROWS // opened.schema.row_weight)
    for first in count(0, size):
        with without_collector():
            batch = _checked(islice(rows, size), opened, first)
        if not batch:
            return
        yield batch


def _checked(rows: Iterable[Row], opened: OpenedSource, first: int = 0) -> RowBatch:
    groups: dict[int, int] = {}
    numbers: dict[int, int] = {}
    if opened.row_filter:
        rows = opened.row_filter.apply(rows)
    if opened.group:
        rows = noting_groups(rows, opened.group, groups, numbers)
    batch = check_rows(rows, opened.info, opened.schema, first)
    return replace(batch, groups=groups, group_numbers=numbers)


def _save_partition(
    opened: OpenedSource, index: int, rows: RowBatch, scratch: Scratch, remarks: Any = None
) -> int:
    """Saves the rows, and beside them the few bytes of each that the whole source's checks need."""
    scratch.put(f"part-{index}", rows)
    scratch.put(f"names-{index}", digests(rows.image_names()))
    if opened.group:
        keys = map(rows.groups.get, range(len(rows)), repeat(0))
        scratch.put(f"group-keys-{index}", np.fromiter(keys, np.uint64, len(rows)))
    scratch.put(f"summary-{index}", summarize(rows, opened.schema, remarks))
    return len(rows)
