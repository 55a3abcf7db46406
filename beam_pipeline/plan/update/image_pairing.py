"""Pairs rows with records where an image may have several of each: its tiles or its crops.

Images are matched first, each through one row and one record that stand for it. The rows of an
image are then paired with the records of its match.
"""

import numpy as np

from beam_pipeline.core.regions import region_text
from beam_pipeline.encode.row_digests import labels_digests
from beam_pipeline.fields.regions import region_of
from beam_pipeline.plan.shuffling import RowNumbers, numbers_below
from beam_pipeline.plan.update.name_matching import NO_MATCH, Keys, match_remaining
from beam_pipeline.plan.update.record_index import RecordIndex, best_with_same_key
from beam_pipeline.records.digests import region_digest
from beam_pipeline.sources.listing.listing import Listing


class ImagePairing:
    """Knows which rows, and which records, are of one image.

    Attributes:
        first_row: For each row, the row that stands for its image.
        first_record: For each record, the record that stands for its image.
    """

    def __init__(self, listing: Listing, index: RecordIndex) -> None:
        self._listing, self._index = listing, index
        self._is_filtered = listing.is_filtered
        self._has_regions = listing.has_regions or index.base_dataset.manifest.has_regions
        self.first_row: RowNumbers = numbers_below(len(listing))
        self.first_record: RowNumbers = numbers_below(len(index))
        if self._has_regions:
            self.first_row = self._first_rows()
            self.first_record = index.first_of_image

    def _first_rows(self) -> RowNumbers:
        """Returns each row's image's first usable row, since no other row's files are read."""
        listing = self._listing
        keys = listing.image_keys ^ listing.split_codes.astype(np.uint64)
        return best_with_same_key(keys, listing.is_rejected.astype(np.int8) + self._is_filtered)

    @property
    def rows(self) -> RowNumbers:
        """The rows that stand for an image."""
        return np.flatnonzero(self.first_row == numbers_below(len(self.first_row)))

    @property
    def records(self) -> RowNumbers:
        """The records that stand for an image."""
        return np.flatnonzero(self.first_record == numbers_below(len(self.first_record)))

    def pair(self, matches: RowNumbers) -> RowNumbers:
        """Returns each row's record or NO_MATCH, given those of the rows that stand for an image.

        Equal regions with equal labels are paired first, and the rest in the order of their ids.
        """
        image_of_row = np.where(self._is_filtered, NO_MATCH, matches[self.first_row])
        if not self._has_regions:
            return image_of_row
        rows = np.flatnonzero(image_of_row != NO_MATCH)
        by_id = np.argsort(self._index.row_digests["id"], kind="stable")
        stored = self._index.row_digests[by_id]
        row_keys, record_keys = _as_keys(image_of_row[rows]), _as_keys(self.first_record[by_id])

        paired = np.full(len(rows), NO_MATCH)
        labels = [digest for batch in self._listing.partitions for digest in labels_digests(batch)]
        stored_keys = record_keys | stored["labels"]
        match_remaining(paired, row_keys | np.array(labels, np.uint64)[rows], stored_keys)
        if not stored["image"].all():  # such entries know only their region
            match_remaining(paired, row_keys | region_digests(self._listing)[rows], stored_keys)
        match_remaining(paired, row_keys, record_keys)
        record_of = np.full(len(image_of_row), NO_MATCH)
        record_of[rows[paired != NO_MATCH]] = by_id[paired[paired != NO_MATCH]]
        return record_of


def region_digests(listing: Listing) -> Keys:
    """Returns a digest of the region that each row stands for."""
    regions = (
        region_of(rows.annotations.get(row))
        for rows in listing.partitions
        for row in range(len(rows))
    )
    return np.fromiter((region_digest(region_text(one or ())) for one in regions), np.uint64)


def _as_keys(images: RowNumbers) -> Keys:
    """Returns keys whose lower half is free for a digest of 32 bits."""
    return images.astype(np.uint64) << np.uint64(32)
