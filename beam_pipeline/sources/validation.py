"""Checks that what was read from a source is plausible, whatever the source's format."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core import vocabulary
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, log, quoted
from beam_pipeline.fields.capabilities import HasChecks
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import SourceInfo
from beam_pipeline.fields.validation import ValidationWarning
from beam_pipeline.records.digests import digests
from beam_pipeline.sources.detect.folder_words import splits_named_in
from beam_pipeline.sources.listing.listing import Listing
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.storage import paths

# So few images with conflicting labels may be stray mistakes, however short the list is.
_FEW_CONFLICTS = 4


def validate_listing(
    listing: Listing, info: SourceInfo, options: LabelOptions, detected_format: str, is_append: bool
) -> None:
    """Logs the validation warnings about a source's rows.

    Args:
        listing: The source's rows.
        info: What the source says of itself.
        options: The user's options.
        detected_format: The format's name, or "" if it was not detected but stated.
        is_append: Whether the rows are added to a dataset. Then each class may well have few.

    Raises:
        UsageError: If a warning says that the source is probably misread, and the user stated
            neither its format nor its kind of label.
    """
    catalog = listing.catalog
    # The regions of one image rightly have different labels.
    warnings = [] if listing.has_regions else list(_conflicting_label_warnings(listing))
    for field in catalog.schema.fields:
        if not isinstance(field, HasChecks):
            continue
        are_chosen = bool(options.classes or options.only_classes or is_append)
        warnings += field.validation_warnings(listing, info, catalog.names_of(field), are_chosen)
    likely_wrong = [warning for warning in warnings if warning.is_likely_wrong]
    is_guessed = detected_format and not (options.label_type or options.classes)
    if likely_wrong and is_guessed:
        raise UsageError(
            f"{likely_wrong[0].message} If it is right as it is, give --format {detected_format}."
        )
    for warning in warnings:
        log.warning(warning.message)


def warn_if_images_of_other_split(label_file: str, image_folder: str) -> None:
    """Warns if the label file and the images' folder are named for different splits.

    Splits often number their images alike, so a search for one's may find those of another.
    """
    file_name, folder_name = paths.basename(label_file), paths.basename(image_folder)
    file_splits, folder_splits = splits_named_in(file_name), splits_named_in(folder_name)
    if not file_splits or not folder_splits or file_splits & folder_splits:
        return
    if file_splits == {vocabulary.VALIDATION} and folder_splits == {vocabulary.TRAIN}:
        return  # validation lists are commonly drawn from the training images
    log.warning(
        f"The images of {quoted(file_name)} are read from {quoted(folder_name)}, which is named "
        "for another split. Confirm or change that with --images."
    )


def _conflicting_label_warnings(listing: Listing) -> Iterator[ValidationWarning]:
    """Yields one warning if any image is listed several times with different labels."""
    partitions, class_numbers = listing.partitions, listing.class_numbers
    has_boxes = "box_classes" in listing.catalog.names

    def label_keys(index: int, rows: NDArray[np.intp]) -> NDArray[Any]:
        """Returns a number for these rows of a partition, which is equal for equal labels."""
        if class_numbers is not None and not has_boxes:
            return class_numbers[partitions.span(index)][rows]
        batch = partitions.get(index)
        return digests([repr(_comparable_labels(batch, row)) for row in rows.tolist()])

    count, clashes = listing.repeats.clashes(label_keys, ~listing.is_rejected)
    if clashes:
        yield ValidationWarning(
            f"{counted(count, 'image')} listed several times with different labels, such as "
            f"{quoted(listing.image_name(clashes[0].first))}. Each row becomes a record of its "
            "own. Keep one row for each image, with a column of 0 and 1 for each label; or, if the "
            "rows are boxes, head their columns xmin, ymin, xmax and ymax; or, if they are "
            "captions, give --annotations captions.",
            is_likely_wrong=count > max(_FEW_CONFLICTS, listing.repeats.images / 2),
        )


def _comparable_labels(batch: RowBatch, row: int) -> tuple[Any, ...]:
    """Returns what two rows of one image must agree on: the label and the boxes."""
    annotations = batch.annotations.get(row)
    # A row holds the landmarks of one face, so several faces are rightly several rows.
    if annotations is None or annotations.landmarks:
        return batch.labels[row], ()
    return batch.labels[row], list(annotations.boxes)
