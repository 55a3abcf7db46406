"""Opens a source, and reads its parts into a Scratch: in one process, or each in another."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any

import numpy as np

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.memory import without_collector
from beam_pipeline.core.options import PathLike
from beam_pipeline.fields.catalog import Schema
from beam_pipeline.fields.rows import Row, RowBatch, Source, SourceInfo
from beam_pipeline.records.digests import digests
from beam_pipeline.sources.detect.probe import Context
from beam_pipeline.sources.listing.class_reference import Reference, read_reference
from beam_pipeline.sources.listing.group_column import group_column, noting_groups, without_group
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.partitions import (
    Partitioned,
    checked,
    summarize,
)
from beam_pipeline.sources.registry import detect_source, open_custom, open_spec
from beam_pipeline.storage import paths
from beam_pipeline.storage.scratch import Scratch

PART_ROWS = 100_000  # of a source that has no parts of its own
MOST_HELD_ROWS = 500_000  # beyond these, the parts go to files


@dataclass(frozen=True)
class Opened:
    source: Source | None  # None once its rows are read
    parts: Sequence[Any]  # nothing if only the process that opened it can read it
    info: SourceInfo
    schema: Schema
    options: LabelOptions
    path: str | None
    guessed: str  # the format's name, if that was told from evidence
    reference: Reference | None  # of --classes-from
    group: str | None  # the name of the column that --group-column means
    base_names: Mapping[str, tuple[str, ...]]  # of the dataset that is added to


def open_labels(source: PathLike | Source, options: LabelOptions, context: Context) -> Opened:
    reference = None
    if options.classes_from is not None:
        reference = read_reference(options.classes_from, options.label_type == "tags")
        options = replace(options, classes=reference.names, classes_from=None)
    with without_collector():
        if isinstance(source, str | os.PathLike):
            spec = detect_source(source, options, context)
            opened, guessed = open_spec(spec, context), spec.detected_format
        else:
            opened, guessed = open_custom(source, options, context), ""
        info = opened.info()
        path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
        parts = opened.parts() if path and isinstance(opened, Partitioned) else ()
    if options.images is not None:
        options = replace(options, images=paths.absolute(options.images))
    group, info = group_column(info, options), without_group(info)
    return Opened(
        opened, parts, info, Schema.of(info), options, path, guessed, reference, group, {}
    )


def _checked(rows: Iterable[Row], opened: Opened, first: int = 0) -> RowBatch:
    groups: dict[int, int] = {}
    rows = noting_groups(rows, opened.group, groups) if opened.group else rows
    return replace(checked(rows, opened.info, opened.schema, first), groups=groups)


def read_partition(opened: Opened, index: int, scratch: Scratch) -> int:
    """Gives the number of its rows. An error is kept, so that the file's first one is raised."""
    assert isinstance(opened.source, Partitioned)
    try:
        with without_collector():
            rows, remarks = opened.source.read_partition(opened.parts[index])
            if not isinstance(rows, RowBatch):
                rows = _checked(rows, opened)
    except UsageError as error:
        scratch.put(f"summary-{index}", error)
        return 0
    return keep_part(opened, index, rows, scratch, remarks)


def keep_part(
    opened: Opened, index: int, rows: RowBatch, scratch: Scratch, remarks: Any = None
) -> int:
    scratch.put(f"part-{index}", rows)
    scratch.put(f"names-{index}", digests(rows.image_names()))
    if opened.group:
        keys = (rows.groups.get(row, 0) for row in range(len(rows)))
        scratch.put(f"group-keys-{index}", np.fromiter(keys, np.uint64, len(rows)))
    scratch.put(f"summary-{index}", summarize(rows, opened.schema, remarks))
    return len(rows)


def stream_parts(opened: Opened) -> Iterator[RowBatch]:
    """Of a source that has no parts of its own."""
    assert opened.source is not None
    rows, size = iter(opened.source.rows()), max(1, PART_ROWS // opened.schema.row_weight)
    for first in count(0, size):
        with without_collector():
            part = _checked(islice(rows, size), opened, first)
        if not part:
            return
        yield part


def after_streaming(opened: Opened) -> Opened:
    """Only now does the source know every line that it skipped."""
    assert opened.source is not None
    info = replace(opened.info, reading=opened.source.info().reading)
    return replace(opened, source=None, info=info)


def read_here(opened: Opened, scratch: Scratch) -> tuple[Opened, int]:
    """Reads all parts in this process, and gives their number."""
    if opened.parts:
        sizes = (read_partition(opened, index, scratch) for index in range(len(opened.parts)))
    else:
        streamed = enumerate(stream_parts(opened))
        sizes = (keep_part(opened, index, rows, scratch) for index, rows in streamed)
    parts = rows = 0
    for size in sizes:
        parts, rows = parts + 1, rows + size
        if rows * opened.schema.row_weight > MOST_HELD_ROWS:
            scratch.spill()
    return opened if opened.parts else after_streaming(opened), parts
