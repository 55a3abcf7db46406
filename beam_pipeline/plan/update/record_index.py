"""What the ledger says of every record of the dataset that a job adds to."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.errors import DatasetError, UsageError
from beam_pipeline.core.manifest import Shard, all_shards
from beam_pipeline.core.messages import counted, log
from beam_pipeline.core.parallel import ordered_map
from beam_pipeline.dataset.ledger import StoredLedger, scanned_row_digests
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.update.base_dataset import BaseDataset
from beam_pipeline.records.ledger import RowDigests


class RecordIndex:
    """A record is its position in `marks`."""

    def __init__(self, base_dataset: BaseDataset) -> None:
        self.base_dataset, manifest = base_dataset, base_dataset.manifest
        self.shards, self.splits = all_shards(manifest), list(manifest.splits)
        self.starts = np.cumsum([0, *(shard.num_records for shard in self.shards)])
        stored = list(ordered_map(StoredLedger(base_dataset.folder).row_digests, self.shards, 8))
        self.unlisted = {at for at, row_digests in enumerate(stored) if row_digests is None}
        if self.unlisted:
            log.info(f"Reading {counted(len(self.unlisted), 'shard')} to learn what they hold.")
        self.row_digests: RowDigests = np.concatenate(
            [self._scan(s) if m is None else m for s, m in zip(self.shards, stored, strict=True)]
        )

    def _scan(self, shard: Shard) -> RowDigests:
        try:
            return scanned_row_digests(self.base_dataset.folder, self.base_dataset.manifest, shard)
        except DatasetError as error:
            raise UsageError(
                f"Cannot tell which rows {self.base_dataset.shown} has. {error} "
                "Run the command that "
                "made it with --repair, which also writes ledger.bin."
            ) from None

    def span(self, shard: int) -> slice:
        return slice(self.starts[shard], self.starts[shard + 1])

    def shard_of(self, records: RowNumbers) -> RowNumbers:
        return np.searchsorted(self.starts, records, "right") - 1

    @cached_property
    def split_codes(self) -> RowNumbers:
        """Of each record: a position in `splits`."""
        counts = [split.num_records for split in self.base_dataset.manifest.splits.values()]
        return np.repeat(np.arange(len(counts), dtype=np.int32), counts)

    @cached_property
    def is_labelled(self) -> NDArray[np.bool_]:
        splits = self.base_dataset.manifest.splits.values()
        return np.array([not split.is_unlabelled for split in splits])[self.split_codes]

    @property
    def next_id(self) -> int:
        rejected = [row["id"] for rows in self.base_dataset.rejected.values() for row in rows]
        most = max([int(self.row_digests["id"].max(initial=0)), *rejected])
        return max(most + 1, len(self.row_digests) + len(rejected))
