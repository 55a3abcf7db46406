"""Scans one Parquet file: reads its label columns, and registers where its images are."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.core.system import shell
from beam_pipeline.records.digests import file_digest
from beam_pipeline.sources.formats.parquet.image_column import ImageColumnScanner
from beam_pipeline.sources.formats.parquet.opening import open_parquet
from beam_pipeline.sources.formats.parquet.schema import class_names
from beam_pipeline.sources.formats.table.blocks import (
    Block,
    BlockSummary,
    pickled,
    summarize_block,
)
from beam_pipeline.sources.packed.files import pattern_of_series
from beam_pipeline.sources.packed.scan_results import BLOCK_ROWS, MOST_COUNTED_VALUES, ScannedFile
from beam_pipeline.sources.text.sheets import LINES_OF_A_FILE
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.index import ArchiveIndex
from beam_pipeline.storage.archives.mounts import Mounts, size_of
from beam_pipeline.storage.archives.parquet_pages import batches_of

_BLOCK_BYTES = 8 << 20  # of labels, as Arrow holds them
_NO_CLASS = -1  # as Hugging Face marks a row without a label


@dataclass(frozen=True)
class ColumnLayout:
    """The columns of a source's first file, and their roles. Every file must have the same."""

    first_file: str  # as messages name it
    columns: Sequence[str]
    classes_digest: int  # stands for the names of the classes, which may be many
    image: str | None
    mask: str | None
    unread: Sequence[str]  # the other columns of bytes

    @property
    def image_columns(self) -> list[str]:
        return [column for column in (self.image, self.mask) if column]

    @property
    def label_columns(self) -> list[str]:
        others = {*self.unread, *self.image_columns}
        return [column for column in self.columns if column not in others]


@dataclass
class FileSummary:
    """What opening the source needs to know of one file."""

    blocks: list[BlockSummary] = field(default_factory=list)
    has_embedded: bool = False  # whether it holds the bytes of any image or mask
    has_paths: bool = False  # whether an image or a mask is only a path
    list_columns: set[str] = field(default_factory=set)  # those that hold lists of classes


def digest_of_classes(names: Mapping[str, Sequence[str]]) -> int:
    return file_digest(json.dumps(names, sort_keys=True).encode())


def scan_file(
    mounts: Mounts, path: str, name: str, number: int, layout: ColumnLayout
) -> ScannedFile[FileSummary]:
    """Scans the source's file of this `name` and `number`, and mounts it as a folder of images."""
    summary = FileSummary()
    has_images = bool(layout.image_columns)
    blocks = []
    with ExitStack() as stack:
        file, container = stack.enter_context(open_parquet(path, skips_images=has_images))
        names = class_names(file)
        _check_layout(path, file.schema_arrow.names, names, layout)

        spool = None
        if container.path != path and has_images:  # the file is within an archive
            spool = stack.enter_context(mounts.spool(path, container, size_of(path)))
        scanners = {}
        for column in layout.image_columns:
            # With a handle of its own, each column is read forwards, which a deflated zip needs.
            own_file, _ = stack.enter_context(open_parquet(path))
            cells = container._replace(parquet_column=column)
            is_mask = column == layout.mask
            scanners[column] = ImageColumnScanner(own_file, cells, name, is_mask, spool)

        first_line = number * LINES_OF_A_FILE + 1
        for rows, values in _read_labels_and_paths(file, layout):
            images = {
                column: scanner.scan(rows.start, values.pop(column, []) or [None] * len(rows))
                for column, scanner in scanners.items()
            }
            lines = range(first_line + rows.start, first_line + rows.stop)
            labels = _with_class_names(Block.of_columns(lines, values), names, summary.list_columns)
            block = Block(lines, {**images, **labels})
            summary.blocks.append(summarize_block(block, MOST_COUNTED_VALUES))
            blocks.append(pickled(block))

    summary.has_paths = any(scanner.has_paths for scanner in scanners.values())
    summary.has_embedded = any(scanner.members for scanner in scanners.values())
    if summary.has_embedded:
        mounts.add(
            path, ArchiveIndex(pair for scanner in scanners.values() for pair in scanner.members)
        )
    return ScannedFile(summary, blocks)


def _check_layout(
    path: str, columns: Sequence[str], names: Mapping[str, Sequence[str]], layout: ColumnLayout
) -> None:
    if set(columns) != set(layout.columns):
        difference = "columns"
    elif digest_of_classes(names) != layout.classes_digest:
        difference = "classes"
    else:
        return
    pattern = printable(shell.quote(paths.shown(pattern_of_series(path))))
    raise UsageError(
        f"{printable(paths.shown(path))} and {layout.first_file} differ in their {difference}. "
        f"Give files of one kind, such as {pattern}."
    )


def _read_labels_and_paths(
    file: Any, layout: ColumnLayout
) -> Iterator[tuple[range, dict[str, list[Any]]]]:
    """Yields each block's rows and its values by column. An image's value is its path."""
    with_paths = [column for column in layout.image_columns if _has_path_field(file, column)]
    selected = [*layout.label_columns, *(f"{column}.path" for column in with_paths)]
    if not selected:
        row_count = file.metadata.num_rows
        for start in range(0, row_count, BLOCK_ROWS):
            yield range(start, min(start + BLOCK_ROWS, row_count)), {}
        return

    start = end = size = 0
    values: dict[str, list[Any]] = {}
    for batch in batches_of(file, selected):
        for column, array in dict(zip(batch.schema.names, batch.columns, strict=True)).items():
            if column in with_paths:
                (array,) = array.flatten()
            values.setdefault(column, []).extend(array.to_pylist())
        end += len(batch)
        size += batch.nbytes
        if end - start >= BLOCK_ROWS or size >= _BLOCK_BYTES:
            yield range(start, end), values
            start, size, values = end, 0, {}
    if end > start:
        yield range(start, end), values


def _has_path_field(file: Any, column: str) -> bool:
    arrow_type = file.schema_arrow.field(column).type
    return bool(arrow_type.num_fields) and "path" in arrow_type.names


def _with_class_names(
    block: Block, names: Mapping[str, Sequence[str]], list_columns: set[str]
) -> dict[str, Any]:
    """Returns a block's columns with -1 as no class, and with the classes in lists by name.

    Adds the columns that hold such lists to `list_columns`.
    """
    columns = dict(block.columns)
    for column in names.keys() & columns.keys():
        if set(map(type, columns[column])) == {int} and _NO_CLASS not in columns[column]:
            continue  # the usual case, which needs no look at each value
        values: list[Any] = []
        for value in columns[column]:
            if isinstance(value, list):
                list_columns.add(column)
                values.append([_class_name(item, names[column]) for item in value])
            else:
                values.append(None if _is_no_class(value) else value)
        columns[column] = values
    return columns


def _class_name(item: Any, names: Sequence[str]) -> Any:
    return names[item] if type(item) is int and 0 <= item < len(names) else item


def _is_no_class(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip() == str(_NO_CLASS)
    return isinstance(value, int) and value == _NO_CLASS
