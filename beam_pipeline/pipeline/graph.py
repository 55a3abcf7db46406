"""The Beam pipeline. Each step wraps a plain function, and is safe to run twice."""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import cv2
import numpy as np

from beam_pipeline.output.commit import commit
from beam_pipeline.output.workspace import Job
from beam_pipeline.pipeline import events
from beam_pipeline.pipeline.metrics import count_rows
from beam_pipeline.pipeline.shards import Encoded, encode_shard, join_runs
from beam_pipeline.pipeline.sink import WriteShards


def build(pipeline: beam.Pipeline, job: Job, seed_each_lane: bool = False) -> None:
    _ = (
        pipeline
        | "DealShards" >> DealShards(job, seed_each_lane)  # shard names, spread over the workers
        | "EncodeShards" >> EncodeShards(job)  # rows → read, decode, resize, serialize → batches
        | WriteShards(job)  # WriteToTFRecord: batches → files and receipts
        | "FinishShards" >> FinishShards(job)  # join what was cut, check counts, write the manifest
    )


@beam.ptransform_fn
def DealShards(begin: Any, job: Job, seed_each_lane: bool = False) -> Any:
    """`seed_each_lane` is for Dask, which is parallel only over the elements of a Create."""
    if seed_each_lane:
        lanes = begin | beam.Create(list(range(len(job.spec.lanes))))
    else:
        lanes = (
            begin
            | beam.Create([0], reshuffle=False)
            | beam.FlatMap(_list_lanes, job).with_output_types(tuple[int, int])
            | beam.GroupByKey()
            | beam.Keys()
        )
    return lanes | beam.FlatMap(_shards_of_lane, job)


def _list_lanes(_: int, job: Job) -> list[tuple[int, int]]:
    return [(lane, 0) for lane in range(len(job.spec.lanes))] if job.is_open() else []


def _shards_of_lane(lane: int, job: Job) -> Iterable[str]:
    return job.spec.lanes[lane] if job.is_open() else ()


@beam.ptransform_fn
def EncodeShards(shards: Any, job: Job) -> Any:
    return shards | beam.ParDo(_EncodeShardFn(job)).with_output_types(Any)


class _EncodeShardFn(beam.DoFn):
    def __init__(self, job: Job) -> None:
        self._job = job

    def setup(self) -> None:
        cv2.setNumThreads(0)  # every core has a worker already
        # After freeing a block this large, glibc reuses a batch's memory without mapping it anew.
        np.empty(16 << 20, np.uint8)

    def process(self, shard: str) -> Iterator[Encoded]:
        progress = events.RowCounter()
        for batch in encode_shard(self._job, shard):
            count_rows(batch.end - batch.start, batch.tally.records, len(batch.tally.rejected))
            yield batch
            progress.add(batch.end - batch.start)
        progress.flush()


@beam.ptransform_fn
def FinishShards(cut_shards: Any, job: Job) -> Any:
    return (
        cut_shards
        | "KeyByShard" >> beam.Map(_keyed)
        | "Spread" >> beam.GroupByKey()
        | "JoinRuns" >> beam.Map(_join, job)
        | "WaitForAll" >> beam.GroupByKey()
        | "Commit" >> beam.Map(_commit, job)
    )


def _keyed(shard: str) -> tuple[str, int]:
    return shard, 0


def _join(group: tuple[str, Iterable[int]], job: Job) -> tuple[int, int]:
    if group[0]:
        join_runs(job, group[0])
    return 0, 0


def _commit(_: tuple[int, Iterable[int]], job: Job) -> str:
    commit(job)
    return job.work.output
