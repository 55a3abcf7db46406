"""Turns one shard's rows into batches of records, on a worker."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.encode.fetch import FetchedRow, fetch, fetch_located
from beam_pipeline.encode.tally import Tally
from beam_pipeline.fields.catalog import CheckedRow
from beam_pipeline.output.spooling import in_spool
from beam_pipeline.output.workspace import BEGUN, Job
from beam_pipeline.pipeline.region_records import RegionRecords
from beam_pipeline.pipeline.shard_editor import Piece, edit_shard
from beam_pipeline.records.framing import Records
from beam_pipeline.storage import paths

_READ_AHEAD_BYTES = 64 << 20
_MOST_READERS = 32

T = TypeVar("T")
R = TypeVar("R")


class EncodedBatch(NamedTuple):
    """The records of rows `start` to `end` of a shard, and what became of those rows."""

    shard: str
    start: int
    end: int
    records: Records
    tally: Tally


def encode_shard(
    job: Job, name: str, advance: Callable[[int], None] = lambda rows: None
) -> Iterator[EncodedBatch]:
    """Yields a shard's batches in order. It yields none if the shard is done, as on a retry.

    `advance` is called with the number of rows that have been worked on since the last call.
    """
    if not job.is_open() or job.work.is_done(name):
        return
    # Even a plain JPEG may be what ended an earlier attempt.
    is_first_attempt = _mark_as_begun(job, name)
    encoder = Encoder(
        job.spec.record, job.spec.catalog.schema, trusts=is_first_attempt, for_ledger=True
    )
    shard = job.spec.by_name[name]
    with ExitStack() as stack:
        rows = _checked_rows(job, name)
        reported = start = 0
        take: Callable[[int], Iterator[Piece]]
        if job.spec.has_regions:
            # Records wait beside the shards, since a temporary folder is often held in memory.
            folder = None if job.work.store.remote else job.work.path("data")
            records = stack.enter_context(closing(RegionRecords(list(rows), encoder, folder)))
            for tally in _in_threads(job, records.encode, records.tasks(partial(_fetch, job))):
                reported += tally.rows
                advance(tally.rows)
                records.add_to_totals(tally)
            take = records.take
        else:
            take = partial(_encode_next, job, encoder, _fetch(job, rows), shard.is_edited)
        for encoded, tally in edit_shard(job, name, take) if shard.is_edited else take(shard.rows):
            end = start + tally.rows
            yield EncodedBatch(name, start, end, encoded, tally)
            advance(max(0, end - reported))
            start, reported = end, max(end, reported)
    if not shard.rows and not shard.is_edited:  # an empty shard is being repaired
        yield EncodedBatch(name, 0, 0, Records.of([]), Tally())


def _encode_next(
    job: Job, encoder: Encoder, rows: Iterator[FetchedRow], is_edited: bool, count: int
) -> Iterator[Piece]:
    """Yields the records of the next `count` rows. An edited shard takes too few for threads."""
    batches = encoder.batches(islice(rows, count))
    return map(encoder.encode, batches) if is_edited else _in_threads(job, encoder.encode, batches)


def _in_threads(job: Job, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Maps a function over the items in order, in as many threads as this worker may use."""
    thread_counts = _usable_threads(job)
    for threads, some in groupby(items, lambda _: next(thread_counts)):
        yield from ordered_map(function, some, threads)


def _checked_rows(job: Job, name: str) -> Iterator[CheckedRow]:
    spec = job.spec
    rows = job.work.rows(name, spec.by_name[name].split)
    if not (spec.has_members and len(rows)):
        return spec.catalog.checked_rows(rows)
    column = job.work.locations(name)
    locations = (in_spool(job, column) if spec.spooled else column).to_list()
    by_field = [locations[at : at + len(rows)] for at in range(0, len(locations), len(rows))]
    return spec.catalog.checked_rows(rows, by_field)


def _fetch(job: Job, rows: Iterable[CheckedRow]) -> Iterator[FetchedRow]:
    rows = iter(rows)
    first = next(rows, None)
    if first is None:
        return iter(())
    readers = 1
    if paths.scheme(paths.join(job.spec.catalog.images, first.filename)):
        at_once = _READ_AHEAD_BYTES // (2 * job.spec.sizes.largest_image)
        readers = max(2, min(_MOST_READERS, at_once))
    if job.spec.has_members:
        return fetch_located([first, *rows], readers)
    return ordered_map(fetch, chain([first], rows), readers)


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
