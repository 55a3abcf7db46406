"""Turns one shard's rows into batches of records, on a worker."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.encode.fetch import FetchedRow, fetch, fetch_located
from beam_pipeline.encode.tally import Tally
from beam_pipeline.output.spooling import in_spool
from beam_pipeline.output.workspace import BEGUN, Job
from beam_pipeline.pipeline.shard_editor import Piece, edit_shard
from beam_pipeline.records.framing import Records
from beam_pipeline.storage import paths

_READ_AHEAD_BYTES = 64 << 20
_MOST_READERS = 32


class EncodedBatch(NamedTuple):
    """The records of rows `start` to `end` of a shard, and what became of those rows."""

    shard: str
    start: int
    end: int
    records: Records
    tally: Tally


def encode_shard(job: Job, name: str) -> Iterator[EncodedBatch]:
    """Yields a shard's batches in order. It yields none if the shard is done, as on a retry."""
    if not job.is_open() or job.work.is_done(name):
        return
    # Even a plain JPEG may be what ended an earlier attempt.
    is_first_attempt = _mark_as_begun(job, name)
    encoder = Encoder(
        job.spec.record, job.spec.catalog.schema, trusts=is_first_attempt, for_ledger=True
    )
    rows, shard = _fetch_shard(job, name), job.spec.by_name[name]
    pieces = (
        edit_shard(job, name, encoder, rows) if shard.is_edited else _encode(job, encoder, rows)
    )
    start = 0
    for records, tally in pieces:
        yield EncodedBatch(name, start, start + tally.rows, records, tally)
        start += tally.rows
    if not shard.rows and not shard.is_edited:  # an empty shard is being repaired
        yield EncodedBatch(name, 0, 0, Records.of([]), Tally())


def _encode(job: Job, encoder: Encoder, rows: Iterator[FetchedRow]) -> Iterator[Piece]:
    thread_counts = _usable_threads(job)
    for threads, batches in groupby(encoder.batches(rows), lambda _: next(thread_counts)):
        yield from ordered_map(encoder.encode, batches, threads)


def _fetch_shard(job: Job, name: str) -> Iterator[FetchedRow]:
    spec, catalog = job.spec, job.spec.catalog
    rows = job.work.rows(name, spec.by_name[name].split)
    if not len(rows):
        return iter(())
    readers = 1
    if paths.scheme(paths.join(catalog.images, rows.filenames[0])):
        readers = max(2, min(_MOST_READERS, _READ_AHEAD_BYTES // (2 * spec.sizes.largest_image)))
    if not spec.has_members:
        return ordered_map(fetch, catalog.checked_rows(rows), readers)
    column = job.work.locations(name)
    locations = (in_spool(job, column) if spec.spooled else column).to_list()
    by_field = [locations[at : at + len(rows)] for at in range(0, len(locations), len(rows))]
    return fetch_located(list(catalog.checked_rows(rows, by_field)), readers)


def _mark_as_begun(job: Job, name: str) -> bool:
    """Leaves a mark, and returns whether this is the first attempt at the shard."""
    store, mark = job.work.store, job.work.path(name + BEGUN)
    if store.info(mark):
        return False
    if store.remote:
        store.write(mark, b"")
    else:
        with suppress(OSError):
            Path(mark).touch()  # the store would wait for the disk
    return True


def _usable_threads(job: Job) -> Iterator[int]:
    """Yields how many threads this worker may use now. It takes over the cores of finished ones."""
    cores, lanes = job.spec.cores, job.spec.lanes
    busy_lanes, next_check = len(lanes), 0.0
    while True:
        if cores and busy_lanes > 1 and time.monotonic() >= next_check:
            done = job.work.done()
            busy_lanes = sum(not done.issuperset(lane) for lane in lanes)
            next_check = time.monotonic() + (5 if job.work.store.remote else 0.25)
        yield max(1, cores // max(busy_lanes, 1))
