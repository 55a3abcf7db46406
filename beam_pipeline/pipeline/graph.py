"""The Beam graph of each task: planning, spooling, converting and auditing.

Each step wraps a plain function, and can run twice. Between planning and converting, the launcher
looks at the output folder, and leaves out the shards that are done.
"""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import apache_beam as beam

from beam_pipeline.output.commit import commit
from beam_pipeline.output.spooling import Spooling
from beam_pipeline.output.workspace import Job
from beam_pipeline.pipeline.encode_examples import EncodeExamples, ShardToEncode
from beam_pipeline.pipeline.read_labels import ReadLabels
from beam_pipeline.pipeline.shard_writer import join_runs
from beam_pipeline.pipeline.sink import WriteShards
from beam_pipeline.pipeline.spreading import Spread, Spreading, WaitForAll
from beam_pipeline.pipeline.steps import RunSteps
from beam_pipeline.plan.task import Planning

if TYPE_CHECKING:  # a conversion need not wait for its imports
    from beam_pipeline.audit.record_scan import RecordScan

Task: TypeAlias = "Planning | Spooling | Job | RecordScan"


def build(pipeline: beam.Pipeline, task: Task, spreading: Spreading = Spreading.KEYS) -> None:
    """Adds a task's transforms to an empty pipeline."""
    if isinstance(task, Planning):
        _build_planning(pipeline, task, spreading)
    elif isinstance(task, Spooling):
        sections = _spread_numbers(pipeline, Spooling.count_sections, task, spreading)
        _ = sections | "CopyImages" >> beam.Map(lambda number: task.copy_section(number))
    elif isinstance(task, Job):
        _ = (
            pipeline
            | "DealShards" >> DealShards(task, spreading)  # spread over the workers
            | EncodeExamples._of_shards()  # rows → read, decode, resize, serialize → batches
            | WriteShards(task)  # WriteToTFRecord: batches → files and receipts
            | "FinishShards" >> FinishShards(task)  # join, count, write the manifest
        )
    else:
        slices = _spread_numbers(pipeline, lambda scan: len(scan.numbers()), task, spreading)
        _ = slices | "ScanRecords" >> beam.Map(lambda number: task.scan_slice(number))


def _build_planning(pipeline: beam.Pipeline, task: Planning, spreading: Spreading) -> None:
    """Adds the steps of planning.

    The rows go from step to step through files, since a local shuffle would hold them all.
    """
    tasks: beam.PCollection[Planning] = (
        pipeline
        | ReadLabels._of_task(task.read_task, spreading)
        | "Plan" >> beam.Map(lambda _: task).with_output_types(Any)
    )
    if task.inspects_images:
        inspect = RunSteps(Planning.count_image_chunks, Planning.inspect_images, spreading)
        tasks |= "InspectImages" >> inspect
    tasks |= "PlaceRows" >> RunSteps(Planning.place, Planning.sort_partition, spreading)
    collect = RunSteps(Planning.count_buckets, Planning.collect_bucket, spreading, waits=False)
    _ = tasks | "GroupByShard" >> collect


def _spread_numbers(
    begin: beam.Pipeline | beam.pvalue.PBegin,
    count: Callable[[Any], int],
    task: Task,
    spreading: Spreading,
) -> beam.PCollection[int]:
    """Returns the numbers below `count(task)`. Where it can, it asks only once the job runs."""
    if spreading is Spreading.CREATE:
        return begin | beam.Create(list(range(count(task))))
    return (
        begin
        | beam.Create([0], reshuffle=False)
        | "List" >> beam.FlatMap(lambda _: [(number, number) for number in range(count(task))])
        | Spread(spreading)
    )


@beam.ptransform_fn
def DealShards(
    begin: beam.pvalue.PBegin, job: Job, spreading: Spreading = Spreading.KEYS
) -> beam.PCollection[ShardToEncode]:
    """Gives each worker the unfinished shards of one lane."""
    lanes = _spread_numbers(begin, _count_lanes, job, spreading)
    return lanes | beam.FlatMap(_shards_of_lane, job).with_output_types(ShardToEncode)


def _count_lanes(job: Job) -> int:
    return len(job.spec.lanes) if job.is_open() else 0


def _shards_of_lane(lane: int, job: Job) -> list[ShardToEncode]:
    return [ShardToEncode(job, name) for name in job.spec.lanes[lane]] if job.is_open() else []


@beam.ptransform_fn
def FinishShards(cut_shards: beam.PCollection[str], job: Job) -> beam.PCollection[str]:
    """Joins the shards that were written in several runs, and then commits the dataset."""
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
