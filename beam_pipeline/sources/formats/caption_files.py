"""Reads images that each have their caption in a text file beside them, as `1.jpg` has `1.txt`.

The folders are splits and classes, as they would be without the captions.
"""

import re
from collections import Counter
from collections.abc import Sequence

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import counted, listed
from beam_pipeline.core.names import split_name
from beam_pipeline.fields.rows import Annotations, Row, Source, SourceInfo
from beam_pipeline.sources.annotations.per_image_files import ImageEntry, PerImageFileSource
from beam_pipeline.sources.detect.file_tree import folder_of, tree_of
from beam_pipeline.sources.detect.folder_classes import FolderRole, folder_roles_of
from beam_pipeline.sources.detect.folder_evidence import has_classes, name_files
from beam_pipeline.sources.detect.label_files import MOST_OPENED, label_lists_of
from beam_pipeline.sources.detect.name_samples import evenly_spaced
from beam_pipeline.sources.detect.pairing import NO_SPLIT
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.detect.split_folders import describe_unused_files
from beam_pipeline.sources.formats.class_folders import NO_CLASS, refuse_images_option
from beam_pipeline.sources.options import NONE
from beam_pipeline.sources.text.text_file import decode_text

OPTIONS = ("label_type",)
_EXTENSIONS = (".caption", ".txt")  # likeliest first
_NUMBER = r"-?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?"
# A line that starts or ends with four numbers, as YOLO's, KITTI's and those of OCR boxes do.
_FOUR_NUMBERS = rf"{_NUMBER}(?:[ \t,;]+{_NUMBER}){{3}}"
_COORDINATES = re.compile(rf"^[ \t]*{_FOUR_NUMBERS}|[ \t,;]{_FOUR_NUMBERS}[ \t\r,]*$", re.MULTILINE)
_STRUCTURED = re.compile(r"""[{\[]\s*["'{\[0-9]|<[?\w][^>]*>\s*<""")  # the start of JSON or XML
_WORD = re.compile(r"[^\W\d_]+")
_SEVERAL_WORDS = re.compile(r"[a-zA-Z][ ,]+[a-zA-Z]")
_SEVERAL_LINES = "several lines"


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for a tree in which most images have a file of words beside them.

    With `--annotations captions`, a few files are enough, and so are single words, which could
    otherwise be classes.
    """
    files = list(probe.once(_caption_files_of).values()) if probe.is_folder else []
    if not files:
        return None
    tree = probe.once(tree_of)
    texts = [tree.head(files[i]).strip() for i in evenly_spaced(len(files), MOST_OPENED)]
    texts = list(filter(None, texts))
    if 2 * sum(map(_is_data, texts)) >= len(texts):
        return None
    if "captions" not in (probe.options.annotations or ()):
        if 2 * len(files) < len(tree.images) or not any(map(_is_phrase, texts)):
            return None
        if set(probe.once(label_lists_of)) - set(files):
            return None
    return Evidence(name_files(files), Strength.BESIDE)


def _is_data(text: str) -> bool:
    """Returns whether a text is numbers, boxes or markup, and so no caption."""
    return bool(_COORDINATES.search(text) or _STRUCTURED.match(text) or not _WORD.search(text))


def _is_phrase(text: str) -> bool:
    """Returns whether a text has several words in a line, or is in a script without spaces."""
    return not text.isascii() or _SEVERAL_WORDS.search(text) is not None


def _caption_files_of(probe: Probe) -> dict[str, str]:
    """Returns the text file of each image that has one. For `Probe.once`."""
    tree = probe.once(tree_of)
    by_lower_extension = {}
    for name in (*tree.others, *tree.documents):
        stem, _, extension = name.rpartition(".")
        if f".{extension.lower()}" in _EXTENSIONS:
            by_lower_extension[f"{stem}.{extension.lower()}"] = name
    files = {}
    for image in tree.images if by_lower_extension else ():
        stems = (image, image.rpartition(".")[0])
        names = (stem + extension for extension in _EXTENSIONS for stem in stems)
        if file := next(filter(None, map(by_lower_extension.get, names)), None):
            files[image] = file
    return files


def open_source(probe: Probe) -> Source:
    """Pairs the images with their captions, and takes splits and classes from the folders."""
    options = probe.options
    refuse_images_option(probe)
    if options.label_type not in (None, "class", NONE):
        raise UsageError(
            f"--label-type {options.label_type} is not supported for a text file beside each "
            "image, which is read as its caption."
        )
    tree, roles = probe.once(tree_of), probe.once(folder_roles_of)
    files = probe.once(_caption_files_of)
    by_folder = {
        folder: roles.by_folder.get(folder, FolderRole(None, ())) for folder in tree.folders
    }
    splits = {folder: split_name(folder, probe.name) for folder in roles.classes_by_split}
    entries = []
    for image in tree.images:
        split = splits.get(by_folder[folder_of(image)].split or "")
        problem = NO_SPLIT if splits and split is None else None
        entries.append(ImageEntry(image, split, files.get(image), problem))

    summary = describe_unused_files(tree, [*tree.images, *files.values()])
    classes = None
    if probe.once(has_classes) or (roles.classes and (options.label_type or options.classes)):
        classes = {folder: role.label for folder, role in by_folder.items()}
    elif roles.classes:
        summary.insert(0, f"Not taken for classes: the folders {listed(roles.classes, 4)}.")
    return CaptionFilesSource(tree.top, entries, classes, options.text_encoding, summary)


class CaptionFilesSource(PerImageFileSource):
    """Reads each file as one caption. An image without a file has none.

    Args:
        classes: The class of each folder's images, or None if the folders are no classes.
        encoding: The value of --text-encoding.
        summary: Further lines for the source summary.
    """

    def __init__(
        self,
        top: str,
        entries: Sequence[ImageEntry],
        classes: dict[str, str | None] | None,
        encoding: str | None,
        summary: Sequence[str],
    ) -> None:
        super().__init__(top, entries)
        self._classes, self._encoding, self._summary = classes, encoding, summary

    def info(self) -> SourceInfo:
        line = "Each text file is one caption."
        if count := self.remarks[_SEVERAL_LINES]:
            line += f" That holds also for {counted(count, 'file')} of several lines."
        return SourceInfo(
            description="images with a caption file each",
            label_type="class" if self._classes else None,
            images=[self.top],
            captions=True,
            reading=[line, *self._summary],
        )

    def parse(self, data: bytes, remarks: Counter[str]) -> Annotations:
        try:
            text = decode_text(data, self._encoding).strip()
        except UnicodeError:
            raise Rejected(
                f"the text is not {self._encoding or 'UTF-8'}; name its encoding with "
                "--text-encoding"
            ) from None
        if "\0" in text:
            raise Rejected("it is not a text file")
        if _COORDINATES.match(text) and len(_WORD.findall(text)) <= len(text.splitlines()):
            raise Rejected("it holds coordinates, and no caption")
        remarks[_SEVERAL_LINES] += "\n" in text
        return Annotations(captions=[text] if text else [])

    def read_partition(self, partition: Sequence[ImageEntry]) -> tuple[list[Row], Counter[str]]:
        rows, remarks = super().read_partition(partition)
        return list(map(self._with_class, rows)), remarks

    def _with_class(self, row: Row) -> Row:
        if self._classes is None:
            return row
        label = self._classes[folder_of(row.filename)]
        problem = None if label else NO_CLASS
        return row._replace(label=label, problem=row.problem or problem)
