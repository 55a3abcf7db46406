"""An archive as a folder that can be read."""

import posixpath
import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import BinaryIO

from beam_pipeline.storage.archives.index import Index
from beam_pipeline.storage.archives.member import PLAIN, Member
from beam_pipeline.storage.base import FileInfo


class ArchiveStore:
    """Reads the members of a mounted container, whose path is `top`, as files below it."""

    def __init__(self, top: str, load_index: Callable[[], Index]) -> None:
        self.top, self._load_index = top, load_index
        self._cursor: tuple[str, BinaryIO] | None = None
        self._seeking = threading.Lock()

    @cached_property
    def index(self) -> Index:
        return self._load_index()

    def _name(self, path: str) -> str:
        name = path[len(self.top) + 1 :]
        if "./" in name or "//" in name or name.endswith((".", "/")) or name.startswith("/"):
            name = posixpath.normpath(name.lstrip("/"))
        return "" if name == "." else name

    def member(self, path: str) -> Member:
        if (found := self.index.get(self._name(path))) is None:
            raise FileNotFoundError(path)
        return found

    def info(self, path: str) -> FileInfo | None:
        found = self.index.get(self._name(path))
        return found and FileInfo(found.size, 0.0, found.container.signature)

    def is_folder(self, path: str) -> bool:
        return not (name := self._name(path)) or bool(self.index.span(name))

    def children(self, folder: str) -> tuple[list[str], list[str]]:
        found = list(self.index.children(self._name(folder)))
        folders = sorted(name for name, is_folder in found if is_folder)
        return folders, [name for name, is_folder in found if not is_folder]

    def walk(self, folder: str, skip: Callable[[str], bool]) -> Iterator[str]:
        waiting, top = [""], self._name(folder)
        while waiting:
            prefix = waiting.pop()
            for name, is_folder in self.index.children(f"{top}/{prefix}".strip("/")):
                if skip(prefix + name):
                    continue
                if is_folder:
                    waiting.append(f"{prefix}{name}/")
                else:
                    yield prefix + name

    def infos(self, folder: str, prefix: str = "") -> dict[str, FileInfo]:
        names = (name for name in self.children(folder)[1] if name.startswith(prefix))
        return {name: info for name in names if (info := self.info(f"{folder}/{name}"))}

    def open(self, path: str) -> BinaryIO:
        return self.member(path).open(path)

    def read(self, path: str, limit: int | None = None, start: int = 0) -> bytes:
        member = self.member(path)
        if member.method == PLAIN and not member.fault and not member.container.is_sequential:
            end = member.end if limit is None else min(member.end, member.start + start + limit)
            return member.container.read(member.start + start, end)
        # A list is read part after part, and inflating from its start for each would be slow.
        with self._seeking:
            cursor, self._cursor = self._cursor, None
            file = cursor[1] if cursor and cursor[0] == path else member.open(path)
            file.seek(start)
            data = file.read(-1 if limit is None else limit)
            self._cursor = path, file
        return data

    def read_image(self, path: str) -> tuple[bytes, int]:
        return (member := self.member(path)).read(), member.container.signature
