"""A shard's rows to batches of records, and batches to files with receipts."""

import base64
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from beam_pipeline.core.errors import JobError
from beam_pipeline.core.parallel import ordered_map
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.encode.fetch import fetch, fetch_located
from beam_pipeline.encode.tally import Tally
from beam_pipeline.fields.values import stored_text
from beam_pipeline.output.receipts import Receipt
from beam_pipeline.output.workspace import BEGUN, ROW_DIGESTS, Job
from beam_pipeline.records import ledger
from beam_pipeline.records.framing import Records, RecordWriter, index_text, read_records
from beam_pipeline.records.offsets import section_of
from beam_pipeline.storage import paths

_READ_AHEAD_BYTES = 64 << 20
_READERS = 32


class Encoded(NamedTuple):
    """What came of rows `start` to `end` of a shard."""

    shard: str
    start: int
    end: int
    records: Records
    tally: Tally


def encode_shard(job: Job, name: str) -> Iterator[Encoded]:
    """Nothing for a shard that is done, so a step that is run again costs little."""
    if not job.is_open() or job.work.is_done(name):
        return
    spec = job.spec
    rows = job.work.rows(name, spec.by_name[name].split)
    # Even a plain JPEG may be what ended an earlier attempt.
    encoder = Encoder(spec.record, spec.catalog.schema, trusts=_begin(job, name), for_ledger=True)
    readers = 1
    if paths.scheme(paths.join(spec.catalog.images, rows.filenames[0])):
        readers = max(2, min(_READERS, _READ_AHEAD_BYTES // (2 * spec.sizes.largest_image)))
    if spec.has_members:
        locations, width = job.work.locations(name), len(spec.catalog.schema.media_fields)
        rows.locations = [locations[at : at + width] for at in range(0, len(locations), width)]
        fetched = fetch_located(list(spec.catalog.checked_rows(rows)), readers)
    else:
        fetched = ordered_map(fetch, spec.catalog.checked_rows(rows), readers)
    batches = encoder.batches(fetched)
    start, shares = 0, _shares_of_cores(job)
    for threads, stretch in groupby(batches, lambda _: next(shares)):
        for records, tally in ordered_map(encoder.encode, stretch, threads):
            end = start + tally.records + len(tally.rejected)
            yield Encoded(name, start, end, records, tally)
            start = end


def _begin(job: Job, name: str) -> bool:
    """Leaves a mark, and tells whether this is the first attempt at the shard."""
    store, mark = job.work.store, job.work.path(name + BEGUN)
    if store.info(mark):
        return False
    if store.remote:
        store.write(mark, b"")
    else:
        with suppress(OSError):
            Path(mark).touch()  # the store would wait for the disk
    return True


def _shares_of_cores(job: Job) -> Iterator[int]:
    """How many threads a worker may use now. It takes over the cores of those that are done."""
    cores, lanes = job.spec.cores, job.spec.lanes
    busy, due = len(lanes), 0.0
    while True:
        if cores and busy > 1 and time.monotonic() >= due:
            done = job.work.done()
            busy = sum(not done.issuperset(lane) for lane in lanes)
            due = time.monotonic() + (5 if job.work.store.remote else 0.25)
        yield max(1, cores // max(busy, 1))


class _Run:
    """An unbroken run of one shard's batches, on its way into one file."""

    def __init__(self, job: Job, shard: str, start: int) -> None:
        self._job, self.shard = job, job.spec.by_name[shard]
        self._start = self.end = start
        self._name = uuid.uuid4().hex
        self._file = job.work.store.create(job.work.path("data", self._name))
        self._writer = RecordWriter(self._file.write, job.spec.compression)
        self._sizes: list[int] = []
        self._tally = Tally()

    @property
    def is_whole(self) -> bool:
        return (self._start, self.end) == (0, self.shard.rows)

    def write(self, records: Records) -> None:
        self._writer.write(records)
        self._sizes += [end - start for start, end in records.spans]

    def account(self, end: int, tally: Tally) -> None:
        self.end = end
        self._tally.add(tally)

    def close(self) -> None:
        work, shard, writer = self._job.work, self.shard, self._writer
        writer.finish()
        self._file.commit()
        whole = self.is_whole
        if whole and self._job.spec.has_index:
            work.store.write(work.path("data", f"{self._name}.idx"), index_text(self._sizes))
        if whole:
            row_digests = b"".join(map(base64.b64decode, self._tally.row_digests))
            work.store.write(
                work.path("data", self._name + ROW_DIGESTS), ledger.section_of(row_digests)
            )
            self._tally.row_digests = []
        stored = (self._name, writer.num_bytes, writer.checksum)
        receipt = Receipt(
            shard.name, shard.fingerprint, self._start, self.end, *stored, self._tally
        )
        has_offsets = whole and self._job.spec.compression == "none"
        work.keep(replace(receipt, offsets=self._offsets()) if has_offsets else receipt, whole)

    def _offsets(self) -> str:
        rows = self._job.work.rows(self.shard.name, self.shard.split)
        rejected = {row["id"] for row in self._tally.rejected}
        has_names = any(
            one.content == "filename" for one in self._job.spec.record.features.values()
        )
        names = (
            stored_text(name) if has_names else b""
            for row, name in zip(rows.ids, rows.filenames, strict=True)
            if row not in rejected
        )
        return base64.b64encode(section_of(self._sizes, names)).decode()


class BatchWriter:
    """Takes batches in any order. A run that is a whole shard, as is usual, is done at once."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._run: _Run | None = None
        self.cut_shards: set[str] = set()  # of which it has written only a part
        self._closer = ThreadPoolExecutor(1)  # the next shard decodes while one is synced or sent
        self._closing: Future[None] | None = None

    def write(self, batch: Encoded) -> None:
        if self._run and (self._run.shard.name, self._run.end) != (batch.shard, batch.start):
            self._end_run()
        if self._run is None:
            if not self._job.is_open():
                return
            self._run = _Run(self._job, batch.shard, batch.start)
        self._run.write(batch.records)
        self._run.account(batch.end, batch.tally)
        if batch.end == self._run.shard.rows:
            self._end_run()
        elif self._closing and self._closing.done():
            self._closing.result()  # so that its failure stops us now

    def _end_run(self) -> None:
        if self._closing:
            self._closing.result()
        run, self._run = self._run, None
        if run and not run.is_whole:
            self.cut_shards.add(run.shard.name)
        self._closing = self._closer.submit(run.close) if run else None

    def close(self) -> None:
        self._end_run()
        self._closer.shutdown()
        if self._closing:
            self._closing.result()


def join_runs(job: Job, name: str) -> None:
    """Make a shard that the runner cut into several runs whole."""
    if not job.is_open() or job.work.is_done(name):
        return
    # Retries leave overlapping runs. Their records are the same, so any chain of them will do.
    chains: dict[int, list[Receipt]] = {0: []}
    for run in sorted(job.work.receipts("runs", f"{name}@"), key=lambda run: run.start):
        if run.start in chains:
            chains.setdefault(run.end, [*chains[run.start], run])
    if (chain := chains.get(job.spec.by_name[name].rows)) is None:
        raise JobError(f"The runner lost rows of {name}, from position {max(chains):,}.")
    whole = _Run(job, name, 0)
    for run in chain:
        with job.work.store.open(job.work.path("data", str(run.file))) as file:
            for record in read_records(file, job.spec.compression, name):
                whole.write(Records.of([record]))
        whole.account(run.end, run.tally)
    whole.close()
