"""The Beam pipeline. Each step wraps a plain function, and is safe to run twice."""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import cv2

from beam_pipeline.job import events
from beam_pipeline.job.commit import commit
from beam_pipeline.job.metrics import count_rows
from beam_pipeline.job.shards import Batch, encode_shard, join_runs
from beam_pipeline.job.sink import WriteShards
from beam_pipeline.job.workspace import Job


def build(pipeline: beam.Pipeline, job: Job, seed_each_lane: bool = False) -> None:
    _ = (
        pipeline
        | DealShards(job, seed_each_lane)  # shard names, spread over the workers
        | EncodeShards(job)  # rows → read, decode, resize, serialize → batches
        | WriteShards(job)  # WriteToTFRecord: batches → files and receipts
        | FinishShards(job)  # join what the runner cut, check the counts, write the manifest
    )


class DealShards(beam.PTransform):
    """`seed_each_lane` is for Dask, which is parallel only over the elements of a Create."""

    def __init__(self, job: Job, seed_each_lane: bool = False) -> None:
        super().__init__()
        self._job, self._seed_each_lane = job, seed_each_lane

    def expand(self, begin: Any) -> Any:
        if self._seed_each_lane:
            lanes = begin | beam.Create(list(range(len(self._job.spec.lanes))))
        else:
            lanes = (
                begin
                | beam.Create([0], reshuffle=False)
                | beam.FlatMap(_list_lanes, self._job).with_output_types(tuple[int, int])
                | beam.GroupByKey()
                | beam.Keys()
            )
        return lanes | beam.FlatMap(_shards_of_lane, self._job)


def _list_lanes(_: int, job: Job) -> list[tuple[int, int]]:
    return [(lane, 0) for lane in range(len(job.spec.lanes))] if job.is_open() else []


def _shards_of_lane(lane: int, job: Job) -> Iterable[str]:
    return job.spec.lanes[lane] if job.is_open() else ()


class EncodeShards(beam.PTransform):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, shards: Any) -> Any:
        return shards | beam.ParDo(_EncodeShardFn(self._job)).with_output_types(Any)


class _EncodeShardFn(beam.DoFn):
    def __init__(self, job: Job) -> None:
        self._job = job

    def setup(self) -> None:
        cv2.setNumThreads(0)  # every core has a worker already

    def process(self, shard: str) -> Iterator[Batch]:
        progress = events.RowCounter()
        for batch in encode_shard(self._job, shard):
            count_rows(batch.end - batch.start, batch.tally.records, len(batch.tally.rejected))
            yield batch
            progress.add(batch.end - batch.start)
        progress.flush()


class FinishShards(beam.PTransform):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self._job = job

    def expand(self, cut_shards: Any) -> Any:
        return (
            cut_shards
            | "KeyByShard" >> beam.Map(_keyed)
            | "Spread" >> beam.GroupByKey()
            | "JoinRuns" >> beam.Map(_join, self._job)
            | "WaitForAll" >> beam.GroupByKey()
            | "Commit" >> beam.Map(_commit, self._job)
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
