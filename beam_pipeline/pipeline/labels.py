"""ReadLabels: a source's parts are read in parallel, and one step then numbers and checks them."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import fields, replace
from typing import Any, NamedTuple

import apache_beam as beam

from beam_pipeline.core.options import PathLike, check_type
from beam_pipeline.fields.catalog import Catalog, CheckedRow
from beam_pipeline.fields.rows import RowBatch, Source
from beam_pipeline.pipeline.internals import stop_timed_flushes
from beam_pipeline.pipeline.metrics import count_rows
from beam_pipeline.pipeline.spreading import Spread, Spreading, WaitForAll
from beam_pipeline.sources import reading
from beam_pipeline.sources.detect.probe import Context
from beam_pipeline.sources.listing.finalize import finalize_listing
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.storage import paths
from beam_pipeline.storage.scratch import Scratch

_ROWS_PER_ELEMENT = 256
_MOST_HELD_PARTS = 4
_PATH_OPTIONS = ("images", "masks", "partition", "identity", "landmarks", "boxes", "classes_from")


class Part(NamedTuple):
    """A part of a source, and where it is kept: in this very element, or in a folder."""

    number: int
    scratch: Scratch
    is_read: bool = False


class Rows(NamedTuple):
    catalog: Catalog
    batch: RowBatch


class ReadLabels(beam.PTransform):
    """Reads a source within the pipeline, and spreads its rows over the workers.

    Each element has `id`, `filename`, `path`, `split` and `class_name` to filter or partition by.
    """

    def __init__(self, source: PathLike | Source, options: LabelOptions | None = None) -> None:
        super().__init__()
        check_type("options", options := options or LabelOptions(), LabelOptions)
        given = {
            f.name: getattr(options, f.name) for f in fields(options) if f.name in _PATH_OPTIONS
        }
        absolute: dict[str, Any] = {k: paths.absolute(v) for k, v in given.items() if v is not None}
        source = paths.absolute(source) if isinstance(source, str | os.PathLike) else source
        self._open = beam.FlatMap(_open, source, replace(options, **absolute))
        self._spreading = Spreading.KEYS
        self._gives_parts = False

    @classmethod
    def _into(cls, scratch: Scratch, spreading: Spreading) -> "ReadLabels":
        """For `convert`, which has opened the source, and places the rows itself.

        The parts stay in the folder of `scratch`. One element says that all are there.
        """
        transform = cls("")
        transform._open = beam.FlatMap(_list_parts, scratch)
        transform._spreading, transform._gives_parts = spreading, True
        return transform

    def expand(self, begin: Any) -> Any:
        stop_timed_flushes()
        parts = (
            begin
            | beam.Create([0], reshuffle=False)
            | "Open" >> self._open
            | Spread(self._spreading)
            | "ReadPart" >> beam.ParDo(_ReadPartFn())
            | WaitForAll()
        )
        if self._gives_parts:
            return parts
        return (
            parts
            | "Number" >> beam.FlatMap(_numbered).with_output_types(Any)
            | beam.Reshuffle()
            | "Unbatch" >> beam.FlatMap(_entries).with_output_types(Any)
        )


def _list_parts(_: int, scratch: Scratch) -> list[tuple[int, Part]]:
    return [(number, Part(number, scratch)) for number in range(len(scratch.get("opened").parts))]


def _open(_: int, source: PathLike | Source, options: LabelOptions) -> Iterator[tuple[int, Part]]:
    opened, count = reading.open_labels(source, options, Context()), 0
    for number in range(len(opened.parts)):
        own = [part if at == number else None for at, part in enumerate(opened.parts)]
        (scratch := Scratch()).put("opened", replace(opened, parts=own))
        yield number, Part(number, scratch)
    if not opened.parts:  # so it is read here, and only then has it said all
        for count, rows in enumerate(reading.stream_parts(opened), 1):
            reading.keep_part(opened, count - 1, rows, scratch := Scratch())
            yield count, Part(count - 1, scratch, is_read=True)
        (scratch := Scratch()).put("opened", reading.after_streaming(opened))
        yield 0, Part(-1, scratch, is_read=True)


class _ReadPartFn(beam.DoFn):
    def start_bundle(self) -> None:
        self._opened: reading.Opened | None = None

    def process(self, part: Part) -> Iterator[Part]:
        if not part.is_read:
            if not (self._opened and part.scratch.folder):  # an element brings only its own part
                self._opened = part.scratch.get("opened")
            assert self._opened
            (scratch := Scratch(part.scratch.folder)).absorb(part.scratch)
            reading.read_partition(self._opened, part.number, scratch)
            part = Part(part.number, scratch, is_read=True)
        yield part


def _numbered(parts: Iterable[Part]) -> Iterator[Rows]:
    with closing(Scratch()) as scratch:
        count = 0
        for part in parts:
            scratch.absorb(part.scratch)
            if (count := max(count, part.number + 1)) > _MOST_HELD_PARTS:
                scratch.spill()
        listing = finalize_listing(scratch.get("opened"), count, scratch)
        count_rows(read=len(listing))
        for first, rows in zip(listing.parts.starts, listing.parts, strict=False):
            for start in range(0, len(rows), _ROWS_PER_ELEMENT):
                some = rows.take(range(start, min(start + _ROWS_PER_ELEMENT, len(rows))))
                ids = range(first + start, first + start + len(some))
                yield Rows(listing.catalog, some.with_ids(ids))


def _entries(rows: Rows) -> Iterator[CheckedRow]:
    return rows.catalog.checked_rows(rows.batch)
