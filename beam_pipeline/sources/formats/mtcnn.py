"""Reads the lists of image crops on which MTCNN's face detector is trained.

A line has a path, a code for the crop's class, and the values that belong to that class:

    path 0                  negative: no face
    path 1  [4 offsets]     positive: a face
    path -1 [4 offsets]     part of a face
    path -2 10 values       five landmarks
"""

import re
from collections.abc import Iterator, Sequence

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, quoted
from beam_pipeline.fields.mtcnn import MTCNN_CLASSES
from beam_pipeline.fields.rows import Annotations, Row, Source, SourceInfo
from beam_pipeline.sources.detect.nearby_folders import folders_near
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

OPTIONS = ()
_VALUE = r"\s+[-+]?[0-9]*[.,]?[0-9]+(?:[eE][-+]?[0-9]+)?"
_LINE = re.compile(rf"(?P<path>.+?)\s+(?P<code>-2|-1|0|1)(?P<values>(?:{_VALUE})*)")
# How many values may follow each code, with the usual number first.
_VALUE_COUNTS = {0: (0,), 1: (4, 0), -1: (4, 0), -2: (10,)}
_LIST_NAME = re.compile(r"(pos|neg|part|landmark)[\w-]*\.txt", re.IGNORECASE)
_CROP_SIZE = re.compile(r"_(12|24|48)\b")  # in a list's name; each of the three networks has one


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for a file with MTCNN's lines, or for a folder with a list of them."""
    if probe.is_folder:
        for file in probe.once(_lists_in_folder):
            if _is_mtcnn_list(file, is_expected=True):
                return Evidence(paths.basename(file.path))
        return None
    if probe.options.describes_a_table or probe.options.classes:
        return None
    if _is_mtcnn_list(probe.file, is_expected=probe.context.layout == "mtcnn"):
        return Evidence("codes with offsets")
    return None


def open_source(probe: Probe) -> Source:
    """Opens one list, or all lists of a folder."""
    files = probe.once(_lists_in_folder) if probe.is_folder else [probe.file]
    if not files:
        raise probe.lacks_files()
    return MtcnnSource(files)


def _lists_in_folder(probe: Probe) -> list[TextFile]:
    """Returns the files that are named like lists and not empty. Call it via `Probe.once`."""
    _, file_names = probe.children
    names = [name for name in file_names if _LIST_NAME.fullmatch(name)]
    crop_sizes = {size for name in names for size in _CROP_SIZE.findall(name)}
    if len(crop_sizes) > 1:
        raise UsageError(
            f"The folder has MTCNN lists for several sizes: {listed(names)}. "
            "Give one list, or a folder with the lists of one size."
        )
    files = []
    for name in names:
        path = paths.join(probe.path, name)
        info = input_store(path).info(path)
        if info and info.size:
            files.append(probe.open_text(path))
    return files


def _is_mtcnn_list(file: TextFile, is_expected: bool) -> bool:
    """Returns whether a file's first lines are those of an MTCNN list.

    Lines without fractions could be a plain list of labels, so they count only if an MTCNN list
    `is_expected`. Lines with fractions and of several lengths are so typical that a majority of
    valid ones is enough.
    """
    head = file.head()
    valid_lines = []  # the values of each
    for _, text in head:
        if match := _LINE.fullmatch(text):
            values = match["values"].split()
            if len(values) in _VALUE_COUNTS[int(match["code"])]:
                valid_lines.append(values)
    has_fractions = any("." in value for values in valid_lines for value in values)
    has_several_lengths = len({len(values) for values in valid_lines}) > 1
    if has_fractions and has_several_lengths:
        return len(valid_lines) > len(head) / 2
    are_all_valid = bool(head) and len(valid_lines) == len(head)
    return are_all_valid and (is_expected or has_fractions)


class MtcnnSource:
    """Reads the lists that detection has chosen. A malformed line stops the job."""

    def __init__(self, files: Sequence[TextFile]) -> None:
        self._files = files

    def info(self) -> SourceInfo:
        names = listed([paths.basename(file.path) for file in self._files])
        return SourceInfo(
            description="an MTCNN list" if len(self._files) == 1 else f"MTCNN lists ({names})",
            label_type="class",
            names=MTCNN_CLASSES,
            images=folders_near(self._files[0].path),
            layout="mtcnn",
        )

    def rows(self) -> Iterator[Row]:
        for file in self._files:
            for line_number, text in file.lines():
                match = _LINE.fullmatch(text)
                if not match:
                    raise file.error(
                        line_number, f"{quoted(text)} is not a path and a label of 0, 1, -1 or -2."
                    )
                code = int(match["code"])
                values = [float(value) for value in match["values"].replace(",", ".").split()]
                if len(values) not in _VALUE_COUNTS[code]:
                    raise file.error(
                        line_number,
                        f"label {code} has {counted(len(values), 'value')}, "
                        f"but needs {_VALUE_COUNTS[code][0]}.",
                    )
                class_number = code % len(MTCNN_CLASSES)  # a negative code counts from the end
                annotations = Annotations(mtcnn=values) if values else None
                yield Row(path_text(match["path"]), class_number, annotations=annotations)
