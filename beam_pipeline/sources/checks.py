"""Asks of every source whether what was read is plausible."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, log, quoted
from beam_pipeline.fields.base import Doubt
from beam_pipeline.fields.catalog import Catalog
from beam_pipeline.fields.rows import Columns, SourceInfo
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.trees.words import PLAIN_SPLIT, words_of
from beam_pipeline.storage import paths

_FEW = 4  # images, which may be slips however short the list is


def check(
    rows: Columns, info: SourceInfo, catalog: Catalog, options: LabelOptions, guessed: str
) -> None:
    """A grave doubt stops the job if the format was `guessed`, and the labels were too."""
    is_stated = not guessed or options.label_type or options.classes
    doubts = list(_conflicts(rows))
    for field in catalog.schema.fields:
        doubts += field.doubts(rows, info, catalog.names_of(field), bool(options.classes))
    for doubt in doubts:
        if doubt.is_grave and not is_stated:
            raise UsageError(f"{doubt.message} If it is right as it is, give --format {guessed}.")
    for doubt in doubts:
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


def _conflicts(rows: Columns) -> Iterator[Doubt]:
    names = rows.image_names()
    # A set of millions of names would take more memory than all else.
    hashes = np.fromiter(map(hash, names), np.int64, len(names))
    ordered = np.sort(hashes)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    labels: dict[str, set[str]] = defaultdict(set)
    for row in np.flatnonzero(np.isin(hashes, repeated)).tolist():
        if row not in rows.problems:
            labels[names[row]].add(repr(_labels_of(rows, row)))
    if conflicts := [name for name, found in labels.items() if len(found) > 1]:
        yield Doubt(
            f"{counted(len(conflicts), 'image')} listed several times with different labels, such "
            f"as {quoted(conflicts[0])}. Each row becomes a record of its own. Keep one row for "
            "each image, with a column of 0 and 1 for each label; or, if the rows are boxes, head "
            "their columns xmin, ymin, xmax and ymax.",
            is_grave=len(conflicts) > max(_FEW, (len(names) - len(repeated)) / 2),
        )


def _labels_of(rows: Columns, row: int) -> tuple[Any, ...]:
    """Several faces with landmarks can only be several rows, so those do not disagree."""
    found = rows.annotations.get(row)
    return rows.labels[row], () if found is None or found.landmarks else list(found.boxes)
