"""Assembles a dataset's ledger.bin from one section for each shard."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

import google_crc32c
import numpy as np

from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.dataset.ledger import StoredLedger
from beam_pipeline.encode.fetch import fetch
from beam_pipeline.encode.row_digests import row_digests_of
from beam_pipeline.output.receipts import Receipt
from beam_pipeline.output.workspace import ROW_DIGESTS, Workspace
from beam_pipeline.plan.planning import Plan
from beam_pipeline.records.ledger import (
    ROW_DIGEST,
    header_line,
    row_digests_in,
    section_of,
    section_size,
)


def ensure_ledger_section(
    work: Workspace, plan: Plan, receipt: Receipt, ledger: StoredLedger
) -> None:
    """Makes a kept shard's section from its source files, unless a valid one is stored.

    It may have been lost, or the shard may be from an earlier release, which wrote none.
    """
    store = work.store
    if receipt.file:
        path = work.path("data", receipt.file + ROW_DIGESTS)
        section = store.read(path) if store.info(path) else b""
    else:
        path = work.path("rows", receipt.shard + ROW_DIGESTS)
        section = ledger.section(receipt.listed)
    if row_digests_in(section, receipt.listed) is not None:
        return
    rejected_ids = {row["id"] for row in receipt.tally.rejected}
    rows = (row for row in plan.checked_rows(receipt.shard) if row.id not in rejected_ids)
    row_digests = b"".join(row_digests_of([fetch(row)]).tobytes() for row in rows)
    if plan.spec.by_name[receipt.shard].is_edited and not rejected_ids:
        edit = plan.edit(receipt.shard)
        row_digests = edit.apply(edit.old_digests, np.frombuffer(row_digests, ROW_DIGEST)).tobytes()
    store.write(path, section_of(row_digests))


def write_ledger(work: Workspace, receipts: Sequence[Receipt], path: str) -> str:
    """Writes the ledger of these shards to `path`, and returns its checksum."""
    old_ledger, store = StoredLedger(work.output), work.store

    def sized_section(receipt: Receipt) -> bytes:
        # A damaged section stays damaged, but gets the right size, so that it shifts no other.
        size = section_size(receipt.tally.records)
        return _find_section(work, receipt, old_ledger)[:size].ljust(size, b"\xff")

    head = header_line(receipt.listed for receipt in receipts)
    sections = ordered_map(sized_section, receipts, 8 if store.remote else 1)
    file, crc = store.create(path), 0
    for piece in chain([head], sections):
        file.write(piece)
        crc = google_crc32c.extend(crc, piece)
    file.commit()
    return f"{crc:08x}"


def _find_section(work: Workspace, receipt: Receipt, old_ledger: StoredLedger) -> bytes:
    """Returns a shard's section from .work if one waits there, and else from the old ledger."""
    if receipt.file:
        with suppress(FileNotFoundError):
            return work.store.read(work.path("data", receipt.file + ROW_DIGESTS))
    with suppress(FileNotFoundError):
        return work.store.read(work.path("rows", receipt.shard + ROW_DIGESTS))
    return old_ledger.section(receipt.listed)
