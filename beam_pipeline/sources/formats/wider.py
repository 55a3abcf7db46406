"""Reads WIDER FACE's lists: one of them alone, or the official tree with one for each split.

For each image, a list has a line with its path, a line with the number of faces, and then a line
for each face: x, y, width, height and six flags. The test list has only the paths.
"""

import re
from collections.abc import Iterator, Sequence

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, quoted
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.fields.rows import Annotations, Box, Row, Source, SourceInfo
from beam_pipeline.sources.detect.nearby_folders import folders_near
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.detect.split_folders import (
    SplitFolder,
    SplitLabelFile,
    describe_unused,
    open_split_files,
    used_by,
)
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

OPTIONS = ()
FLAGS = ("blur", "expression", "illumination", "invalid", "occlusion", "pose")
_OFFICIAL_LISTS = {
    "train": "wider_face_train_bbx_gt.txt",
    "val": "wider_face_val_bbx_gt.txt",
    "test": "wider_face_test_filelist.txt",
}
_FACE_LINE = re.compile(r"(?:-?[0-9]+(?:\.[0-9]+)?\s+){4}(?:[0-9]{1,9}\s+){5}[0-9]{1,9}")
_MAX_COUNT_DIGITS = 9


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for a file that starts like a list, or for a tree that has the lists."""
    if not probe.is_folder:
        return Evidence("a path, and then a count") if _starts_like_a_list(probe.file) else None
    return Evidence("wider_face_split") if probe.once(_official_lists) else None


def open_source(probe: Probe) -> Source:
    """Opens one list, or those lists of a tree whose images are present."""
    if not probe.is_folder:
        return WiderSource([SplitFolder(probe.file)])
    lists = probe.once(_official_lists)
    if not lists:
        raise probe.lacks_files()
    splits = open_split_files(probe, lists, lambda file: [path for path, _ in _read_list(file)])
    if not splits:
        raise UsageError(
            f"{probe.name} has WIDER FACE's lists, but no folder {lists[0].places[0]}. "
            "Say where the images are with --images."
        )
    return WiderSource(splits, probe.path, describe_unused(probe, used_by(probe, splits)))


def _starts_like_a_list(file: TextFile) -> bool:
    head = [line for _, line in file.head()[:2]]
    return len(head) == 2 and looks_like_image(head[0]) and head[1].isdecimal()


def _official_lists(probe: Probe) -> list[SplitLabelFile]:
    """Returns the lists that a tree has, with their image folders. Call it via `Probe.once`."""
    store = input_store(probe.path)
    members = []
    for split, name in _OFFICIAL_LISTS.items():
        file = f"wider_face_split/{name}"
        folder = f"WIDER_{split}/images"
        if store.info(paths.join(probe.path, file)):
            has_images = store.is_folder(paths.join(probe.path, folder))
            members.append(SplitLabelFile(file, split, (folder,), folder if has_images else None))
    return members


class WiderSource:
    """Reads the lists that detection has chosen. A malformed line stops the job.

    Args:
        splits: The list of each split, with the folder of its images.
        image_root: The folder that the splits' folders are relative to. Without it, the images
            are looked for near the first list.
        summary: The lines of the source summary.
    """

    def __init__(
        self,
        splits: Sequence[SplitFolder],
        image_root: str | None = None,
        summary: Sequence[str] = (),
    ) -> None:
        self._splits = splits
        self._image_root = image_root
        self._summary = summary

    def info(self) -> SourceInfo:
        first_list = self._splits[0].file.path
        return SourceInfo(
            description="WIDER FACE",
            images=[self._image_root] if self._image_root else folders_near(first_list),
            boxes=True,
            box_names=["face"],
            box_fields=FLAGS,
            reading=self._summary,
        )

    def rows(self) -> Iterator[Row]:
        for file, split, folder in self._splits:
            for path, boxes in _read_list(file):
                yield Row(path, split=split, annotations=Annotations(boxes), folder=folder)


def _read_list(file: TextFile) -> Iterator[tuple[str, list[Box]]]:
    """Yields the path and the faces of each image, from either kind of list."""
    is_test_list = all(looks_like_image(line) for _, line in file.head()[:2])
    if is_test_list:
        for _, path in file.lines():
            yield path_text(path), []
    else:
        yield from _read_ground_truth(file)


def _read_ground_truth(file: TextFile) -> Iterator[tuple[str, list[Box]]]:
    """Yields the path and the faces of each image, from a list that has counts."""
    lines = file.lines()
    zeros_may_follow = False  # the official lists have a line of zeros after a count of 0
    for line_number, path in lines:
        if _FACE_LINE.fullmatch(path) or path.isdecimal():
            if zeros_may_follow and not any(map(float, path.split())):
                zeros_may_follow = False
                continue
            raise file.error(
                line_number,
                f"expected a path, found {quoted(path)}. The count above may be too low.",
            )

        line_number, text = next(lines, (line_number, ""))
        if not text.isdecimal() or len(text) > _MAX_COUNT_DIGITS:
            found = quoted(text) if text else "the end of the list"
            raise file.error(
                line_number, f"expected the number of faces in {quoted(path)}, found {found}."
            )
        count = int(text)

        boxes: list[Box] = []
        for _ in range(count):
            line_number, text = next(lines, (line_number, ""))
            if not _FACE_LINE.fullmatch(text):
                fault = f"{quoted(text)} is not a row of 10 numbers" if text else "the list ends"
                raise file.error(
                    line_number,
                    f"{quoted(path)} has {counted(count, 'face')}, but after {len(boxes)} {fault}.",
                )
            values = text.split()
            x, y, width, height = map(float, values[:4])
            flags = tuple(map(int, values[4:]))
            boxes.append(Box(x, y, x + width, y + height, 0, flags))
        zeros_may_follow = count == 0
        yield path_text(path), boxes
