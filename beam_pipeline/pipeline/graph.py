"""The Beam pipeline, in its two halves. Each step wraps a plain function, and can run twice.

Between them the launcher looks at the output folder, and leaves out the shards that are done.
"""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import apache_beam as beam

from beam_pipeline.output.commit import commit
from beam_pipeline.output.workspace import Job
from beam_pipeline.pipeline.examples import EncodeExamples, Shard
from beam_pipeline.pipeline.labels import ReadLabels
from beam_pipeline.pipeline.shards import join_runs
from beam_pipeline.pipeline.sink import WriteShards
from beam_pipeline.pipeline.spreading import Spread, Spreading, WaitForAll
from beam_pipeline.plan.task import Planning

if TYPE_CHECKING:  # a conversion need not wait for its imports
    from beam_pipeline.audit.record_scan import RecordScan

Task: TypeAlias = "Planning | Job | RecordScan"


def build(pipeline: beam.Pipeline, task: Task, spreading: Spreading = Spreading.KEYS) -> None:
    if isinstance(task, Planning):
        _ = (
            pipeline
            | ReadLabels._into(task.scratch, spreading)  # byte ranges → checked rows
            | "PlaceRows" >> PlaceRows(task)  # a few bytes a row → split, shard and position
            | "GroupByShard" >> GroupByShard(task, spreading)  # parts → each shard's rows
        )
    elif isinstance(task, Job):
        _ = (
            pipeline
            | "DealShards" >> DealShards(task, spreading)  # spread over the workers
            | EncodeExamples()  # rows → read, decode, resize, serialize → batches
            | WriteShards(task)  # WriteToTFRecord: batches → files and receipts
            | "FinishShards" >> FinishShards(task)  # join, count, write the manifest
        )
    else:
        _ = pipeline | "SurveyRecords" >> SurveyRecords(task, spreading)  # for `audit`


def _numbers(count: int) -> list[tuple[int, int]]:
    return [(number, number) for number in range(count)]


@beam.ptransform_fn
def PlaceRows(all_parts: Any, task: Planning) -> Any:
    """Gives the number of each part, or nothing if the source is refused."""
    return all_parts | "Place" >> beam.FlatMap(_place, task)


def _place(_: object, task: Planning) -> list[tuple[int, int]]:
    return _numbers(len(grouping.parts)) if (grouping := task.place()) else []


@beam.ptransform_fn
def GroupByShard(parts: Any, task: Planning, spreading: Spreading) -> Any:
    """Through files, since a local shuffle would hold every row in one process."""
    return (
        parts
        | "SpreadParts" >> Spread(spreading)
        | "SortPart" >> beam.Map(lambda part, task: task.grouping.sort_part(part), task)
        | WaitForAll()
        | "ListGroups" >> beam.FlatMap(lambda _, task: _numbers(task.grouping.groups), task)
        | "SpreadGroups" >> Spread(spreading)
        | "Collect" >> beam.Map(lambda group, task: task.grouping.collect_group(group), task)
    )


def _spread_numbers(begin: Any, count: Callable[[Any], int], task: Task, how: Spreading) -> Any:
    """The numbers below `count(task)`. Where it can, that is asked only once the job runs."""
    if how is Spreading.CREATE:
        return begin | beam.Create(list(range(count(task))))
    seed = begin | beam.Create([0], reshuffle=False)
    return seed | "List" >> beam.FlatMap(lambda _, task: _numbers(count(task)), task) | Spread(how)


@beam.ptransform_fn
def SurveyRecords(begin: Any, task: "RecordScan", spreading: Spreading) -> Any:
    parts = _spread_numbers(begin, lambda task: len(task.numbers()), task, spreading)
    return parts | "Look" >> beam.Map(lambda part, task: task.look(part), task)


@beam.ptransform_fn
def DealShards(begin: Any, job: Job, spreading: Spreading = Spreading.KEYS) -> Any:
    lanes = _spread_numbers(begin, _count_lanes, job, spreading)
    return lanes | beam.FlatMap(_shards_of_lane, job).with_output_types(Shard)


def _count_lanes(job: Job) -> int:
    return len(job.spec.lanes) if job.is_open() else 0


def _shards_of_lane(lane: int, job: Job) -> list[Shard]:
    return [Shard(job, name) for name in job.spec.lanes[lane]] if job.is_open() else []


@beam.ptransform_fn
def FinishShards(cut_shards: Any, job: Job) -> Any:
    joined = (
        cut_shards
        | "KeyByShard" >> beam.Map(lambda shard: (shard, None)).with_output_types(tuple[str, None])
        | beam.GroupByKey()  # waits for every bundle, and names each shard once
        | beam.Keys()
        | "JoinRuns" >> beam.Map(_join, job)
    )
    # Often no shard was cut. A side input would not do, since Dask waits for none that is unread.
    once = cut_shards.pipeline | "Once" >> beam.Create(["once"], reshuffle=False)
    return (joined, once) | beam.Flatten() | WaitForAll() | "Commit" >> beam.Map(_commit, job)


def _join(shard: str, job: Job) -> str:
    join_runs(job, shard)
    return shard


def _commit(_: Iterable[str], job: Job) -> str:
    commit(job)
    return job.work.output
