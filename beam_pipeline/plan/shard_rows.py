"""Brings rows from the parts that they were read in to the shards that they were placed in.

A group is a run of shards. Each part is sorted into one piece for each group, and each group then
collects its pieces, so that no step holds more than a part or a group.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from beam_pipeline.core.memory import without_collector
from beam_pipeline.core.parallel import ordered_map
from beam_pipeline.fields.rows import RowBatch
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.sources.listing.numbered_partitions import NumberedPartitions

GROUP_ROWS = 200_000
_STORE_THREADS = 16


@dataclass(frozen=True)
class ShardGrouping:
    parts: NumberedPartitions
    groups: int
    common: bytes  # what every shard's fingerprint starts with

    @classmethod
    def begin(
        cls,
        parts: NumberedPartitions,
        shards: dict[str, RowNumbers],
        common: bytes,
        ids: RowNumbers | None = None,
    ) -> "ShardGrouping":
        """`ids` are those to store, if they are not the rows' numbers."""
        groups: list[dict[str, RowNumbers]] = []
        size = most = GROUP_ROWS // parts.schema.row_weight
        for name, rows in shards.items():
            if size + len(rows) > most or not groups:
                groups.append({})
                size = 0
            groups[-1][name], size = rows, size + len(rows)
        # A row that is left out has the number after the last group.
        group_of = np.full(parts.starts[-1], len(groups), np.min_scalar_type(len(groups)))
        for number, group in enumerate(groups):
            parts.scratch.put(f"group-{number}", group)
            own = {name: ids[rows] for name, rows in group.items()} if ids is not None else {}
            parts.scratch.put(f"ids-{number}", own)
            for rows in group.values():
                group_of[rows] = number
        for index in range(len(parts)):
            parts.scratch.put(f"groups-of-{index}", group_of[parts.span(index)])
        return cls(parts, len(groups), common)

    def sort_part(self, index: int) -> None:
        scratch = self.parts.scratch
        group_of = scratch.get(f"groups-of-{index}")
        order = np.argsort(group_of, kind="stable")
        bounds = np.searchsorted(group_of[order], np.arange(self.groups + 1)).tolist()
        with without_collector():
            rows = self.parts.get(index)
            pieces = [rows.take(order[start:end].tolist()) for start, end in pairwise(bounds)]
            scratch.put_pieces(f"pieces-{index}", pieces)

    def collect_group(self, number: int) -> None:
        scratch, rows = self.parts.scratch, RowBatch()
        shards: dict[str, RowNumbers] = scratch.get(f"group-{number}")
        stored_ids: dict[str, RowNumbers] = scratch.get(f"ids-{number}")
        names = [f"pieces-{index}" for index in range(len(self.parts))]
        threads = _STORE_THREADS if scratch.is_remote else 1
        start, fingerprints, common = 0, [], hashlib.sha256(self.common)
        with without_collector():
            for piece in ordered_map(lambda name: scratch.get(name, number), names, threads):
                rows.extend(piece)
            # The pieces came in the source's order, so a row's rank is its position.
            ranks = np.empty(len(rows), np.int64)
            ranks[np.argsort(np.concatenate([*shards.values()]))] = np.arange(len(rows))
            for name, ids in shards.items():
                block = rows.take(ranks[start : (start := start + len(ids))].tolist())
                text = block.with_ids(stored_ids.get(name, ids).tolist()).to_json()
                scratch.put(f"rows-{name}", text)
                (fingerprint := common.copy()).update(text)
                fingerprints.append(fingerprint.hexdigest()[:32])
        scratch.put(f"recipes-{number}", fingerprints)

    def fingerprints(self) -> Sequence[str]:
        """Of all shards in order, once their groups are collected."""
        scratch = self.parts.scratch
        return [one for number in range(self.groups) for one in scratch.get(f"recipes-{number}")]
