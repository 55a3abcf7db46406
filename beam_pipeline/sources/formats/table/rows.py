"""Turns a table's cells into rows, once it is known what its columns are for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.fields import rows
from beam_pipeline.sources.formats.table import label_cells
from beam_pipeline.sources.formats.table.annotation_columns import Extras
from beam_pipeline.sources.formats.table.cells import path_text
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.formats.table.fast_attributes import flag_grid_of
from beam_pipeline.sources.formats.table.fast_columns import Grid, grid_of
from beam_pipeline.sources.formats.table.spec import TableSpec
from beam_pipeline.sources.formats.table.tags import tag_reader
from beam_pipeline.sources.options import LabelOptions

Reader: TypeAlias = Callable[[int, list[str]], Any]  # of a line's number and its cells


@dataclass
class TableRows:
    columns: TableColumns
    options: LabelOptions
    image: int
    labels: list[int]
    label_type: str | None
    split: int | None
    extras: Extras

    def __getstate__(self) -> dict[str, Any]:
        """Each process makes its own readers."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def of(self, table: TableSpec) -> Iterator[rows.Row]:
        """`table` is the whole, or a part."""
        read_label, read_split, image = self._read_label, self._read_split, self.image
        read_extras = self.extras.read if self.extras else None
        for line, cells in table.rows():
            filename, split = path_text(cells[image]), None
            try:
                split = read_split(line, cells)
                if not filename:
                    raise Rejected("the file name is empty")
                found = read_extras(cells) if read_extras else None
                yield rows.Row(filename, read_label(line, cells), split, None, found)
            except Rejected as reason:
                yield rows.Row(filename, None, split, table.file.problem(line, str(reason)))

    def at_once(self, part: TableSpec) -> rows.RowBatch | None:
        """The same rows, checked. None if any has a flaw, which needs its line's number."""
        read_label, read_split = self._read_label, self._read_split
        if self.extras or self.label_type == "tags":
            return None
        if columns := self._of_flags(part):
            return columns
        if self.label_type == "number" or (grid := grid_of(part)) is None:
            return None
        if "" in (names := grid.column(self.image)):
            return None
        labels: list[Any] = [None] * len(names)
        splits: list[Any] = [None] * len(names)
        try:
            if isinstance(read_label, label_cells.AttributeReader):
                labels = read_label.at_once(grid)
            elif self.labels:
                labels = self._each(read_label, grid, self.labels[0])
            if self.split is not None:
                splits = self._each(read_split, grid, self.split)
        except (Rejected, UsageError):
            return None
        return rows.RowBatch(_paths(names), labels, splits)

    def _of_flags(self, part: TableSpec) -> rows.RowBatch | None:
        read = self._read_label
        if (
            not isinstance(read, label_cells.AttributeReader)
            or self.image
            or self.split is not None
        ):
            return None
        if (grid := flag_grid_of(part)) is None:
            return None
        if (digits := read.of_flags(grid)) is None:
            return None
        return rows.RowBatch(_paths(grid.names), digits, [None] * len(digits))

    def _each(self, read: Reader, grid: Grid, column: int) -> list[Any]:
        """A reader that looks at one column needs to see each of its values only once."""
        cells, width = grid.raw(column), self.columns.table.width
        values = {cell: read(0, [cell.strip()] * width) for cell in set(cells)}
        return list(map(values.__getitem__, cells))

    @cached_property
    def _read_split(self) -> Reader:
        return self.columns.split_reader(self.split)

    @cached_property
    def _read_label(self) -> Reader:
        columns, labels = self.columns, self.labels
        if self.label_type is None:
            return lambda line, cells: None
        if self.label_type == "attributes":
            return label_cells.AttributeReader(columns, labels)
        if self.label_type == "tags":
            return tag_reader(columns, labels[0])
        if self.label_type == "class":
            return label_cells.class_reader(columns, labels[0], self.options)
        read = label_cells.number_reader(columns, labels, self.options)

        def targets(line: int, cells: list[str]) -> list[float]:
            for column in labels:
                label_cells.check_present(columns.table, cells, column)
            return read(line, cells)

        return targets


def _paths(names: list[str]) -> list[str]:
    text = "".join(names)
    return list(map(path_text, names)) if any(mark in text for mark in "\"'\\") else names
