"""Reads a folder that has a label table in each split's folder, as Roboflow's CSV exports do.

The tables are joined, and then read as one. So all splits have the same kind of label, and the
same class numbers.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed
from beam_pipeline.core.vocabulary import fold, is_mask_column
from beam_pipeline.fields.rows import Row, Source, SourceInfo
from beam_pipeline.sources.detect.file_tree import LISTS, TABLES, folder_of, stem_of, tree_of
from beam_pipeline.sources.detect.folder_evidence import has_classes, name_files
from beam_pipeline.sources.detect.label_files import MOST_OPENED, is_submission, sidecars_of
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.formats.box_table import evidence_of_boxes, open_box_table
from beam_pipeline.sources.formats.table import source as table
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.formats.table.joined_sheet import join_tables
from beam_pipeline.sources.formats.table.spec import TableSpec
from beam_pipeline.sources.formats.table.split_files import (
    ROBOFLOW_BOXES,
    ROBOFLOW_FLAGS,
    SplitFilesSource,
    in_split_folders,
    is_for_training,
    open_splits,
)
from beam_pipeline.sources.options import NONE, LabelOptions
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.storage import paths

OPTIONS = table.OPTIONS


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for a tree in which the splits' own folders hold tables of their images."""
    tables = probe.once(_tables_of) if probe.is_folder else {}
    if not tables:
        return None
    are_roboflows = paths.basename(next(iter(tables))) in (ROBOFLOW_BOXES, ROBOFLOW_FLAGS)
    if not are_roboflows and not any(is_for_training(folder_of(name)) for name in tables):
        return None  # the labels for training are given in another way, as in Tiny ImageNet
    has_boxes = any(evidence_of_boxes(one, probe.options) for one in tables.values())
    # A table without boxes may well repeat the class folders.
    if probe.once(has_classes) and not (has_boxes or probe.options.describes_a_table):
        return None
    return Evidence(name_files(list(tables)), Strength.BESIDE, "box-csv" if has_boxes else "csv")


def _tables_of(probe: Probe) -> dict[str, TableColumns]:
    """Returns the tables in the splits' folders that label images, by name. For `Probe.once`."""
    tree = probe.once(tree_of)
    sidecars = set(probe.once(sidecars_of).get("txt", ()))
    files = [name for name in tree.ending(*LISTS, ".xlsx") if name not in sidecars]
    files = [name for name in in_split_folders(files) if not is_submission(name)]
    files.sort(key=lambda name: not name.lower().endswith(TABLES))
    stems = set(map(stem_of, tree.images)) if files else set()
    tables = {}
    for name in files[:MOST_OPENED]:
        try:
            columns = table.columns_of_file(probe, name)
        except UsageError:
            continue  # it is no table, and the source summary will name it as unused
        if columns.table.width > 1 and _lists_images(columns, stems, probe.options):
            tables[name] = columns
    return tables


def _lists_images(columns: TableColumns, stems: set[str], options: LabelOptions) -> bool:
    """Returns whether a table has a column of images, given the stems of those in the tree."""
    every = range(len(columns.names))
    if any(map(columns.holds_images, every)):
        return True
    try:
        names = columns.sampled(columns.image(options.image_column))
    except UsageError:
        return False
    # Mask values and class numbers may equal the names of a few images.
    is_legend = bool(columns.named("pixelvalue")) or not columns.table.header
    return not is_legend and 2 * len(stems.intersection(names)) > len(names)


def open_source(probe: Probe) -> Source:
    """Joins the splits' tables, and opens them as a table of boxes or of labels."""
    tables, options = probe.once(_tables_of), probe.options
    if not tables:
        raise probe.lacks_files()
    if options.split_column not in (None, NONE):
        raise UsageError(
            f"--split-column is not supported for {probe.name}, whose folders are its splits."
        )
    _check_roboflows_tables(probe, tables)
    by_path = {columns.table.file.path: columns for columns in tables.values()}
    splits = open_splits(probe, list(tables), lambda file: _names_in(by_path[file.path], options))
    members = [by_path[split.file.path].table for split in splits]

    # Roboflow leaves out the column of a class that a split lacks.
    file_names = set(map(paths.basename, tables))
    are_flags = file_names == {ROBOFLOW_FLAGS}
    split_names = [str(split.split) for split in splits]
    columns = TableColumns(
        join_tables(probe.path, members, split_names, "0" if are_flags else None)
    )
    options = replace(options, split_column=NONE)
    if are_flags and not (options.describes_a_table or options.classes or options.classes_from):
        options = replace(options, attributes=columns.names[1:])
    is_stated = options.format or options.describes_a_table
    if file_names == {ROBOFLOW_BOXES} and not (is_stated or columns.table.header):
        options = replace(options, format="box-csv")  # its classes may be numbers
    _refuse_mask_files(columns, options, list(tables))
    return SplitFilesSource(_WithSkippedLines(_open(columns, options), members), probe, splits)


def _check_roboflows_tables(probe: Probe, tables: Container[str]) -> None:
    """Raises the error of a table that cannot be read, though its name shows that it has labels."""
    tree = probe.once(tree_of)
    for name in in_split_folders(tree.named(ROBOFLOW_BOXES, ROBOFLOW_FLAGS)):
        if name not in tables and folder_of(name) in tree.folders:
            table.columns_of_file(probe, name)


def _names_in(columns: TableColumns, options: LabelOptions) -> list[str]:
    return list(map(path_text, columns.sampled(columns.image(options.image_column))))


def _refuse_mask_files(columns: TableColumns, options: LabelOptions, names: Sequence[str]) -> None:
    """Raises UsageError for a column of mask files, whose paths start elsewhere in each split."""
    of_images = list(filter(columns.holds_images, range(len(columns.names))))
    are_masks = (is_mask_column(fold(columns.names[column])) for column in of_images)
    has_masks = len(of_images) > 1 and (not columns.table.header or any(are_masks))
    if has_masks or (options.mask_column and not options.rle):
        raise UsageError(
            f"The tables {listed(names)} name mask files, which is not supported in a table for "
            "each split. Join them into one table, with a column `split`."
        )


def _open(columns: TableColumns, options: LabelOptions) -> Source:
    if options.format == "box-csv":
        return open_box_table(columns, options)
    evidence = None if options.format else evidence_of_boxes(columns, options)
    if evidence is None:
        return table.TableSource(columns, options)
    if evidence.strength == Strength.SHAPE:
        raise UsageError(
            f"The tables in {columns.file} could hold boxes or numbers. Give --format box-csv "
            "for boxes, or --format csv for numbers."
        )
    return open_box_table(columns, options)


@dataclass(frozen=True)
class _WithSkippedLines:
    """Wraps the source of a joined table, and names the lines that were skipped in each member."""

    source: Source
    members: Sequence[TableSpec]

    def info(self) -> SourceInfo:
        info = self.source.info()
        lines = [
            f"{member.file.name}: {line}"
            for member in self.members
            for line in (*getattr(member.file, "notes", ()), *member.skipped_lines())
        ]
        return replace(info, reading=[*info.reading, *lines])

    def rows(self) -> Iterator[Row]:
        yield from self.source.rows()
