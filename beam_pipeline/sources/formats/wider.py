"""WIDER FACE's ground truth: a path, a count, and that many rows of a box and its flags."""

import re
from collections.abc import Iterator, Sequence

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, quoted
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.fields.rows import Annotations, Box, Row, Source, SourceInfo
from beam_pipeline.sources.detect.image_folder import folders_near
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.detect.split_folders import (
    Member,
    SplitFolder,
    parts_of,
    unused,
    used_by,
)
from beam_pipeline.sources.formats.table.cells import path_text
from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

OPTIONS = ()
FLAGS = ("blur", "expression", "illumination", "invalid", "occlusion", "pose")
_LISTS = {
    "train": "wider_face_train_bbx_gt.txt",
    "val": "wider_face_val_bbx_gt.txt",
    "test": "wider_face_test_filelist.txt",
}
_FACE = re.compile(r"(?:-?[0-9]+(?:\.[0-9]+)?\s+){4}(?:[0-9]{1,9}\s+){5}[0-9]{1,9}")


def detect(probe: Probe) -> Evidence | None:
    if not probe.is_folder:
        return Evidence("a path, and then a count") if is_wider(probe.file) else None
    return Evidence("wider_face_split") if probe.once(_members) else None


def open_source(probe: Probe) -> Source:
    if not probe.is_folder:
        return WiderSource([SplitFolder(probe.file)])
    if not (members := probe.once(_members)):
        raise probe.lacks_files()
    if not (parts := parts_of(probe, members, lambda file: [path for path, _ in _listed(file)])):
        raise UsageError(
            f"{probe.name} has WIDER FACE's lists, but no folder {members[0].places[0]}. "
            "Say where the images are with --images."
        )
    return WiderSource(parts, probe.path, unused(probe, used_by(probe, parts)))


def is_wider(file: TextFile) -> bool:
    head = [line for _, line in file.head()[:2]]
    return len(head) == 2 and looks_like_image(head[0]) and head[1].isdecimal()


def _members(probe: Probe) -> list[Member]:
    store = input_store(probe.path)
    members = []
    for split, name in _LISTS.items():
        file, folder = f"wider_face_split/{name}", f"WIDER_{split}/images"
        if store.info(paths.join(probe.path, file)):
            is_there = store.is_folder(paths.join(probe.path, folder))
            members.append(Member(file, split, (folder,), folder if is_there else None))
    return members


class WiderSource:
    def __init__(
        self, parts: Sequence[SplitFolder], top: str | None = None, reading: Sequence[str] = ()
    ) -> None:
        self._parts, self._top, self._reading = parts, top, reading

    def info(self) -> SourceInfo:
        return SourceInfo(
            description="WIDER FACE",
            images=[self._top] if self._top else folders_near(self._parts[0].file.path),
            boxes=True,
            box_names=["face"],
            box_fields=FLAGS,
            reading=self._reading,
        )

    def rows(self) -> Iterator[Row]:
        for file, split, folder in self._parts:
            for path, boxes in _listed(file):
                yield Row(path, None, split, None, Annotations(boxes), folder)


def _listed(file: TextFile) -> Iterator[tuple[str, list[Box]]]:
    if all(looks_like_image(line) for _, line in file.head()[:2]):  # the test list
        return ((path_text(path), []) for _, path in file.lines())
    return ((path_text(path), boxes) for path, boxes in _entries(file))


def _entries(file: TextFile) -> Iterator[tuple[str, list[Box]]]:
    lines = file.lines()
    zeros_may_follow = False
    for number, path in lines:
        if _FACE.fullmatch(path) or path.isdecimal():
            if zeros_may_follow and not any(map(float, path.split())):
                zeros_may_follow = False
                continue
            raise file.error(
                number, f"expected a path, found {quoted(path)}. The count above may be too low."
            )
        number, text = next(lines, (number, ""))
        if not text.isdecimal() or len(text) > 9:
            found = quoted(text) if text else "the end of the list"
            raise file.error(
                number, f"expected the number of faces in {quoted(path)}, found {found}."
            )
        boxes = []
        for done in range(count := int(text)):
            number, text = next(lines, (number, ""))
            if not _FACE.fullmatch(text):
                found = f"{quoted(text)} is not a row of 10 numbers" if text else "the list ends"
                raise file.error(
                    number,
                    f"{quoted(path)} has {counted(count, 'face')}, but after {done} {found}.",
                )
            values = text.split()
            x, y, width, height = map(float, values[:4])
            boxes.append(Box(x, y, x + width, y + height, 0, tuple(map(int, values[4:]))))
        zeros_may_follow = count == 0
        yield path, boxes
