"""From the summaries of a source's parts: numbers its classes, finds its images, and checks it."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import numpy as np

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable, quoted
from beam_pipeline.fields.catalog import Catalog
from beam_pipeline.fields.rows import RowBatch
from beam_pipeline.sources.detect.image_folder import find_images, start_at_root
from beam_pipeline.sources.listing.listing import Listing
from beam_pipeline.sources.listing.numbered_partitions import NumberedPartitions, Picked
from beam_pipeline.sources.partitions import Partitioned, Summary
from beam_pipeline.sources.reading import OpenedSource
from beam_pipeline.sources.validation import check, check_images
from beam_pipeline.storage import paths
from beam_pipeline.storage.scratch import Scratch


def finalize_listing(opened: OpenedSource, count: int, scratch: Scratch) -> Listing:
    """`count` parts are in `scratch`."""
    info, options = opened.info, opened.options
    labels: list[set[Any]] = [set() for _ in opened.schema.fields]
    sizes, rooted, remarks, has_folders = [], [], [], False
    splits: dict[str | None, int] = {}
    for summary in _summaries(scratch, count):
        for known, found in zip(labels, summary.class_labels, strict=True):
            known |= found
        for name in summary.splits.values:
            splits.setdefault(name, len(splits))
        sizes.append(len(summary.splits.codes))
        rooted.append(summary.rooted)
        remarks.append(summary.remarks)
        has_folders |= summary.has_folders
    reading = list(info.reading)
    if opened.source is not None and isinstance(opened.source, Partitioned):
        opened.source.finish(remarks, sum(sizes))
        reading = list(opened.source.info().reading)
    if not sum(sizes):
        raise UsageError("The source lists no images.")
    schema, names, numberings = opened.schema.numbered(
        labels, info, options.classes, opened.base_names
    )
    parts = NumberedPartitions(scratch, list(accumulate(sizes, initial=0)), schema, numberings)
    listing = _listing(parts, splits)
    if opened.group:
        listing.groups = np.concatenate([scratch.get(f"group-keys-{at}") for at in range(count)])
    images = find_images(options.images, info.images, _usable_names(listing))
    if options.images is None and opened.path:
        check_images(opened.path, images)
    if not has_folders and start_at_root(images, Picked(parts, rooted, _rooted)):
        parts.unroot()
        reading.append("Paths that start with / are read from the images' folder.")
    masks = info.mask_folder and paths.absolute(info.mask_folder)
    listing.catalog = Catalog(info.description, images, schema, names, tuple(reading), masks)
    if info.masks:
        from beam_pipeline.sources.detect.mask_values import (
            infer_mask_values,  # which imports Pillow
        )

        infer_mask_values(listing, options.mask_values or info.mask_values, info.mask_colors)
    check(listing, info, options, opened.detected_format, bool(opened.base_names))
    return listing


def _summaries(scratch: Scratch, count: int) -> Iterator[Summary]:
    for index in range(count):
        if isinstance(summary := scratch.get(f"summary-{index}"), UsageError):
            raise summary
        yield summary


def _listing(parts: NumberedPartitions, splits: dict[str | None, int]) -> Listing:
    rows, keys = parts.starts[-1], [field.names_key for field in parts.schema.fields]
    numbers = parts.numberings[keys.index("classes")].numbers if "classes" in keys else None
    classes = None
    if numbers is not None:
        classes = np.empty(rows, np.min_scalar_type(-2 - max(numbers.values(), default=0)))
    codes = np.empty(rows, np.min_scalar_type(len(splits)))
    listing = Listing(parts, np.zeros(rows, bool), classes, list(splits), codes)
    for index, summary in enumerate(_summaries(parts.scratch, len(parts))):
        span, problems = parts.span(index), summary.problems
        pairs = zip(parts.numberings, summary.class_labels, strict=True)
        if any(not found.isdisjoint(numbering.reasons) for numbering, found in pairs):
            problems = list(parts.get(index).problems)
        listing.is_rejected[span][problems] = True
        codes[span] = np.take(
            [splits[name] for name in summary.splits.values], summary.splits.codes
        )
        if classes is not None and numbers is not None and summary.classes:
            known = [numbers.get(label, -1) for label in summary.classes.values]
            classes[span] = np.take(known, summary.classes.codes)
    return listing


def _usable_names(listing: Listing) -> Picked:
    if not listing.usable:
        filename, reason = listing.problem(0)
        raise UsageError(
            f"No row can be used. The first is {quoted(filename)}: {printable(reason)}."
        )

    def usable(rows: RowBatch) -> list[str]:
        names = rows.image_names()
        return (
            [n for i, n in enumerate(names) if i not in rows.problems] if rows.problems else names
        )

    spans = map(listing.parts.span, range(len(listing.parts)))
    counts = [int(np.count_nonzero(~listing.is_rejected[span])) for span in spans]
    return Picked(listing.parts, counts, usable)


def _rooted(rows: RowBatch) -> list[str]:
    return [name for name in rows.filenames if name.startswith("/")]
