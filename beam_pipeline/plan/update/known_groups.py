"""Knows which splits hold each group of a dataset, and refuses a job that would part a group."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.plan.group_splits import NO_GROUP
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.update.compatibility import is_labelled
from beam_pipeline.plan.update.dataset_diff import DatasetDiff, named_rows
from beam_pipeline.plan.update.record_index import UNKNOWN_GROUP, RecordIndex
from beam_pipeline.sources.listing.group_column import group_digest, group_digests, spellings_of
from beam_pipeline.sources.listing.listing import Listing

GroupKeys = NDArray[np.uint64]


class KnownGroups:
    """The groups of the records that a job keeps, as they will be after it.

    A record has the group that the source now gives its row, or else the one in the ledger. Only
    splits that could take the source's rows count: those with labels, or those without. A record
    that gains its first labels brings its group to those with labels, as a new row does.

    Args:
        listing: The source's rows, which must have groups.
        index: The dataset's records.
        diff: How the two differ.
        removed: The records that the job deletes.
    """

    def __init__(
        self, listing: Listing, index: RecordIndex, diff: DatasetDiff, removed: RowNumbers
    ) -> None:
        assert listing.groups is not None
        self._listing, self._index, self._source_keys = listing, index, listing.groups
        self._counts = index.is_labelled == is_labelled(listing.catalog)
        changed = diff.record_of[diff.changed]
        newly_labelled = changed[~self._counts[changed]]
        self._counts[newly_labelled] = True
        self._counts[removed] = False
        known = diff.known
        self._rows = known[self._counts[diff.record_of[known]]]
        self._records = diff.record_of[self._rows]

        self._before = index.stored_groups.copy()
        self._before[newly_labelled] = NO_GROUP
        self._after = self._before.copy()
        self._after[self._records] = self._source_keys[self._rows]
        # These rows bring a group to the splits: the new ones, and those whose group has changed.
        is_arriving = np.ones(len(listing), bool)
        is_arriving[self._rows] = self._after[self._records] != self._before[self._records]
        self._arriving = np.flatnonzero(is_arriving)

    def check(self) -> None:
        """Refuses groups that have changed so that one lies in two splits, and learns the rest."""
        before, after = self._unified(self._before), self._unified(self._after)
        is_apart = self._is_apart(after)[self._records]
        old, new = before[self._records], after[self._records]
        newly_apart = is_apart & (old != new)
        if newly_apart.any():
            rows = self._rows[newly_apart]
            raise self._index.base_dataset.refusal(
                f"whose records keep their splits, so the groups that the source now gives to "
                f"{counted(len(rows), 'row')} would lie in two: {named_rows(self._listing, rows)}",
                "Correct their groups, remove those rows with --sync --exclude",
            )
        if is_apart.any():
            log.warning(
                f"The dataset has groups in several splits already, such as those of "
                f"{named_rows(self._listing, self._rows[is_apart])}. Only --overwrite can fix that."
            )
        has_other_group = (old != new) & (old != UNKNOWN_GROUP) & (new != NO_GROUP)
        codes = np.unique(self._index.split_codes[self._records[has_other_group]])
        self._refuse_unknown({self._index.splits[code] for code in codes.tolist()})
        self.learn()

    def learn(self) -> None:
        """Gives the index the groups that the source has for its records."""
        self._index.learn_groups(self._records, self._after[self._records])

    def keys_and_splits(self, rows: RowNumbers) -> tuple[GroupKeys, dict[int, str]]:
        """Returns a group key for every row of the source, and the split of each known key.

        Only the keys of the new `rows` are looked up. Two spellings of a number get one key, unless
        the dataset has the row's own spelling.
        """
        keys = self._source_keys.copy()
        held = self._after[self._has_group(self._after)]
        is_held = np.isin(keys[rows], held)
        respelled = rows[~is_held]
        keys[respelled] = self._unified(keys[respelled])

        split_of_group: dict[int, str] = {}
        for stored, wanted in (
            (self._unified(self._after), keys[respelled]),
            (self._after, keys[rows[is_held]]),
        ):
            records = np.flatnonzero(self._has_group(stored) & np.isin(stored, wanted))
            distinct, firsts = np.unique(stored[records], return_index=True)
            names = map(self._index.splits.__getitem__, self._index.split_codes[records[firsts]])
            split_of_group.update(zip(distinct.tolist(), names, strict=True))
        return keys, split_of_group

    def check_placed(self, splits: Mapping[str, RowNumbers], advice: str) -> None:
        """Refuses new rows whose split is not their group's, or cannot be known to be."""
        keys = self._unified(self._source_keys)
        grouped = {name: rows[keys[rows] != NO_GROUP] for name, rows in splits.items()}
        self._refuse_unknown({name for name, rows in grouped.items() if len(rows)})

        stored = self._unified(self._after)
        holds_group = self._has_group(stored)
        anywhere = stored[holds_group]
        apart = []
        for name, rows in grouped.items():
            code = self._index.splits.index(name) if name in self._index.splits else -1
            here = stored[holds_group & (self._index.split_codes == code)]
            apart.append(rows[np.isin(keys[rows], anywhere) & ~np.isin(keys[rows], here)])
            anywhere = np.concatenate([anywhere, keys[rows]])
        if len(parted := np.sort(np.concatenate(apart))):
            raise self._index.base_dataset.refusal(
                f"that must keep each group in one split, but the source lists "
                f"{counted(len(parted), 'new row')} under another split than the rest of their "
                f"group: {named_rows(self._listing, parted)}",
                advice,
            )

    def _refuse_unknown(self, gaining: set[str]) -> None:
        """Refuses to bring groups into the `gaining` splits if another split may hold them."""
        is_unknown = self._counts & (self._after == UNKNOWN_GROUP)
        codes = np.unique(self._index.split_codes[is_unknown]).tolist()
        unsure = {self._index.splits[code] for code in codes}
        if unsure and gaining and len(unsure | gaining) > 1:
            dataset = self._index.base_dataset
            cause = "its ledger.bin has lost them"
            if not dataset.manifest.settings.get("group_column"):
                cause = "it was made without --group-column"
            raise dataset.refusal(
                f"that does not know the groups of {counted(int(is_unknown.sum()), 'record')} in "
                f"{listed([quoted(name) for name in sorted(unsure)])}, as {cause}, so a group "
                "could end up in two splits",
                "Run this command with a source that lists those rows and their groups as well",
            )

    def _has_group(self, keys: GroupKeys) -> NDArray[np.bool_]:
        """Returns whether each record counts and has a group, given a key for each."""
        return self._counts & (keys != NO_GROUP) & (keys != UNKNOWN_GROUP)

    def _is_apart(self, keys: GroupKeys) -> NDArray[np.bool_]:
        """Returns whether each record's group lies in several splits, given a key for each."""
        records = np.flatnonzero(self._has_group(keys))
        _, firsts, groups = np.unique(keys[records], return_index=True, return_inverse=True)
        codes = self._index.split_codes[records]
        is_parted = np.zeros(len(firsts), bool)
        is_parted[groups[codes != codes[firsts][groups]]] = True
        is_apart = np.zeros(len(keys), bool)
        is_apart[records] = is_parted[groups]
        return is_apart

    def _unified(self, keys: GroupKeys) -> GroupKeys:
        """Returns the keys with that of `007`, say, replaced by that of `7`."""
        spelled, plain = self._spellings
        if not len(spelled):
            return keys
        positions = np.minimum(np.searchsorted(spelled, keys), len(spelled) - 1)
        return np.where(spelled[positions] == keys, plain[positions], keys)

    @cached_property
    def _spellings(self) -> tuple[GroupKeys, GroupKeys]:
        """The ascending keys of other spellings of the arriving groups, and the plain key of each.

        A ledger holds only digests, so each spelling of a number is digested and looked for.
        """
        arriving = set(self._source_keys[self._arriving].tolist())
        partitions = self._listing.partitions
        indices = np.unique(np.searchsorted(partitions.starts, self._arriving, "right") - 1)
        numbers: dict[int, int] = {}
        for index in indices.tolist():
            in_partition = partitions.get(index).group_numbers
            numbers.update((key, in_partition[key]) for key in in_partition.keys() & arriving)

        in_use = set(np.union1d(self._before, self._source_keys).tolist()) if numbers else set()
        plain_key_of = {}
        for number in set(numbers.values()):
            plain, *others = group_digests(spellings_of(number))
            plain_key_of.update({key: plain for key in others if key in in_use})
        plain_key_of.update((key, group_digest(str(number))) for key, number in numbers.items())
        pairs = np.array(sorted(plain_key_of.items()), np.uint64).reshape(-1, 2)
        return pairs[:, 0].copy(), pairs[:, 1].copy()
