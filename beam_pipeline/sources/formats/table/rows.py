"""Turns a table's cells into rows, once it is known what its columns are for."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeAlias

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import Row
from beam_pipeline.sources.formats.table import label_cells
from beam_pipeline.sources.formats.table.annotation_columns import AnnotationColumns
from beam_pipeline.sources.formats.table.block_sheet import BlockSheet
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.formats.table.conditions import TableConditions
from beam_pipeline.sources.formats.table.fast_attributes import flag_grid_of
from beam_pipeline.sources.formats.table.fast_columns import Grid, grid_of
from beam_pipeline.sources.formats.table.group_cells import are_plain_numbers, read_groups
from beam_pipeline.sources.formats.table.spec import TableSpec
from beam_pipeline.sources.formats.table.tags import tag_reader
from beam_pipeline.sources.options import GROUP, LabelOptions
from beam_pipeline.sources.text.cells import path_text

CellReader: TypeAlias = Callable[[int, list[str]], Any]  # takes a line's number and its cells


@dataclass
class TableRows:
    """Reads a table's rows: one by one, or in the common cases a whole column at a time."""

    columns: TableColumns
    options: LabelOptions
    image_column: int
    label_columns: list[int]
    label_type: str | None
    split_column: int | None
    extras: AnnotationColumns
    conditions: TableConditions

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the cached readers, which are closures. Each process makes its own."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def one_by_one(self, table: TableSpec) -> Iterator[Row]:
        """Yields the rows of a partition, or of the whole table, for a caller that merges none."""
        if self.extras.run_lengths and self.extras.run_lengths.repeats_images:
            raise UsageError(
                f"{self.columns.file} has several rows of run lengths for one image, which is "
                "supported only in text tables, workbooks and JSON Lines."
            )
        return self.unmerged(table)

    def unmerged(self, table: TableSpec) -> Iterator[Row]:
        """Yields a row for each line of the table, even if several belong to one image."""
        runs = self.extras.run_lengths
        read_label, read_split, image = self._read_label, self._read_split, self.image_column
        read_extras = self.extras.read if self.extras else None
        compare = self.conditions.problem_of if self.conditions else None
        for line, cells in table.rows():
            filename = path_text(runs.filename(cells[image]) if runs else cells[image])
            split = None
            if compare and (mark := compare(cells)):
                with suppress(Rejected, UsageError):
                    split = read_split(line, cells)
                yield Row(filename, None, split, mark)
                continue
            try:
                split = read_split(line, cells)
                if not filename:
                    raise Rejected("the file name is empty")
                annotations = read_extras(cells) if read_extras else None
                yield Row(filename, read_label(line, cells), split, None, annotations)
            except Rejected as reason:
                yield Row(filename, None, split, table.file.problem(line, str(reason)))

    def read_columns(self, part: TableSpec) -> RowBatch | None:
        """Returns the same rows of a partition, already checked, and much faster.

        Returns None for the rarer kinds of label, for --where, and if any row has a flaw, since the
        message needs that row's line number.
        """
        read_label, read_split = self._read_label, self._read_split
        kept = self.extras.kept
        group_column = kept.only_group_column if kept else None
        has_extras = self.extras.annotated or (kept and group_column is None)
        if has_extras or self.options.where or self.label_type in ("tags", "number"):
            return None
        if isinstance(part.file, BlockSheet):
            grid = part.file.grid()
        elif group_column is None and (rows := self._attribute_list_at_once(part)):
            return rows
        else:
            grid = grid_of(part)
        if grid is None:
            return None
        names = grid.column(self.image_column)
        if "" in names:
            return None
        labels: list[Any] = [None] * len(names)
        splits: list[Any] = [None] * len(names)
        try:
            if isinstance(read_label, label_cells.AttributeReader):
                labels = read_label.read_grid(grid)
            elif self.label_columns:
                labels = self._read_column(read_label, grid, self.label_columns[0])
            if self.split_column is not None:
                splits = self._read_column(read_split, grid, self.split_column)
        except (Rejected, UsageError):
            return None
        rows = RowBatch(_as_paths(names), labels, splits)
        if kept and group_column is not None:
            cells = grid.column(group_column)
            is_text = kept.types[GROUP] is str
            if isinstance(part.file, BlockSheet) and not (is_text or are_plain_numbers(cells)):
                return None  # a block's grid has the texts of its values, but not their types
            is_update = self.options.dataset is not None
            value_of = partial(kept.value_of, group_column)
            rows.groups, rows.group_numbers = read_groups(cells, value_of, is_update)
        return rows

    def _attribute_list_at_once(self, part: TableSpec) -> RowBatch | None:
        """Returns the rows of a list like CelebA's, whose lines are a name and then flags."""
        reader = self._read_label
        if not isinstance(reader, label_cells.AttributeReader):
            return None
        if self.image_column != 0 or self.split_column is not None:
            return None
        if (grid := flag_grid_of(part)) is None:
            return None
        if (digits := reader.read_flag_grid(grid)) is None:
            return None
        return RowBatch(_as_paths(grid.names), digits, [None] * len(digits))

    def _read_column(self, read: CellReader, grid: Grid, column: int) -> list[Any]:
        """Applies a reader that looks at only this column, once for each distinct cell."""
        cells, width = grid.raw(column), self.columns.table.width
        values = {cell: read(0, [cell.strip()] * width) for cell in set(cells)}
        return list(map(values.__getitem__, cells))

    @cached_property
    def _read_split(self) -> CellReader:
        return self.columns.split_reader(self.split_column)

    @cached_property
    def _read_label(self) -> CellReader:
        columns, label_columns = self.columns, self.label_columns
        if self.label_type is None:
            return lambda line, cells: None
        if self.label_type == "attributes":
            return label_cells.AttributeReader(columns, label_columns)
        if self.label_type == "tags":
            return tag_reader(columns, label_columns[0])
        if self.label_type == "class":
            return label_cells.class_reader(columns, label_columns[0], self.options)
        read_numbers = label_cells.number_reader(columns, label_columns, self.options)

        def read_targets(line: int, cells: list[str]) -> list[float]:
            for column in label_columns:
                label_cells.check_present(columns.table, cells, column)
            return read_numbers(line, cells)

        return read_targets


def _as_paths(names: list[str]) -> list[str]:
    """Applies `path_text` to each name, unless one search shows that it would change none."""
    text = "".join(names)
    if any(mark in text for mark in "\"'\\"):
        return list(map(path_text, names))
    return names
