"""A file that lies within a container, and how its bytes are read."""

import io
import struct
import zipfile
import zlib
from typing import Any, BinaryIO, NamedTuple, cast

from beam_pipeline.core import limits
from beam_pipeline.core.errors import JobError, Rejected, StorageError, UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.cursors import open_sequential, read_sequential
from beam_pipeline.storage.archives.inflating import FAILED_CRC, InflatingReader
from beam_pipeline.storage.archives.ranges import Container, SeekableReader, open_range
from beam_pipeline.storage.base import too_large

PLAIN = -1  # as a method: the range is the file itself
ZIP_HEADER = struct.Struct("<4s22xHH")  # its signature, and the sizes of its name and extra field
_ZIP_SIGNATURE = b"PK\x03\x04"
_DAMAGED = "it is damaged in its archive"


class DamagedMember(UsageError, StorageError):
    """A member cannot be read. Detection overlooks that, and only a reader that needs it fails."""


class Member(NamedTuple):
    """The position of one file in a container."""

    container: Container
    start: int  # in a zip, of its header
    end: int  # in a zip, at or past the end of its data
    size: int
    method: int = PLAIN  # or a zip's method of compression
    packed_size: int = 0  # in a zip
    crc: int = 0  # in a zip
    fault: str = ""  # why it cannot be read

    @classmethod
    def plain(cls, container: Container, start: int, size: int) -> "Member":
        return cls(container, start, start + size, size)

    @classmethod
    def parquet_cell(cls, column: Container, row: int, usual_size: int) -> "Member":
        """Returns a cell of a Parquet column, whose own size is not known until it is read."""
        return cls(column, row, row + 1, max(1, min(usual_size, limits.MAX_IMAGE_BYTES)))

    @classmethod
    def faulty(cls, container: Container, fault: str) -> "Member":
        return cls(container, 0, 0, 0, fault=fault)

    def check(self) -> None:
        """Raises Rejected if the member is not worth fetching."""
        if self.fault:
            raise Rejected(self.fault)
        if (size := max(self.size, self.packed_size)) > limits.MAX_IMAGE_BYTES:
            raise too_large(size)

    def read(self) -> bytes:
        """Returns the file's bytes, or raises Rejected."""
        self.check()
        return self.unpack(self.read_stored())

    @property
    def stored_size(self) -> int:
        return self.size if self.container.parquet_column else self.end - self.start

    def read_stored(self) -> bytes:
        """Returns its range of the container, which `unpack` takes."""
        if self.container.is_sequential:
            return read_sequential(self.container, self.start, self.end)
        return self.container.read(self.start, self.end)

    def unpack(self, stored: bytes) -> bytes:
        """Returns the file's bytes, given its range. It inflates no more than the declared size."""
        if self.method == PLAIN:
            if len(stored) > limits.MAX_IMAGE_BYTES:  # a Parquet cell's size shows only now
                raise too_large(len(stored))
            return stored
        first = _data_start(stored)
        data = stored[first : first + self.packed_size]
        try:
            if self.method == zipfile.ZIP_DEFLATED:
                data = zlib.decompressobj(-15).decompress(data, self.size + 1)
            elif self.method != zipfile.ZIP_STORED:
                data = self._inflating(io.BytesIO(data)).readall()
        except Exception as error:  # each decompressor has its own
            raise Rejected(f"{_DAMAGED}: {error}") from None
        if len(data) != self.size or zlib.crc32(data) != self.crc:
            raise Rejected(f"{_DAMAGED}: {FAILED_CRC}")
        return data

    def open(self, path: str) -> BinaryIO:
        """Opens the member as a file that can seek. `path` is for messages."""
        file: Any = open_range(self.container, self.start, self.end, 1 << 16)
        try:
            if self.fault:
                raise Rejected(self.fault)
            if self.container.parquet_column:
                return io.BytesIO(self.read())
            if self.container.compression:
                return open_sequential(self.container, self.start, self.end)
            if self.method == PLAIN:
                return cast(BinaryIO, file)
            file.seek(_data_start(file.read(ZIP_HEADER.size)))
        except Rejected as reason:
            raise _unreadable(path, reason) from None
        return io.BufferedReader(_NamingReader(self._inflating(file), path))

    def _inflating(self, file: BinaryIO) -> InflatingReader:
        return InflatingReader(file, self.method, self.packed_size, self.size, self.crc)


def _data_start(head: bytes) -> int:
    """Returns the length of the header with which a zip's member starts."""
    if len(head) < ZIP_HEADER.size or not head.startswith(_ZIP_SIGNATURE):
        raise Rejected(f"{_DAMAGED}: its header is gone")
    _, name, extra = ZIP_HEADER.unpack_from(head)
    return ZIP_HEADER.size + int(name + extra)


def _unreadable(path: str, cause: object) -> DamagedMember:
    return DamagedMember(printable(f"{paths.shown(path)} cannot be read: {cause}."))


class _NamingReader(SeekableReader):
    """Gives a decompressor's errors the name of the member."""

    def __init__(self, file: InflatingReader, path: str) -> None:
        self._file, self._path = file, path

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self._call(self._file.seek, offset, whence))

    def readinto(self, buffer: Any) -> int:
        return int(self._call(self._file.readinto, buffer))

    def readall(self) -> bytes:
        return cast(bytes, self._call(self._file.readall))

    def _call(self, step: Any, *arguments: Any) -> Any:
        try:
            return step(*arguments)
        except (JobError, MemoryError):
            raise
        except Exception as error:
            raise _unreadable(self._path, f"{_DAMAGED}: {error}") from None
