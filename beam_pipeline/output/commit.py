"""Ends a job: checks its finished shards, writes the dataset's other files, and publishes all."""

import uuid
from collections import Counter
from dataclasses import replace

from beam_pipeline.core import names
from beam_pipeline.core.errors import JobError
from beam_pipeline.core.manifest import all_files, dump_manifest
from beam_pipeline.core.messages import counted, printable, quoted
from beam_pipeline.encode.tally import Tally
from beam_pipeline.output.existing_output import read_existing_output
from beam_pipeline.output.integrity import checksum_of, is_intact
from beam_pipeline.output.ledger import write_ledger
from beam_pipeline.output.merged_manifest import merge_into_dataset
from beam_pipeline.output.metadata import (
    DatasetMetadata,
    build_metadata,
    rejected_text,
    total_tally,
)
from beam_pipeline.output.offsets import gather_offsets
from beam_pipeline.output.ownership import owned_files
from beam_pipeline.output.publish import Journal, finish_publishing, publish
from beam_pipeline.output.receipts import Receipt
from beam_pipeline.output.workspace import ROW_DIGESTS, Job
from beam_pipeline.plan.duplicates import DUPLICATE
from beam_pipeline.plan.update.record_changes import unusable_rows_message
from beam_pipeline.storage import paths


def commit(job: Job) -> None:
    """Turns the job's finished shards into the folder's dataset. It is safe to call again.

    Raises JobError if a shard is missing or wrong, or if too many rows were rejected.
    """
    work = job.work
    if finish_publishing(work) or not job.is_open():
        return
    receipts = _finished_receipts(job)
    _check_changed_rows(job, receipts)
    _check_rejections(job, total_tally(receipts))
    receipts = [_check_rebuilt_shard(job, receipt) for receipt in receipts]
    if job.spec.growth:
        metadata, receipts = merge_into_dataset(work, job.spec, receipts)
    else:
        metadata = build_metadata(job.spec, receipts)
    wanted = all_files(metadata.manifest)
    owned = owned_files(work, job.spec, wanted, read_existing_output(work), JobError)

    moves, checksums = _stage_side_files(job, metadata, receipts)
    for receipt in receipts:
        if receipt.file:
            moves[receipt.shard] = receipt.file
            if job.spec.has_index:
                moves[names.index_name(receipt.shard)] = f"{receipt.file}.idx"
    journal = Journal(
        moves=moves,
        stale=sorted(owned - set(wanted)),
        manifest=dump_manifest(metadata.manifest).decode(),
        checksums=checksums,
        added=sorted(moves.keys() - owned),
        only_adds=bool(job.spec.growth) and not job.spec.edited_shards,
    )
    publish(work, journal, stages=bool(job.spec.edited_shards))


def _stage_side_files(
    job: Job, metadata: DatasetMetadata, receipts: list[Receipt]
) -> tuple[dict[str, str], dict[str, str]]:
    """Writes all the dataset's files but the manifest, shards and indexes to .work/data.

    Returns their names there and their checksums, both by their final names.
    """
    work, files = job.work, dict(metadata.files)
    if names.OFFSETS in metadata.manifest.files:
        files[names.OFFSETS] = gather_offsets(work, metadata.manifest, receipts)
    staged, checksums = {}, {}
    for number, (name, content) in enumerate(files.items()):
        staged[name] = f"{job.token}-{number}"
        work.store.write(work.path("data", staged[name]), content)
        checksums[name] = checksum_of(content)
    staged[names.LEDGER] = f"{job.token}-{uuid.uuid4().hex}"
    checksums[names.LEDGER] = write_ledger(work, receipts, work.path("data", staged[names.LEDGER]))
    return staged, checksums


def _finished_receipts(job: Job) -> list[Receipt]:
    """Returns each shard's receipt in order, having checked that listed = written + rejected."""
    done = {receipt.shard: receipt for receipt in job.work.receipts("done")}
    for shard in job.spec.shards:
        receipt = done.get(shard.name)
        if receipt is None or receipt.fingerprint != shard.fingerprint:
            raise JobError(f"{shard.name} was not finished.")
        written, rejected = receipt.tally.records, len(receipt.tally.rejected)
        if written + rejected != shard.rows:
            raise JobError(
                f"{shard.name} lists {shard.rows:,} rows, but {written:,} were written and "
                f"{rejected:,} rejected."
            )
    return [done[shard.name] for shard in job.spec.shards]


def _check_changed_rows(job: Job, receipts: list[Receipt]) -> None:
    """Raises JobError if a changed row was rejected. Neither its old record nor none would do."""
    edited = [receipt for receipt in receipts if job.spec.by_name[receipt.shard].is_edited]
    tally = total_tally(edited)
    if rejected := tally.rejections() or tally.rejected:
        first = rejected[0]
        raise JobError(unusable_rows_message(len(rejected), first["filename"], first["reason"]))


def _check_rejections(job: Job, tally: Tally) -> None:
    """Raises JobError if more rows were rejected than --max-bad allows, or if all were."""
    allowed, rejected = job.spec.bad_rows_allowed, tally.rejections()
    if tally.filtered and not (tally.records or rejected or job.spec.growth):
        raise JobError("No row is left: transform has returned None for every one.")
    all_rejected = bool(rejected) and not tally.records
    if len(rejected) <= allowed and not all_rejected:
        return
    path = job.work.path(names.REJECTED)
    job.work.store.write(path, rejected_text(tally))

    # The message gives the commonest reason, and that of a duplicate only if there is no other.
    counts = Counter(row["reason"] for row in rejected)
    faults = [reason for reason in counts if not reason.startswith(DUPLICATE)]
    commonest = max(faults or counts, key=lambda reason: counts[reason])
    example = next(row["filename"] for row in rejected if row["reason"] == commonest)
    if tally.records:
        limit, suggestion = f", but --max-bad allows {allowed:,}", "Fix them or raise --max-bad"
    else:
        limit, suggestion = "", "Fix them"
    amount = f"{len(rejected):,} of {counted(job.spec.rows, 'row')}"
    if job.spec.has_regions:  # its rows are tiles or crops, which --max-bad does not count
        amount = counted(len(rejected), "image")
    others = f" and {counts[commonest] - 1:,} more" if counts[commonest] > 1 else ""
    raise JobError(
        f"Rejected {amount}{limit}. "
        f"The commonest cause, in {quoted(example)}{others}: {printable(commonest)}. "
        f"All are listed in {printable(paths.shown(path))}. {suggestion}."
    )


def _check_rebuilt_shard(job: Job, receipt: Receipt) -> Receipt:
    """Checks that a shard which was made again for a repair came out as the manifest has it.

    Returns the receipt to commit. If the published file is intact, that stays, and not the new one.
    """
    work = job.work
    expected = job.spec.expected.get(receipt.shard)
    if expected is None:
        return receipt
    if expected != receipt.checksum:
        raise JobError(
            f"{receipt.shard} came out other than the manifest says, so the images, labels or "
            "libraries have changed. The dataset is left as it is. Add --overwrite to replace it."
        )
    published = replace(receipt, file=None)
    if not is_intact(receipt.listed, *work.places(published, job.spec.has_index)):
        return receipt
    if receipt.file:  # the ledger may still lack its section
        section = work.store.read(work.path("data", receipt.file + ROW_DIGESTS))
        work.store.write(work.path("rows", receipt.shard + ROW_DIGESTS), section)
    return published
