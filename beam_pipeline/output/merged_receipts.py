"""Brings a dataset's receipts up to date with a job that builds on it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from beam_pipeline.encode.tally import Noted, Tally
from beam_pipeline.output.receipts import Receipt
from beam_pipeline.plan.duplicates import DUPLICATE
from beam_pipeline.plan.update.shard_edits import ShardEdit
from beam_pipeline.records.digests import name_digests


def merge_receipts(
    old: Sequence[Receipt],
    written: Sequence[Receipt],
    edits: dict[str, ShardEdit],
    outdated_rejections: Sequence[int],
) -> dict[str, Receipt]:
    """Returns a receipt for every shard, by name. None names a record that has been taken out.

    Args:
        old: The receipt of each shard that the dataset has.
        written: Those of the job's own shards: new, edited, and damaged ones made again.
        edits: How each edited shard was changed.
        outdated_rejections: The ids of the rejected rows that are no longer to be listed.
    """
    outgoing = {name: _outgoing_names(edit) for name, edit in edits.items()}
    all_outgoing: set[int] = set().union(*outgoing.values())
    outdated = set(outdated_rejections)
    receipts = {}
    for receipt in old:
        rejected = [row for row in receipt.tally.rejected if row["id"] not in outdated]
        rejected = [_without_original(row, all_outgoing) for row in rejected]
        receipts[receipt.shard] = replace(receipt, tally=replace(receipt.tally, rejected=rejected))
    for receipt in written:
        name = receipt.shard
        if name in edits:
            tally = _edited_tally(receipts[name].tally, receipt.tally, edits[name], outgoing[name])
            receipt = replace(receipt, tally=tally)
        elif name in receipts:  # made again, so its receipt only learns where the file waits
            receipt = replace(receipts[name], file=receipt.file, offsets=receipt.offsets)
        receipts[name] = receipt
    return receipts


def _outgoing_names(edit: ShardEdit) -> set[int]:
    return set(edit.old_digests["name"][[*edit.replaced, *edit.removed]].tolist())


def _is_among(filename: str, digests: set[int]) -> bool:
    return bool(digests) and int(name_digests([filename])[0]) in digests


def _without_original(row: dict[str, Any], outgoing: set[int]) -> dict[str, Any]:
    """Returns a rejected row whose reason, if it is a duplicate's, names no outgoing record."""
    reason = row["reason"]
    if reason.startswith(DUPLICATE) and _is_among(reason.removeprefix(DUPLICATE), outgoing):
        return row | {"reason": f"{DUPLICATE}another image"}
    return row


def _edited_tally(old: Tally, written: Tally, edit: ShardEdit, outgoing: set[int]) -> Tally:
    """Returns the tally of an edited shard. Its counts by class are in the manifest alone."""
    tally = Tally(
        rejected=old.rejected,
        repaired=[entry for entry in old.repaired if not _is_among(entry[0], outgoing)],
        signatures=edit.signatures,
    )
    for words, noted in old.notes.items():
        staying = [name for name in noted.filenames if not _is_among(name, outgoing)]
        if count := noted.count - len(noted.filenames) + len(staying):
            tally.notes[words] = Noted(count, staying)
    tally.add(replace(written, counts={}, removed={}))
    return tally
