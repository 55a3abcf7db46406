"""Finds which images a file gives labels to, without knowing the file's format.

This only has to distinguish labels from other things that list images: plain lists of names,
checksums, credits and sizes. Reading the labels is a format's job.
"""

import csv
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from typing import NamedTuple

from beam_pipeline.core import vocabulary
from beam_pipeline.core.errors import StorageError
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.sources.detect.file_tree import STRUCTURED, stem_of
from beam_pipeline.sources.text.text_file import read_head
from beam_pipeline.storage.archives.mounts import input_store

_MOST_BYTES = 4 << 20  # of a longer file, only so much is searched
_TAIL_BYTES = 1 << 16  # COCO's annotations come after all its images
_HEADER_LINES = 3  # a title or a count may stand above the header
# The text after a quote, a tag or a slash, where JSON and XML would have a file's name.
QUOTED = re.compile(r"""(?<=["'>/\\])[^"'<>/\\\n]+""")
_SEPARATOR = re.compile(r"[\s,;|]")
_LABEL_KEYS = (
    r"labels?|class(?:es|_?name|_?id|_?title)?|category(?:_?id)?|tags?|captions?|"
    r"b?box(?:es)?|bndbox|points|polygon|regions|segmentation|choices|\w+labels"
)
_STRUCTURED_LABEL = re.compile(
    rf"""
    "(?:{_LABEL_KEYS})"\s*:\s*(?!\s|\[\s*\]|null)  # a key of JSON that has a value
    | <(?:{_LABEL_KEYS})[\s>]  # an element of XML
    | \.(?:jpe?g|png)"\s*:\s*(?!\s|"[0-9a-f]{{32}}|"https?:|\{{)  # a name as a label's key
    """,
    re.IGNORECASE | re.VERBOSE,
)
# These words in a column's name show that it describes the file, and not what the image shows.
_BOOKKEEPING_WORDS = frozenset(
    (
        *("id", "index", "idx", "unnamed", "name", "file", "filename", "path", "format"),
        *("width", "height", "w", "h", "size", "filesize", "bytes", "channels", "resolution"),
        *("md", "sha", "crc", "hash", "checksum", "url", "link", "source", "camera"),
        *("author", "photographer", "owner", "creator", "artist", "user", "credit", "attribution"),
        *("license", "licence", "copyright", "date", "time", "timestamp", "datetime"),
        *("split", "set", "subset", "fold", "partition"),
    )
)
_BOOKKEEPING_CELL = re.compile(r"[0-9a-f]{32,}|\w+://.*|\d{4}-\d\d-\d\d.*|\d+x\d+", re.IGNORECASE)
_CREDIT = re.compile(r"\bCC[ -]?(BY|0)\b|©|(?i:creative ?commons|public domain|licen[cs]e)")


class LabelEntries(NamedTuple):
    """What a file says of some images."""

    # By the image's stem, its labels by column. A column without a header is named by its number.
    # JSON and XML have no columns, so there the inner dicts are empty.
    labels: dict[str, dict[str, str]]
    share_read: float  # how much of the file was searched, from 0 to 1


def label_entries(path: str, stems: Container[str], is_glance: bool = False) -> LabelEntries:
    """Returns the labels that a table, a list, JSON or XML gives the images of these stems.

    With `is_glance`, less of a long file is searched. That suits a check that rarely finds a fault.
    """
    most_bytes = _MOST_BYTES // 8 if is_glance else _MOST_BYTES
    text = read_head(path, most_bytes)
    info = input_store(path).info(path)
    if not text or info is None:
        return LabelEntries({}, 1.0)
    share_read = min(1.0, most_bytes / info.size)
    if not path.lower().endswith(STRUCTURED):
        return LabelEntries(dict(_labelled_lines(text, stems)), share_read)
    if not _STRUCTURED_LABEL.search(text + _tail(path, info.size)):
        return LabelEntries({}, share_read)
    named = {stem_of(name) for name in QUOTED.findall(text) if looks_like_image(name)}
    return LabelEntries({stem: {} for stem in named if stem in stems}, share_read)


def has_labels(path: str) -> bool:
    """Returns whether one image's annotation file says more than that the image is empty."""
    head = read_head(path)
    if path.lower().endswith(STRUCTURED):
        return _STRUCTURED_LABEL.search(head) is not None
    return _is_label(head.strip()) and not _CREDIT.search(head)


def is_label_column(name: str) -> bool:
    """Returns whether a column's name says that it holds labels."""
    return vocabulary.fold(name) in vocabulary.LABEL_NAMES


def _tail(path: str, size: int) -> str:
    """Returns the end of a file that is too long to be searched whole, or else ""."""
    if size > _MOST_BYTES:
        with suppress(StorageError):  # a file that is only looked at must not stop the job
            data = input_store(path).read(path, _TAIL_BYTES, size - _TAIL_BYTES)
            return data.decode(errors="ignore")
    return ""


def _labelled_lines(text: str, stems: Container[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Yields the stem and the labels of each line that names one of the images and has any."""
    lines = [line for line in text.replace("\\", "/").splitlines() if line.strip()]
    header = _header(lines[:_HEADER_LINES], stems)
    for line in lines:
        if not _SEPARATOR.search(line):  # a plain list of names is passed over quickly
            continue
        cells = _cells(line)
        position = _image_position(cells, header, stems)
        if position is None or (not header and _CREDIT.search(line)):
            continue
        labels = {}
        for index, cell in enumerate(cells):
            column = header[index] if len(header) == len(cells) else str(index)
            is_row_number = index < position and cell.isdecimal() and not is_label_column(column)
            if index != position and not is_row_number and _is_label(cell, column):
                labels[column] = cell
        if labels:
            yield _stem_in(cells[position]), labels


def _cells(line: str) -> list[str]:
    """Splits a line at its likeliest delimiter. In `1.jpg 0,0,5,5,cat`, that is the space."""
    first_word, _, rest = line.strip().partition(" ")
    if looks_like_image(first_word) and not re.search(r"[\t,;|]", first_word):
        return [first_word, *re.findall(r"[^\s,;|]+", rest)]
    for delimiter in "\t,;|":
        if delimiter in line:
            with suppress(csv.Error):
                return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter))]
    is_one_path = looks_like_image(line.strip()) and not _BOOKKEEPING_CELL.fullmatch(first_word)
    return [line.strip()] if is_one_path else line.split()


def _header(lines: list[str], stems: Container[str]) -> list[str]:
    """Returns the names of the columns, if one of a file's first lines has them."""
    for cells in map(_cells, lines):
        if any(looks_like_image(cell) or _stem_in(cell) in stems for cell in cells):
            break
        if len(cells) > 1 and not any(cell.isdecimal() for cell in cells):
            return cells
    return []


def _image_position(cells: list[str], header: list[str], stems: Container[str]) -> int | None:
    """Returns which cell names one of the images, if any does."""
    has_file_name = any(map(looks_like_image, cells))
    for position, cell in enumerate(cells):
        if has_file_name and not looks_like_image(cell):
            continue
        # A bare number may as well be a label, or the number of a class in a list of classes.
        if cell.isdecimal() and not (position < len(header) and _is_id_column(header, position)):
            continue
        if _stem_in(cell) in stems:
            return position
    return None


def _is_id_column(header: list[str], position: int) -> bool:
    return vocabulary.fold(header[position]) in vocabulary.IMAGE_NAMES


def _stem_in(cell: str) -> str:
    """Returns the stem of the image that a cell would name, also in `dir/1.jpg#0` and `dir/1`."""
    name = cell.rpartition("/")[2]
    without_number = name.rpartition("#")[0]
    if looks_like_image(without_number):
        return stem_of(without_number)
    return stem_of(name) if looks_like_image(name) else name


def _is_label(cell: str, column: str = "") -> bool:
    """Returns whether a cell beside an image's name may say what the image shows."""
    if not cell or is_label_column(column):
        return bool(cell)
    words = vocabulary.words_of(column)
    if words and words[-1].isdecimal():  # as in `md5` and `Unnamed: 0`
        words.pop()
    if words and words[-1] in _BOOKKEEPING_WORDS:
        return words[-1] in ("id", "name") and _names_a_subject(words[:-1])
    return not (
        _BOOKKEEPING_CELL.fullmatch(cell)
        or looks_like_image(cell)
        or vocabulary.is_split_cell(vocabulary.fold(cell))
    )


def _names_a_subject(words: list[str]) -> bool:
    """Returns whether the words before `id` or `name` make it a label's, as `species` does."""
    if not words or "".join(words) in vocabulary.IMAGE_NAMES:
        return False
    return _BOOKKEEPING_WORDS.isdisjoint(words)
