"""Describes how a file is laid out as a table, and parses every line strictly by that layout.

Each line that holds something is the header or a row, or is skipped for a reason that is printed.
"""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from beam_pipeline.core import limits
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.core.names import ANY_IMAGE_EXTENSIONS, looks_like_image
from beam_pipeline.core.vocabulary import fold, words_of
from beam_pipeline.sources.detect.image_cells import ImageTest
from beam_pipeline.sources.detect.nearby_folders import folders_near
from beam_pipeline.sources.text.byte_ranges import cut_into_spans
from beam_pipeline.sources.text.cells import is_number
from beam_pipeline.sources.text.sheets import Cells, Sheet
from beam_pipeline.sources.text.text_file import TextFile

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}
PATH_THEN_VALUES = re.compile(
    rf"""(.*?(?:{"|".join(map(re.escape, ANY_IMAGE_EXTENSIONS))})["']?)(?:\s+(.*))?""",
    re.IGNORECASE,
)
RUN_LENGTH_NAMES = ("encodedpixels", "rle", "rles", "rlemask", "maskrle", "runlength", "runlengths")
COMMENT_MARKS = ("#", "```")
TOTALS = ("total", "totals", "total:", "grand total")  # a spreadsheet's last row
# The first letters of comments and totals, so that any other line costs only one test.
_SKIPPABLE_STARTS = frozenset("#`TtGg")
_SAMPLE_ROWS = 1000

SkippedLines = dict[int, str]  # by its number, what each line was taken for

csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_CHARS))


@dataclass(frozen=True)
class TableSpec:
    """A table's file and its layout, as `sniff` or `table_of_blocks` found it."""

    file: TextFile
    delimiter: str | None  # None: a path, and then values, separated by spaces
    width: int
    header: list[str] | None
    header_line: int  # 0 for none
    start: int  # the line of the first row
    count: tuple[int, int] | None  # the line that announces the number of rows, and that number
    is_image: ImageTest
    skipped: SkippedLines  # `rows` adds those below `start` as it meets them
    short_paths: bool = False  # in a list, whether spare words belong to the label, not the path

    @property
    def names(self) -> list[str]:
        """The columns' names. Without a header, those are their numbers."""
        return self.header or [str(number) for number in range(1, self.width + 1)]

    @cached_property
    def sample(self) -> list[list[str]]:
        """The cells of the first rows."""
        return [cells for _, cells in islice(self.rows(), _SAMPLE_ROWS)]

    @cached_property
    def parts(self) -> list[TextFile]:
        """The byte ranges of a text file that can be parsed separately."""
        return [] if isinstance(self.file, Sheet) else cut_into_spans(self.file, self.delimiter)

    @property
    def is_of_objects(self) -> bool:
        """Whether its rows are objects, as in JSON Lines, whose keys are its header."""
        return bool(self.header) and not self.header_line

    @property
    def folders(self) -> list[str]:
        """The folders where its images usually are, likeliest first."""
        is_joined = isinstance(self.file, Sheet) and self.file.members
        return [self.file.path] if is_joined else folders_near(self.file.path)

    def within(self, part: TextFile) -> "TableSpec":
        """Returns the same layout for a part of the file, with its own record of skipped lines."""
        return replace(self, file=part, skipped={})

    def rows(self) -> Iterator[Cells]:
        """Yields each row's line number, and exactly `width` cells."""
        return self._spaced_rows() if self.delimiter is None else self._delimited_rows()

    def spaced_lines(self) -> Iterator[tuple[int, str]]:
        """Yields the rows of a space-separated list as whole lines."""
        for number, line in self.file.lines():
            if number >= self.start and not (
                line[0] in _SKIPPABLE_STARTS and self._skips(number, split_line(line, self.width))
            ):
                yield number, line

    def check_count(self, rows: int) -> None:
        """Warns if the file announces another number of rows than it has."""
        if self.count is None:
            return
        line, announced = self.count
        if announced != rows:
            log.warning(
                f"{self.file.where(line)} announces {counted(announced, 'row')}, "
                f"but the file has {rows:,}. It may be cut short."
            )

    def summary_lines(self) -> list[str]:
        """Returns lines for the source summary. They are complete once all rows have been read."""
        header = f"the header on line {self.header_line}" if self.header else "no header"
        if isinstance(self.file, Sheet) and self.file.splits:
            return [f"Read from {self.file.kind}."]
        if isinstance(self.file, Sheet):
            origin = self.file.kind if self.is_of_objects else f"{self.file.kind}, with {header}"
            return [f"Read from {origin}.", *self.file.notes, *self.skipped_lines()]
        separator = (DELIMITERS | {" ": "spaces"}).get(self.delimiter or " ", self.delimiter)
        return [f"Separated by {separator}, with {header}.", *self.skipped_lines()]

    def skipped_lines(self) -> list[str]:
        """Returns a line of the source summary for each reason why lines were skipped."""
        by_reason = defaultdict(list)
        for number, reason in sorted(self.skipped.items()):
            by_reason[reason].append(number)
        return [f"Skipped as {reason}: {_spans(lines)}." for reason, lines in by_reason.items()]

    def _skips(self, number: int, cells: list[str]) -> bool:
        """Returns whether a line is a comment or a total, and notes it if so.

        Whatever a line looks like, it is a row if it names an image.
        """
        has_several_cells = self.delimiter is not None and len(cells) > 1
        if cells[0].startswith(COMMENT_MARKS) and not has_several_cells:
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
            # A plain split is right for most lines. The others may have spaces in their path.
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
            if number < self.start or (
                cells[0][:1] in _SKIPPABLE_STARTS and self._skips(number, cells)
            ):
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
    """Returns rising line numbers as text, such as `lines 1-3, 7`."""
    runs: list[list[int]] = []
    for line in lines:
        if runs and runs[-1][-1] == line - 1:
            runs[-1].append(line)
        else:
            runs.append([line])
    spans = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    noun = "lines" if len(lines) > 1 else "line"
    return f"{noun} {listed(spans, 100)}"


def is_run_length_name(name: str) -> bool:
    """Returns whether a column's name says that it holds run lengths, as `EncodedPixels` does."""
    return "rle" in words_of(name) or fold(name) in RUN_LENGTH_NAMES


def may_start_skipped_line(first_cells: Iterable[str]) -> bool:
    """Returns whether any of these first cells of rows may be that of a comment or a total."""
    return any(cell.startswith(COMMENT_MARKS) or cell.lower() in TOTALS for cell in first_cells)


def commonest_width(widths: list[int]) -> int:
    """Returns the commonest width. Among equals it is the last, since titles come first."""
    return Counter(reversed(widths)).most_common(1)[0][0]


def split_line(line: str, width: int) -> list[str]:
    """Splits a line of a space-separated list into its path and its values.

    A path may hold spaces, and so may a class name. The path's extension shows where it ends.
    """
    if match := PATH_THEN_VALUES.fullmatch(line):
        path, rest = match.groups("")
        values = rest.split()
        is_class_name = width <= 2 and not all(map(is_number, values))
        return [path, rest] if is_class_name else [path, *values]
    return line.rsplit(None, width - 1)


def delimited_cells(file: TextFile, delimiter: str, strict: bool) -> Iterator[Cells]:
    """Yields the rows that hold something, stripped, and without the empty cells at their end.

    A quote that is left open raises UsageError if `strict`, and is tolerated otherwise.
    """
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
            next_line = first + reader.line_num
            if strict and next_line > line + 1 and _swallowed_rows(cells, delimiter):
                raise file.error(line, "a quote is opened here and not closed.")
            if cells:
                yield line, cells
            line = next_line
    except csv.Error as error:
        if strict:
            raise file.error(line, f"{error}. A quote may be left open.") from None


def _swallowed_rows(cells: list[str], delimiter: str) -> bool:
    """Returns whether a quoted cell of several lines holds what look like further rows."""
    tails = [cell.partition("\n")[2] for cell in cells if "\n" in cell]
    parts = (part for tail in tails for part in re.split(f"[\n{re.escape(delimiter)}]", tail))
    if any(looks_like_image(part.strip('" ')) for part in parts):
        return True
    further_lines = cells[-1].split("\n")[1:]
    return bool(further_lines) and all(delimiter in line for line in further_lines)
