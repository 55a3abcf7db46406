"""A source that is a table spread over Parquet files or tars, which hold its images too."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from beam_pipeline.core.messages import listed, log, quoted
from beam_pipeline.fields.filtering import is_filtered
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import Row, SourceInfo
from beam_pipeline.sources.detect.nearby_folders import folders_near
from beam_pipeline.sources.formats.table.block_sheet import (
    BlockSheet,
    refuse_header_line,
    table_of_blocks,
)
from beam_pipeline.sources.formats.table.blocks import StoredBlock
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.formats.table.source import TableSource
from beam_pipeline.sources.formats.table.spec import SkippedLines, TableSpec
from beam_pipeline.sources.options import NONE, LabelOptions
from beam_pipeline.sources.packed.embedded_images import FOLDER_END, EmbeddedImages
from beam_pipeline.sources.packed.files import Files, splits_of


def warn_of_unlabelled(splits: Sequence[str | None]) -> None:
    """Warns that each of these splits is left out, since it has no labels."""
    for split in splits:
        log.warning(
            f"The split {quoted(split)} has no labels, and is left out. To convert it, give its "
            "files alone, with --label-type none."
        )


@dataclass(frozen=True, kw_only=True)
class PackedTable:
    """What a format's scans found in its files."""

    files: Files
    blocks: Sequence[Sequence[StoredBlock]]  # of each file
    description: str
    image_key: str | None  # the blocks' column of `EmbeddedImages`, if they have one
    summary: Sequence[str] = ()  # lines for the source summary
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by column
    has_only_paths: bool = False  # whether all images are files of their own


class _Partition(NamedTuple):
    block: StoredBlock
    split: str | None  # by its file's name


class _LoadedPartition(NamedTuple):
    table: TableSpec  # of just its rows
    images: EmbeddedImages | None


class PackedSource:
    """Reads a packed table as any table, and adds each row's folder and its file's split.

    Each block is a partition. The source holds no rows but a sample, and can be pickled.
    """

    def __init__(
        self, packed: PackedTable, options: LabelOptions, guesses_labels: bool = True
    ) -> None:
        """Detects the columns. Without `guesses_labels`, only its name makes one the label."""
        self._packed, files = packed, packed.files
        split_by_name = splits_of(files.names)
        file_splits = [split_by_name[name] for name in files.names]
        if len(set(file_splits)) > 1 and not options.split_column:
            options = replace(options, split_column=NONE)
        partitions = [
            _Partition(block, split)
            for blocks, split in zip(packed.blocks, file_splits, strict=True)
            for block in blocks
        ]

        kind = listed(files.names, 3)
        refuse_header_line(options, kind)
        blocks = [partition.block for partition in partitions]
        self._spec = table_of_blocks(files.top, blocks, options, kind, files.names, "row")
        self._table = TableSource(
            TableColumns(self._spec), options, guesses_labels, packed.class_names
        )
        self._table.description = packed.description

        left_out = _unlabelled_splits(set(file_splits), partitions, self._table.label_names)
        warn_of_unlabelled(sorted(left_out, key=str))
        self._partitions = [one for one in partitions if one.split not in left_out]

    def info(self) -> SourceInfo:
        info, packed, table = self._table.info(), self._packed, self._table
        if packed.has_only_paths:
            info = replace(info, images=folders_near(packed.files.path(packed.files.names[0])))
        if info.label_type in ("class", "tags"):
            info = replace(info, names=packed.class_names.get(table.label_names[0], ()))
        return replace(
            info,
            box_names=packed.class_names.get(table.box_class_name, ()),
            reading=[*info.reading, *packed.summary, *packed.files.summary],
        )

    def rows(self) -> Iterator[Row]:
        for partition in self._partitions:
            loaded = self._load(partition.block)
            yield from self._one_by_one(loaded, partition.split)
            self._spec.skipped.update(loaded.table.skipped)

    def parts(self) -> Sequence[int]:
        return range(len(self._partitions))

    def read_partition(self, part: int) -> tuple[RowBatch | Iterable[Row], SkippedLines]:
        block, split = self._partitions[part]
        loaded = self._load(block)
        rows = self._at_once(loaded, split) or self._one_by_one(loaded, split)
        return rows, loaded.table.skipped

    def finish(self, remarks: Sequence[SkippedLines], rows: int) -> None:
        for skipped in remarks:
            self._spec.skipped.update(skipped)

    def _load(self, stored: StoredBlock) -> _LoadedPartition:
        sheet, block = self._spec.file, stored.load()
        assert isinstance(sheet, BlockSheet)
        table = self._spec.within(sheet.with_only(stored, block))
        if self._packed.image_key is None:
            return _LoadedPartition(table, None)
        images = block.columns[self._packed.image_key]
        assert isinstance(images, EmbeddedImages)
        if not sheet.keeps_all_rows(stored):
            images = images.take([line - block.lines[0] for line, _ in table.rows()])
        return _LoadedPartition(table, images)

    def _at_once(self, loaded: _LoadedPartition, split: str | None) -> RowBatch | None:
        """Returns the rows a whole column at a time, or None if some need a closer look."""
        images = loaded.images
        if images is not None and images.problems:
            return None
        embedded = None if self._packed.has_only_paths else images
        if embedded is not None and not all(embedded.folders):
            return None
        if (rows := self._table.row_reader.read_columns(loaded.table)) is None:
            return None
        rows.splits = [own_split or split for own_split in rows.splits]
        if embedded is not None:
            rows.filenames = embedded.names
            rows.folders = dict(enumerate(embedded.folders))
        return rows

    def _one_by_one(self, loaded: _LoadedPartition, split: str | None) -> Iterator[Row]:
        images = loaded.images
        for position, row in enumerate(self._table.row_reader.one_by_one(loaded.table)):
            folder, name, problem = "", row.filename, row.problem
            if images is not None and not is_filtered(problem):
                problem = images.problems.get(position, problem)
            if images is not None and not self._packed.has_only_paths:
                if images.folders[position]:
                    folder, name = images.folders[position], images.names[position]
                else:  # A file's path is split at FOLDER_END too: stored names must not change.
                    folder, _, name = name.rpartition(FOLDER_END)
            yield Row(name, row.label, row.split or split, problem, row.annotations, folder)


def _unlabelled_splits(
    splits: set[str | None], partitions: Sequence[_Partition], label_keys: Sequence[str]
) -> set[str | None]:
    """Returns the splits in which no row has a label, if other splits do have labels."""
    labelled = {
        partition.split
        for partition in partitions
        if not partition.block.summary.filled_keys.isdisjoint(label_keys)
    }
    return splits - labelled if labelled else set()
