"""Defines the Probe that each format examines to detect a source, and the Evidence it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import printable
from beam_pipeline.core.names import is_litter
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.scanning import Scanner
from beam_pipeline.sources.text.sheets import open_labels_file
from beam_pipeline.sources.text.text_file import TextFile, read_head
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import (
    Mounts,
    input_store,
    is_named_like_archive,
    store_holding,
)

T = TypeVar("T")


class Strength(IntEnum):
    """How sure a format is that a source is its own. The strongest evidence wins."""

    SHAPE = 1  # the source has only the general shape: it is some table, or some folder
    HINT = 2  # it has the signs of a known format that is not supported
    BESIDE = 3  # files beside its images hold labels, which a more particular format may have too
    PACKED = 4  # it has few loose images, and files that pack many, as Parquet files do
    PAIRS = 5  # its images pair up with masks, which a format such as VOC may have too
    MARKS = 6  # it has the names or the content that only this format has


class Evidence(NamedTuple):
    """A format's reason to believe that a source is in that format."""

    seen: str  # for a message, as in "annotations/instances_val.json"
    strength: Strength = Strength.MARKS
    format: str = ""  # which --format it is, for a module that has several


@dataclass(frozen=True)
class Context:
    """What the rest of the command says about its source."""

    output: str | None = None  # never read as input
    layout: str | None = None
    wants_splits: bool = True
    scanner: Scanner = field(default_factory=Scanner)
    given: str = ""  # SOURCE itself; a probe's path may be the one folder in that archive
    probes: dict[str, "Probe"] = field(default_factory=dict)  # by SOURCE, as detection left them
    base_manifest: Manifest | None = None  # of the dataset that the source is added to
    split_names: tuple[str, ...] = ()  # those that --split or --folds asks for

    @property
    def mounts(self) -> Mounts:
        return self.scanner.mounts


@dataclass(frozen=True)
class Probe:
    """A source's path and options, with a cache of what the formats have read from it."""

    path: str
    options: LabelOptions
    context: Context
    # The files and folders that the source summary names as unused, if the tree was not walked.
    unused: list[str] = field(default_factory=list, init=False, compare=False)
    _results: dict[Any, Any] = field(default_factory=dict, init=False, compare=False)

    @property
    def name(self) -> str:
        """The path as messages show it."""
        return printable(paths.shown(self.path))

    @cached_property
    def is_folder(self) -> bool:
        """Whether the source is a folder, or an archive that is mounted as one.

        A Parquet or TFRecord file is mounted too once it has been scanned, but it stays a file.
        """
        is_archive = is_named_like_archive(self.path)
        store = input_store(self.path) if is_archive else store_holding(self.path)
        return store.is_folder(self.path)

    @cached_property
    def children(self) -> tuple[list[str], list[str]]:
        """The names of a folder's folders, other than the system's own, and of its files."""
        folders, files = input_store(self.path).children(self.path)
        return [name for name in folders if not is_litter(name)], files

    @cached_property
    def head(self) -> str:
        """The beginning of the file, even a binary one, to search for ASCII in; "" for a folder."""
        return "" if self.is_folder else read_head(self.path)

    @cached_property
    def file(self) -> TextFile:
        """The source as a text file or a workbook. Anything else, such as XML, is a UsageError."""
        return self.open_text(self.path)

    def open_text(self, path: str) -> TextFile:
        """Opens a label file in the source's text encoding."""
        return open_labels_file(path, self.options.text_encoding)

    def read_bytes(self, path: str) -> bytes:
        """Returns a whole file, for a format that parses bytes rather than text, such as XML."""
        store = input_store(path)
        if store.info(path) is None:
            raise UsageError(f"{printable(paths.shown(path))} is not a file.")
        return store.read(path)

    def once(self, read: "Callable[[Probe], T]") -> T:
        """Returns `read(self)`, which is called only the first time that any format asks."""
        if read not in self._results:
            self._results[read] = read(self)
        return self._results[read]

    def has_read(self, read: "Callable[[Probe], Any]") -> bool:
        """Returns whether `once(read)` has been called, and so costs nothing more."""
        return read in self._results

    def lacks_files(self) -> UsageError:
        """Returns the error for a folder that lacks the files of the format that --format names."""
        return UsageError(
            f"{self.name} is a folder without the usual files of --format {self.options.format}. "
            "Give the label file itself."
        )
