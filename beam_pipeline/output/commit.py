"""Checks a job's finished shards, and hands them to the switch with their manifest."""

import uuid
from collections import Counter
from dataclasses import replace

from beam_pipeline.core import names
from beam_pipeline.core.errors import JobError
from beam_pipeline.core.manifest import all_files, dump_manifest
from beam_pipeline.core.messages import counted, printable, quoted
from beam_pipeline.encode.tally import Tally
from beam_pipeline.output.appended_manifest import grown
from beam_pipeline.output.integrity import checksum_of, is_intact
from beam_pipeline.output.ledger import write_ledger
from beam_pipeline.output.offsets import gather_offsets
from beam_pipeline.output.ownership import find_previous, owned_files
from beam_pipeline.output.publish import Journal, finish_publishing, publish
from beam_pipeline.output.receipts import Receipt
from beam_pipeline.output.summary import describe, rejected_text, total
from beam_pipeline.output.workspace import ROW_DIGESTS, Job
from beam_pipeline.plan.duplicates import DUPLICATE
from beam_pipeline.storage import paths


def commit(job: Job) -> None:
    work = job.work
    if finish_publishing(work) or not job.is_open():
        return
    receipts = _checked_receipts(job)
    _check_rejections(job, total(receipts))
    receipts = [_as_expected(job, receipt) for receipt in receipts]
    if job.spec.growth:
        (manifest, files), receipts = grown(work, job.spec, receipts)
    else:
        manifest, files = describe(job.spec, receipts)
    owned = owned_files(work, job.spec, all_files(manifest), find_previous(work), JobError)
    if names.OFFSETS in manifest.files:
        files[names.OFFSETS] = gather_offsets(work, manifest, receipts)
    moves = {}
    for number, (name, content) in enumerate(files.items()):
        moves[name] = f"{job.token}-{number}"
        work.store.write(work.path("data", moves[name]), content)
    checksums = {name: checksum_of(content) for name, content in files.items()}
    moves[names.LEDGER] = f"{job.token}-{uuid.uuid4().hex}"
    checksums[names.LEDGER] = write_ledger(work, receipts, work.path("data", moves[names.LEDGER]))
    for receipt in receipts:
        if receipt.file:
            moves[receipt.shard] = receipt.file
            if job.spec.has_index:
                moves[names.index_name(receipt.shard)] = f"{receipt.file}.idx"
    stale = sorted(owned - set(all_files(manifest)))
    added = sorted(moves.keys() - owned)
    text = dump_manifest(manifest).decode()
    publish(work, Journal(moves, stale, text, checksums, added, bool(job.spec.growth)))


def _as_expected(job: Job, receipt: Receipt) -> Receipt:
    """A shard that was made again for want of a receipt must turn out as the manifest has it."""
    if (checksum := job.spec.expected.get(receipt.shard)) is None:
        return receipt
    if checksum != receipt.checksum:
        raise JobError(
            f"{receipt.shard} came out other than the manifest says, so the images, labels or "
            "libraries have changed. The dataset is left as it is. Add --overwrite to replace it."
        )
    in_place = replace(receipt, file=None)
    is_sound = is_intact(receipt.listed, *job.work.places(in_place, job.spec.has_index))
    if is_sound and receipt.file:  # the ledger may still lack its section
        work = job.work
        section = work.store.read(work.path("data", f"{receipt.file}{ROW_DIGESTS}"))
        work.store.write(work.path("rows", receipt.shard + ROW_DIGESTS), section)
    return in_place if is_sound else receipt


def _checked_receipts(job: Job) -> list[Receipt]:
    """One for each shard, in order, having checked that listed = written + rejected."""
    found = {receipt.shard: receipt for receipt in job.work.receipts("done")}
    for shard in job.spec.shards:
        receipt = found.get(shard.name)
        if receipt is None or receipt.fingerprint != shard.fingerprint:
            raise JobError(f"{shard.name} was not finished.")
        written, rejected = receipt.tally.records, len(receipt.tally.rejected)
        if written + rejected != shard.rows:
            raise JobError(
                f"{shard.name} lists {shard.rows:,} rows, but {written:,} were written and "
                f"{rejected:,} rejected."
            )
    return [found[shard.name] for shard in job.spec.shards]


def _check_rejections(job: Job, tally: Tally) -> None:
    allowed = job.spec.bad_rows_allowed
    if len(tally.rejected) <= allowed and (tally.records or not tally.rejected):
        return
    path = job.work.path(names.REJECTED)
    job.work.store.write(path, rejected_text(tally))
    reasons = Counter(row["reason"] for row in tally.rejected)
    reason, count = max(reasons.items(), key=lambda one: (not one[0].startswith(DUPLICATE), one[1]))
    example = next(row["filename"] for row in tally.rejected if row["reason"] == reason)
    cure = "Mend them or raise --max-bad" if tally.records else "Mend them"
    raise JobError(
        f"Rejected {len(tally.rejected):,} of {counted(job.spec.rows, 'row')}"
        + (f", but --max-bad allows {allowed:,}. " if tally.records else ". ")
        + f"For {count:,}, such as {quoted(example)}: {printable(reason)}. "
        f"All are listed in {printable(paths.shown(path))}. {cure}."
    )
