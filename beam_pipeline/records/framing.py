"""Reads and writes the TFRecord file format.

A file is a sequence of frames. Each holds a record's length (8 bytes), the length's CRC (4), the
record, and the record's CRC (4). The whole file may be compressed.
"""

import gzip
import io
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, BinaryIO

import google_crc32c
import numpy as np

from beam_pipeline.core.errors import DatasetError

_LENGTH = struct.Struct("<Q")
_CRC = struct.Struct("<I")
HEADER_BYTES = 12  # the length and its CRC
_CRC_BYTES = 4
OVERHEAD = HEADER_BYTES + _CRC_BYTES  # the bytes that its frame adds to a record

_GZIP_WBITS, _ZLIB_WBITS = 31, 15  # the values of `wbits` by which zlib selects each container
_MAX_RECORD_READ = 2 << 30  # a larger length cannot be a protobuf message's
_GZIP_LEVEL = 1  # on pixels, higher levels cost several times as much and save a few percent
_READ_SIZE = 1 << 20
_BATCH_BYTES = 4 << 20


def _masked_crc(data: Any) -> bytes:
    """Returns the CRC-32C of `data`, rotated and offset as the TFRecord format prescribes."""
    crc = google_crc32c.value(data)
    return _CRC.pack((((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF)


@lru_cache(maxsize=1024)
def _header(size: int) -> bytes:
    """Returns the bytes that precede a record of this size."""
    length = _LENGTH.pack(size)
    return length + _masked_crc(length)


def _is_valid_header(header: bytes) -> bool:
    """Returns whether these bytes are a length and its CRC, as a frame starts with."""
    return _masked_crc(header[:8]) == header[8:]


@dataclass(frozen=True)
class Records:
    """A batch of framed records in one array of bytes, exactly as they go into a file."""

    data: Any  # a NumPy array of uint8
    spans: list[tuple[int, int]]  # where each record starts and ends in `data`, without its frame

    @classmethod
    def around(
        cls, heads: Sequence[bytes], sizes: Sequence[int], tails: Sequence[bytes]
    ) -> tuple["Records", list[Any]]:
        """Lays out records that each have a gap, so that an image can be written in place.

        Record i is `heads[i]`, a gap of `sizes[i]` bytes, and `tails[i]`. This is a measured hot
        path: it allocates once for the batch, and copies no image.

        Returns:
            The records, and a writable view of each gap. Fill the gaps, and then call `seal`.
        """
        total = sum(map(len, heads)) + sum(sizes) + sum(map(len, tails)) + OVERHEAD * len(sizes)
        data = np.empty(total, np.uint8)
        view = data.data
        spans, gaps = [], []
        start = HEADER_BYTES
        for head, size, tail in zip(heads, sizes, tails, strict=True):
            gap_start = start + len(head)
            gap_end = gap_start + size
            end = gap_end + len(tail)
            view[start - HEADER_BYTES : gap_start] = _header(end - start) + head
            view[gap_end:end] = tail
            spans.append((start, end))
            gaps.append(data[gap_start:gap_end])
            start = end + OVERHEAD
        return cls(data, spans), gaps

    @classmethod
    def of(cls, records: Sequence[bytes]) -> "Records":
        """Frames records that are already serialized."""
        framed, _ = cls.around([b""] * len(records), [0] * len(records), records)
        framed.seal()
        return framed

    @classmethod
    def of_frames(cls, frames: Sequence[bytes]) -> "Records":
        """Joins records that have their frames already."""
        bounds = pairwise(accumulate(map(len, frames), initial=0))
        spans = [(start + HEADER_BYTES, end - _CRC_BYTES) for start, end in bounds]
        return cls(np.frombuffer(b"".join(frames), np.uint8), spans)

    def seal(self) -> None:
        """Writes each record's CRC. The records must not change afterwards."""
        data, view = self.data, self.data.data
        for start, end in self.spans:
            view[end : end + _CRC_BYTES] = _masked_crc(data[start:end])

    def part(self, first: int, end: int) -> "Records":
        """Returns the records from number `first` up to `end`, without copying them."""
        spans = self.spans[first:end]
        offset = spans[0][0] - HEADER_BYTES
        data = self.data[offset : spans[-1][1] + _CRC_BYTES]
        return Records(data, [(start - offset, stop - offset) for start, stop in spans])

    def __iter__(self) -> Iterator[bytes]:
        return (self.data[start:end].tobytes() for start, end in self.spans)


def frame_of(span: tuple[int, int]) -> tuple[int, int]:
    """Returns where the frame around one of `Records.spans` starts and ends."""
    start, end = span
    return start - HEADER_BYTES, end + _CRC_BYTES


class RecordWriter:
    """Writes records through `write`, compressed if asked, and tracks the size and checksum."""

    def __init__(self, write: Callable[[bytes], object], compression: str) -> None:
        self._write = write
        # zlib's own gzip header holds no name and no time, so the bytes are repeatable.
        is_gzip = compression == "gzip"
        self._gzip = zlib.compressobj(_GZIP_LEVEL, wbits=_GZIP_WBITS) if is_gzip else None
        self._crc = 0
        self.num_bytes = 0

    @property
    def checksum(self) -> str:
        """Returns the CRC-32C of the bytes written so far, in hexadecimal."""
        return f"{self._crc:08x}"

    def write(self, records: Records) -> None:
        self._emit(self._gzip.compress(records.data) if self._gzip else records.data)

    def finish(self) -> None:
        """Writes what the compressor still holds. Call it once, after the last records."""
        if self._gzip:
            self._emit(self._gzip.flush())

    def _emit(self, data: bytes) -> None:
        self._crc = google_crc32c.extend(self._crc, data)
        self.num_bytes += len(data)
        self._write(data)


class ChecksumReader(io.RawIOBase):
    """Wraps a file that is being read, and computes the checksum of the bytes that pass."""

    def __init__(self, file: BinaryIO) -> None:
        self._file: Any = file
        self._crc = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._file.readinto(buffer)
        self._crc = google_crc32c.extend(self._crc, np.frombuffer(buffer, np.uint8, size))
        return size

    def finish(self) -> str:
        """Reads what is left, and returns the checksum of the whole file."""
        while data := self._file.read(_READ_SIZE):
            self._crc = google_crc32c.extend(self._crc, data)
        return f"{self._crc:08x}"


class _ZlibReader(io.RawIOBase):
    """Decompresses a zlib stream as it is read, as `gzip.GzipFile` does for gzip."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._zlib = zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data and not self._zlib.eof:
            chunk = self._zlib.unconsumed_tail or self._file.read(_READ_SIZE)
            data = self._zlib.decompress(chunk, len(buffer))
            if not chunk and not data:
                raise EOFError("the compressed data ends early")
        buffer[: len(data)] = data
        return len(data)


def find_compression(head: bytes) -> str | None:
    """Detects a TFRecord file's compression from its first kilobytes.

    Returns `none`, `gzip` or `zlib`, or None if the file holds no TFRecords.
    """
    if not head or _is_valid_header(head[:HEADER_BYTES]):
        return "none"
    for compression, wbits in (("gzip", _GZIP_WBITS), ("zlib", _ZLIB_WBITS)):
        decompressor = zlib.decompressobj(wbits)
        try:
            header = decompressor.decompress(head, HEADER_BYTES)
        except zlib.error:
            continue
        is_empty = not header and decompressor.eof
        if is_empty or _is_valid_header(header):
            return compression
    return None


def read_records(file: BinaryIO, compression: str, name: str) -> Iterator[bytes]:
    """Yields each record of a file, after checking its CRCs.

    Damage raises a DatasetError that gives the file's `name` and the record's number, counted from
    0.
    """
    stream: Any = file
    if compression == "gzip":
        stream = gzip.GzipFile(fileobj=file)
    elif compression == "zlib":
        stream = io.BufferedReader(_ZlibReader(file), _READ_SIZE)
    number = offset = 0
    try:
        # Our own checks raise EOFError, as gzip does for a cut file, so one handler serves all.
        while header := stream.read(HEADER_BYTES):
            if len(header) < HEADER_BYTES:
                raise EOFError("the file ends inside its header")
            length_bytes, length_crc = header[:8], header[8:]
            if _masked_crc(length_bytes) != length_crc:
                raise EOFError("its length fails the CRC check")
            (length,) = _LENGTH.unpack(length_bytes)
            record = stream.read(min(length, _MAX_RECORD_READ))
            crc = stream.read(_CRC_BYTES)
            if len(crc) < _CRC_BYTES:
                raise EOFError("the file ends inside it")
            if _masked_crc(record) != crc:
                raise EOFError("its data fails the CRC check")
            yield record
            number += 1
            offset += length + OVERHEAD
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        position = f" at byte {offset:,}" if compression == "none" else ""
        raise DatasetError(f"{name}: record {number}{position} is damaged: {error}.") from None


def read_batches(file: io.RawIOBase, compression: str) -> Iterator[Records]:
    """Yields the records of a file, none or gzip, with their frames as they are.

    It is for copying, and so checks only the lengths: the caller compares the file's checksum.
    Raises DatasetError for a damaged frame.
    """
    stream: Any = gzip.GzipFile(fileobj=file) if compression == "gzip" else file
    rest, next_frame_size = np.empty(0, np.uint8), 0
    while True:
        data = np.empty(max(_BATCH_BYTES, next_frame_size), np.uint8)
        data[: len(rest)] = rest
        try:
            size = len(rest) + stream.readinto(data[len(rest) :].data)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise DatasetError(f"its compression is damaged: {error}") from None
        if size == len(rest):
            break
        spans, offset, next_frame_size = [], 0, 0
        while offset + HEADER_BYTES <= size:
            header = data.data[offset : offset + HEADER_BYTES]
            (length,) = _LENGTH.unpack_from(header)
            if header != _header(length):
                raise DatasetError("a record's length fails the CRC check")
            if offset + length + OVERHEAD > size:
                next_frame_size = length + OVERHEAD
                break
            spans.append((offset + HEADER_BYTES, offset + HEADER_BYTES + length))
            offset += length + OVERHEAD
        rest = data[offset:size]
        if spans:
            yield Records(data[:offset], spans)
    if len(rest):
        raise DatasetError("it ends inside a record")


def unframed(frame: bytes) -> bytes:
    """Returns the record in one whole frame. Raises EOFError if the frame is damaged."""
    if len(frame) < OVERHEAD or frame[:HEADER_BYTES] != _header(len(frame) - OVERHEAD):
        raise EOFError("its length fails the CRC check, or the file is cut short")
    record, crc = frame[HEADER_BYTES:-_CRC_BYTES], frame[-_CRC_BYTES:]
    if _masked_crc(record) != crc:
        raise EOFError("its data fails the CRC check")
    return record


def record_sizes(file: BinaryIO, name: str) -> Iterator[int]:
    """Yields the size of each record in an uncompressed file.

    If the file can seek, only the frames' headers are read.
    """
    if not file.seekable():
        yield from map(len, read_records(file, "none", name))
        return
    offset, file_size = 0, file.seek(0, io.SEEK_END)
    while offset < file_size:
        file.seek(offset)
        header = file.read(HEADER_BYTES)
        size = int.from_bytes(header[:8], "little")
        if not _is_valid_header(header) or offset + size + OVERHEAD > file_size:
            raise DatasetError(f"{name}: the record at byte {offset:,} is damaged or cut short.")
        yield size
        offset += size + OVERHEAD


def index_text(sizes: Iterable[int]) -> bytes:
    """Returns NVIDIA DALI's index for records of these sizes: each frame's offset and length."""
    lines, offset = [], 0
    for size in sizes:
        lines.append(f"{offset} {size + OVERHEAD}\n")
        offset += size + OVERHEAD
    return "".join(lines).encode()
