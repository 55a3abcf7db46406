"""Temporary copies of sequential containers, which can be read in any order."""

from collections.abc import Iterable
from itertools import accumulate
from typing import Any

CHUNK = 1 << 18


class CellsCopy:
    """Holds pieces of bytes end to end in a local file. Its positions count the pieces."""

    def __init__(self, path: str, pieces: Iterable[bytes]) -> None:
        self._path = path
        with open(path, "wb") as file:
            self._offsets = list(accumulate(map(file.write, pieces), initial=0))

    def read(self, start: int, end: int) -> bytes:
        with open(self._path, "rb") as file:
            file.seek(self._offsets[start])
            return file.read(self._offsets[end] - self._offsets[start])


class StreamCopy:
    """Holds a decompressed stream, given in chunks of `CHUNK` bytes. Its positions count bytes.

    Each chunk is compressed again on its own. The stream may hold huge files that nothing reads,
    and the copy should not be much larger than the user's file.
    """

    def __init__(self, path: str, chunks: Iterable[bytes]) -> None:
        from pyarrow import Codec

        self._codec: Any = Codec("zstd", compression_level=1)
        self._size = 0
        self._chunks = CellsCopy(path, map(self._compress, chunks))

    def read(self, start: int, end: int) -> bytes:
        end = min(end, self._size)
        first, stop = start // CHUNK, -(-end // CHUNK)
        data = b"".join(map(self._chunk, range(first, stop)))
        return data[start - first * CHUNK : end - first * CHUNK]

    def _compress(self, chunk: bytes) -> bytes:
        self._size += len(chunk)
        return bytes(self._codec.compress(chunk))

    def _chunk(self, number: int) -> bytes:
        size = min(CHUNK, self._size - number * CHUNK)
        return bytes(self._codec.decompress(self._chunks.read(number, number + 1), size))
