"""Reads what an output folder holds from earlier jobs: its manifest and its receipts."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from beam_pipeline.core import names
from beam_pipeline.core.errors import DatasetError
from beam_pipeline.core.manifest import (
    FORMAT,
    DamagedManifest,
    Manifest,
    all_shards,
    parse_manifest,
)
from beam_pipeline.core.messages import listed
from beam_pipeline.dataset.folder import find_manifest
from beam_pipeline.encode.tally import Tally
from beam_pipeline.output.receipts import Receipt, is_rejected_row, recorded_files
from beam_pipeline.output.workspace import Workspace

_MANIFEST_HEAD_BYTES = 64  # within which a manifest of ours names its format


@dataclass(frozen=True)
class ExistingOutput:
    """What is known of the dataset that an output folder holds, or held."""

    manifest: Manifest | None  # None if it is missing or damaged
    receipts: list[Receipt]  # those in receipts.jsonl that can be read
    damage: str = ""  # why a manifest of ours cannot be used

    def manifest_or_copy(self) -> Manifest | None:
        """Returns the manifest, or else the copy that the receipts hold."""
        if self.manifest:
            return self.manifest
        if self.receipts and self.receipts[0].manifest:
            with suppress(DatasetError):
                return parse_manifest(self.receipts[0].manifest.encode(), names.RECEIPTS)
        return None


def read_existing_output(work: Workspace) -> ExistingOutput:
    """Reads the folder's manifest and receipts.

    Raises DatasetError for a manifest.json that may not be replaced, such as another tool's.
    """
    receipts = work.committed_receipts()
    try:
        manifest = find_manifest(work.output)
    except DamagedManifest as damage:
        if receipts or _starts_like_our_manifest(work):
            return ExistingOutput(None, receipts, str(damage))
        raise
    recorded = recorded_files(receipts)
    if manifest and recorded:
        unknown = [shard.file for shard in all_shards(manifest) if shard.file not in recorded]
        if unknown:
            cause = f"{names.RECEIPTS} knows no shard {listed(unknown, 3)}"
            return ExistingOutput(None, receipts, f"{names.MANIFEST} is damaged: {cause}.")
    return ExistingOutput(manifest, receipts)


def receipt_for_each_shard(
    work: Workspace, manifest: Manifest, receipts: list[Receipt]
) -> list[Receipt]:
    """Returns a receipt for each of the manifest's shards, in order, making up for lost ones.

    The rejected rows of lost receipts are in rejected.jsonl too. The first substitute gets them.
    """
    by_shard = {receipt.listed: receipt for receipt in receipts}
    shards = all_shards(manifest)
    orphans = []
    if any(shard not in by_shard for shard in shards):
        known_ids = {row["id"] for receipt in by_shard.values() for row in receipt.tally.rejected}
        orphans = [row for row in _read_rejected_rows(work) if row["id"] not in known_ids]
    complete = []
    for shard in shards:
        receipt = by_shard.get(shard)
        if receipt is None:
            receipt = Receipt(
                shard=shard.file,
                fingerprint="",
                start=0,
                end=shard.num_records,
                file=None,
                num_bytes=shard.num_bytes,
                checksum=shard.checksum,
                tally=Tally(records=shard.num_records, rejected=orphans),
            )
            orphans = []
        complete.append(receipt)
    return complete


def _starts_like_our_manifest(work: Workspace) -> bool:
    head = work.store.read(work.final(names.MANIFEST), _MANIFEST_HEAD_BYTES)
    return f'"{FORMAT}"'.encode() in head


def _read_rejected_rows(work: Workspace) -> list[dict[str, Any]]:
    """Returns the rows of rejected.jsonl, or none if it is missing or is not JSON."""
    try:
        lines = work.store.read(work.final(names.REJECTED)).splitlines()
        return [row for row in map(json.loads, lines) if is_rejected_row(row)]
    except (FileNotFoundError, ValueError, RecursionError):
        return []
