"""Writes batches of records to files with receipts, and joins shards that were written in parts."""

import base64
import uuid
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from beam_pipeline.core.errors import JobError
from beam_pipeline.dataset.offsets import StoredOffsets
from beam_pipeline.encode.tally import Tally
from beam_pipeline.fields.regions import record_names
from beam_pipeline.fields.values import stored_text
from beam_pipeline.output.receipts import Receipt
from beam_pipeline.output.workspace import ROW_DIGESTS, Job
from beam_pipeline.pipeline.shard_encoder import EncodedBatch
from beam_pipeline.records import ledger, offsets
from beam_pipeline.records.framing import Records, RecordWriter, index_text, read_records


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
        """Notes that the run now reaches to row `end`, and what became of the new rows."""
        self.end = end
        self._tally.add(tally)

    def close(self) -> None:
        """Makes the file durable, and then writes its receipt."""
        self._writer.finish()
        self._file.commit()
        if self.is_whole:
            self._write_side_files()
        receipt = Receipt(
            shard=self.shard.name,
            fingerprint=self.shard.fingerprint,
            start=self._start,
            end=self.end,
            file=self._name,
            num_bytes=self._writer.num_bytes,
            checksum=self._writer.checksum,
            tally=self._tally,
        )
        if self.is_whole and self._job.spec.compression == "none":
            receipt = replace(receipt, offsets=self._offsets())
        self._job.work.keep(receipt, self.is_whole)

    def _write_side_files(self) -> None:
        """Writes the shard's index and its section of the ledger."""
        work = self._job.work
        if self._job.spec.has_index:
            work.store.write(work.path("data", f"{self._name}.idx"), index_text(self._sizes))
        digests = b"".join(map(base64.b64decode, self._tally.row_digests))
        work.store.write(work.path("data", self._name + ROW_DIGESTS), ledger.section_of(digests))
        self._tally.row_digests = []

    def _offsets(self) -> str:
        """Returns the shard's section of offsets.bin in base64, or "" to leave it to the commit."""
        work = self._job.work
        rows = work.rows(self.shard.name, self.shard.split)
        rejected = {row["id"] for row in self._tally.rejected}
        features = self._job.spec.record.features.values()
        stores_names = any(feature.content == "filename" for feature in features)
        hashes = [
            offsets.name_hash(stored_text(name) if stores_names else b"")
            for row, name in zip(rows.ids, record_names(rows), strict=True)
            if row not in rejected
        ]
        if self.shard.is_edited:
            edit = work.edit(self.shard.name)
            old_section = StoredOffsets(work.output).section(edit.old)
            if old_section is None or rejected:
                return ""
            _, old_hashes = offsets.columns_of(old_section)
            hashes = edit.apply(old_hashes, np.array(hashes, old_hashes.dtype)).tolist()
        return base64.b64encode(offsets.section_of_hashes(self._sizes, hashes)).decode()


class BatchWriter:
    """Writes batches that come in any order. A run that is a whole shard, as is usual, is done."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._run: _Run | None = None
        self.cut_shards: set[str] = set()  # of which it has written only a part
        self._closer = ThreadPoolExecutor(1)  # the next shard decodes while one is synced or sent
        self._closing: Future[None] | None = None

    def write(self, batch: EncodedBatch) -> None:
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

    def close(self) -> None:
        """Returns once every file and receipt is durable."""
        self._end_run()
        self._closer.shutdown()
        if self._closing:
            self._closing.result()

    def _end_run(self) -> None:
        if self._closing:
            self._closing.result()
        run, self._run = self._run, None
        if run and not run.is_whole:
            self.cut_shards.add(run.shard.name)
        self._closing = self._closer.submit(run.close) if run else None


def join_runs(job: Job, name: str) -> None:
    """Makes one file of a shard that the runner cut into several runs."""
    if not job.is_open() or job.work.is_done(name):
        return
    # Retries leave overlapping runs. Their records are the same, so any chain of them will do.
    chains: dict[int, list[Receipt]] = {0: []}  # from the first row, by the row where they end
    for run in sorted(job.work.receipts("runs", f"{name}@"), key=lambda run: run.start):
        if run.start in chains:
            chains.setdefault(run.end, [*chains[run.start], run])
    chain = chains.get(job.spec.by_name[name].rows)
    if chain is None:
        raise JobError(f"The runner lost rows of {name}, from position {max(chains):,}.")
    whole = _Run(job, name, 0)
    for run in chain:
        with job.work.store.open(job.work.path("data", str(run.file))) as file:
            for record in read_records(file, job.spec.compression, name):
                whole.write(Records.of([record]))
        whole.account(run.end, run.tally)
    whole.close()
