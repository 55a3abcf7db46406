"""Puts a dataset's ledger.bin together."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

import google_crc32c

from beam_pipeline.core.parallel import ordered_map
from beam_pipeline.dataset.ledger import StoredLedger
from beam_pipeline.encode.fetch import fetch
from beam_pipeline.encode.row_digests import row_digests_of
from beam_pipeline.output.receipts import Receipt
from beam_pipeline.output.workspace import ROW_DIGESTS, Workspace
from beam_pipeline.plan.planning import Plan
from beam_pipeline.records.ledger import head_of, row_digests_in, section_of, section_size


def keep_row_digests(work: Workspace, plan: Plan, receipt: Receipt, ledger: StoredLedger) -> None:
    """Makes a kept shard's section again if it is lost, or if an earlier release wrote none."""
    store = work.store
    if receipt.file:
        path = work.path("data", receipt.file + ROW_DIGESTS)
        section = store.read(path) if store.info(path) else b""
    else:
        path, section = (
            work.path("rows", receipt.shard + ROW_DIGESTS),
            ledger.section(receipt.listed),
        )
    if row_digests_in(section, receipt.listed) is None:
        rejected = {row["id"] for row in receipt.tally.rejected}
        entries = (entry for entry in plan.checked_rows(receipt.shard) if entry.id not in rejected)
        row_digests = (row_digests_of([fetch(entry)]).tobytes() for entry in entries)
        store.write(path, section_of(b"".join(row_digests)))


def write_ledger(work: Workspace, receipts: Sequence[Receipt], path: str) -> str:
    """A section waits in .work, or is in the ledger that is there. Gives the checksum."""
    stored, store = StoredLedger(work.output), work.store

    def section(receipt: Receipt) -> bytes:
        waiting = [work.path("data", f"{receipt.file}{ROW_DIGESTS}")] * bool(receipt.file)
        for source in (*waiting, work.path("rows", receipt.shard + ROW_DIGESTS)):
            with suppress(FileNotFoundError):
                return store.read(source)
        return stored.section(receipt.listed)

    def fitting(receipt: Receipt) -> bytes:
        """A damaged one stays so, and moves no other."""
        size = section_size(receipt.tally.records)
        return section(receipt)[:size].ljust(size, b"\xff")

    file, crc = store.create(path), 0
    sections = ordered_map(fitting, receipts, 8 if store.remote else 1)
    for piece in chain([head_of(receipt.listed for receipt in receipts)], sections):
        file.write(piece)
        crc = google_crc32c.extend(crc, piece)
    file.commit()
    return f"{crc:08x}"
