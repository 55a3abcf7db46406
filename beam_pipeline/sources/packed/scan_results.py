"""What the scan of one packed file returns: a small summary, and the rows in pickled blocks.

Opening a source reads only the summaries. Each block is a partition, and is unpickled by the
worker that reads it.
"""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from beam_pipeline.sources.scanning import Scan, Scanner, ScanResult

Summary = TypeVar("Summary")

BLOCK_ROWS = 20_000
MOST_COUNTED_VALUES = 1024  # a summary counts the values of a column that has no more


@dataclass(frozen=True)
class ScannedFile(Generic[Summary]):
    summary: Summary
    blocks: Sequence[bytes]


@dataclass(frozen=True)
class BlockHandle:
    """Refers to one block in the job's scratch space. It is small, and can be pickled."""

    result: ScanResult[ScannedFile[Any]]  # which has just this block

    def load(self) -> Any:
        (block,) = self.result.get().blocks
        return pickle.loads(block)


def summary_and_blocks(
    scanner: Scanner, scan: Scan[ScannedFile[Summary]]
) -> tuple[Summary, list[BlockHandle]]:
    """Returns a file's summary and a handle on each block. Raises the scan's UsageError."""
    result = scanner.result(scan)
    scanned = result.get()
    if len(scanned.blocks) == 1:
        return scanned.summary, [BlockHandle(result)]
    # Each block is stored again on its own, or every partition would fetch the whole file's rows.
    handles = []
    for number, block in enumerate(scanned.blocks):
        key = f"{result.key}-block-{number}"
        result.scratch.put(key, ScannedFile(None, [block]))
        handles.append(BlockHandle(ScanResult(result.scratch, key)))
    return scanned.summary, handles
