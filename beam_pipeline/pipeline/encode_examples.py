"""EncodeExamples: reads, decodes and resizes the images, and serializes the records."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from numbers import Integral
from typing import Any, NamedTuple

import apache_beam as beam
import cv2
from apache_beam.utils.windowed_value import WindowedValue

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import log, printable, quoted
from beam_pipeline.core.options import ImageOptions, check_choice, check_type
from beam_pipeline.core.system.allocator import reuse_freed_memory
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.encode.fetch import fetch_in_order
from beam_pipeline.encode.subprocess_pool import SubprocessPool
from beam_pipeline.encode.tally import Tally
from beam_pipeline.fields.catalog import CheckedRow
from beam_pipeline.fields.layouts import LAYOUTS, Layout
from beam_pipeline.fields.record_format import record_format
from beam_pipeline.fields.rows import Row, SourceInfo
from beam_pipeline.fields.schema import Schema
from beam_pipeline.output.workspace import Job
from beam_pipeline.pipeline import events
from beam_pipeline.pipeline.internals import stop_timed_flushes
from beam_pipeline.pipeline.metrics import count_rows
from beam_pipeline.pipeline.shard_encoder import EncodedBatch, encode_shard
from beam_pipeline.sources.pipeline_rows import RowChecker
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.cursors import close_shared_cursors

_BUFFERED_ROWS = 64


class ShardToEncode(NamedTuple):
    """What `convert` feeds in: the name of a shard, whose rows and settings its job has."""

    job: Job
    name: str


class EncodeExamples(beam.PTransform):
    """Turns rows into serialized tf.train.Example records.

    It takes the elements of ReadLabels, or `Row`s, each alone or as a pair of an id and the row.

    Args:
        image: What to store for each image.
        layout: The features of a record, by a built-in layout's name or as a `Layout`.
        with_rejections: Whether the result is a pair: the records, and a dict for each rejected
            row, as in rejected.jsonl. Otherwise rejected rows are counted and logged.
        info: What the `Row`s hold, if the input is not from ReadLabels.
    """

    def __init__(
        self,
        image: ImageOptions | None = None,
        *,
        layout: str | Layout | None = None,
        with_rejections: bool = False,
        info: SourceInfo | None = None,
    ) -> None:
        super().__init__()
        image, info = image or ImageOptions(), info or SourceInfo()
        if not isinstance(layout, Layout):
            check_choice("layout", layout, list(LAYOUTS))
        check_type("image", image, ImageOptions)
        check_type("info", info, SourceInfo)
        if image.cuts:
            raise UsageError(
                "EncodeExamples gives one record for each row, so `tile` and `crop_boxes` are for "
                "`convert`. Give it a Row with a `crop` for each region."
            )
        folders = [info.images] if isinstance(info.images, str) else info.images
        if len(folders) > 1:
            raise UsageError("EncodeExamples searches for no images: name one folder in `images`.")
        masks = paths.absolute(info.mask_folder) if info.mask_folder else ""
        info = replace(info, images=list(map(paths.absolute, folders)), mask_folder=masks)
        self._encode_rows = _EncodeRowsFn(image, layout, with_rejections, RowChecker(info))
        self._with_rejections, self._takes_shards = with_rejections, False

    @classmethod
    def _of_shards(cls) -> "EncodeExamples":
        """Returns the transform for `convert`. It takes shards, and gives batches of records."""
        transform = cls()
        transform._takes_shards = True
        return transform

    def expand(self, rows: beam.PCollection[Any]) -> Any:
        """Returns the records, or with `with_rejections` the records and the rejections.

        Beam would enforce a narrower input type here, and `_checked` gives a clearer error.
        """
        if self._takes_shards:
            return rows | "Encode" >> beam.FlatMap(_encode_shard).with_output_types(EncodedBatch)
        stop_timed_flushes()
        encode = beam.ParDo(self._encode_rows).with_output_types(bytes)
        if not self._with_rejections:
            return rows | encode
        outputs = rows | encode.with_outputs("rejected", main="records")
        return outputs.records, outputs.rejected


def _encode_shard(shard: ShardToEncode) -> Iterator[EncodedBatch]:
    cv2.setNumThreads(0)  # every core has a worker already
    reuse_freed_memory()
    progress = events.RowCounter()
    for batch in encode_shard(shard.job, shard.name, progress.add):
        count_rows(batch.end - batch.start, batch.tally.records, len(batch.tally.rejected))
        yield batch
    progress.flush()


class _EncodeRowsFn(beam.DoFn):
    """Buffers rows, so that they are encoded in batches. A record keeps its row's timestamp."""

    def __init__(
        self,
        image: ImageOptions,
        layout: str | Layout | None,
        with_rejections: bool,
        checker: RowChecker,
    ) -> None:
        self._image, self._layout = image, layout
        self._with_rejections, self._checker = with_rejections, checker

    def setup(self) -> None:
        self._encoders: dict[Schema, Encoder] = {}
        self._pool = SubprocessPool()

    def teardown(self) -> None:
        self._pool.close()
        close_shared_cursors()

    def start_bundle(self) -> None:
        self._buffer: list[WindowedValue] = []

    def process(
        self,
        element: Any,
        timestamp: Any = beam.DoFn.TimestampParam,
        window: Any = beam.DoFn.WindowParam,
    ) -> Iterator[Any]:
        self._buffer.append(WindowedValue(self._checked(element), timestamp, [window]))
        if len(self._buffer) == _BUFFERED_ROWS:
            yield from self._flush()

    def finish_bundle(self) -> Iterator[Any]:
        yield from self._flush()

    def _checked(self, element: Any) -> CheckedRow:
        match element:
            case CheckedRow():
                return element
            case Row():
                return self._checker.check(element)
            case (Integral() as number, Row() as row):
                return self._checker.check(row, int(number))
        raise UsageError(
            "EncodeExamples takes Rows, pairs of an id and a Row, or what ReadLabels gives; "
            f"not {quoted(repr(element))}."
        )

    def _flush(self) -> Iterator[Any]:
        buffered, self._buffer = self._buffer, []
        for schema, elements in groupby(buffered, lambda element: element.value.schema):
            encoder, waiting = self._encoder_for(schema), deque(elements)
            rows = [element.value for element in waiting]
            for batch in encoder.batches(fetch_in_order(rows)):
                records, tally = encoder.encode(batch)
                _report(tally)
                yield from self._outputs([waiting.popleft() for _ in batch], iter(records), tally)

    def _encoder_for(self, schema: Schema) -> Encoder:
        if schema not in self._encoders:
            record = record_format(self._layout, self._image, schema)
            self._encoders[schema] = Encoder(record, schema, self._pool)
        return self._encoders[schema]

    def _outputs(
        self, elements: list[WindowedValue], records: Iterator[bytes], tally: Tally
    ) -> Iterator[Any]:
        """Yields each element's record or rejection. Both come in the order of the elements."""
        rejected = deque(tally.rejected)
        for element in elements:
            row = element.value
            next_rejected = (rejected[0]["id"], rejected[0]["filename"]) if rejected else None
            if next_rejected != (row.id, row.filename):
                yield element.with_value(next(records))
            elif self._with_rejections:
                yield beam.pvalue.TaggedOutput("rejected", element.with_value(rejected.popleft()))
            else:
                reason = printable(rejected.popleft()["reason"])
                log.warning(f"Rejected {quoted(row.filename)}: {reason}.")


def _report(tally: Tally) -> None:
    count_rows(written=tally.records, rejected=len(tally.rejected))
    for filename, flaw in tally.repaired:
        log.warning(f"Kept {quoted(filename)}, which has {flaw}.")
    for line in tally.warnings():
        log.warning(line)
