"""What a store can do, and how its failures are handled."""

import time
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple, Protocol, TypeVar

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Error, Rejected, StorageError
from beam_pipeline.core.messages import printable, size_text
from beam_pipeline.storage.paths import shown

T = TypeVar("T")

_PAUSES = (0.2, 0.5, 1.0, 2.0, 4.0)


class FileInfo(NamedTuple):
    size: int
    modified: float
    signature: int  # stays the same only while the content does; never 0
    version: str = ""  # a store's own name for this content: an ETag or a generation
    md5_signature: int = 0  # the signature that older receipts hold, where that is another


class NewFile(Protocol):
    def write(self, data: bytes) -> None: ...

    def commit(self) -> None:
        """Make the file complete and durable."""

    def discard(self) -> None: ...


class Readable(Protocol):
    """A missing file raises FileNotFoundError; any other lasting failure is a StorageError."""

    def info(self, path: str) -> FileInfo | None:
        """None unless `path` is a file."""

    def is_folder(self, path: str) -> bool: ...

    def children(self, folder: str) -> tuple[list[str], list[str]]:
        """The names of the folders and of the files in a folder, sorted; none if it is missing."""

    def walk(self, folder: str, skip: Callable[[str], bool]) -> Iterator[str]:
        """The relative paths of all files below a folder, but for those below a skipped path."""

    def infos(self, folder: str, prefix: str = "") -> dict[str, FileInfo]:
        """The files in a folder whose names start with `prefix`, from one listing."""

    def open(self, path: str) -> BinaryIO: ...

    def read(self, path: str, limit: int | None = None, start: int = 0) -> bytes:
        """A `start` needs a `limit`."""

    def read_image(self, path: str) -> tuple[bytes, int]:
        """The bytes and their signature. Raises Rejected for a file that cannot be an image."""


class Store(Readable, Protocol):
    remote: bool

    def read_range(self, path: str, start: int, end: int) -> tuple[bytes, str]:
        """With a name for the file's present content, which costs no further request."""

    def write(self, path: str, data: bytes) -> None:
        """Replace a file durably, and all at once."""

    def write_if(self, path: str, data: bytes, seen: FileInfo | None) -> bool:
        """The same, but only if the file is still as `seen`, or still missing. Tells if it was."""

    def create(self, path: str) -> NewFile: ...

    def move(self, source: str, target: str) -> None: ...

    def remove(self, path: str) -> None:
        """Remove a file or an empty folder, if it is there."""

    def remove_tree(self, folder: str) -> None: ...

    def make_folder(self, folder: str) -> None: ...

    def sync_folder(self, folder: str) -> None:
        """Make the names in a folder durable."""


def failure(verb: str, path: str, error: BaseException) -> StorageError:
    cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return StorageError(printable(f"Cannot {verb} {shown(path)}: {cause.rstrip('.')}."))


def retrying(
    verb: str, path: str, action: Callable[[], T], may_pass: Callable[[Exception], bool]
) -> T:
    pauses = iter(_PAUSES)
    while True:
        try:
            return action()
        except (FileNotFoundError, Rejected, Error):
            raise
        except Exception as error:
            if not may_pass(error) or (pause := next(pauses, None)) is None:
                raise failure(verb, path, error) from error
            time.sleep(pause)


def too_large(size: int) -> Rejected:
    return Rejected(
        f"the file has {size_text(size)}, over the limit of {limits.MAX_IMAGE_BYTES >> 20} MiB"
    )
