"""Builds a source's Listing from the summaries of its partitions.

These steps need the whole source, so they run once, after every partition has been read: numbering
the classes, finding the images' folder, inferring the masks' values, and validating the result.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable, quoted
from beam_pipeline.core.other_media import WEB_ADDRESS, medium_by_name
from beam_pipeline.fields.base import Names
from beam_pipeline.fields.base_numbering import BaseClasses
from beam_pipeline.fields.boxes import Boxes
from beam_pipeline.fields.capabilities import HasNames
from beam_pipeline.fields.catalog import Catalog
from beam_pipeline.fields.filtering import ONLY_CLASSES_ADVICE, no_row_left, rows_by_cause
from beam_pipeline.fields.masks import Masks
from beam_pipeline.fields.numbering import is_unknown_class
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.images.formats import SIGNATURE_BYTES, image_format
from beam_pipeline.sources.detect.image_folder import Hints, locate_images
from beam_pipeline.sources.detect.image_locations import ImageLocations
from beam_pipeline.sources.detect.name_samples import are_rooted_in
from beam_pipeline.sources.listing.class_reference import labels_count_from, warn_if_boxes_differ
from beam_pipeline.sources.listing.listing import Listing
from beam_pipeline.sources.listing.mask_classes import (
    before_selection,
    finalize_masks,
    select_mask_classes,
)
from beam_pipeline.sources.listing.numbered_partitions import LazyNames, NumberedPartitions
from beam_pipeline.sources.listing.selected_classes import check_selected_names, class_selection_of
from beam_pipeline.sources.listing.unused_labels import check_unused_labels
from beam_pipeline.sources.partitions import Partitioned, PartitionSummary
from beam_pipeline.sources.reading import OpenedSource
from beam_pipeline.sources.validation import validate_listing, warn_if_images_of_other_split
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store
from beam_pipeline.storage.scratch import Scratch


@dataclass
class _MergedSummaries:
    """What the partitions' summaries say together, without their values for each row."""

    class_labels: list[set[Any]]  # for each field
    split_codes: dict[str | None, int] = field(default_factory=dict)  # in order of appearance
    has_folders: bool = False
    has_regions: bool = False
    has_region_names: bool = False
    filtered: Counter[str] = field(default_factory=Counter)  # the rows that fail each --where
    # These have an item for each partition.
    sizes: list[int] = field(default_factory=list)
    rooted_counts: list[int] = field(default_factory=list)
    remarks: list[Any] = field(default_factory=list)

    def add(self, summary: PartitionSummary) -> None:
        for merged, labels in zip(self.class_labels, summary.class_labels, strict=True):
            merged.update(labels)
        for name in summary.splits.values:
            self.split_codes.setdefault(name, len(self.split_codes))
        self.has_folders |= summary.has_folders
        self.has_regions |= summary.has_regions
        self.has_region_names |= summary.has_region_names
        self.filtered.update({cause: len(rows) for cause, rows in summary.filtered.items()})
        self.sizes.append(len(summary.splits.codes))
        self.rooted_counts.append(summary.rooted)
        self.remarks.append(summary.remarks)


def finalize_listing(opened: OpenedSource, count: int, scratch: Scratch) -> Listing:
    """Returns the listing of a source whose `count` partitions have been read into `scratch`.

    Raises:
        UsageError: If a partition could not be read, no row is usable, the images cannot be found,
            or the source seems to be misread.
    """
    info, options = opened.info, opened.options
    merged = _MergedSummaries([set() for _ in opened.schema.fields])
    for summary in _load_summaries(scratch, count):
        merged.add(summary)
    source_summary = _finish_source(opened, merged)
    if not any(merged.sizes):
        raise UsageError("The source lists no images.")

    selection = class_selection_of(opened)
    _check_any_passes(merged)
    for schema_field, labels in zip(opened.schema.fields, merged.class_labels, strict=True):
        if opened.counts_boxes_from_zero and isinstance(schema_field, Boxes):
            labels.add(0)
    schema, names, numberings = opened.schema.numbered(
        merged.class_labels, info, options.classes, _base_classes(opened, merged), selection
    )
    source_names = [name for numbering in numberings for name in numbering.source_names]
    if selection and not info.masks:
        check_selected_names(selection, source_names, opened)
    warn_if_boxes_differ(opened.reference, names.get("box_classes", ()))
    starts = list(accumulate(merged.sizes, initial=0))
    listing = _build_listing(NumberedPartitions(scratch, starts, schema, numberings), merged)
    if opened.group:
        group_keys = [scratch.get(f"group-keys-{index}") for index in range(count)]
        listing.groups = np.concatenate(group_keys)

    check_unused_labels(opened.unused_files, listing, info, opened.detected_format)
    _check_any_usable(listing)
    located = _locate_images(opened, listing, names.get("classes", ()))
    source_summary += located.summary
    if options.images is None and opened.path:
        warn_if_images_of_other_split(opened.path, located.folder)
    source_summary += _resolve_rooted_names(listing.partitions, merged, located.folder)

    is_append = bool(opened.base_names)
    counts_from = (one.count_from for one in numberings if one.count_from is not None)
    mask_folder = info.mask_folder and paths.absolute(info.mask_folder)
    listing.catalog = Catalog(
        info.description,
        located.folder,
        schema,
        names,
        tuple(source_summary),
        mask_folder,
        tuple(located.spread_folders),
        resolved_options=tuple(info.resolved_options.items()),
        custom_layout=info.custom_layout,
        labels_count_from=next(counts_from, None),
        is_count_guessed=is_append and any(one.is_count_guessed for one in numberings),
    )
    if info.masks:
        finalize_masks(listing, opened, are_numbered=_has_run_lengths(opened, merged))
        if selection:
            source_names += select_mask_classes(listing, opened, selection, source_names)
            check_selected_names(selection, source_names, opened)

    validate_listing(listing, info, options, opened.detected_format, is_append)
    return listing


def _finish_source(opened: OpenedSource, merged: _MergedSummaries) -> list[str]:
    """Gives a partitioned source its partitions' remarks, and returns the source summary."""
    lines = opened.info.reading
    if opened.source is not None and isinstance(opened.source, Partitioned):
        opened.source.finish(merged.remarks, sum(merged.sizes))
        lines = opened.source.info().reading
    return [*lines, *opened.inherited_summary]


def _has_run_lengths(opened: OpenedSource, merged: _MergedSummaries) -> bool:
    """Returns whether the rows themselves hold their masks' classes."""
    pairs = zip(opened.schema.fields, merged.class_labels, strict=True)
    return any(labels for schema_field, labels in pairs if isinstance(schema_field, Masks))


def _base_classes(opened: OpenedSource, merged: _MergedSummaries) -> BaseClasses:
    """Returns the classes that the rows must keep to. Mask files are left to `finalize_masks`."""
    names = dict(opened.base_names)
    if opened.base_manifest and _has_run_lengths(opened, merged):
        names[Masks.names_key] = before_selection(opened.base_manifest).mask_classes
    are_labels_of_boxes = opened.base_manifest and opened.base_manifest.image.crop_boxes
    if are_labels_of_boxes and not (opened.info.label_type or names.get("box_classes")):
        names["box_classes"] = names.get("classes", ())
    return BaseClasses(names, labels_count_from(opened.base_manifest))


def _load_summaries(scratch: Scratch, count: int) -> Iterator[PartitionSummary]:
    """Yields each partition's summary. Raises the error of the first that could not be read."""
    for index in range(count):
        summary = scratch.get(f"summary-{index}")
        if isinstance(summary, UsageError):
            raise summary
        yield summary


def _build_listing(partitions: NumberedPartitions, merged: _MergedSummaries) -> Listing:
    """Returns a listing with each row's class, split and rejection, but no catalog yet.

    The summaries are loaded again, one at a time, so that they are never all in memory.
    """
    row_count, split_codes = partitions.starts[-1], merged.split_codes
    number_of_class = _class_numbering(partitions)
    class_numbers = None
    if number_of_class is not None:
        # A negative argument asks for a signed type, which also holds the -1 for no class.
        dtype = np.min_scalar_type(-2 - max(number_of_class.values(), default=0))
        class_numbers = np.empty(row_count, dtype)
    row_splits = np.empty(row_count, np.min_scalar_type(len(split_codes)))
    is_rejected = np.zeros(row_count, bool)
    filtered: dict[str, list[NDArray[np.intp]]] = {}

    for index, summary in enumerate(_load_summaries(partitions.scratch, len(partitions))):
        span = partitions.span(index)
        with_problems, by_cause = _rows_with_problems(partitions, index, summary)
        is_rejected[span][with_problems] = True
        for cause, rows in by_cause.items():
            filtered.setdefault(cause, []).append(span.start + np.array(rows))
        # Each partition has codes of its own, which are translated to the whole source's.
        codes = [split_codes[name] for name in summary.splits.values]
        row_splits[span] = np.take(codes, summary.splits.codes)
        if class_numbers is not None and number_of_class is not None and summary.classes:
            numbers = [number_of_class.get(label, -1) for label in summary.classes.values]
            class_numbers[span] = np.take(numbers, summary.classes.codes)
    listing = Listing(partitions, is_rejected, class_numbers, list(split_codes), row_splits)
    listing.has_regions, listing.has_region_names = merged.has_regions, merged.has_region_names
    listing.filtered = {cause: np.concatenate(filtered[cause]) for cause in sorted(filtered)}
    return listing


def _class_numbering(partitions: NumberedPartitions) -> Mapping[Any, int] | None:
    """Returns the number of each class, or None unless the rows' labels are classes."""
    fields = partitions.schema.fields
    for schema_field, numbering in zip(fields, partitions.numberings, strict=True):
        if isinstance(schema_field, HasNames) and schema_field.names_key == "classes":
            return numbering.numbers
    return None


def _rows_with_problems(
    partitions: NumberedPartitions, index: int, summary: PartitionSummary
) -> tuple[list[int], dict[str, list[int]]]:
    """Returns the positions of a partition's rows with a problem, and of those filtered out.

    Its summary has them all, unless the numbering has since left out one of its classes. Only then
    are its rows loaded.
    """
    for numbering, labels in zip(partitions.numberings, summary.class_labels, strict=True):
        if numbering.drops_empty or not labels.isdisjoint(numbering.reasons):
            problems = partitions.get(index).problems
            return list(problems), rows_by_cause(problems)
    return summary.problems, summary.filtered


def _check_any_passes(merged: _MergedSummaries) -> None:
    if merged.filtered.total() == sum(merged.sizes):
        raise no_row_left(merged.filtered)


def _check_any_usable(listing: Listing) -> None:
    if listing.usable:
        return
    is_filtered = listing.is_filtered
    if is_filtered.all():
        raise no_row_left(listing.filtered_counts)
    filename, reason = listing.problem(int(is_filtered.argmin()))
    advice = f" {ONLY_CLASSES_ADVICE}" if is_unknown_class(reason) else ""
    raise UsageError(
        f"No row can be used. The first is {quoted(filename)}: {printable(reason)}.{advice}"
    )


def _locate_images(opened: OpenedSource, listing: Listing, classes: Names) -> ImageLocations:
    """Finds the images. Rows learn where theirs are, and those that fit several are rejected."""
    info, partitions = opened.info, listing.partitions
    source = opened.path or ""
    masks = info.mask_folder or opened.options.masks
    hints = Hints(
        all_names=LazyNames(partitions, np.diff(partitions.starts).tolist(), RowBatch.image_names),
        source=source,
        masks=paths.absolute(masks) if masks else "",
        classes=classes,
        row_splits=_RowSplits(partitions) if any(listing.split_names) else (),
    )
    first_name = listing.image_name(int(listing.is_rejected.argmin()))
    try:
        names = _usable_image_names(listing)
        located = locate_images(opened.options.images, info.images, names, hints)
    except UsageError:
        if medium_by_name(first_name) == WEB_ADDRESS:
            raise UsageError(f"{quoted(first_name)} is {WEB_ADDRESS}.") from None
        raise
    if not opened.options.takes_any_file:
        _refuse_other_medium(first_name, paths.join(located.folder, first_name))
    if located.paths or located.reasons:
        listing.is_rejected[partitions.relocate(located.paths, located.reasons)] = True
        _check_any_usable(listing)
    return located


def _refuse_other_medium(name: str, path: str) -> None:
    """Raises UsageError if a file is named like a video or another medium, and is no image.

    Such a name may also stand for an image, such as a frame that is named for its video.
    """
    if (medium := medium_by_name(name)) and medium != WEB_ADDRESS:
        store = input_store(path)
        if store.info(path) and not image_format(store.read(path, SIGNATURE_BYTES)):
            raise UsageError(f"{quoted(name)} is {medium}.")


@dataclass(frozen=True)
class _RowSplits:
    """The image name and the split of each row that has one. They are loaded only if needed."""

    partitions: NumberedPartitions

    def __iter__(self) -> Iterator[tuple[str, str]]:
        for rows in self.partitions:
            pairs = zip(rows.image_names(), rows.splits, strict=True)
            yield from ((name, split) for name, split in pairs if split)


def _usable_image_names(listing: Listing) -> LazyNames:
    """Returns the image names of the rows that are not rejected."""

    def usable_names(rows: RowBatch) -> list[str]:
        names = rows.image_names()
        if not rows.problems:
            return names
        return [name for row, name in enumerate(names) if row not in rows.problems]

    spans = map(listing.partitions.span, range(len(listing.partitions)))
    counts = [int(np.count_nonzero(~listing.is_rejected[span])) for span in spans]
    return LazyNames(listing.partitions, counts, usable_names)


def _resolve_rooted_names(
    partitions: NumberedPartitions, merged: _MergedSummaries, image_folder: str
) -> list[str]:
    """Makes names such as `/a/1.jpg` relative if they start in the folder of images.

    Returns the line of the source summary that says so, if they do.
    """
    rooted_names = LazyNames(partitions, merged.rooted_counts, _rooted_names)
    if merged.has_folders or not are_rooted_in(image_folder, rooted_names):
        return []
    partitions.strip_leading_slashes()
    return ["Paths that start with / are read from the images' folder."]


def _rooted_names(rows: RowBatch) -> list[str]:
    return [name for name in rows.filenames if name.startswith("/")]
