"""Presents a mounted container as a read-only store, whose files are its members."""

import posixpath
import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import BinaryIO, NamedTuple

from beam_pipeline.storage.archives.index import ArchiveIndex
from beam_pipeline.storage.archives.member import PLAIN, Member
from beam_pipeline.storage.base import FileInfo


class _OpenMember(NamedTuple):
    path: str
    file: BinaryIO


class ArchiveStore:
    """Reads the members of a container as files below its path.

    It implements `storage.base.Readable`, where most of its methods are described.

    Args:
        top: The container's path, such as `/data/photos.zip`.
        load_index: Returns its index. It is called only when a member is first looked up.
    """

    def __init__(self, top: str, load_index: Callable[[], ArchiveIndex]) -> None:
        self.top = top
        self._load_index = load_index
        self._last_opened: _OpenMember | None = None
        self._last_opened_lock = threading.Lock()

    @cached_property
    def index(self) -> ArchiveIndex:
        return self._load_index()

    def _member_name(self, path: str) -> str:
        """Returns a path as the index spells it: normalized, and relative to the top."""
        name = path[len(self.top) + 1 :]
        # This runs for each image, and few names need the slow `normpath`.
        if "./" in name or "//" in name or name.endswith((".", "/")) or name.startswith("/"):
            name = posixpath.normpath(name.lstrip("/"))
        return "" if name == "." else name

    def member(self, path: str) -> Member:
        """Returns where a file lies in the container, or raises FileNotFoundError."""
        member = self.index.get(self._member_name(path))
        if member is None:
            raise FileNotFoundError(path)
        return member

    def ordinal_of_readable(self, path: str) -> int | None:
        """Returns a file's ordinal in the index, or None if it is missing or has a fault."""
        ordinal = self.index.ordinal_of(self._member_name(path))
        return None if ordinal is None or self.index.is_faulty(ordinal) else ordinal

    def info(self, path: str) -> FileInfo | None:
        member = self.index.get(self._member_name(path))
        if member is None:
            return None
        return FileInfo(member.size, modified=0.0, signature=member.container.signature)

    def is_folder(self, path: str) -> bool:
        return self.index.is_folder(self._member_name(path))

    def children(self, folder: str) -> tuple[list[str], list[str]]:
        entries = list(self.index.children(self._member_name(folder)))
        folders = sorted(name for name, is_folder in entries if is_folder)
        files = [name for name, is_folder in entries if not is_folder]
        return folders, files

    def walk(self, folder: str, skip: Callable[[str], bool]) -> Iterator[str]:
        return self.index.walk(self._member_name(folder), skip)

    def infos(self, folder: str, prefix: str = "") -> dict[str, FileInfo]:
        _, files = self.children(folder)
        infos = {name: self.info(f"{folder}/{name}") for name in files if name.startswith(prefix)}
        return {name: info for name, info in infos.items() if info}

    def open(self, path: str) -> BinaryIO:
        return self.member(path).open(path)

    def read(self, path: str, limit: int | None = None, start: int = 0) -> bytes:
        member = self.member(path)
        if member.method == PLAIN and not member.fault and not member.container.is_sequential:
            end = member.end if limit is None else min(member.end, member.start + start + limit)
            return member.container.read(member.start + start, end)
        # The member is left open. A list is read partition after partition, and decompressing it
        # from its start for each would be slow.
        with self._last_opened_lock:
            last = self._last_opened
            self._last_opened = None  # if this read fails, the file is not used again
            file = last.file if last and last.path == path else member.open(path)
            file.seek(start)
            data = file.read(-1 if limit is None else limit)
            self._last_opened = _OpenMember(path, file)
        return data

    def read_image(self, path: str) -> tuple[bytes, int]:
        member = self.member(path)
        return member.read(), member.container.signature
