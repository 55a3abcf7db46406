"""Asks of every source whether what was read is plausible."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, log, quoted
from beam_pipeline.fields.base import ValidationWarning
from beam_pipeline.fields.rows import RowBatch, SourceInfo
from beam_pipeline.records.digests import digests
from beam_pipeline.sources.detect.folder_words import PLAIN_SPLIT, words_of
from beam_pipeline.sources.listing.listing import Listing
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.storage import paths

_FEW = 4  # images, which may be slips however short the list is


def check(rows: Listing, info: SourceInfo, options: LabelOptions, guessed: str, adds: bool) -> None:
    """A grave doubt stops the job if the format was `guessed`, and the labels were too.

    A source that `adds` to a dataset may well have few rows of each class.
    """
    is_stated = not guessed or options.label_type or options.classes
    validation_warnings, catalog = list(_conflicts(rows)), rows.catalog
    for field in catalog.schema.fields:
        validation_warnings += field.validation_warnings(
            rows, info, catalog.names_of(field), bool(options.classes or adds)
        )
    for doubt in validation_warnings:
        if doubt.is_likely_wrong and not is_stated:
            raise UsageError(f"{doubt.message} If it is right as it is, give --format {guessed}.")
    for doubt in validation_warnings:
        log.warning(doubt.message)


def check_images(label_file: str, images: str) -> None:
    """Splits often number their images alike, so a search may find those of another."""
    names = [paths.basename(path) for path in (label_file, images)]
    own, found = ({w[:3] for w in words_of(name) if PLAIN_SPLIT.fullmatch(w)} for name in names)
    # Validation lists are commonly drawn from the training images.
    if own and found and not own & found and (own, found) != ({"val"}, {"tra"}):
        log.warning(
            f"The images of {quoted(names[0])} are read from {quoted(names[1])}, which is named "
            "for another split. Confirm or change that with --images."
        )


def _conflicts(listing: Listing) -> Iterator[ValidationWarning]:
    parts, classes = listing.parts, listing.class_numbers
    has_boxes = "box_classes" in listing.catalog.names

    def labels_of(index: int, rows: NDArray[np.intp]) -> NDArray[Any]:
        if classes is not None and not has_boxes:
            return classes[parts.span(index)][rows]
        part = parts.get(index)
        return digests([repr(_labels_of(part, row)) for row in rows.tolist()])

    count, clashes = listing.repeats.clashes(labels_of, ~listing.is_rejected)
    for clash in clashes:
        yield ValidationWarning(
            f"{counted(count, 'image')} listed several times with different labels, such as "
            f"{quoted(listing.image_name(clash.first))}. Each row becomes a record of its own. "
            "Keep one row for each image, with a column of 0 and 1 for each label; or, if the "
            "rows are boxes, head their columns xmin, ymin, xmax and ymax; or, if they are "
            "captions, give --annotations captions.",
            is_likely_wrong=count > max(_FEW, listing.repeats.images / 2),
        )


def _labels_of(rows: RowBatch, row: int) -> tuple[Any, ...]:
    """Several faces with landmarks can only be several rows, so those do not disagree."""
    found = rows.annotations.get(row)
    return rows.labels[row], () if found is None or found.landmarks else list(found.boxes)
