"""The spool: copies of images that cannot be read by range, end to end in a few large files."""

import shutil
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import IO

from beam_pipeline.core.messages import log, printable, size_text
from beam_pipeline.storage import paths, store_for
from beam_pipeline.storage.archives.member import Member
from beam_pipeline.storage.archives.ranges import Container
from beam_pipeline.storage.base import NewFile, failure

FILE_BYTES = 256 << 20  # for a store, this much waits on the local disk
_CHUNK = 1 << 20


class SpoolWriter:
    """Copies images of one container. They can be read once the writer is closed."""

    def __init__(self, folder: Callable[[], str], signature: int) -> None:
        """`folder` is called when the first image comes. `signature` is the container's."""
        self._folder, self._signature = folder, signature
        self._file: NewFile | None = None
        self._container, self._size = Container("", "", signature), 0

    def __enter__(self) -> "SpoolWriter":
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._file and error_type:
            self._file.discard()
        elif self._file:
            self._file.commit()

    def copy(self, file: IO[bytes]) -> Member:
        return self.add(iter(partial(file.read, _CHUNK), b""))

    def add(self, chunks: Iterable[bytes]) -> Member:
        """Appends one image, and returns where it lies."""
        if self._file is None or self._size >= FILE_BYTES:
            if self._file:
                self._file.commit()
            path = paths.join(self._folder(), uuid.uuid4().hex)
            self._file = store_for(path).create(path) if paths.scheme(path) else _UnsyncedFile(path)
            self._container, self._size = Container(path, "", self._signature), 0
        start = self._size
        for chunk in chunks:
            self._file.write(chunk)
            self._size += len(chunk)
        return Member.plain(self._container, start, self._size - start)


class _UnsyncedFile:
    """A local file that stays in the page cache. No later run reads a spool, so none is synced."""

    def __init__(self, path: str) -> None:
        self._path = path
        try:
            self._file = open(path, "xb", buffering=_CHUNK)  # noqa: SIM115
        except OSError as error:
            raise failure("write", path, error) from error

    def write(self, data: bytes) -> None:
        try:
            self._file.write(data)
        except OSError as error:
            raise failure("write", self._path, error) from error

    def commit(self) -> None:
        try:
            self._file.close()
        except OSError as error:
            raise failure("write", self._path, error) from error

    def discard(self) -> None:
        with suppress(OSError):
            self._file.close()
        store_for(self._path).remove(self._path)


def check_room(folder: str, needed: int) -> None:
    """Warns if a local spool would not fit on its disk."""
    if not paths.scheme(folder) and needed > (free := shutil.disk_usage(folder).free):
        log.warning(
            f"The temporary copies of the images in {printable(paths.shown(folder))} need about "
            f"{size_text(needed)}, but the disk has {size_text(free)} free."
        )
