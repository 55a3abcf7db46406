"""How a text file is laid out as a table, and the strict parser that reads every line by that.

A line that holds something is the header, a row, or skipped under a reason that is printed.
"""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, islice

from beam_pipeline.core import limits
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.core.names import ANY_IMAGE_EXTENSIONS, looks_like_image
from beam_pipeline.sources.detect.image_folder import ImageTest, folders_near
from beam_pipeline.sources.formats.table.cells import is_number
from beam_pipeline.sources.text.byte_ranges import cut
from beam_pipeline.sources.text.sheets import Cells, Sheet
from beam_pipeline.sources.text.text_file import TextFile

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
PATH_THEN_VALUES = re.compile(
    rf"""(.*?(?:{"|".join(map(re.escape, ANY_IMAGE_EXTENSIONS))})["']?)(?:\s+(.*))?""",
    re.IGNORECASE,
)
COMMENT_MARKS = ("#", "```")
TOTALS = ("total", "totals", "total:", "grand total")  # a spreadsheet's last row
_ODD_STARTS = frozenset("#`TtGg")  # of the two above, so that other lines cost one look
_SAMPLE = 1000

csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_CHARS))


@dataclass(frozen=True)
class TableSpec:
    file: TextFile
    delimiter: str | None  # None: a path, and then values, separated by spaces
    width: int
    header: list[str] | None
    header_line: int  # 0 for none
    start: int  # the line of the first row
    count: tuple[int, int] | None  # the line that announces the number of rows, and that number
    is_image: ImageTest
    skipped: dict[int, str]  # what each line was taken for; `rows` adds those below `start`
    short_paths: bool = False  # in a list, whether spare words belong to the label, not the path

    @property
    def names(self) -> list[str]:
        """Without a header, columns go by their number."""
        return self.header or [str(number) for number in range(1, self.width + 1)]

    @cached_property
    def sample(self) -> list[list[str]]:
        return [cells for _, cells in islice(self.rows(), _SAMPLE)]

    @cached_property
    def parts(self) -> list[TextFile]:
        return [] if isinstance(self.file, Sheet) else cut(self.file, self.delimiter)

    @property
    def is_of_objects(self) -> bool:
        """Whether its header is its rows' keys."""
        return bool(self.header) and not self.header_line

    @property
    def folders(self) -> list[str]:
        """The usual places of its images."""
        is_joined = isinstance(self.file, Sheet) and self.file.members
        return [self.file.path] if is_joined else folders_near(self.file.path)

    def within(self, part: TextFile) -> "TableSpec":
        return replace(self, file=part, skipped={})

    def rows(self) -> Iterator[Cells]:
        """Each row, with exactly `width` cells."""
        return self._spaced_rows() if self.delimiter is None else self._delimited_rows()

    def spaced_lines(self) -> Iterator[tuple[int, str]]:
        """The rows of a list, whole."""
        for number, line in self.file.lines():
            if number >= self.start and not (
                line[0] in _ODD_STARTS and self._skips(number, split_line(line, self.width))
            ):
                yield number, line

    def check_count(self, rows: int) -> None:
        if self.count and self.count[1] != rows:
            log.warning(
                f"{self.file.where(self.count[0])} announces {counted(self.count[1], 'row')}, "
                f"but the file has {rows:,}. It may be cut short."
            )

    def reading(self) -> list[str]:
        """Complete once all rows have been read."""
        separator = (DELIMITERS | {" ": "spaces"}).get(self.delimiter or " ", self.delimiter)
        header = f"the header on line {self.header_line}" if self.header else "no header"
        if isinstance(self.file, Sheet):
            first = f"Read from {self.file.kind}" + f", with {header}" * (not self.is_of_objects)
            return [f"{first}.", *self.file.notes, *self.skipped_lines()]
        return [f"Separated by {separator}, with {header}.", *self.skipped_lines()]

    def skipped_lines(self) -> list[str]:
        by_reason = defaultdict(list)
        for number, reason in sorted(self.skipped.items()):
            by_reason[reason].append(number)
        return [f"Skipped as {reason}: {_spans(lines)}." for reason, lines in by_reason.items()]

    def _skips(self, number: int, cells: list[str]) -> bool:
        """Whatever a line looks like, it is a row if it names an image."""
        is_whole = self.delimiter is not None and len(cells) > 1
        if cells[0].startswith(COMMENT_MARKS) and not is_whole:
            reason = "a comment"
        elif cells[0].lower() in TOTALS:
            reason = "a total"
        else:
            return False
        if not any(map(self.is_image, cells)):
            self.skipped[number] = reason
        return number in self.skipped

    def _spaced_rows(self) -> Iterator[Cells]:
        width, header = self.width, self.header
        for number, line in self.spaced_lines():
            cells = line.split()
            if header and cells[-1] == header[-1] and cells == [name for name in header if name]:
                self.skipped[number] = "the header again"
                continue
            if len(cells) != width or width == 1 or "." in cells[1]:
                cells = line.split(None, width - 1) if self.short_paths else split_line(line, width)
                if len(cells) == 1 and width == 2:
                    cells.append("")
                if len(cells) != width:
                    found = counted(len(cells) - 1, "value")
                    raise self.file.error(
                        number, f"{quoted(cells[0])} has {found}, but needs {width - 1}."
                    )
            yield number, cells

    def _delimited_rows(self) -> Iterator[Cells]:
        for number, cells in delimited_cells(self.file, self.delimiter or ",", strict=True):
            if number < self.start or (cells[0][:1] in _ODD_STARTS and self._skips(number, cells)):
                continue
            if len(cells) > self.width:
                raise self.file.error(
                    number,
                    f"the row has {len(cells)} cells, but the table has {self.width} columns. "
                    f"Put quotes around a value that holds {quoted(self.delimiter)}.",
                )
            cells += [""] * (self.width - len(cells))
            if cells == self.header:  # files that were glued together repeat it
                self.skipped[number] = "the header again"
            else:
                yield number, cells


def _spans(lines: list[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(lines), lambda at: at[1] - at[0])]
    spans = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return f"line{'s' * (len(lines) > 1)} {listed(spans, 100)}"


def usual(widths: list[int]) -> int:
    """The commonest. Of equals it is the last, since titles come first."""
    return Counter(reversed(widths)).most_common(1)[0][0]


def split_line(line: str, width: int) -> list[str]:
    """A path may hold spaces, and so may a class name: the path's extension tells them apart."""
    if match := PATH_THEN_VALUES.fullmatch(line):
        values = (match[2] or "").split()
        is_name = width <= 2 and not all(map(is_number, values))
        return [match[1], *([match[2]] if is_name else values)]
    return line.rsplit(None, width - 1)


def delimited_cells(file: TextFile, delimiter: str, strict: bool) -> Iterator[Cells]:
    """The rows that hold something, stripped, and without empty cells at their end."""
    if isinstance(file, Sheet):
        yield from file.cells()
        return
    reader = csv.reader(file.raw_lines(), delimiter=delimiter, skipinitialspace=True)
    line = first = file.first_line
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            after = first + reader.line_num
            if strict and after > line + 1 and _swallowed_rows(cells, delimiter):
                raise file.error(line, "a quote is opened here and not closed.")
            if cells:
                yield line, cells
            line = after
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
