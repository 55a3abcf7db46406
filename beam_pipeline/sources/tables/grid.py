"""A text file as rows of cells: finds the separator, the header, and where the data starts.

CSV, TSV and space-separated lists differ only here. What the columns mean is decided elsewhere.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, log, quoted
from beam_pipeline.core.names import PICTURE_EXTENSIONS, looks_like_image
from beam_pipeline.sources.tables.columns import IMAGE_NAMES, LABEL_NAMES, SPLIT_VALUES, fold
from beam_pipeline.sources.tables.values import is_number, path_text
from beam_pipeline.sources.text import TextFile

Cells = tuple[int, list[str]]  # a line's number and its cells

_DELIMITERS = ("\t", ";", ",", "|")
_PATH_THEN_VALUES = re.compile(
    rf"""(.*?(?:{"|".join(map(re.escape, PICTURE_EXTENSIONS))})["']?)(?:\s+(.*))?""", re.IGNORECASE
)
_COUNT = re.compile(r"[0-9]+([,.' \xa0\u202f][0-9]{3})*")
_TOTALS = ("total", "totals", "total:", "grand total")  # a spreadsheet's last row
_SAMPLE = 1000

csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_CHARS))


@dataclass(frozen=True)
class Grid:
    file: TextFile
    delimiter: str | None  # None: a path, and then values, separated by spaces
    width: int
    header: list[str] | None
    start: int  # the line of the first row
    count: tuple[int, int] | None  # the line that announces the number of rows, and that number

    @property
    def names(self) -> list[str]:
        """Without a header, columns go by their number."""
        return self.header or [str(number) for number in range(1, self.width + 1)]

    @cached_property
    def sample(self) -> list[list[str]]:
        return [cells for _, cells in islice(self.rows(), _SAMPLE)]

    def rows(self) -> Iterator[Cells]:
        """Each row, with exactly `width` cells."""
        return self._spaced_rows() if self.delimiter is None else self._delimited_rows()

    def check_count(self, rows: int) -> None:
        if self.count and self.count[1] != rows:
            log.warning(
                f"{self.file.where(self.count[0])} announces {counted(self.count[1], 'row')}, "
                f"but the file has {rows:,}. It may be cut short."
            )

    def _spaced_rows(self) -> Iterator[Cells]:
        width, start, header = self.width, self.start, self.header
        for number, line in self.file.lines():
            if number < start or (line[0] in "#`" and _is_comment(line)):
                continue
            cells = line.split()
            if len(cells) != width or width == 1 or "." in cells[1]:
                cells = _split_list_line(line, width)
                if len(cells) == 1 and width == 2:
                    cells.append("")
                if len(cells) != width:
                    found = counted(len(cells) - 1, "value")
                    raise self.file.error(
                        number, f"{quoted(cells[0])} has {found}, but needs {width - 1}."
                    )
            if cells != header:
                yield number, cells

    def _delimited_rows(self) -> Iterator[Cells]:
        for number, cells in _delimited(self.file, self.delimiter or ",", strict=True):
            if number < self.start or (len(cells) == 1 and _is_comment(cells[0])):
                continue
            if cells[0].lower() in _TOTALS and not any(map(looks_like_image, cells)):
                continue
            if len(cells) > self.width:
                raise self.file.error(
                    number,
                    f"the row has {len(cells)} cells, but the table has {self.width} columns. "
                    f"Put quotes around a value that holds {quoted(self.delimiter)}.",
                )
            cells += [""] * (self.width - len(cells))
            if cells != self.header:  # files that were glued together repeat it
                yield number, cells


def read_grid(file: TextFile, delimited: bool | None = None, known: Sequence[str] = ()) -> Grid:
    """`delimited` forces the kind of separator. `known` are names that mark the header."""
    lines = [(number, line) for number, line in file.head() if not _is_comment(line)]
    if not lines:
        raise UsageError(f"{file.name} lists no images.")
    delimiter = None if delimited is False else _find_delimiter(file, lines)
    if delimiter or delimited:
        delimiter = delimiter or ","
        head = list(islice(_delimited(file, delimiter, strict=False), len(lines)))
    else:
        width = _list_width([line for _, line in lines])
        head = [(number, _split_list_line(line, width)) for number, line in lines]
    first = _first_row(head, {*IMAGE_NAMES, *map(fold, known)})
    if first == len(head):
        raise UsageError(f"{file.name} lists no images.")
    widths = Counter(len(cells) for _, cells in head[first:])
    width = widths.most_common(1)[0][0]
    if delimiter or width == 1:
        width = max(widths)
    above = head[:first]
    if delimiter is None:
        above = [(number, line.split()) for number, line in lines[:first]]
    counts = [(n, int(re.sub(r"\D", "", c[0]))) for n, c in above if _is_count(c)]
    above = [(number, cells) for number, cells in above if not _is_count(cells)]
    header = _header(file, above[-1], width, delimiter, head[first:]) if above else None
    return Grid(
        file,
        delimiter,
        len(header or ()) or width,
        header,
        head[first][0],
        counts[-1] if counts else None,
    )


def _is_comment(line: str) -> bool:
    return line.startswith(("#", "```")) and not any(
        end in line.lower() for end in PICTURE_EXTENSIONS
    )


def _is_count(cells: list[str]) -> bool:
    return len(cells) == 1 and _COUNT.fullmatch(cells[0]) is not None


def _delimited(file: TextFile, delimiter: str, strict: bool) -> Iterator[Cells]:
    """The rows that hold something, stripped, and without empty cells at their end."""
    reader = csv.reader(file.raw_lines(), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if strict and reader.line_num > line and _swallowed_rows(cells, delimiter):
                raise file.error(line, "a quote is opened here and not closed.")
            if cells:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise file.error(line, f"{error}. A quote may be left open.") from None


def _swallowed_rows(cells: list[str], delimiter: str) -> bool:
    """Whether a cell of several lines holds what look like further rows."""
    tails = [cell.partition("\n")[2] for cell in cells if "\n" in cell]
    parts = (part for tail in tails for part in re.split(f"[\n{re.escape(delimiter)}]", tail))
    return any(looks_like_image(part.strip('" ')) for part in parts) or (
        "\n" in cells[-1] and all(delimiter in line for line in cells[-1].split("\n")[1:])
    )


def _find_delimiter(file: TextFile, lines: list[tuple[int, str]]) -> str | None:
    if declared := re.fullmatch(r'"?sep=(.?)"?', lines[0][1]):
        return declared[1] or "\t"
    best, best_score = None, (0, 0)
    for delimiter in _DELIMITERS:
        rows = [cells for _, cells in islice(_delimited(file, delimiter, False), len(lines))]
        split = [cells for cells in rows if len(cells) > 1]
        if delimiter == "\t" and any(_holds_numbers(cell) for row in split for cell in row[1:]):
            continue  # tabs and spaces mixed
        named = sum(any(map(looks_like_image, cells)) for cells in split)
        headed = any(fold(cell) in IMAGE_NAMES for cells in split[:10] for cell in cells)
        if (score := (named, len(split))) > best_score and (headed or 2 * len(split) >= len(rows)):
            best, best_score = delimiter, score
    spaced = sum(bool((m := _PATH_THEN_VALUES.fullmatch(line)) and m[2]) for _, line in lines)
    return best if best_score[0] >= spaced else None


def _holds_numbers(cell: str) -> bool:
    parts = cell.split()
    return len(parts) > 1 and all(is_number(part) and len(part) != 3 for part in parts)


def _list_width(lines: list[str]) -> int:
    """How many cells most lines of a space-separated list have."""
    matches = [match for line in lines if (match := _PATH_THEN_VALUES.fullmatch(line))]
    if matches:
        tails = [(match[2] or "").split() for match in matches]
        if all(len(tail) == 2 and tail[1].lower() in SPLIT_VALUES for tail in tails) and (
            len({tail[1] for tail in tails}) > 1
        ):
            return 3
        widths = [1 + (len(t) if any(map(is_number, t[:1])) else min(len(t), 1)) for t in tails]
    else:
        rows = [line.split() for line in lines]
        numbers = [len(list(_numbers_at_end(row[1:]))) for row in rows]
        widths = [1 + max(n, len(row) > 1) for n, row in zip(numbers, rows, strict=True)]
    return Counter(reversed(widths)).most_common(1)[0][0]


def _numbers_at_end(tokens: list[str]) -> Iterator[str]:
    for token in reversed(tokens):
        if not is_number(token):
            return
        yield token


def _split_list_line(line: str, width: int) -> list[str]:
    """A path may hold spaces, and so may a class name: the path's extension tells them apart."""
    if match := _PATH_THEN_VALUES.fullmatch(line):
        values = (match[2] or "").split()
        is_name = width <= 2 and not all(map(is_number, values))
        return [match[1], *([match[2]] if is_name else values)]
    return line.rsplit(None, width - 1)


def _first_row(head: list[Cells], header_names: set[str]) -> int:
    """The index of the first row of data, below any title, count and header."""
    rows = [[path_text(cell) for cell in cells] for _, cells in head]
    named = next((i for i, cells in enumerate(rows) if any(map(looks_like_image, cells))), None)
    for i in reversed(range(30 if named is None else named)):
        if i < len(rows) and header_names.intersection(map(fold, rows[i])):
            return i + 1
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    for i, cells in enumerate(rows[:named]):
        if len(cells) != width or (i == 0 and width > 1 and _is_count(cells)):
            continue
        is_label = any(cells[-1] == other[-1] for other in rows[i + 1 :])
        is_file = re.search(r"[0-9]$|/|\w\.\w{2,4}$", cells[0]) is not None and not _is_count(cells)
        if fold(cells[-1]) not in LABEL_NAMES and (is_label or is_file):
            return i
        if named is None and is_number(cells[-1]):
            return i
    if named is not None:
        return named
    return min(len(rows), 1 + next(i for i, cells in enumerate(rows) if len(cells) == width))


def _header(
    file: TextFile, candidate: Cells, width: int, delimiter: str | None, rows: list[Cells]
) -> list[str] | None:
    line, names = candidate
    if names[0].startswith("#"):
        names = [name for name in (names[0][1:].strip(), *names[1:]) if name]
    has_file_column = any(map(_names_files, names[:1] if delimiter is None else names))
    if delimiter is not None and (has_file_column or len(names) >= width):
        usual = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
        if len(names) >= usual:
            return names
        raise file.error(
            line,
            f"the header has {counted(len(names), 'name')}, but the rows have {usual} cells. "
            f"Name every column, and put quotes around a value that holds {quoted(delimiter)}.",
        )
    if len(names) == width and (has_file_column or width <= 2):
        return names
    lacks_file_column = len(names) == width - 1 and fold(names[0]) not in IMAGE_NAMES
    if lacks_file_column and (width > 2 or delimiter is None):
        return ["", *names]  # as in CelebA's lists
    if width > 2 and len(names) > 1:
        raise file.error(
            line,
            f"the header has {counted(len(names), 'name')}, "
            f"but the rows have a file name and {counted(width - 1, 'value')}.",
        )
    if not names[0].startswith("sep="):
        log.warning(f"{file.where(line)}: {quoted(' '.join(names))} is taken for a title.")
    return None


def _names_files(name: str) -> bool:
    return fold(name) in IMAGE_NAMES or bool(re.search("file|image|img|path|photo", fold(name)))
