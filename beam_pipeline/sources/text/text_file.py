"""Text files in whatever encoding and line ending they were saved."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.images.formats import image_format
from beam_pipeline.records.framing import find_compression
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

# What Windows and its spreadsheets write, by region, and what old Macs and DOS wrote.
CODE_PAGES = (
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258"),
    *("cp874", "cp932", "gb18030", "cp949", "cp950", "mac_roman", "cp850"),
)
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_NOT_TEXT = (
    (b"\x1f\x8b", "compressed with gzip. Unpack it, or if it is a tar, end its name in .tar.gz"),
    (b"7z\xbc\xaf", "a 7-Zip archive. Unpack it first"),
    (b"%PDF", "a PDF, not a label file"),
    (b"PAR1", "a Parquet file, which only SOURCE can be. Export it as CSV"),
    (b"{\\rtf", "rich text. Save it as plain text"),
    (b"version https://git-lfs", "a Git LFS pointer. Run `git lfs pull`"),
)
_HEAD_LINES = 300
LINE_LITTER = "\ufeff\x1a"  # files that were glued together have such marks in the middle


class Span(NamedTuple):
    """Whole lines of a file."""

    start: int
    size: int  # in bytes
    line: int  # the number of the first


@dataclass(frozen=True)
class TextFile:
    path: str
    encoding: str
    span: Span | None = None  # if only a part is meant

    @property
    def first_line(self) -> int:
        return self.span.line if self.span else 1

    @property
    def name(self) -> str:
        return printable(paths.shown(self.path))

    def where(self, line: int) -> str:
        return f"{self.name}, line {line}"

    def error(self, line: int, message: str) -> UsageError:
        return UsageError(f"{self.where(line)}: {message}")

    def problem(self, line: int, message: str) -> str:
        """A row's reason for rejection. It names no folder, so the output is the same anywhere."""
        return f"{printable(paths.basename(self.path))}, line {line}: {message}"

    def _open(self) -> io.TextIOWrapper:
        """It turns any line ending into a newline."""
        store, span = input_store(self.path), self.span
        part = span and io.BytesIO(store.read(self.path, span.size, span.start))
        return io.TextIOWrapper(part or store.open(self.path), self.encoding)

    def text(self) -> str:
        start, size, _ = self.span or (0, None, 1)
        text = input_store(self.path).read(self.path, size, start).decode(self.encoding)
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

    def raw_lines(self) -> Iterator[str]:
        with self._open() as text:
            number = self.first_line - 1
            try:
                while line := text.readline(limits.MAX_LINE_CHARS + 2):
                    number += 1
                    if len(line) > limits.MAX_LINE_CHARS + 1:
                        raise self.error(
                            number, f"the line has over {limits.MAX_LINE_CHARS:,} characters."
                        )
                    yield line.lstrip(LINE_LITTER)
            except UnicodeError:
                raise self.error(
                    first_undecodable_line(self.path, self.encoding) or number + 1,
                    f"the text is not {self.encoding}. Name its encoding with --text-encoding.",
                ) from None

    def lines(self) -> Iterator[tuple[int, str]]:
        """The lines that hold something, stripped, with their numbers."""
        for number, line in enumerate(self.raw_lines(), self.first_line):
            if line := line.strip():
                yield number, line

    def head(self) -> list[tuple[int, str]]:
        return list(islice(self.lines(), _HEAD_LINES))


def first_undecodable_line(path: str, encoding: str) -> int | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    lines = 1
    with input_store(path).open(path) as file:
        while True:
            chunk = file.read(1 << 20)
            try:
                decoder.decode(chunk, final=not chunk)
            except UnicodeError as error:
                return lines + chunk.count(b"\n", 0, getattr(error, "start", 0))
            if not chunk:
                return None
            lines += chunk.count(b"\n")


def first_text(path: str, encoding: str | None) -> TextFile:
    """The file as its first bytes declare it, else in `encoding`, else as UTF-8."""
    name = printable(paths.shown(path))
    store = input_store(path)
    if store.info(path) is None:
        state = "is a folder, not a file" if store.is_folder(path) else "does not exist"
        raise UsageError(f"{name} {state}.")
    head = store.read(path, 4096)
    found = next((kind for mark, kind in _MARKS if head.startswith(mark)), None)
    if found is None and encoding is None and 4 * head.count(0) > len(head):
        found = "utf-16-be" if head[0::2].count(0) > head[1::2].count(0) else "utf-16-le"
    file = TextFile(path, found or encoding or "utf-8")
    if cause := _not_labels(head, head.decode(file.encoding, "replace").lstrip("\ufeff")):
        raise UsageError(f"{name} is {cause}.")
    return file


def is_workbook(head: bytes) -> bool:
    marks = (b"xl/", b"[Content_Types]", b"spreadsheet", b"_rels")
    is_zipped = head.startswith(b"PK\x03\x04") and any(mark in head for mark in marks)
    return is_zipped or head.startswith(b"\xd0\xcf\x11\xe0")


def _not_labels(head: bytes, text: str) -> str | None:
    if head.startswith(b"PK\x03\x04"):
        return "a zip. To read it as a folder, end its name in .zip"
    if image_format(head):
        return "an image. SOURCE is a label file, or a folder of images"
    if head and find_compression(head):
        return "a TFRecord file, not a label file"
    if head[257:262] == b"ustar":
        return "a tar. To read it as a folder, end its name in .tar"
    for signature, kind in _NOT_TEXT:
        if head.startswith(signature):
            return kind
    start = text.lstrip().lower()
    if start.startswith("<") and any(tag in start for tag in ("<html", "<!doctype", "<table")):
        return "a web page, not a label file. Its download may have failed: fetch it again"
    if start.startswith("<") and "<annotations>" in start:
        return "CVAT's XML, which cannot be read. In CVAT, export the dataset as 'COCO 1.0'"
    if start.startswith("<") and "<annotation" in start:
        return "one picture's XML. For Pascal VOC, give the dataset's folder as SOURCE"
    if start.startswith("<?xml"):
        return "XML, which cannot be read. Export the labels as CSV or as COCO JSON"
    if "\0" in text:
        return "not a text file"
    return "empty" if not start and len(head) < 4096 else None
