"""Implements `Store` for the local file system, and for network file systems mounted in it."""

import errno
import os
import shutil
import stat
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TypeVar

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.system.files import (
    NOT_FOUND_ERRNOS,
    READ_FLAGS,
    is_bad_name,
    is_link,
    may_be_in_use,
    replaced_at_ns,
    start_write_back,
    sync_file,
    sync_folder,
)
from beam_pipeline.core.system.local_paths import openable
from beam_pipeline.storage.base import FileInfo, NewFile, failure, retrying, too_large
from beam_pipeline.storage.local_walk import walk_once

T = TypeVar("T")

# What network file systems and strained machines report for a moment.
_TRANSIENT_ERRNOS = {
    errno.EIO,
    errno.ESTALE,
    errno.EAGAIN,
    errno.ETIMEDOUT,
    errno.EMFILE,
    errno.ENFILE,
}
_WRITE_BUFFER = 1 << 16  # a batch is larger, and so is written without a copy
_WRITE_BACK_BYTES = 16 << 20


def _is_transient(error: Exception) -> bool:
    # On Windows, a virus scanner or an indexer often has a new file open for a moment.
    return getattr(error, "errno", 0) in _TRANSIENT_ERRNOS or may_be_in_use(error)


def _retrying(verb: str, path: str, action: Callable[[], T]) -> T:
    return retrying(verb, path, action, _is_transient)


@contextmanager
def _unless_missing() -> Iterator[None]:
    """Ignores the errors which say that there is no such folder."""
    try:
        yield
    except OSError as error:
        if not isinstance(error, FileNotFoundError | NotADirectoryError) and not is_bad_name(error):
            raise


def _temporary_name(path: str) -> str:
    """Returns a unique name beside `path`, from which a file can be renamed atomically."""
    return f"{path}.{uuid.uuid4().hex}.tmp"


def _signature(status: os.stat_result) -> int:
    """Returns a number that changes whenever a file does. Receipts hold it, so it must stay."""
    return (replaced_at_ns(status) << 16) + status.st_mtime_ns + status.st_size + 1


def quick_signature(path: str) -> int:
    """Returns a file's signature, or 0 if anything is amiss. It neither retries nor says why."""
    try:
        status = os.stat(openable(path))
    except (OSError, ValueError):
        return 0
    return _signature(status) if stat.S_ISREG(status.st_mode) else 0


def _stat(path: str) -> os.stat_result | None:
    """Returns `os.stat(path)`, or None if there is no such file."""

    def stat_once() -> os.stat_result | None:
        try:
            return os.stat(openable(path))
        except ValueError:  # a NUL in the name
            return None
        except OSError as error:
            if error.errno in NOT_FOUND_ERRNOS:
                return None
            raise

    return _retrying("read", path, stat_once)


def _read_image(path: str) -> tuple[bytes, int]:
    """Returns an image file's bytes and signature, without retries.

    This is a measured hot path. It uses bare descriptors, which take four system calls for a file.
    """
    try:
        descriptor = os.open(openable(path), READ_FLAGS)
    except PermissionError:
        if os.path.isdir(openable(path)):  # which is how Windows refuses to open a folder
            raise FileNotFoundError(path) from None
        raise Rejected("permission denied") from None
    except (OSError, ValueError) as error:
        # The ValueError is for a NUL in the name, and has no errno.
        if getattr(error, "errno", errno.ENOENT) in NOT_FOUND_ERRNOS:
            raise FileNotFoundError(path) from None
        raise
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise FileNotFoundError(path)
        if status.st_size > limits.MAX_IMAGE_BYTES:
            raise too_large(status.st_size)
        data = os.read(descriptor, status.st_size)
        while len(data) < status.st_size:  # a read may return less than was asked for
            more = os.read(descriptor, status.st_size)
            if not more:
                break
            data += more
        return data, _signature(status)
    finally:
        os.close(descriptor)


class _LocalFile:
    """A `NewFile` at `path`, which must not exist yet. Errors name it `shown_as`."""

    def __init__(self, path: str, shown_as: str) -> None:
        self._path, self._shown_as = path, shown_as
        self._bytes_since_write_back = 0
        try:
            self._file = open(openable(path), "xb", buffering=_WRITE_BUFFER)  # noqa: SIM115
        except OSError as error:
            raise failure("write", shown_as, error) from error
        self._descriptor = self._file.fileno()
        self._write_back_thread: threading.Thread | None = None

    def write(self, data: bytes) -> None:
        try:
            self._bytes_since_write_back += self._file.write(data)
        except OSError as error:
            self.discard()
            raise failure("write", self._shown_as, error) from error
        if self._bytes_since_write_back >= _WRITE_BACK_BYTES and not self._is_writing_back():
            self._bytes_since_write_back = 0
            # The call blocks while the disk's queue is full, and the caller has images to encode.
            self._write_back_thread = threading.Thread(target=self._write_back, daemon=True)
            self._write_back_thread.start()

    def _is_writing_back(self) -> bool:
        return self._write_back_thread is not None and self._write_back_thread.is_alive()

    def _write_back(self) -> None:
        """Starts writing to disk now, so that fsync finds little left, and frees written pages."""
        start_write_back(self._descriptor)

    def commit(self) -> None:
        try:
            self._file.flush()
            sync_file(self._descriptor)
            self._write_back()
            self._close()
        except OSError as error:
            self.discard()
            raise failure("write", self._shown_as, error) from error

    def discard(self) -> None:
        with suppress(OSError):
            self._close()
        with suppress(OSError):
            os.unlink(openable(self._path))

    def _close(self) -> None:
        if self._write_back_thread:
            self._write_back_thread.join()
        self._file.close()


class LocalStore:
    """The `Store` of local paths. That protocol documents the methods."""

    remote = False

    def info(self, path: str) -> FileInfo | None:
        status = _stat(path)
        if status is None or not stat.S_ISREG(status.st_mode):
            return None
        return FileInfo(status.st_size, status.st_mtime, _signature(status))

    def is_folder(self, path: str) -> bool:
        status = _stat(path)
        return status is not None and stat.S_ISDIR(status.st_mode)

    def children(self, folder: str) -> tuple[list[str], list[str]]:
        def scan() -> tuple[list[str], list[str]]:
            folders: list[str] = []
            files: list[str] = []
            with _unless_missing(), os.scandir(openable(folder)) as entries:
                for entry in entries:
                    is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
                    if is_folder:
                        folders.append(entry.name)
                    else:
                        files.append(entry.name)
            return sorted(folders), sorted(files)

        return _retrying("list", folder, scan)

    def walk(self, folder: str, skip: Callable[[str], bool]) -> Iterator[str]:
        return walk_once(folder, skip, self.children)

    def infos(self, folder: str, prefix: str = "") -> dict[str, FileInfo]:
        _, files = self.children(folder)
        infos = {name: self.info(f"{folder}/{name}") for name in files if name.startswith(prefix)}
        return {name: info for name, info in infos.items() if info}

    def open(self, path: str) -> BinaryIO:
        return _retrying("read", path, lambda: open(openable(path), "rb"))

    def read(self, path: str, limit: int | None = None, start: int = 0) -> bytes:
        def read() -> bytes:
            with open(openable(path), "rb") as file:
                if start:
                    file.seek(start)
                return file.read(limit)

        return _retrying("read", path, read)

    def read_range(self, path: str, start: int, end: int) -> tuple[bytes, str]:
        def read() -> tuple[bytes, str]:
            with open(openable(path), "rb", buffering=0) as file:
                file.seek(start)
                return file.read(end - start), str(_signature(os.fstat(file.fileno())))

        return _retrying("read", path, read)

    def read_image(self, path: str) -> tuple[bytes, int]:
        # This runs for every image, so the first attempt is spared the cost of `_retrying`.
        try:
            return _read_image(path)
        except FileNotFoundError:
            raise
        except OSError:
            return _retrying("read", path, lambda: _read_image(path))

    def write(self, path: str, data: bytes) -> None:
        draft = _temporary_name(path)
        file = _LocalFile(draft, shown_as=path)
        file.write(data)
        file.commit()
        self.move(draft, path)

    def write_if(self, path: str, data: bytes, seen: FileInfo | None) -> bool:
        if self.info(path) != seen:
            return False
        draft = _temporary_name(path)
        self.write(draft, data)
        try:
            if seen is None:
                # If two processes try this, one fails, even on NFS.
                os.link(openable(draft), openable(path))
            else:
                os.replace(openable(draft), openable(path))
        except FileExistsError:
            return False
        except OSError:  # a file system without hard links
            self.move(draft, path)
        finally:
            self.remove(draft)
        return True

    def create(self, path: str) -> NewFile:
        return _LocalFile(path, shown_as=path)

    def move(self, source: str, target: str) -> None:
        _retrying("write", target, lambda: os.replace(openable(source), openable(target)))

    def remove(self, path: str) -> None:
        if os.path.isdir(openable(path)) and not is_link(path):
            with suppress(OSError):  # it holds someone's files
                os.rmdir(openable(path))
            return
        with suppress(FileNotFoundError):
            _retrying("remove", path, lambda: os.unlink(openable(path)))

    def remove_tree(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            _retrying("remove", folder, lambda: shutil.rmtree(openable(folder)))

    def make_folder(self, folder: str) -> None:
        try:
            os.makedirs(openable(folder), exist_ok=True)
        except (OSError, RecursionError) as error:
            raise failure("make the folder", folder, error) from error

    def sync_folder(self, folder: str) -> None:
        sync_folder(folder)
