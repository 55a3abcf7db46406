"""Transforms for a pipeline of your own: `p | ReadLabels | EncodeExamples | WriteToTFRecord`."""

import os
from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

import apache_beam as beam

from beam_pipeline.core.messages import log, printable, quoted
from beam_pipeline.core.options import ImageOptions, PathLike, check_choice
from beam_pipeline.encode.encoder import Encoder, fetch
from beam_pipeline.encode.isolation import Children
from beam_pipeline.fields.catalog import Entry, Schema
from beam_pipeline.fields.layouts import LAYOUTS, Layout
from beam_pipeline.fields.record_format import record_format
from beam_pipeline.fields.rows import Source
from beam_pipeline.pipeline.internals import stop_timed_flushes
from beam_pipeline.pipeline.metrics import count_rows
from beam_pipeline.sources.listing import read_listing
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.probe import Context
from beam_pipeline.storage import paths

_ROWS_PER_ELEMENT = 256
_PATH_OPTIONS = ("images", "partition", "identity", "landmarks", "boxes", "classes_from")


class ReadLabels(beam.PTransform):
    """Reads a source within the pipeline, and spreads its rows over the workers.

    Each element has `id`, `filename`, `path`, `split` and `class_name` to filter or partition by.
    """

    def __init__(self, source: PathLike | Source, options: LabelOptions | None = None) -> None:
        super().__init__()
        options = options or LabelOptions()
        given = {
            f.name: getattr(options, f.name) for f in fields(options) if f.name in _PATH_OPTIONS
        }
        absolute: dict[str, Any] = {k: paths.absolute(v) for k, v in given.items() if v is not None}
        self._options = replace(options, **absolute)
        self._source = paths.absolute(source) if isinstance(source, str | os.PathLike) else source

    def expand(self, begin: Any) -> Any:
        stop_timed_flushes()
        return (
            begin
            | beam.Create([0], reshuffle=False)
            | "Read" >> beam.FlatMap(_read, self._source, self._options).with_output_types(Any)
            | beam.Reshuffle()
            | "Unbatch" >> beam.FlatMap().with_output_types(Any)
        )


def _read(_: int, source: PathLike | Source, options: LabelOptions) -> Iterator[list[Entry]]:
    listing = read_listing(source, options, Context())
    count_rows(read=len(listing))
    for start in range(0, len(listing), _ROWS_PER_ELEMENT):
        block = listing.block(range(start, min(start + _ROWS_PER_ELEMENT, len(listing))))
        entries = listing.catalog.entries(block, "train")
        yield [entry._replace(split=listing.splits[entry.id] or "train") for entry in entries]


class EncodeExamples(beam.PTransform):
    """Turns the elements of ReadLabels into serialized tf.train.Example records.

    A rejected row is counted and logged. With `with_rejections=True` the result is a pair: the
    records, and a dict for each rejected row, as in rejected.jsonl.
    """

    def __init__(
        self,
        image: ImageOptions | None = None,
        *,
        layout: str | Layout | None = None,
        with_rejections: bool = False,
    ) -> None:
        super().__init__()
        if not isinstance(layout, Layout):
            check_choice("layout", layout, list(LAYOUTS))
        self._fn = _EncodeFn(image or ImageOptions(), layout, with_rejections)
        self._with_rejections = with_rejections

    def expand(self, entries: Any) -> Any:
        encode = beam.ParDo(self._fn).with_output_types(bytes)
        if not self._with_rejections:
            return entries | encode
        outputs = entries | encode.with_outputs("rejected", main="records")
        return outputs.records, outputs.rejected


class _EncodeFn(beam.DoFn):
    def __init__(self, image: ImageOptions, layout: str | Layout | None, tag: bool) -> None:
        self._image, self._layout, self._tag = image, layout, tag

    def setup(self) -> None:
        self._encoders: dict[Schema, Encoder] = {}
        self._children = Children()

    def teardown(self) -> None:
        self._children.close()

    def process(self, entry: Entry) -> Iterator[Any]:
        if entry.schema not in self._encoders:
            record = record_format(self._layout, self._image, entry.schema)
            self._encoders[entry.schema] = Encoder(record, entry.schema, self._children)
        records, tally = self._encoders[entry.schema].encode_one(fetch(entry))
        count_rows(written=tally.records, rejected=len(tally.rejected))
        yield from records
        for filename, flaw in tally.mended:
            log.warning(f"Kept {quoted(filename)}, which has {flaw}.")
        for line in tally.warnings():
            log.warning(line)
        for row in tally.rejected:
            if self._tag:
                yield beam.pvalue.TaggedOutput("rejected", row)
            else:
                log.warning(f"Rejected {quoted(row['filename'])}: {printable(row['reason'])}.")
