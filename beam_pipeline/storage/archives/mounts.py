"""Makes `data.zip/cat/1.jpg` a path like any other, for all that reads a conversion's input."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cached_property, lru_cache
from typing import Any, BinaryIO

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.memory import without_collector
from beam_pipeline.core.messages import log, printable, size_text
from beam_pipeline.storage import paths, store_for
from beam_pipeline.storage.archives.cursors import close_shared_cursors
from beam_pipeline.storage.archives.index import Index
from beam_pipeline.storage.archives.naming import Naming
from beam_pipeline.storage.archives.ranges import Container, open_range
from beam_pipeline.storage.archives.spool import SpoolWriter, check_room
from beam_pipeline.storage.archives.store import ArchiveStore
from beam_pipeline.storage.archives.tars import COMPRESSIONS, TarListing
from beam_pipeline.storage.archives.zips import zip_members
from beam_pipeline.storage.base import Readable

TARS = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
ARCHIVES = (".zip", *TARS)
_ARCHIVE_ABOVE = re.compile(r"\.(?:zip|tgz|tar(?:\.gz|\.bz2|\.xz)?)(?=/)", re.IGNORECASE)
_LFS_POINTER = b"version https://git-lfs"
_LONG_WAIT = 200 << 20

_mounted: dict[str, ArchiveStore] = {}
_MOUNTING = threading.RLock()


def input_store(path: str) -> Readable:
    return archive_of(path) or store_for(path)


def archive_of(path: str) -> ArchiveStore | None:
    """The innermost that has this path. One that nobody has entered is entered now."""
    top = path if _mounted else ""
    while top:
        if store := _mounted.get(top):
            return store
        top = top.rpartition("/")[0]
    if _ARCHIVE_ABOVE.search(path):
        for top in _archives_above(path):
            if _is_stored_file(top) if paths.scheme(top) else store_for(top).info(top):
                with _MOUNTING:
                    return _mounted.get(top) or Mounts().mount(top, None)
    return None


def _archives_above(path: str) -> Iterator[str]:
    return (path[: found.end()] for found in _ARCHIVE_ABOVE.finditer(path))


@lru_cache(maxsize=1024)
def _is_stored_file(path: str) -> bool:
    """Or a folder named like an archive would cost a request for each image in it."""
    return "/" in path[5:] and store_for(path).info(path) is not None


def open_input(path: str, local_buffer: int = 1 << 20) -> tuple[BinaryIO, Container]:
    """A file that can seek. Unless the container has its path, it lies within an archive."""
    shown = printable(paths.shown(path))
    if archive := archive_of(paths.parent(path)):
        member = archive.member(path)
        file, container, size = member.open(path), member.container, member.size
    else:
        info = store_for(path).info(path)
        if not (size := info.size if info else 0):
            raise UsageError(f"{shown} {'is empty' if info else 'does not exist'}.")
        file = open_range(container := Container.of(path), 0, size, local_buffer)
    if size < 1024 and file.read().startswith(_LFS_POINTER):
        raise UsageError(f"{shown} is a Git LFS pointer. Run `git lfs pull`.")
    file.seek(0)
    return file, container


def size_of(path: str) -> int:
    """Of the file itself, also if it is entered."""
    info = (archive_of(paths.parent(path)) or store_for(path)).info(path)
    return info.size if info else 0


class Mounts(ExitStack):
    """The archives that one conversion has entered. Closed, it forgets them."""

    def __init__(
        self, make_folder: Callable[[], str] | None = None, spools_images: bool = True
    ) -> None:
        """`make_folder` gives a place for images, which every worker can read."""
        super().__init__()
        self._make_folder = make_folder
        self._own: dict[str, ArchiveStore] = {}
        self._needed = 0
        # Whether a compressed file's images are copied to the spool as it is listed. That saves a
        # second pass where all of them will be needed.
        self.spools_images = spools_images
        self.callback(close_shared_cursors)

    def __bool__(self) -> bool:
        return bool(self._own)

    def __reduce__(self) -> tuple[Any, ...]:
        return Mounts, ()

    def enter(self, path: str, encoding: str | None) -> bool:
        """Enters the archives on the way to a path. Tells whether it is itself one."""
        for top in _archives_above(f"{path}/"):
            container = archive_of(paths.parent(top)) or store_for(top)
            is_bucket = paths.parent(top) == top
            if top not in self._own and not is_bucket and container.info(top):
                self.mount(top, encoding)
        return path in self._own

    def mount(self, path: str, encoding: str | None) -> ArchiveStore:
        file, container = open_input(path, 1 << 13)
        naming = Naming(printable(paths.shown(path)), container)
        head, size = file.read(512), size_of(path)
        file.seek(0)
        is_zip = head.startswith(b"PK\x03\x04") or path.lower().endswith(".zip")
        compression = next((n for mark, n in COMPRESSIONS.items() if head.startswith(mark)), "")
        if head.lstrip().lower().startswith((b"<!doctype", b"<html")):
            raise UsageError(f"{naming.shown} is a web page. Its download failed: fetch it again.")
        with without_collector(), ExitStack() as stack:
            if is_zip and head[257:262] != b"ustar" and not compression:
                if container.path != path:
                    raise UsageError(
                        f"{naming.shown} is a zip in an archive. Unpack the outer one."
                    )
                members = zip_members(file, naming, encoding)
            else:
                keep = None
                if compression or container.path != path:
                    keep = stack.enter_context(self.spool(path, container, size)).copy
                elif size > _LONG_WAIT and paths.scheme(path):
                    log.info(f"Listing {naming.shown}, which takes a pass over {size_text(size)}.")
                members = TarListing(naming, encoding, keep).members(file, compression)
            index = naming.index(members)
        return self._register(path, index)

    def add(self, path: str, index: Index) -> None:
        """Makes a file of any format a folder of these members, in this process alone."""
        self._check_can_hand_over(path)
        self._register(path, index)

    def _register(self, path: str, index: Index) -> ArchiveStore:
        store = _mounted[path] = self._own[path] = ArchiveStore(path, index)
        self.callback(_mounted.pop, path, None)
        self.callback(self._own.pop, path, None)
        return store

    def spool(self, path: str, container: Container, size: int) -> SpoolWriter:
        """For the images of this file, of which `size` bytes are expected."""
        if size:
            self._check_can_hand_over(path)
            check_room(self._folder, size)
        if self._needed <= _LONG_WAIT < self._needed + size:
            log.info(
                f"Setting the pictures of {printable(paths.shown(path))} aside, since they cannot "
                "be read by range."
            )
        self._needed += size

        def folder() -> str:
            self._check_can_hand_over(path)
            return self._folder

        return SpoolWriter(folder, container.signature)

    @cached_property
    def _folder(self) -> str:
        assert self._make_folder
        return self._make_folder()

    def _check_can_hand_over(self, path: str) -> None:
        if self._make_folder is None:
            raise UsageError(
                f"The pictures in {printable(paths.shown(path))} can be read only by `convert`, "
                "and only if SOURCE or an option names that file."
            )
