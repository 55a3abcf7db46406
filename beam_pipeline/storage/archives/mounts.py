"""Mounts containers as folders, so that `data.zip/cat/1.jpg` is a path like any other."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property, lru_cache
from typing import Any, BinaryIO

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.memory import without_collector
from beam_pipeline.core.messages import log, printable, size_text
from beam_pipeline.storage import paths, store_for
from beam_pipeline.storage.archives.index import ArchiveIndex
from beam_pipeline.storage.archives.naming import MemberNames
from beam_pipeline.storage.archives.ranges import Container, open_range
from beam_pipeline.storage.archives.spool import SpoolWriter, check_room
from beam_pipeline.storage.archives.store import ArchiveStore
from beam_pipeline.storage.archives.tars import COMPRESSIONS, TarListing
from beam_pipeline.storage.archives.zips import zip_members
from beam_pipeline.storage.base import Readable

TARS = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
ARCHIVES = (".zip", *TARS)
_ARCHIVE_IN_PATH = re.compile(r"\.(?:zip|tgz|tar(?:\.gz|\.bz2|\.xz)?)(?=/)", re.IGNORECASE)
_LFS_POINTER = b"version https://git-lfs"
_LONG_WAIT_BYTES = 200 << 20  # a pass over more than this is announced

# This process's mount table. Several threads of a worker may have mounted one path.
_mounted: dict[str, tuple[ArchiveStore, ...]] = {}
_MOUNTING = threading.RLock()


def input_store(path: str) -> Readable:
    """Returns the store from which to read a conversion's input, which may be a container."""
    return archive_of(path) or store_for(path)


def store_holding(path: str) -> Readable:
    """Returns the store that holds this file itself, even if the file is mounted as a folder."""
    return archive_of(paths.parent(path)) or store_for(path)


def archive_of(path: str) -> ArchiveStore | None:
    """Returns the innermost container that has this path. An archive is mounted if need be."""
    top = path if _mounted else ""
    while top:
        if stores := _mounted.get(top):
            return stores[-1]
        top = top.rpartition("/")[0]
    if _ARCHIVE_IN_PATH.search(path):
        for top in archives_above(path):
            if _is_stored_file(top) if paths.scheme(top) else store_for(top).info(top):
                with _MOUNTING:
                    return _mounted[top][-1] if top in _mounted else Mounts().mount(top, None)
    return None


def is_named_like_archive(path: str) -> bool:
    """Returns whether a path has the extension of a zip or a tar, in any case."""
    return path.lower().endswith(ARCHIVES)


def archives_above(path: str) -> Iterator[str]:
    """Yields those of a path's parents that are named like archives, the outermost first."""
    return (path[: found.end()] for found in _ARCHIVE_IN_PATH.finditer(path))


@lru_cache(maxsize=1024)
def _is_stored_file(path: str) -> bool:
    """Returns whether a URL names an object.

    Without the cache, a folder named like an archive would cost a request for each image.
    """
    return "/" in path[5:] and store_for(path).info(path) is not None


def open_input(path: str, local_buffer: int = 1 << 20) -> tuple[BinaryIO, Container]:
    """Opens a file that can seek. If the container has another path, the file lies within it."""
    shown = printable(paths.shown(path))
    if archive := archive_of(paths.parent(path)):
        member = archive.member(path)
        file, container, size = member.open(path), member.container, member.size
    else:
        info = store_for(path).info(path)
        if info is None or not info.size:
            raise UsageError(f"{shown} {'is empty' if info else 'does not exist'}.")
        container, size = Container.of(path), info.size
        file = open_range(container, 0, size, local_buffer)
    if size < 1024 and file.read().startswith(_LFS_POINTER):
        raise UsageError(f"{shown} is a Git LFS pointer. Run `git lfs pull`.")
    file.seek(0)
    return file, container


def size_of(path: str) -> int:
    """Returns the size of a file itself, also if it is mounted as a folder."""
    info = store_holding(path).info(path)
    return info.size if info else 0


class Mounts(ExitStack):
    """The containers that one conversion has mounted in this process. Closing it unmounts them."""

    def __init__(
        self, make_spool_folder: Callable[[], str] | None = None, spools_images: bool = True
    ) -> None:
        """Starts with nothing mounted.

        Args:
            make_spool_folder: Returns a folder that every worker can read.
            spools_images: Whether a gzipped TFRecord file's images are copied there as it is
                listed. That saves a second pass over it where all of them will be needed.
        """
        super().__init__()
        self._make_spool_folder, self.spools_images = make_spool_folder, spools_images
        self.stores: dict[str, ArchiveStore] = {}  # by their paths
        self._spooled_bytes = 0
        self.callback(self.detach_all)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles as empty: a source may refer to its mounts, which only this process has."""
        return Mounts, ()

    def enter(self, path: str, encoding: str | None) -> bool:
        """Mounts the archives on the way to a path, and returns whether the path is an archive.

        A scanned Parquet or TFRecord file is mounted too, but is no archive.
        """
        for top in archives_above(f"{path}/"):
            is_bucket = paths.parent(top) == top
            if top not in self.stores and not is_bucket and store_holding(top).info(top):
                self.mount(top, encoding)
        return path in self.stores and is_named_like_archive(path)

    def mount(self, path: str, encoding: str | None) -> ArchiveStore:
        """Lists and mounts a zip or a tar, unless that is done. `encoding` is that of its names."""
        if path not in self.stores:
            with without_collector():
                index = self._list(path, encoding)
            self.add(path, index)
        return self.stores[path]

    def add(self, path: str, index: ArchiveIndex) -> None:
        """Mounts a file of any format as a folder of these members."""
        self.attach([ArchiveStore(path, lambda: index)])

    def attach(self, stores: Iterable[ArchiveStore]) -> None:
        """Mounts containers that are listed already, perhaps by another process."""
        with _MOUNTING:
            for store in stores:
                if store.top in self.stores:
                    self._detach(store.top)
                self.stores[store.top] = store
                _mounted[store.top] = (*_mounted.get(store.top, ()), store)

    def detach_all(self) -> None:
        """Unmounts every container, which frees its index."""
        for path in list(self.stores):
            self._detach(path)

    def _detach(self, path: str) -> None:
        store = self.stores.pop(path)
        with _MOUNTING:
            stores = list(_mounted[store.top])
            stores.remove(store)
            if stores:
                _mounted[store.top] = tuple(stores)
            else:
                del _mounted[store.top]

    def _list(self, path: str, encoding: str | None) -> ArchiveIndex:
        file, container = open_input(path, 1 << 13)
        naming = MemberNames(printable(paths.shown(path)), container)
        head, size = file.read(512), size_of(path)
        file.seek(0)
        if head.lstrip().lower().startswith((b"<!doctype", b"<html")):
            raise UsageError(f"{naming.shown} is a web page. Its download failed: fetch it again.")
        compression = next((n for magic, n in COMPRESSIONS.items() if head.startswith(magic)), "")
        is_tar = bool(compression) or head[257:262] == b"ustar"
        is_nested = container.path != path
        if not is_tar and (head.startswith(b"PK\x03\x04") or path.lower().endswith(".zip")):
            if is_nested:
                raise UsageError(f"{naming.shown} is a zip in an archive. Unpack the outer one.")
            return naming.index(zip_members(file, naming, encoding))
        if not compression and not is_nested:
            if size > _LONG_WAIT_BYTES and paths.scheme(path):
                log.info(f"Listing {naming.shown}, which takes a pass over {size_text(size)}.")
            return naming.index(TarListing(naming, encoding).members(file, compression))
        stream = None if is_nested else container._replace(compression=compression)
        with self.spool(path, container, size if is_nested else 0) as spool:
            listing = TarListing(naming, encoding, spool.copy, stream)
            return naming.index(listing.members(file, compression))

    def spool(self, path: str, container: Container, size: int) -> SpoolWriter:
        """Returns a writer for the images of this file, of which `size` bytes are expected."""

        def folder() -> str:
            if self._make_spool_folder is None:
                raise UsageError(
                    f"The images in {printable(paths.shown(path))} can be read only if SOURCE or "
                    "an option names that file."
                )
            return self.spool_folder

        if size:
            check_room(folder(), size)
        if self._spooled_bytes <= _LONG_WAIT_BYTES < self._spooled_bytes + size:
            log.info(
                f"Copying the images of {printable(paths.shown(path))} into OUTPUT for now, since "
                "they cannot be read by range."
            )
        self._spooled_bytes += size
        return SpoolWriter(folder, container.signature)

    @cached_property
    def spool_folder(self) -> str:
        assert self._make_spool_folder
        return self._make_spool_folder()
