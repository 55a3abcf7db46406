"""Reads text files in whatever encoding and line ending they were saved."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from beam_pipeline.core import limits
from beam_pipeline.core.errors import StorageError, UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.sources.text.wrong_file_kinds import EMPTY, HEAD_BYTES, describe_wrong_kind
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

# What Windows and its spreadsheets write, by region, and what old Macs and DOS wrote.
CODE_PAGES = (
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258"),
    *("cp874", "cp932", "gb18030", "cp949", "cp950", "mac_roman", "cp850"),
)
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_HEAD_LINES = 300
_SEARCHED_BYTES = 1 << 14
# A byte order mark and DOS's end of file. Files that were concatenated have them in the middle.
LINE_LITTER = "\ufeff\x1a"


class Span(NamedTuple):
    """A byte range of a file that consists of whole lines."""

    start: int
    size: int  # in bytes
    line: int  # the number of the first line


@dataclass(frozen=True)
class TextFile:
    """A text file, or a span of one, that can be read by lines and named in messages."""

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
        """Returns the place of a line, as messages name it."""
        return f"{self.name}, line {line}"

    def error(self, line: int, message: str) -> UsageError:
        """Returns an error about a line, to stop the job with."""
        return UsageError(f"{self.where(line)}: {message}")

    def problem(self, line: int, message: str) -> str:
        """Returns a row's reason for rejection. It names no folder, so it is the same anywhere."""
        return f"{printable(paths.basename(self.path))}, line {line}: {message}"

    def _open(self) -> io.TextIOWrapper:
        """Opens the file or its span, with every kind of line ending read as a newline."""
        store = input_store(self.path)
        if self.span is None:
            return io.TextIOWrapper(store.open(self.path), self.encoding)
        data = store.read(self.path, self.span.size, self.span.start)
        return io.TextIOWrapper(io.BytesIO(data), self.encoding)

    def text(self) -> str:
        """Returns all the text at once, with every kind of line ending as a newline."""
        start, size = (self.span.start, self.span.size) if self.span else (0, None)
        text = input_store(self.path).read(self.path, size, start).decode(self.encoding)
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

    def raw_lines(self, any_length: bool = False) -> Iterator[str]:
        """Yields every line with its newline, also the blank ones.

        Args:
            any_length: Whether a line may exceed the limit that guards against a wrong file.
        """
        with self._open() as text:
            number = self.first_line - 1
            try:
                while line := text.readline(-1 if any_length else limits.MAX_LINE_CHARS + 2):
                    number += 1
                    if len(line) > limits.MAX_LINE_CHARS + 1 and not any_length:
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
        """Yields the number and the stripped text of each line that is not blank."""
        for number, line in enumerate(self.raw_lines(), self.first_line):
            if line := line.strip():
                yield number, line

    def head(self) -> list[tuple[int, str]]:
        """Returns the first few hundred of `lines`."""
        return list(islice(self.lines(), _HEAD_LINES))


def first_undecodable_line(path: str, encoding: str) -> int | None:
    """Returns the number of the first line that is not valid in an encoding, if there is one."""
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


def open_text_file(path: str, encoding: str | None, may_be_empty: bool = False) -> TextFile:
    """Opens a file in the encoding that its first bytes declare, else in `encoding`, else UTF-8.

    Raises UsageError if there is no such file, or if it cannot be a text file of labels.
    """
    name = printable(paths.shown(path))
    store = input_store(path)
    if store.info(path) is None:
        state = "is a folder, not a file" if store.is_folder(path) else "does not exist"
        raise UsageError(f"{name} {state}.")
    head = store.read(path, HEAD_BYTES)
    file = TextFile(path, _encoding_of(head, encoding))
    description = describe_wrong_kind(head, file.encoding)
    if description and not (may_be_empty and description == EMPTY):
        raise UsageError(f"{name} is {description}.")
    return file


def _encoding_of(head: bytes, requested: str | None) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    # In UTF-16 without a byte order mark, every other byte of ASCII text is zero.
    if requested is None and 4 * head.count(0) > len(head):
        return "utf-16-be" if head[0::2].count(0) > head[1::2].count(0) else "utf-16-le"
    return requested or "utf-8"


def decode_text(data: bytes, encoding: str | None) -> str:
    """Returns a small file's text as `open_text_file` would read it. Raises UnicodeError."""
    text = io.TextIOWrapper(io.BytesIO(data), _encoding_of(data[:HEAD_BYTES], encoding)).read()
    return text.strip(LINE_LITTER)


def read_head(path: str, size: int | None = None) -> str:
    """Returns the beginning of any file as text, or "" if the file cannot be read.

    Only the ASCII in it is reliable, but that is so whatever the file's encoding.

    Args:
        path: The file, which need not exist.
        size: How many bytes to read. The default is enough to recognize a format.
    """
    store = input_store(path)
    try:
        data = store.read(path, size or _SEARCHED_BYTES) if store.info(path) else b""
    except StorageError:  # a file that is only looked at must not stop the job
        return ""
    return data.replace(b"\0", b"").decode(errors="ignore").lstrip("\ufeff")


def is_workbook(head: bytes) -> bool:
    """Returns whether a file's first bytes are those of a spreadsheet, zipped or in Excel's OLE."""
    members = (b"xl/", b"[Content_Types]", b"spreadsheet", b"_rels")
    is_zipped = head.startswith(b"PK\x03\x04") and any(member in head for member in members)
    return is_zipped or head.startswith(b"\xd0\xcf\x11\xe0")
