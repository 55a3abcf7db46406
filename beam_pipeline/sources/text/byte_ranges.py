"""Cuts a text file into byte ranges that end where a row does."""

import codecs
import csv
import io
from collections import deque
from dataclasses import replace
from itertools import chain, repeat

import numpy as np

from beam_pipeline.core import limits
from beam_pipeline.core.memory import reuse_freed_memory
from beam_pipeline.sources.text.text_file import CODE_PAGES, LINE_LITTER, Span, TextFile
from beam_pipeline.storage.archives.mounts import input_store

PART_BYTES = 4 << 20
# Those in which a line can be decoded without the lines before it.
_STATELESS = ("utf-8", "utf-16-", "utf-32-", "ascii", "iso8859-", *CODE_PAGES, "mac-", "shift_jis")


def cut(file: TextFile, delimiter: str | None) -> list[TextFile]:
    """Nothing for a file that must be read from its start, as a damaged one must."""
    encoding = _without_mark(file)
    if not encoding.startswith(_STATELESS):
        return []
    reuse_freed_memory()
    parts: list[TextFile] = []
    start, line, data = 0, 1, b""
    with input_store(file.path).open(file.path) as stream:
        while True:
            data += (more := stream.read(PART_BYTES))
            try:
                size, lines = _whole_rows(data, encoding, delimiter)
            except (UnicodeError, csv.Error):
                return []
            if size := size if len(more) == PART_BYTES else len(data):
                parts.append(replace(file, encoding=encoding, span=Span(start, size, line)))
            start, line, data = start + size, line + lines, data[size:]
            if len(more) < PART_BYTES:
                return parts
            if len(data) > 8 * limits.MAX_LINE_CHARS:
                return []


def _without_mark(file: TextFile) -> str:
    """The encoding of any part of the file."""
    name = codecs.lookup(file.encoding).name.removesuffix("-sig")
    if name not in ("utf-16", "utf-32"):
        return name
    head = input_store(file.path).read(file.path, 4)
    orders = (f"{name}-le", f"{name}-be")
    return next((one for one in orders if head.startswith("\ufeff".encode(one))), name)


def _whole_rows(data: bytes, encoding: str, delimiter: str | None) -> tuple[int, int]:
    """The bytes and the lines of the rows that end within `data`."""
    decoder = codecs.getincrementaldecoder(encoding)()
    text = decoder.decode(data)
    end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1  # a last \r may await its \n
    if delimiter and '"' in text:
        lines = io.StringIO(text[:end], newline="").readlines()
        # The added line is a row of its own, or else the end of one whose quote is still open.
        tidy = chain(map(str.lstrip, lines, repeat(LINE_LITTER)), ["\n"])
        reader = csv.reader(tidy, delimiter=delimiter, skipinitialspace=True)
        count = deque(chain([0], (reader.line_num for _ in reader)), 2)[0]
        end -= sum(map(len, lines[count:]))
    else:
        count = _count_lines(text[:end])
    return len(data) - len(decoder.getstate()[0]) - len(text[end:].encode(encoding)), count


def _count_lines(text: str) -> int:
    """Several times faster than `str.count`."""
    data = np.frombuffer(text.encode(errors="replace") + b" ", np.uint8)
    ends = data == ord("\n")
    if "\r" in text:
        ends[:-1] |= (data[:-1] == ord("\r")) > ends[1:]
    return int(np.count_nonzero(ends))
