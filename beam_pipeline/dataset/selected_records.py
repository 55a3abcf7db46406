"""Reads some of a shard's records, by their positions."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from beam_pipeline.core.errors import DatasetError
from beam_pipeline.core.manifest import Manifest, Shard
from beam_pipeline.dataset.files import records_of
from beam_pipeline.dataset.offsets import StoredOffsets
from beam_pipeline.records.framing import OVERHEAD, unframed
from beam_pipeline.records.offsets import columns_of
from beam_pipeline.storage import paths, store_for

_SPARSE = 20  # where fewer than one record in so many is wanted, each is read by itself


def selected_records(
    folder: str, manifest: Manifest, shard: Shard, positions: Sequence[int]
) -> Iterator[bytes]:
    """Yields the records at these rising positions. Raises DatasetError if the shard is damaged."""
    is_sparse = 0 < _SPARSE * len(positions) < shard.num_records
    section = StoredOffsets(folder).section(shard) if is_sparse else None
    if section:
        yield from _by_offset(paths.join(folder, shard.file), section, positions)
        return
    records, passed = records_of(folder, manifest, shard), 0
    for position in positions:
        record = next(islice(records, position - passed, None), None)
        if record is None:
            raise DatasetError(f"{shard.file} is not as the manifest says.")
        yield record
        passed = position + 1


def _by_offset(path: str, section: bytes, positions: Sequence[int]) -> Iterator[bytes]:
    sizes, _ = columns_of(section)
    framed_sizes = sizes.astype(np.int64) + OVERHEAD
    starts = np.cumsum(framed_sizes) - framed_sizes
    for position in positions:
        try:
            frame = store_for(path).read(path, int(framed_sizes[position]), int(starts[position]))
            yield unframed(frame)
        except (FileNotFoundError, EOFError):
            raise DatasetError(f"{paths.basename(path)} is missing or damaged.") from None
