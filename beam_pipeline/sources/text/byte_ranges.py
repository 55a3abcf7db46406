"""Cuts a text file into byte ranges that end where a row does, for workers to read apart."""

import codecs
import csv
import io
from collections import deque
from dataclasses import replace
from itertools import chain, repeat

import numpy as np

from beam_pipeline.core import limits
from beam_pipeline.core.system.allocator import reuse_freed_memory
from beam_pipeline.sources.text.text_file import CODE_PAGES, LINE_LITTER, Span, TextFile
from beam_pipeline.storage.archives.mounts import input_store

PART_BYTES = 4 << 20
# The encodings in which a line can be decoded without the lines before it.
_STATELESS = ("utf-8", "utf-16-", "utf-32-", "ascii", "iso8859-", *CODE_PAGES, "mac-", "shift_jis")


def cut_into_spans(file: TextFile, delimiter: str | None) -> list[TextFile]:
    """Returns the file as spans of about `PART_BYTES`, each of which has whole rows.

    The list is empty if the file must be read from its start, as a damaged one must.

    Args:
        file: The whole file.
        delimiter: The delimiter of a CSV, whose quoted cells may span lines; or None.
    """
    encoding = _encoding_of_spans(file)
    if not encoding.startswith(_STATELESS):
        return []
    reuse_freed_memory()
    spans: list[TextFile] = []
    start, line = 0, 1
    pending = b""  # what was read, and is in no span yet
    with input_store(file.path).open(file.path) as stream:
        while True:
            chunk = stream.read(PART_BYTES)
            pending += chunk
            is_last = len(chunk) < PART_BYTES
            try:
                size, line_count = _whole_rows(pending, encoding, delimiter)
            except (UnicodeError, csv.Error):
                return []
            if is_last:  # the last row needs no line ending
                size = len(pending)
            if size:
                spans.append(replace(file, encoding=encoding, span=Span(start, size, line)))
            if is_last:
                return spans
            start, line, pending = start + size, line + line_count, pending[size:]
            if len(pending) > 8 * limits.MAX_LINE_CHARS:  # a row that never ends
                return []


def _encoding_of_spans(file: TextFile) -> str:
    """Returns the encoding that reads any span of the file, where there is no byte order mark."""
    name = codecs.lookup(file.encoding).name.removesuffix("-sig")
    if name not in ("utf-16", "utf-32"):
        return name
    head = input_store(file.path).read(file.path, 4)
    for with_order in (f"{name}-le", f"{name}-be"):
        if head.startswith("\ufeff".encode(with_order)):
            return with_order
    return name


def _whole_rows(data: bytes, encoding: str, delimiter: str | None) -> tuple[int, int]:
    """Returns how many bytes and how many lines the rows have that end within `data`."""
    decoder = codecs.getincrementaldecoder(encoding)()
    text = decoder.decode(data)
    end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1  # a last \r may await its \n
    if delimiter and '"' in text:
        lines = io.StringIO(text[:end], newline="").readlines()
        line_count = _lines_of_whole_rows(lines, delimiter)
        end -= sum(map(len, lines[line_count:]))
    else:
        line_count = _count_lines(text[:end])
    cut_character, _ = decoder.getstate()
    return len(data) - len(cut_character) - len(text[end:].encode(encoding)), line_count


def _lines_of_whole_rows(lines: list[str], delimiter: str) -> int:
    """Returns the number of lines before the row whose quote is still open, or else of all."""
    # The added line is a row of its own, or else the end of the one whose quote is open. Either
    # way, the last row but one is the last whole row. Built-in iterators keep this loop fast.
    stripped = chain(map(str.lstrip, lines, repeat(LINE_LITTER)), ["\n"])
    reader = csv.reader(stripped, delimiter=delimiter, skipinitialspace=True)
    row_ends = chain([0], (reader.line_num for _ in reader))
    last_but_one, _ = deque(row_ends, maxlen=2)
    return last_but_one


def _count_lines(text: str) -> int:
    """Returns the number of line endings of any kind. It is several times faster than `count`."""
    data = np.frombuffer(text.encode(errors="replace") + b" ", np.uint8)
    ends = data == ord("\n")
    if "\r" in text:
        ends[:-1] |= (data[:-1] == ord("\r")) & ~ends[1:]  # a \r that no \n follows
    return int(np.count_nonzero(ends))
