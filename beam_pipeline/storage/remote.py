"""Google Cloud Storage and S3, through fsspec.

Only fsspec's single-file calls are used, since its bulk calls read brackets and stars as patterns.
"""

import base64
import hashlib
import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, BinaryIO, TypeVar

from beam_pipeline.core import limits
from beam_pipeline.core.errors import StorageError, UsageError
from beam_pipeline.core.messages import extra_hint
from beam_pipeline.core.parallel import ordered_map
from beam_pipeline.storage.base import FileInfo, NewFile, failure, retrying, too_large

T = TypeVar("T")

_S3_CONFIG = {
    "max_pool_connections": 128,
    "retries": {"max_attempts": 0},
    "signature_version": "s3v4",
}
_BLOCK = 8 << 20  # of a streamed read, and the most that is fetched before an image's size is known
_UPLOAD_BLOCK = 32 << 20


def _connect(scheme: str) -> Any:
    try:
        if scheme == "s3":
            from s3fs import S3FileSystem

            s3 = S3FileSystem(use_listings_cache=False, config_kwargs=_S3_CONFIG)
            s3.retries = 1  # `retrying` does it, so that a dead store is reported in seconds
            return s3
        from gcsfs.core import GCSFileSystem

        # An emulator takes no credentials, so none are looked for.
        token = "anon" if os.environ.get("STORAGE_EMULATOR_HOST") else None
        return GCSFileSystem(token=token, use_listings_cache=False)
    except ImportError:
        extra = "aws" if scheme == "s3" else "gcp"
        raise UsageError(f"{scheme}:// needs {extra_hint(extra)}") from None


def _may_pass(error: Exception) -> bool:
    lasting = isinstance(error, PermissionError) or "Credentials" in type(error).__name__
    return not lasting and getattr(error, "code", None) not in (401, 403)


def _attempt(verb: str, path: str, action: Callable[[], T]) -> T:
    return retrying(verb, path, action, _may_pass)


def _stamp(md5: bytes) -> int:
    return int.from_bytes(md5[:8]) + 1


def _file_info(entry: dict[str, Any]) -> FileInfo:
    """Both stores list an object's MD5, except after some kinds of upload and encryption."""
    try:
        md5 = base64.b64decode(entry.get("md5Hash", "")) or bytes.fromhex(entry["ETag"][1:33])
    except (KeyError, ValueError):
        md5 = os.urandom(8)
    modified = entry.get("LastModified") or entry.get("mtime")
    return FileInfo(int(entry["size"]), modified.timestamp() if modified else 0.0, _stamp(md5))


class _Download(io.RawIOBase):
    """An object as a stream of ranged reads, each retried by itself."""

    def __init__(self, system: Any, path: str, size: int) -> None:
        self._system, self._path, self._size = system, path, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(_BLOCK), b""))  # the inherited one asks for 8 kB

    def readinto(self, buffer: Any) -> int:
        start, end = self._position, min(self._size, self._position + len(buffer))
        if start >= end:
            return 0
        data = _attempt(
            "read", self._path, lambda: self._system.cat_file(self._path, start=start, end=end)
        )
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class _Upload:
    """Collects the bytes in a nameless local file, so that a failed upload can be repeated."""

    def __init__(self, system: Any, path: str) -> None:
        self._system, self._path = system, path
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115

    def write(self, data: bytes) -> None:
        try:
            self._spool.write(data)
        except OSError as error:
            raise failure("write to", tempfile.gettempdir(), error) from error

    def commit(self) -> None:
        with self._spool:
            _writing(self._path, self._send)

    def _send(self) -> None:
        self._spool.seek(0)
        with self._system.open(self._path, "wb", block_size=_UPLOAD_BLOCK) as target:
            shutil.copyfileobj(self._spool, target, _BLOCK)

    def discard(self) -> None:
        with suppress(OSError):
            self._spool.close()


def _writing(path: str, action: Callable[[], object]) -> None:
    try:
        _attempt("write", path, action)
    except FileNotFoundError:
        raise StorageError(f"Cannot write {path}: the bucket does not exist.") from None


class RemoteStore:
    remote = True

    def __init__(self, scheme: str) -> None:
        self._system = _connect(scheme)
        self._shortcut = None
        if scheme == "s3":
            from beam_pipeline.storage.signed_reads import SignedReads

            self._shortcut = SignedReads(self._system)

    def info(self, path: str) -> FileInfo | None:
        try:
            entry = _attempt("read", path, lambda: self._system.info(path))
        except FileNotFoundError:
            return None
        return _file_info(entry) if entry["type"] == "file" else None

    def is_folder(self, path: str) -> bool:
        try:
            return _attempt("read", path, lambda: self._system.info(path))["type"] == "directory"
        except FileNotFoundError:
            return False

    def _list(self, folder: str, action: Callable[[], Any]) -> dict[str, dict[str, Any]]:
        """Entries by their name below `folder`, without the markers that stand for folders."""
        try:
            entries = _attempt("list", folder, action)
        except FileNotFoundError:
            return {}
        entries = entries.values() if isinstance(entries, dict) else entries
        start = folder[5:] + "/"
        return {
            entry["name"][len(start) :].rstrip("/"): entry
            for entry in entries
            if entry["name"].startswith(start)
            and entry["name"] != start
            and not (entry["type"] == "file" and entry["name"].endswith("/"))
        }

    def _entries(self, folder: str) -> dict[str, dict[str, Any]]:
        return self._list(folder, lambda: self._system.ls(folder, detail=True))

    def _tree(self, folder: str, prefix: str = "") -> dict[str, dict[str, Any]]:
        found = self._list(folder, lambda: self._system.find(folder, prefix=prefix, detail=True))
        return {name: entry for name, entry in found.items() if entry["type"] == "file"}

    def children(self, folder: str) -> tuple[list[str], list[str]]:
        entries = self._entries(folder)
        files = sorted(name for name, entry in entries.items() if entry["type"] == "file")
        return sorted(entries.keys() - files), files

    def walk(self, folder: str, skip: Callable[[str], bool]) -> Iterator[str]:
        for name in self._tree(folder):
            parts = name.split("/")
            if not any(skip("/".join(parts[: i + 1])) for i in range(len(parts))):
                yield name

    def infos(self, folder: str, prefix: str = "") -> dict[str, FileInfo]:
        entries = self._tree(folder, prefix) if prefix else self._entries(folder)
        return {
            name: _file_info(entry)
            for name, entry in entries.items()
            if entry["type"] == "file" and "/" not in name
        }

    def open(self, path: str) -> BinaryIO:
        if (info := self.info(path)) is None:
            raise FileNotFoundError(path)
        return io.BufferedReader(_Download(self._system, path, info.size), _BLOCK)

    def read(self, path: str, limit: int | None = None) -> bytes:
        def read() -> bytes:
            if limit is None:
                return self._system.cat_file(path)
            try:
                return self._system.cat_file(path, start=0, end=limit)
            except FileNotFoundError:
                raise
            except Exception as error:
                if "range" in str(error).lower():  # an empty object has no range to give
                    return self._system.cat_file(path)
                raise

        return _attempt("read", path, read)

    def read_image(self, path: str) -> tuple[bytes, int]:
        data = (self._shortcut and self._shortcut.read(path, _BLOCK)) or self.read(path, _BLOCK)
        if len(data) == _BLOCK:
            if (info := self.info(path)) and info.size > limits.MAX_IMAGE_BYTES:
                raise too_large(info.size)
            data = self.read(path)
        return data, _stamp(hashlib.md5(data, usedforsecurity=False).digest())

    def write(self, path: str, data: bytes) -> None:
        _writing(path, lambda: self._system.pipe_file(path, data))

    def create(self, path: str) -> NewFile:
        return _Upload(self._system, path)

    def move(self, source: str, target: str) -> None:
        _attempt("write", target, lambda: self._system.cp_file(source, target))
        self.remove(source)

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            _attempt("remove", path, lambda: self._system.rm_file(path))

    def remove_tree(self, folder: str) -> None:
        list(ordered_map(self.remove, [f"{folder}/{name}" for name in self._tree(folder)], 16))

    def make_folder(self, folder: str) -> None:
        pass

    def sync_folder(self, folder: str) -> None:
        pass
