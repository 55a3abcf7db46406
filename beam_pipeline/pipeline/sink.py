"""A WriteToTFRecord that keeps each shard's name and order, and fuses with the encoder.

The stock transform is unfit for images in three ways:

- Its writer has a side input. Beam's Java fuser, which Flink uses, ends a stage before such a
  step, so every record would pass through the JVM, which buffers a whole bundle of them.
- Asked for a number of shards, it sends every record through a shuffle, on random keys.
- At the end it deletes whatever matches its file pattern.
"""

from collections.abc import Iterator

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindow
from apache_beam.utils.windowed_value import WindowedValue

from beam_pipeline.output.workspace import Job
from beam_pipeline.pipeline.shard_encoder import EncodedBatch
from beam_pipeline.pipeline.shard_writer import BatchWriter


class WriteShards(beam.io.WriteToTFRecord):
    """Writes batches of records to files, each with a receipt.

    The output has the name of a shard for each bundle that wrote only a part of it.
    """

    def __init__(self, job: Job) -> None:
        super().__init__("unused")
        self._job = job

    def expand(self, batches: beam.PCollection[EncodedBatch]) -> beam.PCollection[str]:
        return batches | "WriteBundles" >> beam.ParDo(_WriteFn(self._job)).with_output_types(str)

    def display_data(self) -> dict[str, str]:
        return {"output": self._job.work.output}


class _WriteFn(beam.DoFn):
    def __init__(self, job: Job) -> None:
        self._job = job

    def start_bundle(self) -> None:
        self._writer = BatchWriter(self._job)

    def process(self, batch: EncodedBatch) -> None:
        self._writer.write(batch)

    def finish_bundle(self) -> Iterator[WindowedValue]:
        self._writer.close()
        window = GlobalWindow()
        for shard in sorted(self._writer.cut_shards):
            yield WindowedValue(shard, window.max_timestamp(), [window])
