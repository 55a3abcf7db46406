"""Tables that arrive as cells and not as text: a workbook's sheet, JSON objects, Parquet rows."""

import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, printable, quoted
from beam_pipeline.sources.text.text_file import TextFile, is_workbook, open_text_file
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

Cells = tuple[int, list[str]]  # a line's number and its cells

# Where a sheet joins several files, line n of file k has the number k * LINES_OF_A_FILE + n.
LINES_OF_A_FILE = 10**12


class Typed(str):
    """A cell that keeps the value which its file gave, so that the text "7" is not a number."""

    value: Any


class Untyped(str):
    """A value that its file gave as bare text. As in a CSV file, its look decides its type."""

    __slots__ = ()


def cell_of(value: Any) -> str:
    """Returns the cell for a value: its text, or else its JSON. None and NaN give ""."""
    if value is None or value != value:
        return ""
    if isinstance(value, Untyped):
        return str(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    cell = Typed(text.strip())
    cell.value = value
    return cell


def list_in(cell: str) -> list[Any] | None:
    """Returns the list that a cell holds, as JSON or Python writes one, or else None."""
    if isinstance(cell, Typed):
        value = cell.value
    elif cell.startswith("[") and cell.endswith("]"):
        value = _parse_literal(cell)
    else:
        return None
    return value if isinstance(value, list) else None


def _parse_literal(text: str) -> Any:
    from ast import literal_eval

    for parse in (json.loads, literal_eval):
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


@dataclass(frozen=True, kw_only=True)
class Sheet(TextFile):
    """A table that is already split into cells. It stands in for a table's text file."""

    kind: str  # what the source summary calls it
    notes: Sequence[str] = ()  # further lines for the source summary
    members: Sequence[str] = ()  # the files that it joins, below `path`
    unit: str = "line"  # what messages call a row of those files
    splits: Sequence[str] = ()  # the split of each of those files, if they are splits

    def split_of(self, line: int) -> str | None:
        """Returns the split that a line has by its file, if any."""
        return self.splits[line // LINES_OF_A_FILE] if self.splits else None

    def all_rows(self) -> Iterator[Cells]:
        """Yields every row, including the empty ones."""
        raise NotImplementedError

    def cells(self) -> Iterator[Cells]:
        """Yields the rows that hold something, without the empty cells at their end."""
        for line, cells in self.all_rows():
            width = len(cells)
            while width and not cells[width - 1]:
                width -= 1
            if width:
                yield line, cells[:width]

    def lines(self) -> Iterator[tuple[int, str]]:
        return ((line, "\t".join(cells)) for line, cells in self.cells())

    def where(self, line: int) -> str:
        if not self.members:
            return super().where(line)
        return f"{self.name}/{self._where_in_member(line)}"

    def problem(self, line: int, message: str) -> str:
        if not self.members:
            return super().problem(line, message)
        return f"{self._where_in_member(line)}: {message}"

    def _where_in_member(self, line: int) -> str:
        member, line_in_member = divmod(line, LINES_OF_A_FILE)
        return f"{printable(self.members[member])}, {self.unit} {line_in_member}"


@dataclass(frozen=True, kw_only=True)
class _WorkbookSheet(Sheet):
    rows: Sequence[Cells]

    def all_rows(self) -> Iterator[Cells]:
        return iter(self.rows)


def open_labels_file(path: str, encoding: str | None) -> TextFile:
    """Opens a label file: a workbook as its first sheet, and anything else as text."""
    store = input_store(path)
    if store.info(path) and is_workbook(store.read(path, 4096)):
        return _first_sheet(path)
    return open_text_file(path, encoding)


def _first_sheet(path: str) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(input_store(path).read(path)))
        grid = book.get_sheet_by_index(0).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise UsageError(
            printable(f"{paths.shown(path)} cannot be read as a workbook: {error}. Save it as CSV.")
        ) from None
    rows = [(line, list(map(_workbook_cell, row))) for line, row in enumerate(grid, 1)]
    first, *others = book.sheet_names
    notes = [f"Not used: the sheets {listed(others)}."] if others else []
    kind = f"the sheet {quoted(first)}"
    return _WorkbookSheet(path, "latin-1", rows=rows, kind=kind, notes=notes)


def _workbook_cell(value: Any) -> str:
    """Returns a cell as bare text, as in a CSV file, because people type numbers as text."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return str(int(value) if is_whole else value).strip()
