"""Scans: the pass over each file of a packed source that must come before it can be opened.

A tar must be listed, and a Parquet file's label columns must be read, before anyone knows what
the source's labels are. Each file is scanned on its own, so workers can scan them in parallel.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from beam_pipeline.core.errors import UsageError
from beam_pipeline.records.digests import file_digest
from beam_pipeline.storage.archives.mounts import Mounts
from beam_pipeline.storage.scratch import Scratch

T = TypeVar("T")


@dataclass(frozen=True)
class Scan(Generic[T]):
    """The call `function(mounts, path, *arguments)`, which any process can make.

    The function is at the top level of a module, and its arguments and result can be pickled.
    Whatever it adds to `mounts` is visible to every later step. A source has one scan of a path.
    """

    function: Callable[..., T]
    path: str
    arguments: tuple[Any, ...] = ()

    @property
    def key(self) -> str:
        """The name under which its result is kept."""
        return f"scan-{file_digest(self.path.encode(errors='surrogateescape')):x}"


@dataclass(frozen=True)
class ScanResult(Generic[T]):
    """A handle on a scan's result. It is small, so a partition can carry it to another worker."""

    scratch: Scratch
    key: str

    def get(self) -> T:
        """Loads the result. Raises the scan's UsageError, if it had one."""
        if isinstance(result := self.scratch.get(self.key), UsageError):
            raise result
        return result


@dataclass
class Scanner:
    """Runs each scan once, and keeps its result in the job's scratch space."""

    mounts: Mounts = field(default_factory=Mounts)
    scratch: Scratch = field(default_factory=Scratch)
    finished: set[str] = field(default_factory=set)  # the keys of the scans that have run

    def result(self, scan: Scan[T]) -> ScanResult[T]:
        """Returns a handle on the result, and runs the scan here unless a worker has."""
        if scan.key not in self.finished:
            self.run(scan)
        return ScanResult(self.scratch, scan.key)

    def run(self, scan: Scan[Any]) -> None:
        """Runs a scan. An error is kept and not raised, so that users see the first file's."""
        try:
            result = scan.function(self.mounts, scan.path, *scan.arguments)
        except UsageError as error:
            result = error
        self.scratch.put(scan.key, result)
        self.finished.add(scan.key)


def archive_scan(path: str, encoding: str | None) -> Scan[None]:
    """Returns the scan that lists and mounts an archive. `encoding` is that of its names."""
    return Scan(_mount_archive, path, (encoding,))


def _mount_archive(mounts: Mounts, path: str, encoding: str | None) -> None:
    mounts.mount(path, encoding)
