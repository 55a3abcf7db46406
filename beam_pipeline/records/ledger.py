"""Defines the format of ledger.bin, which says which source row each record was made from.

With it, a later run can see which rows a dataset already has, and append the others.

A line of JSON gives the file, checksum and number of records of each shard that it covers. Their
sections follow in that order: a `ROW_DIGEST` for each record, and then the CRC-32 of those.
"""

import json
import zlib
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.manifest import Shard

# One record's entry. All fields but the id are digests, with 0 for "nothing" or "not known".
ROW_DIGEST = np.dtype(
    [
        ("id", "<u4"),
        ("name", "<u8"),  # of the image, also for a tile or a crop
        ("image", "<u8"),  # of the image's file in the source
        ("mask", "<u4"),
        ("labels", "<u4"),  # and of the region
        ("group", "<u8"),
    ]
)
RowDigests: TypeAlias = NDArray[Any]  # of the dtype ROW_DIGEST
_CRC_BYTES = 4


def section_of(row_digests: bytes) -> bytes:
    """Returns a shard's section, given the bytes of its row digests."""
    return row_digests + zlib.crc32(row_digests).to_bytes(_CRC_BYTES, "little")


def section_size(records: int) -> int:
    """Returns the size in bytes of the section of a shard with this many records."""
    return ROW_DIGEST.itemsize * records + _CRC_BYTES


def row_digests_in(section: bytes, shard: Shard) -> RowDigests | None:
    """Returns the row digests in a shard's section, or None if the section is damaged."""
    if len(section) != section_size(shard.num_records):
        return None
    if section != section_of(section[:-_CRC_BYTES]):
        return None
    return np.frombuffer(section, ROW_DIGEST, shard.num_records)


def header_line(shards: Iterable[Shard]) -> bytes:
    """Returns the first line of a ledger that covers these shards."""
    entries = [[shard.file, shard.checksum, shard.num_records] for shard in shards]
    return json.dumps(entries).encode() + b"\n"


def find_starts(line: bytes) -> dict[tuple[str, str], int]:
    """Parses a ledger's first line into each section's offset, by its shard's file and checksum.

    The result is empty if the line is damaged.
    """
    starts, start = {}, len(line)
    try:
        for file, checksum, count in json.loads(line):
            if not isinstance(count, int) or not 0 <= count < 2**32:
                return {}
            starts[file, checksum] = start
            start += section_size(count)
    except (ValueError, TypeError, RecursionError):
        return {}
    return starts
