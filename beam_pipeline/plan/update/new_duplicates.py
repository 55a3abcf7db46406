"""Applies --drop-duplicates to the rows that join a dataset."""

import numpy as np

from beam_pipeline.core.messages import counted, log
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.duplicates import DUPLICATE, LabelDigests, digest_images, drop_duplicates
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.update.compatibility import is_labelled
from beam_pipeline.plan.update.record_index import RecordIndex
from beam_pipeline.sources.listing.listing import Listing


def drop_new_duplicates(
    listing: Listing,
    rows: RowNumbers,
    index: RecordIndex,
    config: Config,
    *,
    encoder: Encoder,
    removed: RowNumbers,
    replacements: RowNumbers,
) -> list[int]:
    """Rejects and returns the duplicates among `rows`, if this or an earlier job asked to.

    Args:
        listing: The source's rows.
        rows: Those that the dataset lacks.
        index: The dataset's records.
        config: The job's settings.
        encoder: Shows whether a copy gives a record.
        removed: The records whose images the job deletes or replaces. They do not count as stored.
        replacements: The rising known rows whose new images the job stores. They count as stored.
    """
    dataset = index.base_dataset
    is_wanted = (
        config.drop_duplicates
        or dataset.manifest.settings.get("drop_duplicates")
        or any(row["reason"].startswith(DUPLICATE) for row in dataset.rejected_rows)
    )
    if not (len(rows) and is_wanted):
        return []
    entries = np.delete(index.row_digests, removed)
    is_comparable = np.delete(index.is_labelled, removed) & is_labelled(listing.catalog)
    labels = zip(entries["labels"].tolist(), entries["mask"].tolist(), strict=True)
    stored: dict[int, LabelDigests | None] = {
        image: own if can_compare else None
        for image, own, can_compare in zip(
            entries["image"].tolist(), labels, is_comparable.tolist(), strict=True
        )
    }
    stored.update((one.as_in_ledger, one.labels) for one in digest_images(listing, replacements))
    if unknown := int(np.count_nonzero(entries["image"] == 0)):
        log.warning(
            f"--drop-duplicates cannot find copies of {counted(unknown, 'record')} that the source "
            "lacks, as ledger.bin has lost their digests. `img2tfrecord audit` finds them."
        )
    return drop_duplicates(listing, listing.one_row_of_each_image(rows), encoder, stored)
