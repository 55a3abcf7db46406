"""Reads images from sequential containers: compressed files, and the columns of Parquet files.

A cursor moves forward cheaply, and starts again to move back. So a conversion reads each such
container once, in order, and copies the images that it needs to a spool.
"""

import bz2
import gzip
import io
import lzma
import os
import tempfile
import threading
import uuid
import zlib
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, count, takewhile
from typing import Any, BinaryIO

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.local_copies import CHUNK, CellsCopy, StreamCopy
from beam_pipeline.storage.archives.parquet_pages import batches_of, naming_damage, parquet_file
from beam_pipeline.storage.archives.ranges import Container, RangeReader

_DECOMPRESSORS: dict[str, Any] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
_MOST_OPEN_CURSORS = 4  # a row's images may be in several columns
_MOST_PASSES = 3  # over one container, before a local copy is the cheaper way


class StreamCursor:
    """A cursor in a compressed file. Its positions count decompressed bytes."""

    def __init__(self, container: Container) -> None:
        self._path = container.path
        stored = container.open()
        self.length = stored.seek(0, io.SEEK_END)  # of the stream, as far as it is known
        stored.seek(0)
        self._file = _DECOMPRESSORS[container.compression](stored)
        self.passed = 0  # positions that it has read or skipped, in all

    def read(self, start: int, end: int) -> bytes:
        """Returns the image at these positions. Raises UsageError if the file is damaged."""
        position = self._file.tell()
        self.passed += end - position if start >= position else end
        self.length = max(self.length, end)
        try:
            self._file.seek(start)
            data: bytes = self._file.read(end - start)
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            shown = paths.shown(self._path)
            raise UsageError(printable(f"{shown} is cut short or damaged ({error}).")) from None
        return data

    def section_of(self, start: int, sections: int) -> int:
        """Returns 0, since a stream cannot be entered in its middle."""
        return 0

    def copy_all(self, path: str) -> StreamCopy:
        """Copies the whole stream to a local file."""
        chunks = (self.read(start, start + CHUNK) for start in count(0, CHUNK))
        return StreamCopy(path, takewhile(bool, chunks))


class ParquetCursor:
    """A cursor in a Parquet column. Its positions count rows."""

    def __init__(self, container: Container) -> None:
        self._path, self._column = container.path, container.parquet_column
        with naming_damage(self._path):
            self._file = parquet_file(container.open())
        groups = map(self._file.metadata.row_group, range(self._file.num_row_groups))
        self._group_starts = list(accumulate((group.num_rows for group in groups), initial=0))
        self._group_end = 0
        self._batches: Iterator[Any] = iter(())
        self._cells: Any = ()  # the batch that was read last
        self._first_row = self._end_row = 0  # of that batch
        self.passed, self.length = 0, self._group_starts[-1]

    def read(self, start: int, end: int) -> bytes:
        """Returns the image in row `start`. Raises UsageError if the file is damaged."""
        if not self._first_row <= start < self._end_row:
            with naming_damage(self._path):
                self._move_to(start)
        return self._cells[start - self._first_row].as_py() or b""

    def section_of(self, start: int, sections: int) -> int:
        """Returns which of `sections` runs of whole row groups has this row."""
        return self._group_of(start) * sections // (len(self._group_starts) - 1)

    def copy_all(self, path: str) -> CellsCopy:
        """Copies all images to a local file."""
        return CellsCopy(path, (self.read(row, row + 1) for row in range(self.length)))

    def _group_of(self, row: int) -> int:
        return bisect_right(self._group_starts, row) - 1

    def _move_to(self, row: int) -> None:
        if not self._first_row <= row < self._group_end:
            group = self._group_of(row)
            self._batches = batches_of(self._file, [self._column], [group])
            self._end_row, self._group_end = self._group_starts[group : group + 2]
        while True:
            cells = next(self._batches).column(0)
            self._first_row, self._end_row = self._end_row, self._end_row + len(cells)
            self.passed += len(cells)
            if row < self._end_row:
                break
        # Hugging Face stores an image as a struct of its bytes and its path.
        self._cells = cells.field("bytes") if cells.type.num_fields else cells


def open_cursor(container: Container) -> StreamCursor | ParquetCursor:
    """Returns a cursor for one thread."""
    return ParquetCursor(container) if container.parquet_column else StreamCursor(container)


class _SharedCursors:
    """Serves reads in any order, at a bounded cost.

    It keeps a few cursors open. A container that has cost several passes is copied to a temporary
    file, as happens when a rerun must compare the bytes of shuffled shards.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cursors: dict[Container, StreamCursor | ParquetCursor] = {}  # the oldest first
        self._passed = Counter[Container]()
        self._copies: dict[Container, StreamCopy | CellsCopy] = {}
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    def read(self, container: Container, start: int, end: int) -> bytes:
        with self._lock:
            if container in self._copies:
                return self._copies[container].read(start, end)
            cursor = self._cursors.pop(container, None) or open_cursor(container)
            before = cursor.passed
            data = cursor.read(start, end)
            self._passed[container] += cursor.passed - before
            if self._passed[container] > _MOST_PASSES * cursor.length:
                self._copy(container, cursor)
            else:
                self._cursors[container] = cursor
                if len(self._cursors) > _MOST_OPEN_CURSORS:
                    del self._cursors[next(iter(self._cursors))]
            return data

    def close(self) -> None:
        with self._lock:
            for known in (self._cursors, self._passed, self._copies):
                known.clear()
            if self._folder:
                self._folder.cleanup()
            self._folder = None

    def _copy(self, container: Container, cursor: StreamCursor | ParquetCursor) -> None:
        self._folder = self._folder or tempfile.TemporaryDirectory(prefix="img2tfrecord-")
        path = os.path.join(self._folder.name, uuid.uuid4().hex)
        self._copies[container] = cursor.copy_all(path)


_shared = _SharedCursors()
read_sequential, close_shared_cursors = _shared.read, _shared.close


def open_sequential(container: Container, start: int, end: int) -> BinaryIO:
    """Opens a range of a compressed file, of which only the parts that are read take memory."""
    reader = RangeReader(partial(read_sequential, container), start, end)
    return io.BufferedReader(reader, max(1, min(CHUNK, end - start)))
