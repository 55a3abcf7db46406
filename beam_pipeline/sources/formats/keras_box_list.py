"""Reads lists of `name x1,y1,x2,y2,class …`: keras-yolo3's, and Roboflow's "YOLO v3 Keras".

Roboflow writes `_annotations.txt` in each split's folder, with the class names in `_classes.txt`.
"""

import re
from collections.abc import Iterator, Sequence

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import counted, quoted
from beam_pipeline.fields.rows import Annotations, Box, Row, Source, SourceInfo
from beam_pipeline.sources.detect.nearby_folders import folders_near
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.detect.split_folders import SplitFolder
from beam_pipeline.sources.formats.table.spec import PATH_THEN_VALUES
from beam_pipeline.sources.formats.table.split_files import (
    ROBOFLOW_BOX_LIST,
    ROBOFLOW_NAMES,
    SplitFilesSource,
    in_split_folders,
    open_splits,
    with_split_of_folder,
)
from beam_pipeline.sources.options import NONE
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

OPTIONS = ()
_COORDINATE = r"(-?[0-9]{1,9}(?:\.[0-9]*)?)"
_BOX = re.compile(",".join([_COORDINATE] * 4) + ",([0-9]{1,6})")


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for such a list, or for a tree that has one in its splits' folders."""
    options = probe.options
    if probe.is_folder and options.label_type == NONE:
        return None
    if options.attributes or options.label_type not in (None, "class", NONE):
        return None
    if not holds_box_lists(probe):
        return None
    return Evidence("boxes as x1,y1,x2,y2,class", format="box-list")


def holds_box_lists(probe: Probe) -> bool:
    """Returns whether the source is such a list, or a tree of Roboflow's."""
    if probe.is_folder:
        return bool(probe.once(_lists_of))
    values = [words for _, line in probe.file.head() if (words := _split_line(line)[1])]
    return 2 * sum(_BOX.fullmatch(words[0]) is not None for words in values) > len(values)


def _lists_of(probe: Probe) -> list[str]:
    """Returns the lists in the splits' folders, without walking the tree. For `Probe.once`."""
    folders, _ = probe.children
    names = in_split_folders([f"{folder}/{ROBOFLOW_BOX_LIST}" for folder in folders])
    return [name for name in names if input_store(probe.path).info(paths.join(probe.path, name))]


def open_source(probe: Probe) -> Source:
    """Opens one list, or those of all splits."""
    if not probe.is_folder:
        return with_split_of_folder(BoxListsSource(probe, [SplitFolder(probe.file)]), probe)
    splits = open_splits(probe, probe.once(_lists_of), _first_names)
    source = BoxListsSource(probe, splits)
    return SplitFilesSource(source, probe, splits, used=source.name_files)


def _first_names(file: TextFile) -> list[str]:
    return [_split_line(line)[0] for _, line in file.head()]


def _split_line(line: str) -> tuple[str, list[str]]:
    """Returns a line's path, which may have spaces if it has an extension, and the other words."""
    if match := PATH_THEN_VALUES.fullmatch(line):
        return path_text(match[1]), (match[2] or "").split()
    path, *words = line.split()
    return path_text(path), words


class BoxListsSource:
    """Reads the lists of one or more splits. A malformed box rejects its image."""

    def __init__(self, probe: Probe, splits: Sequence[SplitFolder]) -> None:
        self._splits = splits
        self.name_files: list[str] = []
        self._class_names: list[dict[int, str]] = []  # of each split, by number
        for split in splits:
            path = paths.join(paths.parent(split.file.path), ROBOFLOW_NAMES)
            has_names = input_store(path).info(path) is not None
            lines = probe.open_text(path).lines() if has_names else ()
            self._class_names.append({line - 1: name for line, name in lines})
            if has_names:
                self.name_files.append(path)
        if 0 < len(self.name_files) < len(splits):
            lacking = splits[self._class_names.index({})].file.name
            raise UsageError(f"{lacking} has no {ROBOFLOW_NAMES} beside it, as other splits have.")

    def info(self) -> SourceInfo:
        names = dict.fromkeys(name for one in self._class_names for name in one.values())
        classes = f"a line of {ROBOFLOW_NAMES}, from 0" if names else "a number"
        return SourceInfo(
            description="a list of boxes",
            images=folders_near(self._splits[0].file.path),
            boxes=True,
            box_names=list(names),
            reading=[f"Each box is x1,y1,x2,y2 in pixels, and its class is {classes}."],
        )

    def rows(self) -> Iterator[Row]:
        for split, class_names in zip(self._splits, self._class_names, strict=True):
            for number, line in split.file.lines():
                name, words = _split_line(line)
                try:
                    boxes = [_box(word, class_names) for word in words]
                except Rejected as reason:
                    yield Row(name, None, split.split, split.file.problem(number, str(reason)))
                else:
                    yield Row(name, None, split.split, None, Annotations(boxes))


def _box(word: str, class_names: dict[int, str]) -> Box:
    match = _BOX.fullmatch(word)
    if not match:
        raise Rejected(f"{quoted(word)} is not a box as x1,y1,x2,y2,class")
    left, top, right, bottom = map(float, match.groups()[:4])
    number = int(match[5])
    if class_names and number not in class_names:
        names = counted(len(class_names), "name")
        raise Rejected(f"a box has the class {number}, but {ROBOFLOW_NAMES} has {names}, from 0")
    return Box(left, top, right, bottom, class_names.get(number, number))
