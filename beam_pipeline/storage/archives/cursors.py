"""Reads images from sequential containers: compressed files, and the columns of Parquet files.

A cursor moves forward cheaply, and starts again to move back. So read in rising order, or
copy the images to a spool first, as a conversion does.
"""

import bz2
import gzip
import lzma
import threading
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import Any, Protocol

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.parquet_pages import batches_of, naming_damage, parquet_file
from beam_pipeline.storage.archives.ranges import Container

_DECOMPRESSORS: dict[str, Any] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open}
_SHARED_CURSORS_LOCK = threading.Lock()


class Cursor(Protocol):
    def read(self, start: int, end: int) -> bytes:
        """Returns the image at these positions. Raises UsageError if the container is damaged."""


def open_cursor(container: Container) -> Cursor:
    """Returns a cursor for one thread."""
    return _ParquetCursor(container) if container.parquet_column else _StreamCursor(container)


def read_sequential(container: Container, start: int, end: int) -> bytes:
    """Reads one image, going on from where this process last read that container."""
    with _SHARED_CURSORS_LOCK:
        return _shared_cursor(container).read(start, end)


def close_shared_cursors() -> None:
    _shared_cursor.cache_clear()


_shared_cursor = lru_cache(maxsize=4)(open_cursor)  # a row's images may be in several columns


class _StreamCursor:
    def __init__(self, container: Container) -> None:
        self._path = container.path
        self._file = _DECOMPRESSORS[container.compression](container.open())

    def read(self, start: int, end: int) -> bytes:
        try:
            self._file.seek(start)
            data: bytes = self._file.read(end - start)
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            shown = paths.shown(self._path)
            raise UsageError(printable(f"{shown} is cut short or damaged ({error}).")) from None
        return data


class _ParquetCursor:
    def __init__(self, container: Container) -> None:
        self._path, self._column = container.path, container.parquet_column
        with naming_damage(self._path):
            self._file = parquet_file(container.open())
        groups = map(self._file.metadata.row_group, range(self._file.num_row_groups))
        self._group_starts = list(accumulate((group.num_rows for group in groups), initial=0))
        self._group_end = 0
        self._batches: Iterator[Any] = iter(())
        self._cells: Any = ()  # the batch that was read last
        self._first_row = 0  # of that batch

    def read(self, start: int, end: int) -> bytes:
        if not 0 <= start - self._first_row < len(self._cells):
            with naming_damage(self._path):
                self._move_to(start)
        return self._cells[start - self._first_row].as_py() or b""

    def _move_to(self, row: int) -> None:
        if not self._first_row <= row < self._group_end:
            group = bisect_right(self._group_starts, row) - 1
            self._batches = batches_of(self._file, [self._column], [group])
            self._cells = ()
            self._first_row, self._group_end = self._group_starts[group : group + 2]
        while row >= self._first_row + len(self._cells):
            self._first_row += len(self._cells)
            cells = next(self._batches).column(0)
            # Hugging Face stores an image as a struct of its bytes and its path.
            self._cells = cells.field("bytes") if cells.type.num_fields else cells
