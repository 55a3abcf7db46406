"""An index of a dataset's records: the id, digests, shard and split of each."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.errors import DatasetError, UsageError
from beam_pipeline.core.manifest import Shard, all_shards
from beam_pipeline.core.messages import counted, log
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.dataset.ledger import StoredLedger, scanned_row_digests
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.update.base_dataset import BaseDataset
from beam_pipeline.records.ledger import RowDigests, section_of

_LEDGER_THREADS = 8
# This stands in the ledger for a group that is lost, once the record's other digests are known.
UNKNOWN_GROUP = np.uint64(2**64 - 1)


def best_with_same_key(keys: NDArray[np.uint64], ranks: NDArray[Any]) -> RowNumbers:
    """Returns, for each key, the position of the first equal one among those of the lowest rank."""
    by_rank = np.argsort(ranks, kind="stable")
    distinct, firsts = np.unique(keys[by_rank], return_index=True)
    return by_rank[firsts][np.searchsorted(distinct, keys)]


class RecordIndex:
    """Holds the ledger's entry for every record of a dataset.

    A record is identified by its position in `row_digests`, which follows the manifest's order of
    shards. A shard that the ledger lacks is read instead, which gives only ids and names.
    """

    def __init__(self, base_dataset: BaseDataset) -> None:
        self.base_dataset = base_dataset
        self.shards = all_shards(base_dataset.manifest)
        self.splits = list(base_dataset.manifest.splits)
        self.shard_starts = np.cumsum([0, *(shard.num_records for shard in self.shards)])

        ledger = StoredLedger(base_dataset.folder)
        stored = list(ordered_map(ledger.row_digests, self.shards, _LEDGER_THREADS))
        # These are the numbers of the shards of which the index knows more than the ledger.
        self._learned = {number for number, digests in enumerate(stored) if digests is None}
        if self._learned:
            log.info(f"Reading {counted(len(self._learned), 'shard')} to learn what they hold.")
        self.row_digests: RowDigests = np.concatenate(
            [
                self._scan(shard) if digests is None else digests
                for shard, digests in zip(self.shards, stored, strict=True)
            ]
        )
        self.stored_groups = self._groups_as_stored()

    def _groups_as_stored(self) -> NDArray[np.uint64]:
        """Returns each record's group before this job: 0 for none, or else maybe UNKNOWN_GROUP."""
        groups: NDArray[np.uint64] = self.row_digests["group"].copy()
        is_blank = groups == 0
        if self.base_dataset.manifest.settings.get("group_column") and not is_blank.all():
            is_blank &= self.row_digests["image"] == 0  # the others had an empty cell
        groups[is_blank] = UNKNOWN_GROUP
        return groups

    def __len__(self) -> int:
        return len(self.row_digests)

    def _scan(self, shard: Shard) -> RowDigests:
        try:
            return scanned_row_digests(self.base_dataset.folder, self.base_dataset.manifest, shard)
        except DatasetError as error:
            raise UsageError(
                f"Cannot tell which rows {self.base_dataset.shown} has. {error} "
                "Run the command that made it with --repair, which also writes ledger.bin."
            ) from None

    def records_in(self, shard_number: int) -> slice:
        """Returns the positions of a shard's records."""
        return slice(self.shard_starts[shard_number], self.shard_starts[shard_number + 1])

    def shard_of(self, records: RowNumbers) -> RowNumbers:
        """Returns the position in `shards` of each record's shard."""
        return np.searchsorted(self.shard_starts, records, "right") - 1

    @cached_property
    def split_codes(self) -> RowNumbers:
        """The position in `splits` of each record's split."""
        counts = [split.num_records for split in self.base_dataset.manifest.splits.values()]
        return np.repeat(np.arange(len(counts), dtype=np.int32), counts)

    @cached_property
    def is_labelled(self) -> NDArray[np.bool_]:
        """Whether each record is in a split that has labels."""
        splits = self.base_dataset.manifest.splits.values()
        return np.array([not split.is_unlabelled for split in splits])[self.split_codes]

    @cached_property
    def first_of_image(self) -> RowNumbers:
        """For each record, the first that is a tile or a crop of the same image, or else itself."""
        if not self.base_dataset.manifest.has_regions:
            return np.arange(len(self))
        keys = self.row_digests["name"] ^ self.split_codes.astype(np.uint64)
        _, names = np.unique(keys, return_inverse=True)
        # An entry that has lost its image's digest goes with one of its name that has it.
        images = self.row_digests["image"]
        any_image = np.zeros(len(self), np.uint64)
        np.maximum.at(any_image, names, images)
        keys ^= np.where(images == 0, any_image[names], images)
        return best_with_same_key(keys, ranks=images == 0)

    @property
    def next_id(self) -> int:
        """The first id that neither a record nor a rejected row has had."""
        rejected_ids = [row["id"] for row in self.base_dataset.rejected_rows]
        highest = max([int(self.row_digests["id"].max(initial=0)), *rejected_ids])
        # Records that hold no id count as 0 here, but each has used one up.
        return max(highest + 1, len(self) + len(rejected_ids), self.base_dataset.manifest.next_id)

    def learn(self, shard_number: int, record: int, digests: RowDigests) -> None:
        """Stores the digests of one record, which the ledger lacked."""
        self.row_digests[record] = digests
        self._learned.add(shard_number)

    def learn_groups(self, records: RowNumbers, groups: NDArray[np.uint64]) -> None:
        """Stores the groups of these records, where the ledger has others."""
        changed = records[self.row_digests["group"][records] != groups]
        self.row_digests["group"][records] = groups
        self._learned.update(np.unique(self.shard_of(changed)).tolist())

    def has_regrouped(self) -> bool:
        """Returns whether a record has learned another group than the one that was stored."""
        was_known = self.stored_groups != UNKNOWN_GROUP
        return bool((self.row_digests["group"] != self.stored_groups)[was_known].any())

    def learned_sections(self) -> dict[str, bytes]:
        """Returns a new ledger section for each shard of which the index has learned something."""
        sections = {}
        for number in self._learned:
            digests = self.row_digests[self.records_in(number)]
            sections[self.shards[number].file] = section_of(digests.tobytes())
        return sections
