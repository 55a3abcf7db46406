"""Inflates a zip's member, and never to more than the size that the zip lists for it.

`zipfile` inflates whatever it has read before it applies that size, and a kilobyte of bzip2 can
hold gigabytes.
"""

import bz2
import io
import lzma
import struct
import zipfile
import zlib
from typing import Any, BinaryIO

from beam_pipeline.storage.archives.ranges import SeekableReader

FAILED_CRC = "it fails the CRC check"
_CHUNK = 1 << 16
_SKIPPED_CHUNK = 1 << 20
# Before LZMA data: a version, the length of the rest, three settings in one byte, and the size of
# the dictionary.
_LZMA_HEADER = struct.Struct("<4xBI")
_SMALLEST_DICTIONARY = 4096


class _Stored:
    """Gives stored data the interface of `bz2.BZ2Decompressor`."""

    eof = False

    def __init__(self) -> None:
        self._rest = b""

    @property
    def needs_input(self) -> bool:
        return not self._rest

    def decompress(self, data: bytes, max_length: int) -> bytes:
        data = self._rest + data
        self._rest = data[max_length:]
        return data[:max_length]


class _Deflated:
    """Gives zlib the interface of `bz2.BZ2Decompressor`."""

    def __init__(self) -> None:
        self._zlib = zlib.decompressobj(-15)
        self.needs_input, self.eof = True, False

    def decompress(self, data: bytes, max_length: int) -> bytes:
        inflated = self._zlib.decompress(self._zlib.unconsumed_tail + data, max_length)
        self.needs_input, self.eof = len(inflated) < max_length, self._zlib.eof
        return inflated


class InflatingReader(SeekableReader):
    """Reads one member. Moving back starts it again, and reaching its end checks its CRC.

    Args:
        file: Stands at the member's packed data.
        method: The zip's method of compression.
        packed_size: The size of that data.
        size: The listed size of the member.
        crc: Its listed CRC.
    """

    def __init__(self, file: BinaryIO, method: int, packed_size: int, size: int, crc: int) -> None:
        self._file, self._start = file, file.tell()
        self._method, self._packed_size, self._size, self._crc = method, packed_size, size, crc
        self._rewind()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = max(0, min(self._size, offset + (0, self._position, self._size)[whence]))
        if target < self._position:
            self._rewind()
        while self._position < target:
            self._inflate(min(target - self._position, _SKIPPED_CHUNK))
        return target

    def readinto(self, buffer: Any) -> int:
        data = self._inflate(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._inflate(self._size), b""))

    def _rewind(self) -> None:
        self._file.seek(self._start)
        self._unread = self._packed_size
        self._position = self._crc_so_far = 0
        self._decompressor: Any = None

    def _inflate(self, most: int) -> bytes:
        """Returns up to `most` further bytes, and none only at the member's end."""
        most = min(most, self._size - self._position)
        if not most:
            return b""
        decompressor = self._decompressor = self._decompressor or self._new_decompressor()
        data = b""
        while not data:
            if decompressor.eof or (decompressor.needs_input and not self._unread):
                raise zipfile.BadZipFile(FAILED_CRC)  # it is shorter than listed
            packed = self._read_packed(_CHUNK) if decompressor.needs_input else b""
            data = decompressor.decompress(packed, most)
        self._position += len(data)
        self._crc_so_far = zlib.crc32(data, self._crc_so_far)
        if self._position == self._size and self._crc_so_far != self._crc:
            raise zipfile.BadZipFile(FAILED_CRC)
        return data

    def _read_packed(self, most: int) -> bytes:
        count = min(most, self._unread)
        self._unread -= count
        return self._file.read(count)

    def _new_decompressor(self) -> Any:
        if self._method == zipfile.ZIP_STORED:
            return _Stored()
        if self._method == zipfile.ZIP_DEFLATED:
            return _Deflated()
        if self._method == zipfile.ZIP_BZIP2:
            return bz2.BZ2Decompressor()
        settings, dictionary = _LZMA_HEADER.unpack(self._read_packed(_LZMA_HEADER.size))
        lzma_filter = {
            "id": lzma.FILTER_LZMA1,
            "lc": settings % 9,
            "lp": settings // 9 % 5,
            "pb": settings // 45,
            # The header may ask for 4 GB, but no match reaches back past the member's start.
            "dict_size": max(_SMALLEST_DICTIONARY, min(dictionary, self._size)),
        }
        return lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[lzma_filter])
