"""Defines the format of offsets.bin, which locates each record by its position or file name.

A line of JSON gives each shard's file, checksum, number of records, and the CRC of its section. The
sections follow in that order: each record's size, and then the hash of each record's file name, all
as uint32.
"""

import json
import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.manifest import Shard
from beam_pipeline.records.framing import OVERHEAD

RECORD_BYTES = 8  # what each record takes in its section: a size and a hash


class Section(NamedTuple):
    """Where one shard's section lies in offsets.bin, and its CRC-32."""

    start: int  # in the file
    size: int
    crc: int


def name_hash(name: bytes) -> int:
    """Returns the 32-bit hash under which a record's file name is stored."""
    return zlib.crc32(name)


def section_of(sizes: Sequence[int], names: Iterable[bytes]) -> bytes:
    """Returns a shard's section, given the sizes and file names of its records."""
    return section_of_hashes(sizes, map(name_hash, names))


def section_of_hashes(sizes: Sequence[int], hashes: Iterable[int]) -> bytes:
    """Returns a shard's section, given the sizes and the name hashes of its records."""
    return np.array([*sizes, *hashes], "<u4").tobytes()


def columns_of(section: bytes) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Returns the record sizes and the name hashes in a section."""
    sizes, hashes = np.frombuffer(section, "<u4").reshape(2, -1)
    return sizes, hashes


def matches_shard(section: bytes, shard: Shard) -> bool:
    """Returns whether a section agrees with its shard's number of records and size."""
    if len(section) != RECORD_BYTES * shard.num_records:
        return False
    sizes, _ = columns_of(section)
    return int(sizes.sum()) + OVERHEAD * shard.num_records == shard.num_bytes


def offsets_file(sections: dict[Shard, bytes]) -> bytes:
    """Returns the whole of offsets.bin, given each shard's section."""
    entries = [
        [shard.file, shard.checksum, shard.num_records, zlib.crc32(section)]
        for shard, section in sections.items()
    ]
    return b"".join([json.dumps(entries).encode() + b"\n", *sections.values()])


def find_sections(line: bytes) -> dict[tuple[str, str], Section]:
    """Parses the first line of offsets.bin into the sections, by their shard's file and checksum.

    The result is empty if the line is damaged, and lacks any entry whose numbers are impossible.
    """
    sections, start = {}, len(line)
    try:
        for file, checksum, count, crc in json.loads(line):
            size = RECORD_BYTES * int(count)
            if isinstance(count, int) and 0 <= count < 2**32 and 0 <= start < 2**62:
                sections[file, checksum] = Section(start, size, crc)
            start += size
    except (ValueError, TypeError, OverflowError, RecursionError):
        return {}
    return sections
