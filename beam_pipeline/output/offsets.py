"""Assembles a dataset's offsets.bin from one section for each shard."""

import base64
from collections.abc import Sequence
from contextlib import suppress

from beam_pipeline.core.manifest import Manifest
from beam_pipeline.dataset.files import RecordFile
from beam_pipeline.dataset.offsets import StoredOffsets, name_key, scanned_section
from beam_pipeline.output.receipts import Receipt
from beam_pipeline.output.workspace import Workspace
from beam_pipeline.records.offsets import matches_shard, offsets_file


def gather_offsets(work: Workspace, manifest: Manifest, receipts: Sequence[Receipt]) -> bytes:
    """Returns the content of offsets.bin for these shards.

    A new shard's section is in its receipt, and a kept one's in the old offsets.bin. A shard that
    has neither is read.
    """
    old_offsets = StoredOffsets(work.output)

    def section_for(receipt: Receipt) -> bytes:
        with suppress(ValueError):
            section = base64.b64decode(receipt.offsets)
            if matches_shard(section, receipt.listed):
                return section
        path, _ = work.places(receipt, has_index=False)
        file = RecordFile(path, "none")
        return old_offsets.section(receipt.listed) or scanned_section(file, name_key(manifest))

    return offsets_file({receipt.listed: section_for(receipt) for receipt in receipts})
