"""ledger.bin: which row each record was made from, so that a dataset can grow.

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

# All but the id are digests, and 0 where there is nothing, or where it is not known.
ROW_DIGEST = np.dtype(
    [
        ("id", "<u4"),
        ("name", "<u8"),
        ("picture", "<u8"),  # of its file in the source
        ("mask", "<u4"),
        ("labels", "<u4"),
        ("group", "<u8"),
    ]
)
RowDigests: TypeAlias = NDArray[Any]


def section_of(row_digests: bytes) -> bytes:
    return row_digests + zlib.crc32(row_digests).to_bytes(4, "little")


def section_size(records: int) -> int:
    return ROW_DIGEST.itemsize * records + 4


def row_digests_in(section: bytes, shard: Shard) -> RowDigests | None:
    """None if it is damaged."""
    is_sound = len(section) == section_size(shard.num_records) and section == section_of(
        section[:-4]
    )
    return np.frombuffer(section, ROW_DIGEST, shard.num_records) if is_sound else None


def head_of(shards: Iterable[Shard]) -> bytes:
    return json.dumps([[s.file, s.checksum, s.num_records] for s in shards]).encode() + b"\n"


def find_starts(line: bytes) -> dict[tuple[str, str], int]:
    """Of the sections, by a shard's file and checksum. Nothing if the line is damaged."""
    starts, start = {}, len(line)
    try:
        for file, checksum, count in json.loads(line):
            if not isinstance(count, int) or not 0 <= count < 2**32:
                return {}
            starts[file, checksum], start = start, start + section_size(count)
    except (ValueError, TypeError, RecursionError):
        return {}
    return starts
