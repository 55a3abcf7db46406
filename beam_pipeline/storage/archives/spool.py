"""Where the images go that cannot be read by range: end to end, in a few large files."""

import shutil
import uuid
from collections.abc import Callable, Iterable
from functools import partial
from typing import IO

from beam_pipeline.core.messages import log, printable, size_text
from beam_pipeline.storage import paths, store_for
from beam_pipeline.storage.archives.member import Member
from beam_pipeline.storage.archives.ranges import Container
from beam_pipeline.storage.base import NewFile

PART_BYTES = 256 << 20  # for a store, this much waits on the local disk
_CHUNK = 1 << 20


class SpoolWriter:
    """For the images of one file. They can be read once it is closed."""

    def __init__(self, folder: Callable[[], str], signature: int) -> None:
        self._folder, self._signature = folder, signature
        self._file: NewFile | None = None
        self._container, self._size = Container("", "", signature), 0

    def __enter__(self) -> "SpoolWriter":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if self._file and kind:
            self._file.discard()
        elif self._file:
            self._file.commit()

    def copy(self, file: IO[bytes]) -> Member:
        return self.add(iter(partial(file.read, _CHUNK), b""))

    def add(self, chunks: Iterable[bytes]) -> Member:
        if self._file is None or self._size >= PART_BYTES:
            self.__exit__(None)
            path = paths.join(self._folder(), uuid.uuid4().hex)
            self._file, self._size = store_for(path).create(path), 0
            self._container = Container(path, "", self._signature)
        start = self._size
        for chunk in chunks:
            self._file.write(chunk)
            self._size += len(chunk)
        return Member.plain(self._container, start, self._size - start)


def check_room(folder: str, needed: int) -> None:
    if not paths.scheme(folder) and needed > (free := shutil.disk_usage(folder).free):
        log.warning(
            f"The pictures that are set aside in {printable(paths.shown(folder))} need about "
            f"{size_text(needed)}, but the disk has {size_text(free)} free."
        )
