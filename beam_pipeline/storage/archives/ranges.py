"""A large file that is read by range, on a disk or in an object store."""

import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

from beam_pipeline.core.errors import JobError
from beam_pipeline.core.messages import printable
from beam_pipeline.core.system.local_paths import openable
from beam_pipeline.storage import paths, store_for

LARGE_RANGE = 8 << 20


class Container(NamedTuple):
    """A file that holds many images: an archive, a Parquet file, a TFRecord file or a spool."""

    path: str
    version: str  # as `read_range` names it; "" for a spool, which never changes
    signature: int  # of the user's file that the bytes come from
    compression: str = ""  # "gz", "bz2" or "xz", if positions count decompressed bytes
    parquet_column: str = ""  # set if positions count the rows of this column

    @classmethod
    def of(cls, path: str) -> "Container":
        store = store_for(path)
        version, info = store.read_range(path, 0, 1)[1], store.info(path)
        return cls(path, version, info.signature if info else 0)

    @property
    def is_sequential(self) -> bool:
        """Whether an image can be reached only by reading what comes before it."""
        return bool(self.compression or self.parquet_column)

    def read(self, start: int, end: int) -> bytes:
        """Returns a range of the file as it is stored. Raises JobError if the file has changed."""
        if start >= end:
            return b""
        try:
            data, version = store_for(self.path).read_range(self.path, start, end)
        except FileNotFoundError:
            data, version = b"", ""
        # In another tar, the same range could well be another valid image.
        if len(data) != end - start or (version and self.version and version != self.version):
            raise self._changed()
        return data

    def read_local(self, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
        """Returns several ranges of a file on a disk, as `read` would."""
        with suppress(OSError), open(openable(self.path), "rb", buffering=0) as file:
            found = []
            for start, end in ranges:
                file.seek(start)
                found.append(file.read(end - start))
            self.read(0, 1)  # which raises if the file has changed, now or before
            if sum(map(len, found)) == sum(end - start for start, end in ranges):
                return found
        return [self.read(start, end) for start, end in ranges]  # which retries, or names the cause

    def open(self, local_buffer: int = 1 << 20) -> BinaryIO:
        """Opens the whole file as it is stored."""
        if (info := store_for(self.path).info(self.path)) is None:
            raise self._changed()
        return open_range(self, 0, info.size, local_buffer)

    def _changed(self) -> JobError:
        return JobError(
            f"{printable(paths.shown(self.path))} was changed or removed while it was being "
            "read. Run the command again."
        )


class SeekableReader(io.RawIOBase):
    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


class RangeReader(SeekableReader):
    """Presents a range as a file. `read` returns the bytes between two positions."""

    def __init__(self, read: Callable[[int, int], bytes], start: int, end: int) -> None:
        self._read, self._start, self._size = read, start, end - start
        self._position = 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._size)[whence]) < 0:
            raise OSError("a position before the file's start")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = self._take(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        """Reads the rest in one request, where the inherited method asks for 8 kB at a time."""
        return b"".join(iter(lambda: self._take(self._size), b""))

    def _take(self, count: int) -> bytes:
        end = min(self._size, self._position + min(count, 1 << 30))
        if end <= self._position:
            return b""
        data = self._read(self._start + self._position, self._start + end)
        self._position += len(data)
        return data


def open_range(container: Container, start: int, end: int, local_buffer: int) -> BinaryIO:
    """Opens a range as a file that can seek, and that asks a store for large blocks."""
    size = LARGE_RANGE if paths.scheme(container.path) else local_buffer
    return io.BufferedReader(
        RangeReader(container.read, start, end), max(1, min(size, end - start))
    )
