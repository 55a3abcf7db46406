"""Stock Beam: a worker thread for each core, and WriteToTFRecord(num_shards=20)."""

import os

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from beam_pipeline.pipeline.internals import listen_on_loopback_only, stop_timed_flushes
from benchmarks.peers.common import Row, Task, example, task


def encode(row: Row, job: Task) -> bytes:
    import tensorflow as tf

    return example(tf, row, job.pixels(row))


if __name__ == "__main__":
    listen_on_loopback_only()
    stop_timed_flushes()  # or it loses a few records in each run
    job = task()
    options = PipelineOptions(
        [], direct_num_workers=os.cpu_count(), direct_running_mode="multi_threading"
    )
    with beam.Pipeline(FnApiRunner(), options) as pipeline:
        _ = (
            pipeline
            | beam.Create([job])
            | beam.FlatMap(Task.rows)
            | beam.Reshuffle()
            | beam.Map(encode, job)
            | beam.io.WriteToTFRecord(
                f"{job.out}/train", file_name_suffix=".tfrecord", num_shards=20
            )
        )
