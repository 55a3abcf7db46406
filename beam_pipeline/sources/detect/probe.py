"""What the formats look at in order to tell a source, and what they answer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.scanning import Scanner
from beam_pipeline.sources.text.sheets import open_labels_file
from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import Mounts, input_store

T = TypeVar("T")


class Strength(IntEnum):
    SHAPE = 1  # it has the general shape, as any table or any folders of images do
    HINT = 2  # it has the marks of something that cannot be read
    PACKED = 3  # it has few images, and files of a kind that holds many
    PAIRS = 4  # its images have masks, as those of other formats may too
    MARKS = 5  # it has the names or the content that only this format has


class Evidence(NamedTuple):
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
    given: str = ""  # SOURCE, where a probe is of the one folder in that archive
    probes: dict[str, "Probe"] = field(default_factory=dict)  # by SOURCE, as detection left them

    @property
    def mounts(self) -> Mounts:
        return self.scanner.mounts


@dataclass(frozen=True)
class Probe:
    """A source's path. What is read from it is kept, for the next format to look at."""

    path: str
    options: LabelOptions
    context: Context
    _kept: dict[Any, Any] = field(default_factory=dict, init=False, compare=False)

    @property
    def name(self) -> str:
        return printable(paths.shown(self.path))

    @cached_property
    def is_folder(self) -> bool:
        return input_store(self.path).is_folder(self.path)

    @cached_property
    def children(self) -> tuple[list[str], list[str]]:
        """The names of a folder's folders, and of its files."""
        return input_store(self.path).children(self.path)

    @cached_property
    def file(self) -> TextFile:
        return self.open_text(self.path)

    def open_text(self, path: str) -> TextFile:
        return open_labels_file(path, self.options.text_encoding)

    def once(self, read: "Callable[[Probe], T]") -> T:
        """`read(self)`, which is called the first time only."""
        if read not in self._kept:
            self._kept[read] = read(self)
        return self._kept[read]

    def lacks_files(self) -> UsageError:
        return UsageError(
            f"{self.name} is a folder without the usual files of --format {self.options.format}. "
            "Give the label file itself."
        )
