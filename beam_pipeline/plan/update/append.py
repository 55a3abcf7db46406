"""Plans --append: places the rows that a dataset lacks, and changes no record that it has."""

from dataclasses import dataclass, replace

import numpy as np

from beam_pipeline.core import names
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, log, quoted
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.plan.config import Config, ShardOptions
from beam_pipeline.plan.duplicates import DUPLICATE, drop_duplicates
from beam_pipeline.plan.fetching import fetched_rows
from beam_pipeline.plan.shares import counts_as_shares
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.spec import Growth
from beam_pipeline.plan.splitting import Placed, assign_splits
from beam_pipeline.plan.update.base_dataset import OTHER_WAYS, BaseDataset
from beam_pipeline.plan.update.compatibility import is_labelled
from beam_pipeline.plan.update.damaged_shards import plan_damaged_shards
from beam_pipeline.plan.update.dataset_diff import DatasetDiff, diff_dataset, named_rows
from beam_pipeline.plan.update.existing_splits import find_existing_splits
from beam_pipeline.plan.update.name_matching import NO_MATCH, pair_keys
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
        self._options = self._shard_options()

    def place(self, chosen: RowNumbers | None) -> Placed:
        """Gives splits and ids to the new rows among those `chosen` by --limit, or else to all."""
        compare_splits = any(self.listing.split_names) and not self._options.has_shares
        diff = diff_dataset(self.listing, self._index, self.encoder, compare_splits)
        self._refuse_changed_rows(diff)
        self._warn_of_kept_records(diff)

        rows = diff.new if chosen is None else chosen[diff.record_of[chosen] == NO_MATCH]
        duplicates = self._drop_duplicates(rows)
        repaired_ids, still_rejected = self._retry_rejected_rows(rows)
        rows = np.setdiff1d(rows, np.array(still_rejected, rows.dtype))
        is_duplicate = np.isin(rows, duplicates)
        if is_duplicate.all():  # no shard is added only to list rejected rows
            rows, repaired_ids = rows[:0], []
        splits = {}
        if len(rows):
            self._check_can_add(len(rows))
            splits = self._assign_splits(rows, rows[is_duplicate].tolist(), diff)

        rebuilt, lost = plan_damaged_shards(diff, self._index, self._has_labels)
        self.listing.partitions.scratch.put(names.LEDGER, self._index.learned_sections())
        growth = Growth(
            self.base_dataset.checksum, tuple(repaired_ids), tuple(lost), not self._has_labels
        )
        # Duplicates do not count against --max-bad, but rows that stay rejected do.
        excused = int(is_duplicate.sum()) - len(np.setdiff1d(still_rejected, duplicates))
        summary = self._summary_line(diff, gained=int((~is_duplicate).sum()))
        return Placed(splits, excused, [summary], rebuilt, self._ids(diff, rows), growth)

    def _shard_options(self) -> ShardOptions:
        """Returns the options with the dataset's shares, unless command or source names splits."""
        options = self.config.shards
        if options.has_shares or any(self.listing.split_names):
            return options
        settings = self._manifest.settings
        spec = settings.get("split")
        return replace(options, split=spec and counts_as_shares(spec), folds=settings.get("folds"))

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

    def _drop_duplicates(self, rows: RowNumbers) -> list[int]:
        """Rejects and returns the duplicates among `rows`, if this or an earlier job asked to."""
        is_wanted = (
            self.config.drop_duplicates
            or self._manifest.settings.get("drop_duplicates")
            or any(row["reason"].startswith(DUPLICATE) for row in self.base_dataset.rejected_rows)
        )
        if not (len(rows) and is_wanted):
            return []
        stored_images = set(self._index.row_digests["picture"].tolist())
        return drop_duplicates(self.listing, rows, stored_images)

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
        """Refuses new rows without --append, or without the groups that the splits rest on."""
        if not self.config.append:
            cause = f"that lacks {counted(count, 'row')} of the source"
            raise self.base_dataset.refusal(cause, "Add them with --append")
        column = self._manifest.settings.get("group_column")
        if column and self._has_labels and self.listing.groups is None:
            cause = f"whose splits keep the groups of {quoted(column)} together"
            raise self.base_dataset.refusal(cause, "Give --group-column")

    def _assign_splits(
        self, rows: RowNumbers, duplicates: list[int], diff: DatasetDiff
    ) -> dict[str, RowNumbers]:
        """Returns the new rows by split. No split may mix rows with and without labels."""
        existing = find_existing_splits(self.listing, self._index, diff)
        splits = assign_splits(self.listing, rows, self._options, duplicates, existing)
        for name in splits.keys() & self._manifest.splits.keys():
            split_has_labels = not self._manifest.splits[name].is_unlabelled
            if split_has_labels == self._has_labels:
                continue
            if self._has_labels:
                split_has, rows_have, example = "no labels", "some", "extra"
            else:
                split_has, rows_have, example = "labels", "none", "unlabelled"
            raise UsageError(
                f"The split {quoted(name)} of {self.base_dataset.shown} has {split_has}, and the "
                f"new rows have {rows_have}. Give them a split of their own, as in --split "
                f"{example}=100%."
            )
        return splits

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
