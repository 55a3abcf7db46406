"""MTCNN's lists: `path 0`, `path 1|-1` with 4 offsets, and `path -2` with 10 landmark values."""

import re
from collections.abc import Iterator, Sequence

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, quoted
from beam_pipeline.fields.mtcnn import MTCNN_CLASSES
from beam_pipeline.fields.rows import Annotations, Row, Source, SourceInfo
from beam_pipeline.sources.detect.image_folder import folders_near
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.formats.table.cells import path_text
from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

OPTIONS = ()
_VALUE = r"\s+[-+]?[0-9]*[.,]?[0-9]+(?:[eE][-+]?[0-9]+)?"
_LINE = re.compile(rf"(.+?)\s+(-2|-1|0|1)((?:{_VALUE})*)")
_VALUE_COUNTS = {0: (0,), 1: (4, 0), -1: (4, 0), -2: (10,)}
_LIST_NAME = re.compile(r"(pos|neg|part|landmark)[\w-]*\.txt", re.IGNORECASE)


def detect(probe: Probe) -> Evidence | None:
    if probe.is_folder:
        found = next((file for file in probe.once(_lists) if is_mtcnn(file, True)), None)
        return Evidence(paths.basename(found.path)) if found else None
    if probe.options.describes_a_table or probe.options.classes:
        return None
    is_one = is_mtcnn(probe.file, probe.context.layout == "mtcnn")
    return Evidence("codes with offsets") if is_one else None


def open_source(probe: Probe) -> Source:
    if not (files := probe.once(_lists) if probe.is_folder else [probe.file]):
        raise probe.lacks_files()
    return MtcnnSource(files)


def _lists(probe: Probe) -> list[TextFile]:
    found = (paths.join(probe.path, name) for name in list_names(probe.children[1]))
    return [probe.open_text(p) for p in found if (info := input_store(p).info(p)) and info.size]


def _parse(line: str) -> tuple[str, int, list[str]] | None:
    match = _LINE.fullmatch(line)
    return (match[1], int(match[2]), match[3].split()) if match else None


def is_mtcnn(file: TextFile, expected: bool) -> bool:
    """Lines of bare labels make a plain list, unless an MTCNN list is `expected`."""
    rows = [_parse(line) for _, line in file.head()]
    fitting = [row for row in rows if row and len(row[2]) in _VALUE_COUNTS[row[1]]]
    has_fractions = any("." in value for _, _, values in fitting for value in values)
    if len({len(values) for _, _, values in fitting}) > 1 and has_fractions:
        return 2 * len(fitting) > len(rows)
    return len(fitting) == len(rows) > 0 and (expected or has_fractions)


def list_names(files: Sequence[str]) -> list[str]:
    """Which of a folder's files are MTCNN's lists, by their names."""
    names = [name for name in files if _LIST_NAME.fullmatch(name)]
    if len({size for name in names for size in re.findall(r"_(12|24|48)\b", name)}) > 1:
        raise UsageError(
            f"The folder has MTCNN lists for several sizes: {listed(names)}. "
            "Give one list, or a folder with the lists of one size."
        )
    return names


class MtcnnSource:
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
            for number, line in file.lines():
                if (parsed := _parse(line)) is None:
                    raise file.error(
                        number, f"{quoted(line)} is not a path and a label of 0, 1, -1 or -2."
                    )
                path, code, texts = parsed
                if len(texts) not in _VALUE_COUNTS[code]:
                    raise file.error(
                        number,
                        f"label {code} has {counted(len(texts), 'value')}, "
                        f"but needs {_VALUE_COUNTS[code][0]}.",
                    )
                values = [float(text.replace(",", ".")) for text in texts]
                annotations = Annotations(mtcnn=values) if values else None
                yield Row(path_text(path), code % len(MTCNN_CLASSES), annotations=annotations)
