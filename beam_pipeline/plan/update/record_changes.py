"""Decides which of a dataset's records --sync replaces and removes, and refuses what is unsafe."""

from dataclasses import dataclass

import numpy as np

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, printable, quoted
from beam_pipeline.encode.tally import sum_by_row
from beam_pipeline.fields.stored_counts import can_count_stored
from beam_pipeline.plan.exclusions import Flags
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.splitting import ShardRows
from beam_pipeline.plan.update.compatibility import is_labelled
from beam_pipeline.plan.update.dataset_diff import DatasetDiff, named_rows
from beam_pipeline.plan.update.record_index import RecordIndex
from beam_pipeline.plan.update.shard_edits import ShardEdit
from beam_pipeline.sources.listing.listing import Listing

_NONE: RowNumbers = np.empty(0, np.int64)


@dataclass(frozen=True)
class RecordChanges:
    """What a job does to the records that a dataset has. All sets are in ascending order."""

    updated: RowNumbers  # rows whose record is replaced where it lies
    removed: RowNumbers  # records
    # Rows that have gained labels, and so leave their split. Their records are among the removed.
    promoted: RowNumbers
    labelled_splits: tuple[str, ...] = ()  # splits in which every record gains labels

    @classmethod
    def none(cls) -> "RecordChanges":
        """Returns the changes of a job that only adds."""
        return cls(_NONE, _NONE, _NONE)


@dataclass
class ChangePlanner:
    """Turns the differences between a source and its dataset into edits of shards."""

    listing: Listing
    index: RecordIndex
    diff: DatasetDiff

    def __post_init__(self) -> None:
        self._dataset = self.index.base_dataset

    def decide(
        self, is_excluded: Flags, deletes: bool, has_new_splits: Flags, filtered: RowNumbers
    ) -> RecordChanges:
        """Returns the changes, or raises UsageError.

        Args:
            is_excluded: For each record, whether --exclude removes it.
            deletes: Whether records without a row are removed too.
            has_new_splits: For each row, whether the user has asked for another split than its own.
            filtered: The changed rows for which a transform now returns None.
        """
        diff = self.diff
        is_removed = is_excluded.copy()
        is_removed[diff.superseded] = is_removed[diff.record_of[filtered]] = True
        if deletes:
            is_removed[self._deletable()] = True
        self._refuse_to_empty_a_split(is_removed, is_excluded)
        outdated = np.union1d(diff.changed, diff.other_ids)
        updated = outdated[~is_removed[diff.record_of[outdated]]]
        self._refuse_unusable_rows(updated)
        promoted, labelled_splits = self._with_first_labels(updated, is_removed, has_new_splits)
        is_removed[diff.record_of[promoted]] = True
        updated = np.setdiff1d(updated, promoted)
        return RecordChanges(updated, np.flatnonzero(is_removed), promoted, labelled_splits)

    def _deletable(self) -> RowNumbers:
        """Returns the records that the source lacks, but for splits that cannot be its own."""
        index, diff = self.index, self.diff
        if not is_labelled(self.listing.catalog):
            return diff.gone
        # Images without labels were appended from another source than one with labels.
        has_a_row = np.isin(index.split_codes, index.split_codes[diff.record_of[diff.known]])
        return diff.gone[(index.is_labelled | has_a_row)[diff.gone]]

    def _refuse_to_empty_a_split(self, is_removed: Flags, is_excluded: Flags) -> None:
        for code, name in enumerate(self.index.splits):
            in_split = self.index.split_codes == code
            if not in_split.any() or not is_removed[in_split].all():
                continue
            split = f"the split {quoted(name)} of {self._dataset.shown}"
            if is_excluded[in_split].all():
                raise UsageError(
                    f"--exclude would empty {split}. To do without it, convert anew with "
                    "--overwrite."
                )
            if np.isin(np.flatnonzero(in_split & ~is_excluded), self.diff.superseded).all():
                raise UsageError(
                    f"--sync would empty {split}, since none of its images has a chosen class or a "
                    "box now. To do without it, convert anew with --overwrite."
                )
            raise UsageError(
                f"--delete would empty {split}, so the source is probably only a part of the "
                "dataset's. Give the whole source, or leave out --delete and name the rows to "
                "remove with --exclude."
            )

    def _refuse_unusable_rows(self, updated: RowNumbers) -> None:
        unusable = updated[self.listing.is_rejected[updated]]
        if len(unusable):
            filename, reason = self.listing.problem(int(unusable[0]))
            raise UsageError(unusable_rows_message(len(unusable), filename, reason))

    def _with_first_labels(
        self, updated: RowNumbers, is_removed: Flags, has_new_splits: Flags
    ) -> tuple[RowNumbers, tuple[str, ...]]:
        """Returns the rows that leave a split without labels, and the splits that gain labels.

        No split mixes records with and without labels. So either all of one gain them, or those
        that do must leave it, which only the user can ask for.
        """
        index, record_of = self.index, self.diff.record_of
        if not is_labelled(self.listing.catalog):
            return _NONE, ()
        gaining = updated[~index.is_labelled[record_of[updated]]]
        codes = index.split_codes[record_of[gaining]]
        promoted, labelled_splits = _NONE, []
        for code in np.unique(codes).tolist():
            rows, split = gaining[codes == code], index.splits[code]
            size = np.count_nonzero((index.split_codes == code) & ~is_removed)
            if len(rows) == size:
                labelled_splits.append(split)
            elif has_new_splits[rows].all():
                promoted = np.union1d(promoted, rows)
            else:
                raise UsageError(
                    f"The source labels {len(rows):,} of the {size:,} rows in the split "
                    f"{quoted(split)}, which has no labels: {named_rows(self.listing, rows)}. "
                    "Label all of them, or move these to other splits, as with --split train=100%."
                )
        return promoted, tuple(labelled_splits)

    def shard_edits(self, changes: RecordChanges) -> dict[str, tuple[ShardRows, ShardEdit]]:
        """Returns, for each shard to write again, the rows to encode and what else to do."""
        index, diff = self.index, self.diff
        replaced = diff.record_of[changes.updated]
        by_record = np.argsort(replaced)
        rows, replaced = changes.updated[by_record], replaced[by_record]
        numbers = np.unique(index.shard_of(np.concatenate([replaced, changes.removed]))).tolist()
        self._refuse_to_edit([index.shards[number].file for number in numbers])

        signatures = np.zeros(len(index), np.uint64)
        signatures[diff.record_of[diff.known]] = diff.signatures[diff.known]
        signatures[replaced] = signatures[changes.removed] = 0
        edits = {}
        for number in numbers:
            span, shard = index.records_in(number), index.shards[number]
            own_replaced = slice(*np.searchsorted(replaced, [span.start, span.stop]))
            own_removed = slice(*np.searchsorted(changes.removed, [span.start, span.stop]))
            digests = index.row_digests[span]
            ids = digests["id"].tolist()
            edit = ShardEdit(
                old=shard,
                replaced=(replaced[own_replaced] - span.start).tolist(),
                removed=(changes.removed[own_removed] - span.start).tolist(),
                ledger=digests.tobytes(),
                signatures=sum_by_row(zip(ids, signatures[span].tolist(), strict=True)),
            )
            split = index.splits[index.split_codes[span.start]]
            edits[shard.file] = ShardRows(split, rows[own_replaced]), edit
        return edits

    def _refuse_to_edit(self, shards: list[str]) -> None:
        if damaged := [name for name in shards if name in self._dataset.damaged]:
            raise UsageError(damaged_shards_message(listed(damaged, 3)))
        if shards and not can_count_stored(self._dataset.manifest):
            raise UsageError(
                f"The records of {self._dataset.shown} do not hold the labels that its manifest "
                "counts, so none can be changed or removed. Convert anew with --overwrite."
            )


def unusable_rows_message(count: int, filename: str, reason: str) -> str:
    """Returns the message for rows that have changed, and now give no record."""
    return (
        f"{counted(count, 'changed row')} cannot be used, such as {quoted(filename)}: "
        f"{printable(reason)}. The dataset is left as it is. Fix the rows, or remove them with "
        "--exclude."
    )


def damaged_shards_message(shards: str) -> str:
    """Returns the message for shards that have a changed record, and cannot be read."""
    return (
        f"--sync must copy records from a shard that is damaged or missing: {shards}. Restore it "
        "from a backup, or by --repair with the source as it was. Otherwise convert anew with "
        "--overwrite."
    )
