"""Tables that are no text, but come as cells: a workbook's first sheet, and JSON's objects."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, printable, quoted
from beam_pipeline.sources.text.text_file import TextFile, first_text, is_workbook
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

Cells = tuple[int, list[str]]  # a line's number and its cells
LINES_OF_A_FILE = 10**12  # where a sheet joins files, each one's lines start at a multiple


class Typed(str):
    """A cell whose file gives its type, so that the text "7" is no number."""

    value: Any


def cell_of(value: Any) -> str:
    if value is None or value != value:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    (cell := Typed(text.strip())).value = value
    return cell


def list_in(cell: str) -> list[Any] | None:
    """Of a cell that holds a list, as JSON or Python writes one."""
    if isinstance(cell, Typed) or not (cell.startswith("[") and cell.endswith("]")):
        value = getattr(cell, "value", None)
    else:
        value = _parsed(cell)
    return value if isinstance(value, list) else None


def _parsed(text: str) -> Any:
    from ast import literal_eval

    for parse in (json.loads, literal_eval):
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


@dataclass(frozen=True, kw_only=True)
class Sheet(TextFile):
    every: Callable[[], Iterator[Cells]]
    kind: str  # for the reading
    notes: Sequence[str] = ()
    members: Sequence[str] = ()  # the files that it joins, below `path`
    unit: str = "line"  # of those

    def cells(self) -> Iterator[Cells]:
        """The rows that hold something, without empty cells at their end."""
        for line, cells in self.every():
            if any(cells):
                yield line, cells[: max(at for at, cell in enumerate(cells) if cell) + 1]

    def lines(self) -> Iterator[tuple[int, str]]:
        return ((line, "\t".join(cells)) for line, cells in self.cells())

    def where(self, line: int) -> str:
        if not self.members:
            return super().where(line)
        member, line = divmod(line, LINES_OF_A_FILE)
        return f"{self.name}/{printable(self.members[member])}, {self.unit} {line}"

    def problem(self, line: int, message: str) -> str:
        if not self.members:
            return super().problem(line, message)
        return f"{self.where(line).removeprefix(f'{self.name}/')}: {message}"


def open_labels_file(path: str, encoding: str | None) -> TextFile:
    store = input_store(path)
    is_one = store.info(path) and is_workbook(store.read(path, 4096))
    return _first_sheet(path) if is_one else first_text(path, encoding)


def _first_sheet(path: str) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(input_store(path).read(path)))
        grid = book.get_sheet_by_index(0).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise UsageError(
            printable(f"{paths.shown(path)} cannot be read as a workbook: {error}. Save it as CSV.")
        ) from None
    rows = [(line, list(map(_sheet_cell, row))) for line, row in enumerate(grid, 1)]
    first, *others = book.sheet_names
    notes = [f"Not used: the sheets {listed(others)}."] if others else []
    return Sheet(
        path, "latin-1", every=rows.__iter__, kind=f"the sheet {quoted(first)}", notes=notes
    )


def _sheet_cell(value: Any) -> str:
    """People type numbers as text, so cells are typed by their look, as a CSV's are."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return str(int(value) if is_whole else value).strip()
