"""Computes fast 64-bit digests, which are the same in every process and in every release."""

import zlib
from collections.abc import Sequence

import google_crc32c
import numpy as np
from numpy.typing import NDArray


def digests(texts: Sequence[str]) -> NDArray[np.uint64]:
    """Returns each text's digest: the CRC-32 of its UTF-8 bytes, then that of the bytes reversed.

    This is a measured hot path. The texts are joined with NULs, so that one call encodes them all
    and one reverses them all.
    """
    if not texts:
        return np.empty(0, np.uint64)
    joined = "\0".join(texts)
    if joined.count("\0") >= len(texts):  # a text holds the separator itself
        joined = "\0".join(text.replace("\0", "\1") for text in texts)
    data = joined.encode("utf-8", "surrogatepass")
    forwards = _crc_of_each(data, len(texts))
    backwards = _crc_of_each(data[::-1], len(texts))[::-1]  # reversing also reversed their order
    return forwards << np.uint64(32) | backwards


def _crc_of_each(data: bytes, count: int) -> NDArray[np.uint64]:
    """Returns the CRC-32 of each of the `count` parts that NULs separate in `data`."""
    return np.fromiter(map(zlib.crc32, data.split(b"\0")), np.uint64, count)


def name_digests(names: Sequence[str]) -> NDArray[np.uint64]:
    """Returns the digests of file names as records hold them: with non-UTF-8 bytes escaped."""
    if not "".join(names).isascii():
        names = [name.encode("utf-8", "backslashreplace").decode() for name in names]
    return digests(names)


def distinct(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Returns the distinct keys, sorted. `np.unique` does the same, but is far slower on these."""
    keys = np.sort(keys)
    if not len(keys):
        return keys
    differs_from_previous = np.append(True, keys[1:] != keys[:-1])
    return keys[differs_from_previous]


def repeated(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Returns the keys that occur more than once, sorted, and each once."""
    keys = np.sort(keys)
    equals_previous = keys[1:] == keys[:-1]
    return distinct(keys[1:][equals_previous])


def file_digest(data: bytes) -> int:
    """Returns the digest of a file's content. It is never 0, which stands for "unknown".

    It joins two CRCs of different polynomials, which cost far less than a hash.
    """
    return (google_crc32c.value(data) << 32 | zlib.crc32(data)) or 1


def region_digest(text: str) -> int:
    """Returns what stands for a record's labels in a ledger entry that knows only its region."""
    return zlib.crc32(text.encode())
