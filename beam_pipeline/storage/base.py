"""Defines the interface of a store, and how a store's failures are retried and reported."""

import time
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple, Protocol, TypeVar

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Error, Rejected, StorageError
from beam_pipeline.core.messages import printable, size_text
from beam_pipeline.core.system.files import may_be_in_use
from beam_pipeline.storage.paths import shown

T = TypeVar("T")

_PAUSES = (0.2, 0.5, 1.0, 2.0, 4.0)  # the seconds before each retry


class FileInfo(NamedTuple):
    """What a store knows of a file without reading it."""

    size: int
    modified: float  # in seconds since the epoch
    signature: int  # stays the same only while the content does; never 0
    version: str = ""  # a store's own name for this content: an ETag or a generation
    md5_signature: int = 0  # the signature that older receipts hold, where that is a different one


class NewFile(Protocol):
    """A file that is being written. It must end in either `commit` or `discard`."""

    def write(self, data: bytes) -> None:
        """Appends bytes to the file."""

    def commit(self) -> None:
        """Makes the file complete and durable."""

    def discard(self) -> None:
        """Abandons the file, and removes what was written."""


class Readable(Protocol):
    """The reading half of a store.

    A missing file raises FileNotFoundError, and any other lasting failure raises StorageError.
    """

    def info(self, path: str) -> FileInfo | None:
        """Returns a file's size and signature, or None if `path` is not a file."""

    def is_folder(self, path: str) -> bool:
        """Returns whether `path` is a folder."""

    def children(self, folder: str) -> tuple[list[str], list[str]]:
        """Returns the sorted names of a folder's subfolders and files; none if it is missing."""

    def walk(self, folder: str, skip: Callable[[str], bool]) -> Iterator[str]:
        """Yields the relative path of each file below a folder.

        A file or folder is left out, with all below it, if `skip` is true of its relative path.
        """

    def infos(self, folder: str, prefix: str = "") -> dict[str, FileInfo]:
        """Returns the info of a folder's files whose names start with `prefix`, by one listing."""

    def open(self, path: str) -> BinaryIO:
        """Opens a file for reading. The stream may not be able to seek."""

    def read(self, path: str, limit: int | None = None, start: int = 0) -> bytes:
        """Returns a file's bytes, or up to `limit` of them from `start`.

        A `start` other than 0 needs a `limit`.
        """

    def read_image(self, path: str) -> tuple[bytes, int]:
        """Returns an image file's bytes and signature. Raises Rejected if it cannot be one."""


class Store(Readable, Protocol):
    """A file system or an object store, which can be read and written."""

    remote: bool  # whether it is an object store

    def read_range(self, path: str, start: int, end: int) -> tuple[bytes, str]:
        """Returns the bytes from `start` to `end`, and the version of the file that they are of.

        The version changes with the file's content, and costs no further request.
        """

    def write(self, path: str, data: bytes) -> None:
        """Creates or replaces a file, durably and atomically."""

    def write_if(self, path: str, data: bytes, seen: FileInfo | None) -> bool:
        """Writes a file only if it is still as `seen`, or still missing if that is None.

        Returns whether it was written.
        """

    def create(self, path: str) -> NewFile:
        """Starts a new file, to be written piece by piece."""

    def move(self, source: str, target: str) -> None:
        """Moves a file, and replaces any file at `target`."""

    def remove(self, path: str) -> None:
        """Removes a file or an empty folder, if it is there."""

    def remove_tree(self, folder: str) -> None:
        """Removes a folder with all that it holds, if it is there."""

    def make_folder(self, folder: str) -> None:
        """Makes a folder and its parents, in a store that has folders."""

    def sync_folder(self, folder: str) -> None:
        """Makes the names in a folder durable."""


def failure(verb: str, path: str, error: BaseException) -> StorageError:
    """Returns the error that says "Cannot VERB PATH", with the cause that `error` gives."""
    cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
    message = f"Cannot {verb} {shown(path)}: {cause.rstrip('.')}."
    if may_be_in_use(error):
        message += " If another program has it open, close that. It may also be read-only."
    return StorageError(printable(message))


def retrying(
    verb: str, path: str, action: Callable[[], T], is_transient: Callable[[Exception], bool]
) -> T:
    """Returns `action()`, and retries it a few times if it fails with a transient error.

    FileNotFoundError and our own errors pass through. Any other becomes a StorageError.
    """
    pauses = iter(_PAUSES)
    while True:
        try:
            return action()
        except (FileNotFoundError, Rejected, Error):
            raise
        except Exception as error:
            pause = next(pauses, None)
            if pause is None or not is_transient(error):
                raise failure(verb, path, error) from error
            time.sleep(pause)


def too_large(size: int) -> Rejected:
    """Returns the rejection for an image file of this size, which is over the limit."""
    return Rejected(
        f"the file has {size_text(size)}, over the limit of {limits.MAX_IMAGE_BYTES >> 20} MiB"
    )
