"""The graph does not rely on fusion, on bundle boundaries, or on steps running once."""

import time

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import worker_handlers
from apache_beam.runners.worker.data_plane import SizeBasedBufferingClosableOutputStream as Stream

from beam_pipeline.job import (
    Config,
    EncodeExamples,
    ImageOptions,
    ReadLabels,
    ShardOptions,
    convert,
)
from beam_pipeline.output.workspace import Job, Workspace
from beam_pipeline.pipeline import graph, internals, shard_encoder, shard_writer
from beam_pipeline.pipeline.sink import WriteShards
from tests.support.making import contents, examples, write_images
from tests.support.planning import planned_job


def _scatter(batch):
    return (batch.start * 7 + int(batch.shard[6:11])) % 5, batch


@pytest.mark.slow
@pytest.mark.parametrize("replays", [0, 1])
@pytest.mark.parametrize("options", [{"index": True}, {"compression": "gzip"}])
def test_cut_shards_and_replayed_bundles_change_nothing(faces, tmp_path, options, replays):
    image = ImageOptions(height=640, width=640, encoding="raw")  # three records to a batch
    settings = {"image": image, "shards": ShardOptions(num_shards=3, **options)}
    convert(Config(faces, tmp_path / "plain", **settings))
    job = planned_job(Config(faces, tmp_path / "cut", **settings))
    runs = tmp_path / "runs"
    with beam.Pipeline(
        "FnApiRunner", PipelineOptions([], direct_runner_bundle_repeat=replays)
    ) as p:
        _ = (
            p
            | graph.DealShards(job)
            | EncodeExamples._of_shards()
            | beam.Map(_scatter)
            | beam.GroupByKey()
            | beam.FlatMap(lambda group: list(group[1])[::-1])
            | WriteShards(job)
            | beam.Map(lambda name: (runs.write_text(str(len(job.work.files("runs")))), name)[1])
            | graph.FinishShards(job)
        )
    assert int(runs.read_text()) > 12
    assert contents(tmp_path / "cut") == contents(tmp_path / "plain")


@pytest.mark.slow
def test_overlapping_runs_of_a_retried_bundle_and_steps_after_the_commit(faces, tmp_path):
    image = ImageOptions(height=640, width=640, encoding="raw")
    convert(Config(faces, tmp_path / "plain", image=image))
    job = planned_job(Config(faces, tmp_path / "cut", image=image))
    (name,) = job.spec.by_name
    batches = list(shard_encoder.encode_shard(job, name))

    def write(part):
        writer = shard_writer.BatchWriter(job)
        list(map(writer.write, part))
        writer.close()

    for part in (batches[:3], batches[:7], batches[5:9], batches[7:]):
        write(part)
    for _ in range(2):  # the second time, as a runner's late retry
        shard_writer.join_runs(job, name)
        graph.commit(job)
        write(batches)
        assert contents(tmp_path / "cut") == contents(tmp_path / "plain")


def test_pixels_never_cross_a_shuffle(tmp_path):
    pipeline = beam.Pipeline("FnApiRunner")
    graph.build(pipeline, Job(Workspace(str(tmp_path)), "token"))
    steps = pipeline.to_runner_api().components.transforms.values()
    leaves = [step for step in steps if not step.subtransforms]
    (step,) = [step for step in leaves if step.unique_name.startswith("EncodeExamples/")]
    while not step.unique_name.endswith("WriteBundles"):
        assert "group_by_key" not in step.spec.urn
        (step,) = [other for other in leaves if {*other.inputs.values()} & {*step.outputs.values()}]
    assert issubclass(WriteShards, beam.io.WriteToTFRecord)


def test_the_public_transforms_give_the_same_records(tmp_path):
    source = write_images(tmp_path / "in", ["a/1.jpg", "a/2.png", "b/1.jpg", "b/2.jpg"])
    (source / "b/2.jpg").write_text("broken")
    image = ImageOptions(height=8, width=6)
    convert(Config(source, tmp_path / "job", image=image, max_bad=1))
    pipeline = beam.Pipeline("FnApiRunner")
    records, rejected = pipeline | ReadLabels(source) | EncodeExamples(image, with_rejections=True)
    _ = records | beam.io.WriteToTFRecord(str(tmp_path / "own"), file_name_suffix=".tfrecord")
    _ = rejected | beam.io.WriteToText(str(tmp_path / "bad"), shard_name_template="")
    counters = pipeline.run().metrics().query()["counters"]
    own, job = (sorted(examples(f), key=lambda r: r["id"]) for f in (tmp_path, tmp_path / "job"))
    assert own == job and "'filename': 'b/2.jpg'" in (tmp_path / "bad").read_text()
    totals = dict.fromkeys(["rows_read", "rows_written", "rows_rejected"], 0)
    for counter in counters:
        totals[counter.key.metric.name] += counter.result
    assert list(totals.values()) == [4, 3, 1]


def test_beams_worker_threads_lose_no_record(faces, tmp_path, monkeypatch):
    internals.listen_on_loopback_only()
    # A loss is rare, unless Beam's timed flushes are made frequent and slow.
    clear = Stream._clear
    monkeypatch.setattr(Stream, "_clear", lambda stream: (time.sleep(0.02), clear(stream)))
    monkeypatch.setattr(worker_handlers, "DATA_BUFFER_TIME_LIMIT_MS", 50)
    options = PipelineOptions([], direct_num_workers=2, direct_running_mode="multi_threading")
    with beam.Pipeline("FnApiRunner", options) as pipeline:
        _ = (
            pipeline
            | ReadLabels(faces)
            | beam.FlatMap(lambda row: [row._replace(id=row.id + 1000 * k) for k in range(50)])
            | EncodeExamples(ImageOptions(height=4, width=4, encoding="raw"))
            | beam.io.WriteToTFRecord(
                str(tmp_path / "own"), num_shards=3, file_name_suffix=".tfrecord"
            )
        )
    assert len({record["id"][0] for record in examples(tmp_path)}) == 50 * 60
