"""Reads a cell as tags: several class names, written as a list or with a separator between them."""

from collections.abc import Callable

from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.formats.table.label_cells import check_present
from beam_pipeline.sources.text.sheets import list_in

_SEPARATORS = {"|": "bars", ";": "semicolons", ",": "commas"}  # in order of preference


def _detect_separator(columns: TableColumns, column: int) -> str | None:
    """Returns the mark between a column's tags, or None for spaces.

    A tag may hold spaces, so those separate tags only where nothing else does.
    """
    text_cells = [cell for cell in columns.whole(column) if list_in(cell) is None]
    for separator in _SEPARATORS:
        if any(separator in cell for cell in text_cells):
            return separator
    return None


def describe_tags(columns: TableColumns, column: int) -> str:
    """Returns the line of the source summary that says how a column's tags are read."""
    if all(list_in(cell) is not None for cell in columns.whole(column)):
        return "Each row has a list of tags."
    separator = _detect_separator(columns, column)
    separator_name = _SEPARATORS[separator] if separator else "spaces"
    return f"Tags are separated by {separator_name}, and an empty cell has none."


def tag_reader(columns: TableColumns, column: int) -> Callable[[int, list[str]], list[str]]:
    """Returns a function that reads a row's tags, given its line's number and its cells."""
    separator = _detect_separator(columns, column)

    def read(line: int, cells: list[str]) -> list[str]:
        cell = cells[column]
        if cell:  # an empty cell has no tags, whereas one such as `N/A` has unknown ones
            check_present(columns.table, cells, column)
        items = list_in(cell)
        if items is None:
            items = cell.split(separator)
        if not all(isinstance(item, str | int) for item in items):
            raise columns.table.file.error(line, "a tag is neither a name nor a whole number.")
        tags = [str(item).strip() for item in items]
        return list(filter(None, tags))

    return read
