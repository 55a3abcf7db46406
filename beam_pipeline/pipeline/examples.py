"""EncodeExamples: reads, decodes and resizes the images, and serializes the records."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import apache_beam as beam
import cv2

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.memory import reuse_freed_memory
from beam_pipeline.core.messages import log, printable, quoted
from beam_pipeline.core.options import ImageOptions, check_choice, check_type
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.encode.fetch import fetch
from beam_pipeline.encode.subprocess_pool import SubprocessPool
from beam_pipeline.fields.catalog import CheckedRow, Schema
from beam_pipeline.fields.layouts import LAYOUTS, Layout
from beam_pipeline.fields.record_format import record_format
from beam_pipeline.fields.rows import Row, SourceInfo
from beam_pipeline.output.workspace import Job
from beam_pipeline.pipeline import events
from beam_pipeline.pipeline.internals import stop_timed_flushes
from beam_pipeline.pipeline.metrics import count_rows
from beam_pipeline.pipeline.shards import Encoded, encode_shard
from beam_pipeline.sources.pipeline_rows import LooseRows
from beam_pipeline.storage import paths


class Shard(NamedTuple):
    """What `convert` feeds in: a shard's placed rows, which bring their job's settings."""

    job: Job
    name: str


class EncodeExamples(beam.PTransform):
    """Turns rows into serialized tf.train.Example records.

    It takes the elements of ReadLabels, or `Row`s that `info` describes, each alone or as a pair
    of an id and the row. A rejected row is counted and logged. With `with_rejections=True` the
    result is a pair: the records, and a dict for each rejected row, as in rejected.jsonl.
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
        if not isinstance(layout, Layout):
            check_choice("layout", layout, list(LAYOUTS))
        check_type("image", image or ImageOptions(), ImageOptions)
        check_type("info", info := info or SourceInfo(), SourceInfo)
        folders = [info.images] if isinstance(info.images, str) else info.images
        if len(folders) > 1:
            raise UsageError("EncodeExamples searches for no images: name one folder in `images`.")
        masks = info.mask_folder and paths.absolute(info.mask_folder)
        images = list(map(paths.absolute, folders))
        rows = LooseRows(replace(info, images=images, mask_folder=masks))
        self._fn = _EncodeFn(image or ImageOptions(), layout, with_rejections, rows)
        self._with_rejections = with_rejections

    def expand(self, rows: Any) -> Any:
        if rows.element_type is Shard:  # its records stay together, in batches
            return rows | "Encode" >> beam.ParDo(self._fn).with_output_types(Encoded)
        stop_timed_flushes()
        encode = beam.ParDo(self._fn).with_output_types(bytes)
        if not self._with_rejections:
            return rows | encode
        outputs = rows | encode.with_outputs("rejected", main="records")
        return outputs.records, outputs.rejected


class _EncodeFn(beam.DoFn):
    def __init__(
        self, image: ImageOptions, layout: str | Layout | None, tag: bool, rows: LooseRows
    ) -> None:
        self._image, self._layout, self._tag, self._rows = image, layout, tag, rows

    def setup(self) -> None:
        self._encoders: dict[Schema, Encoder] = {}
        self._children = SubprocessPool()

    def teardown(self) -> None:
        self._children.close()

    def process(self, element: Any) -> Iterator[Any]:
        match element:
            case Shard():
                return _encode_shard(element)
            case CheckedRow():
                return self._encode(element)
            case Row():
                return self._encode(self._rows.entry(element))
            case (Integral() as number, Row() as row):
                return self._encode(self._rows.entry(row, int(number)))
        raise UsageError(
            "EncodeExamples takes Rows, pairs of an id and a Row, or what ReadLabels gives; "
            f"not {quoted(repr(element))}."
        )

    def _encode(self, entry: CheckedRow) -> Iterator[Any]:
        if entry.schema not in self._encoders:
            record = record_format(self._layout, self._image, entry.schema)
            self._encoders[entry.schema] = Encoder(record, entry.schema, self._children)
        records, tally = self._encoders[entry.schema].encode_one(fetch(entry))
        count_rows(written=tally.records, rejected=len(tally.rejected))
        yield from records
        for filename, flaw in tally.repaired:
            log.warning(f"Kept {quoted(filename)}, which has {flaw}.")
        for line in tally.warnings():
            log.warning(line)
        for row in tally.rejected:
            if self._tag:
                yield beam.pvalue.TaggedOutput("rejected", row)
            else:
                log.warning(f"Rejected {quoted(row['filename'])}: {printable(row['reason'])}.")


def _encode_shard(shard: Shard) -> Iterator[Encoded]:
    cv2.setNumThreads(0)  # every core has a worker already
    reuse_freed_memory()
    progress = events.RowCounter()
    for batch in encode_shard(*shard):
        count_rows(batch.end - batch.start, batch.tally.records, len(batch.tally.rejected))
        yield batch
        progress.add(batch.end - batch.start)
    progress.flush()
