"""Every file below a source folder, from one walk."""

import posixpath
import re
from collections.abc import Collection, Iterable
from itertools import groupby

from beam_pipeline.core.errors import StorageError, UsageError
from beam_pipeline.core.names import is_litter, looks_like_image
from beam_pipeline.images.formats import SIGNATURE_BYTES, image_format
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.joins.mask_folder import MaskFolder
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

TABLES = (".csv", ".tsv")
LISTS = (*TABLES, ".txt")
STRUCTURED = (".json", ".jsonl", ".xml")
ANNOTATIONS = (
    *(*LISTS, *STRUCTURED, ".yaml", ".yml", ".geojson"),
    *(".mat", ".npy", ".npz", ".pts", ".xlsx", ".parquet"),
)
ARCHIVES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".7z", ".rar")
# Any other file is opened, which for millions of them would take long.
_NEVER_IMAGES = (*ANNOTATIONS, *ARCHIVES, ".md", ".py", ".tfrecord", ".idx")
_DOCUMENT = re.compile(
    r"(read_?me|licen[cs]e|copying|copyright|notice|citation|changelog|authors|credits)(\W|_|$)"
    r"|.*\.(md|rst|bib|cff)$",
    re.IGNORECASE,
)
_HEAD_BYTES = 1 << 14


class Tree:
    """All names are relative to `top`."""

    def __init__(self, top: str, names: Iterable[str]) -> None:
        self.top = top
        self.pictures: list[str] = []  # sorted
        self.documents: list[str] = []  # for people to read
        self.others: list[str] = []  # those nearest the top first
        for name in names:
            if looks_like_image(name) or is_image_file(self.path(name)):
                self.pictures.append(name)
            else:
                is_document = _DOCUMENT.match(name.rpartition("/")[2])
                (self.documents if is_document else self.others).append(name)
        self.pictures.sort()
        for files in (self.documents, self.others):
            files.sort()
            files.sort(key=lambda name: name.count("/"))
        self.folders: dict[str, list[str]] = {}  # the images that lie directly in each
        for folder, pictures in groupby(self.pictures, folder_of):
            self.folders.setdefault(folder, []).extend(pictures)

    def path(self, name: str) -> str:
        return f"{self.top}/{name}"

    def ending(self, *endings: str) -> list[str]:
        """Of the files that are no images."""
        return [name for name in self.others if name.lower().endswith(endings)]

    def named(self, *names: str) -> list[str]:
        return [name for name in self.ending(*names) if paths.basename(name).lower() in names]

    def head(self, name: str, size: int = _HEAD_BYTES) -> str:
        """Good for finding marks in ASCII, in any encoding. Empty if the file cannot be read."""
        store, path = input_store(self.top), self.path(name)
        try:
            data = store.read(path, size) if store.info(path) else b""
        except StorageError:  # a file that is only looked at must not stop the job
            return ""
        return data.replace(b"\0", b"").decode(errors="ignore").lstrip("\ufeff")

    def count(self, folders: Collection[str]) -> int:
        return sum(len(self.folders[folder]) for folder in folders)


def tree_of(probe: Probe) -> Tree:
    """For `Probe.once`."""
    output = _output_within(probe.path, probe.context.output)

    masks = MaskFolder.of(probe.options.masks) if probe.options.masks else None

    def skip(name: str) -> bool:
        is_of_masks = masks is not None and masks.holds(f"{probe.path}/{name}")
        return name == output or is_of_masks or is_litter(name.rpartition("/")[2])

    return Tree(probe.path, input_store(probe.path).walk(probe.path, skip))


def folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def stem_of(name: str) -> str:
    """A file's own name without its extension."""
    last = name.rpartition("/")[2]
    return last.rpartition(".")[0] or last


def is_image_file(path: str) -> bool:
    """By its extension, or where that says nothing, by its first bytes."""
    if looks_like_image(path) or path.lower().endswith(_NEVER_IMAGES):
        return looks_like_image(path)
    store = input_store(path)
    return bool(store.info(path) and image_format(store.read(path, SIGNATURE_BYTES)))


def _output_within(folder: str, output: str | None) -> str | None:
    """The output folder's path below the source, if it lies there."""
    if output is None:
        return None
    if not paths.scheme(folder) and not paths.scheme(output):
        folder, output = posixpath.realpath(folder), posixpath.realpath(output)
    if output == folder:
        raise UsageError(
            "OUTPUT is the source folder itself. Name another folder, or one below it."
        )
    return output.removeprefix(folder + "/")
