"""The rows of a source that a dataset has already, and what they say of it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, log
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.plan.shuffling import RowNumbers, numbers_below
from beam_pipeline.plan.splitting import Held, ShardRows, listed_splits
from beam_pipeline.plan.update.base_dataset import OTHER_WAYS, is_labelled
from beam_pipeline.plan.update.changed_rows import Change, Changes
from beam_pipeline.plan.update.name_matching import NEW, match
from beam_pipeline.plan.update.record_index import RecordIndex
from beam_pipeline.sources.listing.listing import Listing


class RowDiff:
    """`records` has each row's record, or NEW. The source's splits count if it `names_splits`."""

    def __init__(self, listing: Listing, holdings: RecordIndex, names_splits: bool) -> None:
        self._listing, self._holdings, self._base_dataset = listing, holdings, holdings.base_dataset
        self._is_labelled = is_labelled(listing.catalog)
        self._row_homes, self._homes = self._find_homes(names_splits)
        self.records = match(listing, holdings, self._row_homes, self._homes)

    def _find_homes(self, names_splits: bool) -> tuple[RowNumbers, RowNumbers]:
        """Of rows and of records: whether they have labels, and their split if the source says."""
        holdings, codes = self._holdings, np.zeros(len(self._listing), np.int64)
        for name, own in listed_splits(self._listing).items() if names_splits else ():
            codes[own] = [*holdings.splits, name].index(name)
        homes = 2 * holdings.split_codes * names_splits + holdings.is_labelled
        return 2 * codes + self._is_labelled, homes

    def check(self, encoder: Encoder) -> None:
        """Refuses rows that have changed, and takes for new those that only share a name."""
        holdings, listing = self._holdings, self._listing
        rows = np.flatnonzero(self.records != NEW)
        records = self.records[rows]
        found = Changes(listing, holdings, rows, records).find(encoder)
        # Another split may well have another image of that name, as Kaggle's test sets do.
        is_other = self._row_homes[rows] != self._homes[records]
        is_moved = is_other & (holdings.is_labelled[records] == self._is_labelled)
        is_new = is_other & np.isin(found, (Change.PICTURE, Change.UNREADABLE))
        self.records[rows[is_new]] = NEW
        found[is_new | (holdings.is_labelled[records] > self._is_labelled)] = Change.NONE
        for change, what in ((Change.PICTURE, "picture"), (Change.LABELS, "label")):
            if len(changed := rows[found == change]):
                raise UsageError(
                    f"The {what} has changed for {counted(len(changed), 'name')} that "
                    f"{self._base_dataset.shown} has: {self._named(changed)}. --append changes no "
                    f"record. Restore them or take them out of the source, {OTHER_WAYS}."
                )
        for some, words in (
            (found == Change.UNREADABLE, "cannot be read now, and keep their records"),
            (is_moved & ~is_new, "are listed under another split now, and stay where they are"),
        ):
            if some.any():
                log.warning(
                    f"Of the known rows, {some.sum():,} {words}: {self._named(rows[some])}."
                )

    def _named(self, rows: RowNumbers) -> str:
        first = self._listing.parts.take(rows[:3].tolist()).filenames
        return listed([*first, *[""] * (len(rows) - len(first))], 3)

    def held(self) -> Held:
        holdings, classes = self._holdings, self._listing.catalog.classes
        numbers = {name: number for number, name in enumerate(classes)}
        counts = {}
        for name, split in self._base_dataset.manifest.splits.items():
            own = Counter({numbers[c]: n for c, n in split.label_counts.items() if c in numbers})
            counts[name] = own + Counter({-1: split.num_records - own.total()})
        groups: dict[int, str] = {}
        if self._listing.groups is not None:
            known = np.flatnonzero(self.records != NEW)
            keys = np.concatenate([self._listing.groups[known], holdings.row_digests["group"]])
            records = np.concatenate(
                [self.records[known], numbers_below(len(holdings.row_digests))]
            )
            is_of_kind = holdings.is_labelled[records] == self._is_labelled
            keys, first = np.unique(keys[is_of_kind], return_index=True)
            codes = holdings.split_codes[records[is_of_kind][first]].tolist()
            groups = {
                key: holdings.splits[at] for key, at in zip(keys.tolist(), codes, strict=True)
            }
            groups.pop(0, None)
            self._warn_of_parted(known, groups)
        return Held(counts, groups)

    def _warn_of_parted(self, known: RowNumbers, groups: dict[int, str]) -> None:
        assert self._listing.groups is not None
        splits, codes = self._holdings.splits, self._holdings.split_codes[self.records[known]]
        pairs = zip(self._listing.groups[known].tolist(), codes.tolist(), strict=True)
        is_astray = [groups.get(key, splits[at]) != splits[at] for key, at in pairs]
        if any(is_astray):
            log.warning(
                f"The dataset has groups in several splits already, such as those of "
                f"{self._named(known[is_astray])}. Only --overwrite can mend that."
            )

    def damaged(self) -> tuple[dict[str, ShardRows], list[str]]:
        """The shards that this source can give again, and those that it cannot."""
        holdings, rebuilt, lost = self._holdings, {}, []
        rows = np.full(len(holdings.row_digests) + 1, NEW)
        rows[self.records] = numbers_below(len(self.records))
        shards = (
            (n, s) for n, split in self._base_dataset.manifest.splits.items() for s in split.shards
        )
        for at, (split, shard) in enumerate(shards):
            if shard.file not in self._base_dataset.damaged:
                continue
            own = rows[holdings.span(at)]
            is_of_kind = (
                self._base_dataset.manifest.splits[split].is_unlabelled != self._is_labelled
            )
            if is_of_kind and NEW not in own:
                rebuilt[shard.file] = ShardRows(split, own, shard.checksum)
            else:
                lost.append(shard.file)
        if lost and not rebuilt:
            raise UsageError(lost_text(lost))
        return rebuilt, lost


def lost_text(shards: Sequence[str]) -> str:
    return (
        f"Damaged or missing: {listed(shards, 3)}. This source lacks their rows, so run the "
        "command that added them, with --repair."
    )
