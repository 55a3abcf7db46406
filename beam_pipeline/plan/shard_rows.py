"""Brings rows from the partitions that they were read in to the shards that they were placed in.

A bucket is a run of shards. Each partition is sorted into one piece for each bucket, and each
bucket then collects its pieces, so that no step holds more than a partition or a bucket.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from beam_pipeline.core.memory import without_collector
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.fields.catalog import Catalog
from beam_pipeline.fields.declared_size import digested_json
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.sources.listing.numbered_partitions import NumberedPartitions
from beam_pipeline.storage.archives.location_column import LocationColumn

# Small buckets keep more workers busy in less memory, but each costs a read of every partition.
_LEAST_BUCKET_ROWS, _MOST_BUCKET_ROWS, _USUAL_BUCKETS = 25_000, 200_000, 16
_STORE_THREADS = 16


class _Piece(NamedTuple):
    """Those rows of one partition that belong to one bucket."""

    rows: RowBatch
    locations: list[LocationColumn]  # for each media field, if containers hold the files


@dataclass(frozen=True)
class ShardRowsBuilder:
    """Makes each shard's rows in the scratch space. It is small, so that workers can take it."""

    partitions: NumberedPartitions
    buckets: int
    fingerprint_start: bytes  # what every shard's fingerprint digests before its rows
    locator: Catalog | None  # finds the rows' files, if they lie in containers

    @classmethod
    def begin(
        cls,
        partitions: NumberedPartitions,
        shards: dict[str, RowNumbers],
        fingerprint_start: bytes,
        ids: RowNumbers | None,
        locator: Catalog | None,
    ) -> "ShardRowsBuilder":
        """Deals the shards to buckets, saves which rows each has, and returns the builder.

        `shards` has each one's rows. `ids` are those to store, if not the rows' numbers.
        """
        usual_rows = max(_LEAST_BUCKET_ROWS, sum(map(len, shards.values())) // _USUAL_BUCKETS)
        buckets = _buckets(
            shards, min(usual_rows, _MOST_BUCKET_ROWS // partitions.schema.row_weight)
        )
        # A row that is left out has the number after the last bucket.
        bucket_of = np.full(partitions.starts[-1], len(buckets), np.min_scalar_type(len(buckets)))
        scratch = partitions.scratch
        for number, bucket in enumerate(buckets):
            scratch.put(f"bucket-{number}", bucket)
            stored_ids = {} if ids is None else {name: ids[rows] for name, rows in bucket.items()}
            scratch.put(f"ids-{number}", stored_ids)
            for rows in bucket.values():
                bucket_of[rows] = number
        for index in range(len(partitions)):
            scratch.put(f"buckets-of-{index}", bucket_of[partitions.span(index)])
        return cls(partitions, len(buckets), fingerprint_start, locator)

    def sort_partition(self, index: int) -> None:
        """Cuts a partition into a piece for each bucket."""
        scratch = self.partitions.scratch
        bucket_of = scratch.get(f"buckets-of-{index}")
        order = np.argsort(bucket_of, kind="stable")
        bounds = np.searchsorted(bucket_of[order], np.arange(self.buckets + 1)).tolist()
        with without_collector():
            rows = self.partitions.get(index)
            pieces = []
            for start, end in pairwise(bounds):
                batch = rows.take(order[start:end].tolist())
                pieces.append(_Piece(batch, self.locator.locate(batch) if self.locator else []))
            scratch.put_pieces(f"pieces-{index}", pieces)

    def collect_bucket(self, number: int) -> None:
        """Gathers a bucket's pieces, and saves the rows and the fingerprint of each shard."""
        scratch, rows = self.partitions.scratch, RowBatch()
        shards: dict[str, RowNumbers] = scratch.get(f"bucket-{number}")
        stored_ids: dict[str, RowNumbers] = scratch.get(f"ids-{number}")
        names = [f"pieces-{index}" for index in range(len(self.partitions))]
        threads = _STORE_THREADS if scratch.is_remote else 1
        fingerprints, common = [], hashlib.sha256(self.fingerprint_start)
        with without_collector():
            located = []
            for piece in ordered_map(lambda name: scratch.get(name, number), names, threads):
                rows.extend(piece.rows)
                located.append(piece.locations)
            columns = list(map(LocationColumn.joined, zip(*located, strict=True)))
            # The pieces came in the source's order, so a row's rank is its position among them.
            ranks = np.empty(len(rows), np.int64)
            ranks[np.argsort(np.concatenate([*shards.values()]))] = np.arange(len(rows))
            start = 0
            for name, numbers in shards.items():
                positions = ranks[start : start + len(numbers)].tolist()
                batch = rows.take(positions)
                start += len(numbers)
                stored = batch.with_ids(stored_ids.get(name, numbers).tolist())
                text = stored.to_json()
                scratch.put(f"rows-{name}", text)
                if self.locator:
                    locations = LocationColumn.joined([one.take(positions) for one in columns])
                    scratch.put(f"locations-{name}", locations.to_bytes())
                    scratch.put(f"sequential-{name}", locations.only_sequential())
                if stored.found_paths:  # the same rows make the same shard wherever images lie
                    stored = replace(stored, found_paths={})
                    text = stored.to_json()
                fingerprint = common.copy()
                fingerprint.update(digested_json(stored, text))
                fingerprints.append(fingerprint.hexdigest()[:32])
        scratch.put(f"fingerprints-{number}", fingerprints)

    def fingerprints(self) -> Sequence[str]:
        """Returns those of all shards in order, once their buckets are collected."""
        by_bucket = (self.partitions.scratch.get(f"fingerprints-{n}") for n in range(self.buckets))
        return [fingerprint for fingerprints in by_bucket for fingerprint in fingerprints]


def _buckets(shards: dict[str, RowNumbers], most_rows: int) -> list[dict[str, RowNumbers]]:
    buckets: list[dict[str, RowNumbers]] = []
    size = 0
    for name, rows in shards.items():
        if not buckets or size + len(rows) > most_rows:
            buckets.append({})
            size = 0
        buckets[-1][name] = rows
        size += len(rows)
    return buckets
