"""Google Cloud Storage and S3, through fsspec.

Only fsspec's single-file calls are used, since its bulk calls read brackets and stars as patterns.
Nothing is retried here: the clients repeat each request, so an error costs one page or one part.
"""

import io
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from beam_pipeline.core import limits
from beam_pipeline.core.errors import StorageError, UsageError
from beam_pipeline.core.messages import extra_hint, printable
from beam_pipeline.core.parallel import ordered_map
from beam_pipeline.storage.base import FileInfo, NewFile, failure, too_large
from beam_pipeline.storage.client import Client, content_signature

_BLOCK = 8 << 20  # of a streamed read, and the most that is fetched before an image's size is known
_UPLOAD_BLOCK = 32 << 20


def _connect(scheme: str) -> Client:
    try:
        if scheme == "s3":
            from beam_pipeline.storage.s3 import S3Client

            return S3Client()
        from beam_pipeline.storage.gcs import GcsClient

        return GcsClient()
    except ImportError:
        extra = "aws" if scheme == "s3" else "gcp"
        raise UsageError(f"{scheme}:// needs {extra_hint(extra)}") from None
    except (OSError, TypeError, ValueError) as error:
        cause = printable(str(error)).rstrip(".")
        raise UsageError(f"Check fsspec's settings for {scheme}://: {cause}.") from error


@contextmanager
def _asking(client: Client, verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise
    except TimeoutError as error:  # fsspec's has no text
        raise failure(verb, path, OSError("the store stopped answering")) from error
    except Exception as error:
        text = str(failure(verb, path, error)).replace("\\n", " ")
        raise StorageError(f"{text} {client.cure(error)}".rstrip()) from error


@contextmanager
def _writing(client: Client, path: str) -> Iterator[None]:
    try:
        with _asking(client, "write", path):
            yield
    except FileNotFoundError:
        raise StorageError(printable(f"Cannot write {path}: the bucket does not exist.")) from None


class _Download(io.RawIOBase):
    """An object as a stream of ranged reads."""

    def __init__(self, client: Client, path: str, info: FileInfo) -> None:
        self._client, self._path, self._info = client, path, info
        self._position = 0

    def readable(self) -> bool:
        return True

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(_BLOCK), b""))  # the inherited one asks for 8 kB

    def readinto(self, buffer: Any) -> int:
        start, end = self._position, min(self._info.size, self._position + len(buffer))
        if start >= end:
            return 0
        with _asking(self._client, "read", self._path):
            data, version = self._client.fetch(self._path, start, end)
            if len(data) != end - start or version not in ("", self._info.version):
                raise OSError("it was replaced while it was being read")
        buffer[: len(data)] = data
        self._position = end
        return len(data)


class _Upload:
    """Collects the bytes in a nameless local file, so that no upload stays open meanwhile."""

    def __init__(self, client: Client, path: str) -> None:
        self._client, self._path = client, path
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115

    def write(self, data: bytes) -> None:
        try:
            self._spool.write(data)
        except OSError as error:
            raise failure("write to", tempfile.gettempdir(), error) from error

    def commit(self) -> None:
        with self._spool, _writing(self._client, self._path):
            self._spool.seek(0)
            target = self._client.system.open(self._path, "wb", block_size=_UPLOAD_BLOCK)
            try:
                shutil.copyfileobj(self._spool, target, _BLOCK)
                target.close()
            finally:
                target.closed = True  # closing after an error would publish the part that was sent

    def discard(self) -> None:
        with suppress(OSError):
            self._spool.close()


class RemoteStore:
    remote = True

    def __init__(self, scheme: str) -> None:
        self._client = _connect(scheme)
        self._system = self._client.system

    def _entry(self, path: str, kind: str) -> dict[str, Any] | None:
        with suppress(FileNotFoundError), _asking(self._client, "read", path):
            if (entry := self._system.info(path))["type"] == kind:
                return entry
        return None

    def info(self, path: str) -> FileInfo | None:
        entry = self._entry(path, "file")
        return self._client.file_info(entry) if entry else None

    def is_folder(self, path: str) -> bool:
        return self._entry(path, "directory") is not None

    def _list(self, folder: str, action: Callable[[], Any]) -> dict[str, dict[str, Any]]:
        """Entries by their name below `folder`, without the markers that stand for folders."""
        try:
            with _asking(self._client, "list", folder):
                entries = action()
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
            name: self._client.file_info(entry)
            for name, entry in entries.items()
            if entry["type"] == "file" and "/" not in name
        }

    def open(self, path: str) -> BinaryIO:
        if (entry := self._entry(path, "file")) is None:
            raise FileNotFoundError(path)
        if not self._client.has_ranges(entry):
            return io.BytesIO(self.read(path))
        info = self._client.file_info(entry)
        return io.BufferedReader(_Download(self._client, path, info), _BLOCK)

    def read(self, path: str, limit: int | None = None, start: int = 0) -> bytes:
        with _asking(self._client, "read", path):
            return self._client.fetch(path, start, None if limit is None else start + limit).data

    def read_range(self, path: str, start: int, end: int) -> tuple[bytes, str]:
        with _asking(self._client, "read", path):
            return self._client.fetch_cheaply(path, start, end)

    def read_image(self, path: str) -> tuple[bytes, int]:
        """The signature comes from the answer that brought the bytes, as in listings."""
        with _asking(self._client, "read", path):
            data, version = self._client.fetch_cheaply(path, 0, _BLOCK)
        if len(data) >= _BLOCK:
            if (info := self.info(path)) and info.size > limits.MAX_IMAGE_BYTES:
                raise too_large(info.size)
            with _asking(self._client, "read", path):
                data, version = self._client.fetch(path, 0, limits.MAX_IMAGE_BYTES + 1)
            if len(data) > limits.MAX_IMAGE_BYTES:  # it is stored packed
                raise too_large(len(data))
        return data, self._client.signature(version) if version else content_signature(data)

    def write(self, path: str, data: bytes) -> None:
        with _writing(self._client, path):
            self._system.pipe_file(path, data)

    def write_if(self, path: str, data: bytes, seen: FileInfo | None) -> bool:
        with _writing(self._client, path):
            return self._client.write_if(path, data, seen.version if seen else None)

    def create(self, path: str) -> NewFile:
        return _Upload(self._client, path)

    def move(self, source: str, target: str) -> None:
        with _asking(self._client, "write", target):
            self._system.cp_file(source, target)
        self.remove(source)

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError), _asking(self._client, "remove", path):
            self._system.rm_file(path)

    def remove_tree(self, folder: str) -> None:
        list(ordered_map(self.remove, [f"{folder}/{name}" for name in self._tree(folder)], 16))

    def make_folder(self, folder: str) -> None:
        pass

    def sync_folder(self, folder: str) -> None:
        pass
