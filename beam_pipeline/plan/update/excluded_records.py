"""Applies --exclude, or the list that a dataset remembers, to records and rows."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, log
from beam_pipeline.plan.duplicates import digest_images
from beam_pipeline.plan.exclusions import (
    Digests,
    ExcludedName,
    Exclusions,
    Flags,
    RowNames,
    resolve_exclusions,
)
from beam_pipeline.plan.update.dataset_diff import DatasetDiff, named_rows
from beam_pipeline.plan.update.image_pairing import region_digests
from beam_pipeline.plan.update.name_matching import NO_MATCH
from beam_pipeline.plan.update.record_index import RecordIndex
from beam_pipeline.records.digests import name_digests
from beam_pipeline.sources.listing.listing import Listing


class ExcludedRecords:
    """Says which records, rows and rejected rows of an update are excluded.

    Args:
        row_names: The rows' names as the source spells them.
        lines: Those of --exclude, which replace the dataset's list. None keeps that.
        follows_source: Whether the splits that the source names count.
    """

    def __init__(
        self,
        listing: Listing,
        index: RecordIndex,
        diff: DatasetDiff,
        row_names: RowNames,
        lines: Sequence[ExcludedName] | None,
        follows_source: bool,
    ) -> None:
        self._listing, self._index, self._diff = listing, index, diff
        self._row_names, self._follows_source = row_names, follows_source
        remembered = Exclusions.from_manifest(index.base_dataset.manifest.excluded)
        self.exclusions = remembered if lines is None else self._resolve(lines, remembered)
        self.records: Flags = np.zeros(len(index), bool)
        self.rows: Flags = np.zeros(len(listing), bool)
        if self.exclusions:
            self._find_records_and_rows()
            self._remember_removed_images()
            self._find_rows_under_other_names()
            if listing.has_regions:
                self._follow_regions_of_moved_images()
        if lines is not None and remembered:
            self._warn_of_returning_rows(remembered)

    @cached_property
    def rejected_names(self) -> Digests:
        """The names of the rows that the dataset lists as rejected."""
        return name_digests([row["filename"] for row in self._index.base_dataset.rejected_rows])

    def rejected_rows(self) -> Flags:
        """Returns which of the dataset's rejected rows are excluded."""
        splits, rejected = self._index.splits, self._index.base_dataset.rejected_rows
        codes = [splits.index(row["split"]) if row["split"] in splits else -1 for row in rejected]
        return self.exclusions.covers(self.rejected_names, splits, np.array(codes, int))

    def _resolve(self, lines: Sequence[ExcludedName], remembered: Exclusions) -> Exclusions:
        stored = np.concatenate([self._index.row_digests["name"], self.rejected_names])
        return resolve_exclusions(lines, self._listing, self._row_names, stored, remembered)

    def _find_records_and_rows(self) -> None:
        """Marks the records and the rows that the list names.

        A row that has a record is in its record's split, whatever the source says.
        """
        index, names, covers = self._index, self._row_names, self.exclusions.covers
        known = self._diff.known
        records = self._diff.record_of[known]
        codes = index.split_codes[records]
        self.rows = self.exclusions.covers_rows(self._listing, names, self._follows_source)
        by_name = [covers(own[known], index.splits, codes) for own in names.all]
        self.rows[known] = np.logical_or.reduce(by_name)
        self.records = covers(index.row_digests["name"], index.splits, index.split_codes)
        renamed = known[self.records[records] & ~self.rows[known]]
        if len(renamed):  # the next job would add them again
            raise UsageError(
                f"--exclude names {counted(len(renamed), 'record')} whose image the source has "
                f"under another name: {named_rows(self._listing, renamed)}. List these names too."
            )
        self.records[records] = self.rows[known]

    def _remember_removed_images(self) -> None:
        """Notes each excluded record's image under the names by which the list refers to it."""
        entries, record_of = self._index.row_digests, self._diff.record_of
        rows = self._diff.known[self.rows[self._diff.known]]
        listed_names = set(self.exclusions.digests.tolist())
        for names, images in (
            (entries["name"][self.records], entries["image"][self.records]),
            (self._row_names.stored[rows], entries["image"][record_of[rows]]),
            (self._row_names.with_folder[rows], entries["image"][record_of[rows]]),
        ):
            for name, image in zip(names.tolist(), images.tolist(), strict=True):
                if image and name in listed_names:  # 0 is a digest that the ledger has lost
                    self.exclusions.images.setdefault(name, set()).add(image)

    def _find_rows_under_other_names(self) -> None:
        """Excludes the new rows that have a listed name in another spelling, or a removed image."""
        listing, new = self._listing, self._diff.new
        unlisted = new[~self.rows[new]]
        respelled = self.exclusions.with_excluded_spelling(listing, unlisted, self._follows_source)
        self.rows[respelled] = True
        if not (removed_images := self.exclusions.image_digests):
            return
        rows = new[~self.rows[new]]
        rows = rows[self._diff.record_of_image[rows] == NO_MATCH]
        images = digest_images(listing, rows)
        if copies := [image.row for image in images if image.as_in_ledger in removed_images]:
            self.rows[copies] = True
            log.warning(
                f"Left out {counted(len(copies), 'new row')} with the image of a record that "
                f"--exclude has removed: {named_rows(listing, np.array(copies))}."
            )

    def _follow_regions_of_moved_images(self) -> None:
        """Remembers each listed region by its image's digest, and excludes it under any name."""
        diff, exclusions = self._diff, self.exclusions
        rows = np.flatnonzero(diff.record_of_image != NO_MATCH)
        images = self._index.row_digests["image"][diff.record_of_image[rows]]
        rows, images = rows[images != 0], images[images != 0]
        keys = images ^ region_digests(self._listing)[rows]
        names = self._row_names.with_region[rows]
        is_listed = self.rows[rows] & np.isin(names, exclusions.digests)
        for name, key in zip(names[is_listed].tolist(), keys[is_listed].tolist(), strict=True):
            exclusions.images.setdefault(name, set()).add(key)

        # The other regions of an identical image that has kept its own name stay.
        is_moved = np.isin(diff.record_of_image[rows], diff.record_of_image[diff.renamed])
        is_known = np.isin(keys, np.array(list(exclusions.image_digests), np.uint64))
        is_new = diff.record_of[rows] == NO_MATCH
        moved = rows[is_known & (is_moved | is_new) & ~self.rows[rows]]
        self.rows[moved] = True
        records = diff.record_of[moved]
        self.records[records[records != NO_MATCH]] = True

    def _warn_of_returning_rows(self, remembered: Exclusions) -> None:
        was_excluded = remembered.covers_rows(self._listing, self._row_names, self._follows_source)
        returning = self._diff.new[(was_excluded & ~self.rows)[self._diff.new]]
        if len(returning):
            log.warning(
                f"--exclude replaces the dataset's list, and so brings back "
                f"{counted(len(returning), 'row')}: {named_rows(self._listing, returning)}."
            )
