"""Folders as labels: `[split/]class/.../image`, or a flat folder without labels."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, log, printable, quoted
from beam_pipeline.core.names import is_litter, looks_like_image, split_name
from beam_pipeline.fields.rows import Row, Source, SourceInfo
from beam_pipeline.images.formats import SIGNATURE_BYTES, image_format
from beam_pipeline.sources.probe import Evidence, Probe, Strength
from beam_pipeline.storage import paths, store_for

OPTIONS = ()
_SPLIT = re.compile(r"(.*[_ -])?(train(ing)?|val(id(ation)?)?|test(ing)?|dev|eval)([_ -]?set|\d+)?")
_PLAIN_SPLIT = re.compile(r"train(ing)?|val(id(ation)?)?|test(ing)?")
_NEVER_IMAGES = (
    *(".csv", ".tsv", ".txt", ".json", ".jsonl", ".xml", ".yaml", ".md", ".py"),
    *(".tfrecord", ".idx", ".gz", ".zip"),
)


def detect(probe: Probe) -> Evidence | None:
    return Evidence("a folder", Strength.SHAPE) if probe.is_folder else None


def open_source(probe: Probe) -> Source:
    if not probe.is_folder:
        raise UsageError(f"--format folders needs a folder, but {probe.file.name} is a file.")
    if probe.options.images is not None:
        raise UsageError(f"--images is for label files, but {probe.name} is a folder of images.")
    return FolderSource(probe.path, probe.context.output)


class FolderSource:
    def __init__(self, folder: str, output: str | None) -> None:
        self._folder = folder
        self._files = _image_files(folder, output)
        if not self._files:
            raise UsageError(f"{printable(paths.shown(folder))} holds no images.")
        # A folder that holds nothing but more folders only wraps the data.
        self._depth = 0
        while len(level := self._level(self._depth)) == 1 and all(level.values()):
            if "" in level or _SPLIT.fullmatch(next(iter(level)).lower()):
                break
            self._depth += 1
        names = [name for name in level if name]
        self._splits = {}
        if _are_splits(names, level):
            self._splits = {name: split_name(name, paths.shown(folder)) for name in names}
        self._labelled = any(self._place(file)[1] for file in self._files)

    def _level(self, depth: int) -> dict[str, bool]:
        """Each folder at this depth ("" for loose files), and whether all its images lie deeper."""
        deeper: dict[str, bool] = defaultdict(lambda: True)
        for folder in {file.rpartition("/")[0] for file in self._files}:
            parts = folder.split("/")[depth:] if folder else []
            deeper[parts[0] if parts else ""] &= len(parts) > 1
        return deeper

    def _place(self, file: str) -> tuple[str | None, str | None]:
        """The split and the class of a file."""
        parts = file.split("/")[self._depth : -1]
        if not self._splits or not parts:
            return None, parts[0] if parts else None
        # Archives often unpack as train/train/cat or train/images/cat.
        wrapped = len(parts) > 2 and parts[1] in (parts[0], "images")
        label = parts[2] if wrapped else parts[1] if len(parts) > 1 else None
        return self._splits[parts[0]], label

    def info(self) -> SourceInfo:
        kind = "class folders" if self._labelled else "a folder of images"
        return SourceInfo(
            description=kind + (" within split folders" if self._splits else ""),
            label_type="class" if self._labelled else None,
            images=[self._folder],
        )

    def rows(self) -> Iterator[Row]:
        previous, split, label, problem = None, None, None, None
        for file in self._files:
            if (folder := file.rpartition("/")[0]) != previous:
                previous, (split, label), problem = folder, self._place(file), None
                if self._splits and split is None:
                    problem = "the image is in no split folder"
                elif self._labelled and label is None:
                    problem = "the image is in no class folder"
            yield Row(file, label, split, problem)


def _are_splits(names: list[str], level: dict[str, bool]) -> bool:
    """A lone `train` among other folders is a class, as it is beside `bus` and `car`."""
    if names and all(_SPLIT.fullmatch(name.lower()) for name in names):
        return True
    return sum(bool(_PLAIN_SPLIT.fullmatch(name.lower()) and level[name]) for name in names) >= 2


def _image_files(folder: str, output: str | None) -> list[str]:
    store = store_for(folder)
    inside = _output_within(folder, output)
    images: list[str] = []
    others: list[str] = []
    for name in store.walk(folder, lambda n: n == inside or is_litter(n.rpartition("/")[2])):
        (images if is_image_file(f"{folder}/{name}") else others).append(name)
    if others and images:
        others.sort(key=lambda name: ("/" in name, name))
        message = f"Skipped {counted(len(others), 'file')} without an image: {listed(others, 3)}."
        if tables := [name for name in others if name.lower().endswith((".csv", ".tsv"))]:
            message += f" If {quoted(tables[0])} holds the labels, give that file as SOURCE."
        log.warning(message)
    return sorted(images)


def is_image_file(path: str) -> bool:
    """By its extension, or where that says nothing, by its first bytes."""
    if looks_like_image(path) or path.lower().endswith(_NEVER_IMAGES):
        return looks_like_image(path)
    store = store_for(path)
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
