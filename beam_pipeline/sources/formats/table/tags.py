"""Reads a cell as several names."""

from collections.abc import Callable

from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.formats.table.label_cells import check_present
from beam_pipeline.sources.text.sheets import list_in

_SEPARATORS = {"|": "bars", ";": "semicolons", ",": "commas"}


def _separator(columns: TableColumns, column: int) -> str | None:
    """Names may hold spaces, so those separate only where nothing else does."""
    plain = [cell for cell in columns.whole(column) if list_in(cell) is None]
    return next((mark for mark in _SEPARATORS if any(mark in cell for cell in plain)), None)


def tag_reading(columns: TableColumns, column: int) -> str:
    if all(list_in(cell) is not None for cell in columns.whole(column)):
        return "Each row has a list of tags."
    marks = _SEPARATORS.get(_separator(columns, column) or "", "spaces")
    return f"Tags are separated by {marks}, and an empty cell has none."


def tag_reader(columns: TableColumns, column: int) -> Callable[[int, list[str]], list[str]]:
    separator = _separator(columns, column)

    def read(line: int, cells: list[str]) -> list[str]:
        if cell := cells[column]:
            check_present(columns.table, cells, column)
        items = cell.split(separator) if (values := list_in(cell)) is None else values
        if not all(isinstance(item, str | int) for item in items):
            raise columns.table.file.error(line, "a tag is neither a name nor a whole number.")
        return [tag for item in items if (tag := str(item).strip())]

    return read
