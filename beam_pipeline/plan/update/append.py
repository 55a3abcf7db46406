"""Plans --append: places the rows that a dataset lacks, and changes no record that it has."""

from dataclasses import dataclass

import numpy as np

from beam_pipeline.core import names
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, log
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.fetching import fetched_rows
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.spec import Growth
from beam_pipeline.plan.splitting import Placed
from beam_pipeline.plan.update.base_dataset import OTHER_WAYS, BaseDataset
from beam_pipeline.plan.update.compatibility import is_labelled
from beam_pipeline.plan.update.damaged_shards import plan_damaged_shards
from beam_pipeline.plan.update.dataset_diff import DatasetDiff, diff_dataset, named_rows
from beam_pipeline.plan.update.name_matching import NO_MATCH, pair_keys
from beam_pipeline.plan.update.new_duplicates import drop_new_duplicates
from beam_pipeline.plan.update.new_splits import NewRowSplitter
from beam_pipeline.plan.update.record_index import RecordIndex
from beam_pipeline.records.digests import name_digests
from beam_pipeline.sources.listing.listing import Listing


@dataclass
class AppendPlanner:
    """Plans a job whose OUTPUT holds a dataset to add to.

    It also plans a rerun or a --repair of a dataset that has grown. Without --append, new rows
    are refused.
    """

    listing: Listing
    base_dataset: BaseDataset
    config: Config
    encoder: Encoder

    def __post_init__(self) -> None:
        self._index = RecordIndex(self.base_dataset)
        self._manifest = self.base_dataset.manifest
        self._has_labels = is_labelled(self.listing.catalog)
        self._splitter = NewRowSplitter(self.listing, self._index, self.config)

    def place(self, chosen: RowNumbers | None) -> Placed:
        """Gives splits and ids to the new rows among those `chosen` by --limit, or else to all."""
        compare_splits = self._splitter.follows_source
        diff = diff_dataset(self.listing, self._index, self.encoder, compare_splits)
        self._refuse_changed_rows(diff)
        self._warn_of_kept_records(diff)

        rows = diff.new if chosen is None else chosen[diff.record_of[chosen] == NO_MATCH]
        duplicates = drop_new_duplicates(self.listing, rows, self._index, self.config)
        repaired_ids, still_rejected = self._retry_rejected_rows(rows)
        rows = np.setdiff1d(rows, np.array(still_rejected, rows.dtype))
        is_duplicate = np.isin(rows, duplicates)
        if is_duplicate.all():  # no shard is added only to list rejected rows
            rows, repaired_ids = rows[:0], []
        splits = {}
        if len(rows):
            self._check_can_add(len(rows))
            splits = self._splitter.assign(rows, rows[is_duplicate].tolist(), diff)

        rebuilt, lost = plan_damaged_shards(diff, self._index, self._has_labels)
        self.listing.partitions.scratch.put(names.LEDGER, self._index.learned_sections())
        growth = Growth(
            self.base_dataset.checksum, tuple(repaired_ids), tuple(lost), not self._has_labels
        )
        # Duplicates do not count against --max-bad, but rows that stay rejected do.
        excused = int(is_duplicate.sum()) - len(np.setdiff1d(still_rejected, duplicates))
        summary = self._summary_line(diff, gained=int((~is_duplicate).sum()))
        return Placed(splits, excused, [summary], rebuilt, self._ids(diff, rows), growth)

    def _refuse_changed_rows(self, diff: DatasetDiff) -> None:
        if len(diff.changed_images):
            what, rows = "picture", diff.changed_images
        elif len(diff.changed):
            what, rows = "label", diff.changed
        else:
            return
        raise UsageError(
            f"The {what} has changed for {counted(len(rows), 'name')} that "
            f"{self.base_dataset.shown} has: {named_rows(self.listing, rows)}. --append changes no "
            f"record. Restore them or take them out of the source, {OTHER_WAYS}."
        )

    def _warn_of_kept_records(self, diff: DatasetDiff) -> None:
        for rows, what in (
            (diff.unreadable, "cannot be read now, and keep their records"),
            (diff.moved, "are listed under another split now, and stay where they are"),
        ):
            if len(rows):
                examples = named_rows(self.listing, rows)
                log.warning(f"Of the known rows, {len(rows):,} {what}: {examples}.")

    def _retry_rejected_rows(self, rows: RowNumbers) -> tuple[list[int], list[int]]:
        """Encodes those of `rows` that an earlier job rejected, to see whether they were repaired.

        Returns the old ids of those that now give a record, and the rows that still do not.
        """
        rejected = self.base_dataset.rejected_rows
        matches = pair_keys(
            name_digests(self.listing.partitions.take(rows.tolist()).filenames),
            name_digests([row["filename"] for row in rejected]),
        )
        was_rejected = matches != NO_MATCH
        files = fetched_rows(self.listing, rows[was_rejected])
        repaired_ids, still_rejected = [], []
        for fetched, position in zip(files, matches[was_rejected].tolist(), strict=True):
            _, tally = self.encoder.encode_one(fetched)
            if tally.records:
                repaired_ids.append(rejected[position]["id"])
            else:
                still_rejected.append(fetched.row.id)
        return repaired_ids, still_rejected

    def _check_can_add(self, count: int) -> None:
        """Refuses new rows without --append."""
        if not self.config.append:
            cause = f"that lacks {counted(count, 'row')} of the source"
            raise self.base_dataset.refusal(cause, "Add them with --append")

    def _ids(self, diff: DatasetDiff, added: RowNumbers) -> RowNumbers:
        """Returns the id to store for each row: its record's, or the next free one if `added`."""
        ids = np.zeros(len(self.listing), np.int64)
        known = diff.known
        ids[known] = self._index.row_digests["id"][diff.record_of[known]]
        ids[added] = self._index.next_id + np.arange(len(added))
        return ids

    def _summary_line(self, diff: DatasetDiff, gained: int) -> str:
        """Returns the line for the source summary that says what the dataset has and gains."""
        known = len(diff.same) + len(diff.changed)
        line = (
            f"{self.base_dataset.shown} has {known:,} of the source's rows, and gains {gained:,}."
        )
        if len(diff.gone):
            line += f" It keeps {counted(len(diff.gone), 'other record')}."
        return line
