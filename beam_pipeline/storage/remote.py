"""Implements `Store` for Google Cloud Storage and S3, through fsspec.

Only fsspec's single-file calls are used, since its bulk calls read brackets and stars as patterns.
Nothing is retried here: the clients retry each request, so an error repeats only one page of a
listing or one part of an upload.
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
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.storage.base import FileInfo, NewFile, failure, too_large
from beam_pipeline.storage.remote_client import Client, content_signature

# The size of a streamed read, and the most that is fetched before an image's size is known.
_READ_BLOCK = 8 << 20
_UPLOAD_BLOCK = 32 << 20
_REMOVAL_THREADS = 16


def _connect(scheme: str) -> Client:
    """Returns a new client. Raises UsageError if its library is missing or wrongly configured."""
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
def _explaining_errors(client: Client, verb: str, path: str) -> Iterator[None]:
    """Turns a client's errors, except FileNotFoundError, into a StorageError with advice."""
    try:
        yield
    except FileNotFoundError:
        raise
    except TimeoutError as error:  # fsspec's has no text
        raise failure(verb, path, OSError("the store stopped answering")) from error
    except Exception as error:
        text = str(failure(verb, path, error)).replace("\\n", " ")
        raise StorageError(f"{text} {client.advice(error)}".rstrip()) from error


@contextmanager
def _explaining_write_errors(client: Client, path: str) -> Iterator[None]:
    """Does the same for a write, where FileNotFoundError means that the bucket is missing."""
    try:
        with _explaining_errors(client, "write", path):
            yield
    except FileNotFoundError:
        raise StorageError(printable(f"Cannot write {path}: the bucket does not exist.")) from None


class _Download(io.RawIOBase):
    """Reads an object as a stream of ranged requests, and fails if it is replaced meanwhile."""

    def __init__(self, client: Client, path: str, info: FileInfo) -> None:
        self._client, self._path, self._info = client, path, info
        self._position = 0

    def readable(self) -> bool:
        return True

    def readall(self) -> bytes:
        return b"".join(
            iter(lambda: self.read(_READ_BLOCK), b"")
        )  # the inherited one asks for 8 kB

    def readinto(self, buffer: Any) -> int:
        start, end = self._position, min(self._info.size, self._position + len(buffer))
        if start >= end:
            return 0
        with _explaining_errors(self._client, "read", self._path):
            data, version = self._client.fetch(self._path, start, end)
            if len(data) != end - start or version not in ("", self._info.version):
                raise OSError("it was replaced while it was being read")
        buffer[: len(data)] = data
        self._position = end
        return len(data)


class _Upload:
    """A `NewFile` that uploads on `commit`.

    It collects the bytes in a nameless local file, so that no upload stays open meanwhile.
    """

    def __init__(self, client: Client, path: str) -> None:
        self._client, self._path = client, path
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115

    def write(self, data: bytes) -> None:
        try:
            self._spool.write(data)
        except OSError as error:
            raise failure("write to", tempfile.gettempdir(), error) from error

    def commit(self) -> None:
        with self._spool, _explaining_write_errors(self._client, self._path):
            self._spool.seek(0)
            target = self._client.system.open(self._path, "wb", block_size=_UPLOAD_BLOCK)
            try:
                shutil.copyfileobj(self._spool, target, _READ_BLOCK)
                target.close()
            finally:
                target.closed = True  # closing after an error would publish the part that was sent

    def discard(self) -> None:
        with suppress(OSError):
            self._spool.close()


class RemoteStore:
    """The `Store` of gs:// or s3:// URLs. That protocol documents the methods."""

    remote = True

    def __init__(self, scheme: str) -> None:
        self._client = _connect(scheme)
        self._system = self._client.system

    def _entry(self, path: str, kind: str) -> dict[str, Any] | None:
        """Returns fsspec's entry for a path if it is of this kind, "file" or "directory"."""
        with suppress(FileNotFoundError), _explaining_errors(self._client, "read", path):
            entry = self._system.info(path)
            if entry["type"] == kind:
                return entry
        return None

    def info(self, path: str) -> FileInfo | None:
        entry = self._entry(path, "file")
        return self._client.file_info(entry) if entry else None

    def is_folder(self, path: str) -> bool:
        return self._entry(path, "directory") is not None

    def _list(self, folder: str, request: Callable[[], Any]) -> dict[str, dict[str, Any]]:
        """Requests a listing, and returns its entries by their names below `folder`.

        It leaves out the empty objects that some tools make to stand for folders.
        """
        try:
            with _explaining_errors(self._client, "list", folder):
                listing = request()
        except FileNotFoundError:
            return {}
        prefix = folder.partition("://")[2] + "/"  # fsspec's names lack the scheme
        entries = {}
        for entry in listing.values() if isinstance(listing, dict) else listing:
            name = entry["name"]
            is_folder_marker = entry["type"] == "file" and name.endswith("/")
            if name.startswith(prefix) and name != prefix and not is_folder_marker:
                entries[name.removeprefix(prefix).rstrip("/")] = entry
        return entries

    def _direct_entries(self, folder: str) -> dict[str, dict[str, Any]]:
        """Returns the entries of the files and folders that are directly in a folder."""
        return self._list(folder, lambda: self._system.ls(folder, detail=True))

    def _all_files(self, folder: str, prefix: str = "") -> dict[str, dict[str, Any]]:
        """Returns the entries of the files at any depth whose relative path has this prefix."""
        entries = self._list(folder, lambda: self._system.find(folder, prefix=prefix, detail=True))
        return {name: entry for name, entry in entries.items() if entry["type"] == "file"}

    def children(self, folder: str) -> tuple[list[str], list[str]]:
        entries = self._direct_entries(folder)
        files = sorted(name for name, entry in entries.items() if entry["type"] == "file")
        return sorted(entries.keys() - files), files

    def walk(self, folder: str, skip: Callable[[str], bool]) -> Iterator[str]:
        for name in self._all_files(folder):
            parts = name.split("/")
            folders_and_file = ("/".join(parts[:depth]) for depth in range(1, len(parts) + 1))
            if not any(map(skip, folders_and_file)):
                yield name

    def infos(self, folder: str, prefix: str = "") -> dict[str, FileInfo]:
        entries = self._all_files(folder, prefix) if prefix else self._direct_entries(folder)
        return {
            name: self._client.file_info(entry)
            for name, entry in entries.items()
            if entry["type"] == "file" and "/" not in name
        }

    def open(self, path: str) -> BinaryIO:
        entry = self._entry(path, "file")
        if entry is None:
            raise FileNotFoundError(path)
        if not self._client.has_ranges(entry):
            return io.BytesIO(self.read(path))
        info = self._client.file_info(entry)
        return io.BufferedReader(_Download(self._client, path, info), _READ_BLOCK)

    def read(self, path: str, limit: int | None = None, start: int = 0) -> bytes:
        end = None if limit is None else start + limit
        with _explaining_errors(self._client, "read", path):
            return self._client.fetch(path, start, end).data

    def read_range(self, path: str, start: int, end: int) -> tuple[bytes, str]:
        with _explaining_errors(self._client, "read", path):
            return self._client.fetch_small(path, start, end)

    def read_image(self, path: str) -> tuple[bytes, int]:
        """Returns an image's bytes and signature, by one request unless it is large.

        The signature comes from the response that brought the bytes, and equals that of a listing.
        """
        with _explaining_errors(self._client, "read", path):
            data, version = self._client.fetch_small(path, 0, _READ_BLOCK)
        if len(data) >= _READ_BLOCK:  # there may be more
            info = self.info(path)
            if info and info.size > limits.MAX_IMAGE_BYTES:
                raise too_large(info.size)
            with _explaining_errors(self._client, "read", path):
                data, version = self._client.fetch(path, 0, limits.MAX_IMAGE_BYTES + 1)
            if len(data) > limits.MAX_IMAGE_BYTES:  # its listed size was that of gzip data
                raise too_large(len(data))
        signature = self._client.signature(version) if version else content_signature(data)
        return data, signature

    def write(self, path: str, data: bytes) -> None:
        with _explaining_write_errors(self._client, path):
            self._system.pipe_file(path, data)

    def write_if(self, path: str, data: bytes, seen: FileInfo | None) -> bool:
        with _explaining_write_errors(self._client, path):
            return self._client.write_if(path, data, seen.version if seen else None)

    def create(self, path: str) -> NewFile:
        return _Upload(self._client, path)

    def move(self, source: str, target: str) -> None:
        with _explaining_errors(self._client, "write", target):
            self._system.cp_file(source, target)
        self.remove(source)

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError), _explaining_errors(self._client, "remove", path):
            self._system.rm_file(path)

    def remove_tree(self, folder: str) -> None:
        files = [f"{folder}/{name}" for name in self._all_files(folder)]
        list(ordered_map(self.remove, files, _REMOVAL_THREADS))

    def make_folder(self, folder: str) -> None:
        """Does nothing, since an object store has no folders."""

    def sync_folder(self, folder: str) -> None:
        """Does nothing, since an object is durable once it is written."""
