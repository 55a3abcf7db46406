"""Writes a shard again for --sync, on a worker: encodes the changed rows, and copies the rest."""

import base64
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import groupby

from beam_pipeline.core.errors import DatasetError, JobError, Rejected
from beam_pipeline.core.manifest import Manifest, Split
from beam_pipeline.dataset.samples import stored_values
from beam_pipeline.encode.tally import Tally
from beam_pipeline.fields.stored_counts import stored_counts
from beam_pipeline.output.workspace import Job
from beam_pipeline.plan.update.record_changes import damaged_shards_message
from beam_pipeline.plan.update.shard_edits import ShardEdit
from beam_pipeline.records.framing import ChecksumReader, Records, read_batches

Piece = tuple[Records, Tally]


def edit_shard(
    job: Job, name: str, encode_next: Callable[[int], Iterator[Piece]]
) -> Iterator[Piece]:
    """Yields the new shard's records in order, with a tally of each batch.

    The last batch is held back until the whole old shard has proved intact, so that no damage is
    ever copied into a finished shard. `encode_next` gives the records of so many changed rows.
    """
    held_records, held_tally = Records.of([]), Tally()
    try:
        for records, tally in _edited_pieces(job, name, encode_next):
            if tally.rows and held_tally.rows:
                yield held_records, held_tally
                held_tally = Tally()
            if tally.rows:  # any other only counts what was removed
                held_records = records
            held_tally.add(tally)
    except (DatasetError, Rejected, FileNotFoundError) as error:
        raise JobError(damaged_shards_message(f"{name} ({str(error).rstrip('.')})")) from None
    yield held_records, held_tally


def _edited_pieces(
    job: Job, name: str, encode_next: Callable[[int], Iterator[Piece]]
) -> Iterator[Piece]:
    assert job.spec.growth and job.spec.growth.base_manifest
    manifest, edit = job.spec.growth.base_manifest, job.work.edit(name)
    split = manifest.splits[job.spec.by_name[name].split]
    old_digests, replaced = edit.old_digests, set(edit.replaced)
    outgoing = sorted([*edit.replaced, *edit.removed])
    position = 0
    for batch in _old_batches(job, edit):
        first, end = position, position + len(batch.spans)
        own_outgoing = outgoing[bisect_left(outgoing, first) : bisect_left(outgoing, end)]
        for start, stop in [*_unbroken_runs(own_outgoing), (end, end)]:
            if position < start:
                digests = base64.b64encode(old_digests[position:start].tobytes()).decode()
                tally = Tally(records=start - position, row_digests=[digests])
                yield batch.part(position - first, start - first), tally
            if start < stop:
                leaving = batch.part(start - first, stop - first)
                yield Records.of([]), _removal(leaving, manifest, split)
            yield from encode_next(len(replaced.intersection(range(start, stop))))
            position = stop


def _old_batches(job: Job, edit: ShardEdit) -> Iterator[Records]:
    """Yields the published shard's records, and then checks that it was the planned one."""
    path, count = job.work.final(edit.old.file), 0
    with job.work.store.open(path) as file:
        checked = ChecksumReader(file)
        for batch in read_batches(checked, job.spec.compression):
            count += len(batch.spans)
            if count > edit.old.num_records:
                break
            yield batch
        if (checked.finish(), count) != (edit.old.checksum, edit.old.num_records):
            raise DatasetError("it is not as the manifest says")


def _unbroken_runs(positions: list[int]) -> Iterator[tuple[int, int]]:
    """Yields the start and the end of each run of consecutive numbers."""
    for _, pairs in groupby(enumerate(positions), lambda pair: pair[1] - pair[0]):
        run = [position for _, position in pairs]
        yield run[0], run[-1] + 1


def _removal(records: Records, manifest: Manifest, split: Split) -> Tally:
    """Returns a tally of what these records had added to the manifest's counts."""
    tally = Tally()
    for record in records:
        counts = stored_counts(stored_values(record, manifest), manifest, split)
        tally.add(Tally(removed=dict(counts)))
    return tally
