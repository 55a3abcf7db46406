"""Reads tables and lists with one row for each image, such as CSV, `path label` and CelebA's."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.core.vocabulary import LABEL_NAMES
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import Row, Source, SourceInfo
from beam_pipeline.sources.detect.file_tree import tree_of
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.format import load_format
from beam_pipeline.sources.formats.table import run_length_columns, validation_warnings
from beam_pipeline.sources.formats.table.annotation_columns import find_annotation_columns
from beam_pipeline.sources.formats.table.block_sheet import BlockSheet
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.formats.table.conditions import TableConditions
from beam_pipeline.sources.formats.table.dataset_columns import inherit_columns
from beam_pipeline.sources.formats.table.dataset_labels import (
    dataset_label_type,
    find_dataset_labels,
)
from beam_pipeline.sources.formats.table.kept_columns import KeptColumnsReader, only_kept_columns
from beam_pipeline.sources.formats.table.label_columns import (
    choose_label_columns,
    infer_label_type,
    may_hold_labels,
)
from beam_pipeline.sources.formats.table.merged_rows import with_captions_merged
from beam_pipeline.sources.formats.table.rows import TableRows
from beam_pipeline.sources.formats.table.sniffing import sniff
from beam_pipeline.sources.formats.table.spec import SkippedLines, TableSpec
from beam_pipeline.sources.formats.table.split_files import with_split_of_folder
from beam_pipeline.sources.formats.table.tags import describe_tags
from beam_pipeline.sources.options import NONE, TABLE_OPTIONS, LabelOptions
from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage.archives.mounts import input_store

OPTIONS = TABLE_OPTIONS


def table_of(probe: Probe) -> TableSpec:
    """Returns the layout of a source that is one table. Call it through `Probe.once`."""
    if probe.is_folder:
        raise probe.lacks_files()
    return sniff(probe.file, probe.options)


def columns_of(probe: Probe) -> TableColumns:
    """Returns the columns of a source that is one table. Call it through `Probe.once`."""
    return TableColumns(probe.once(table_of))


def columns_of_file(probe: Probe, name: str) -> TableColumns:
    """Returns the columns of a table within a folder. Raises UsageError if the file is no table."""
    file = probe.open_text(probe.once(tree_of).path(name))
    return TableColumns(sniff(file, probe.options))


def detect(probe: Probe) -> Evidence | None:
    """Accepts any text file, with evidence so weak that a more particular format outweighs it."""
    if probe.is_folder:
        return None
    name = "csv" if probe.once(table_of).delimiter else "list"
    return Evidence("one row of labels for each image", Strength.SHAPE, name)


def open_table(probe: Probe) -> "TableSource":
    """Opens a file as a table, for a format that is built on one."""
    return TableSource(probe.once(columns_of), probe.options)


def open_source(probe: Probe) -> Source:
    """Opens a table or a list."""
    if probe.is_folder:  # --format names this module for a folder of tables too
        return load_format("split_tables").open_source(probe)
    source = open_table(probe)
    return source if source.has_splits else with_split_of_folder(source, probe)


class TableSource:
    """Gives each of a table's columns its role, and then reads the table's rows."""

    # A format that is built on a table may set these two.
    description = ""
    further_summary: Sequence[str] = ()  # lines for the source summary, on the files around it

    def __init__(
        self,
        columns: TableColumns,
        options: LabelOptions,
        guesses_labels: bool = True,
        class_names: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        """Finds the role of each column. Raises UsageError if one is unclear.

        Args:
            columns: The table's columns.
            options: The user's options.
            guesses_labels: If this is false, a column holds labels only if it is named so.
            class_names: The names that a typed table gives to the numbers in some of its columns.
        """
        options, self._inherited_summary = inherit_columns(columns, options)
        self._columns, self._table, self._options = columns, columns.table, options
        self._signature = _file_signature(self._table.file)
        run_lengths = run_length_columns.find_run_lengths(columns, options)
        if run_lengths is not None and not options.rle:
            run_length_columns.check_left_out_on_purpose(columns, run_lengths, options)
        self._image = self._find_image_column()
        asked_labels = []
        if options.label_column and not (options.rle and options.label_column == NONE):
            asked_labels = [columns.find("--label-column", options.label_column)]
        self._split = columns.split(options.split_column, [self._image, *asked_labels])

        taken = {self._image, self._split, run_lengths, *only_kept_columns(columns, options)}
        free = [i for i in range(self._table.width) if i not in taken]
        candidates = [i for i in free if may_hold_labels(columns, i, len(free) == 1)]
        self._extras = extras = find_annotation_columns(
            columns, options, self._image, free, candidates, run_lengths
        )
        asked_labels = [i for i in asked_labels if i not in extras.annotated]
        self._labels = []
        if options.label_type != NONE and (options.attributes or not options.rle):
            self._labels = asked_labels or self._choose_labels(candidates, guesses_labels)
        self._names = self._stored_label_names()
        if self._image in self._labels and not asked_labels:
            raise UsageError(f"--attributes names the images' column in {columns.file}.")
        self._type = self._label_type()
        if self._type and not options.format:
            validation_warnings.warn_of_unused(columns, self._labels)

        if options.keep_columns or options.group_column:
            used = [self._image, self._split, *self._labels, *extras.annotated]
            extras.kept = KeptColumnsReader(columns, options, used)
        self._conditions = TableConditions(columns, options, class_names)
        self._count_values_for_partitions()
        self.row_reader = TableRows(
            columns,
            self._with_dataset_classes(),
            self._image,
            self._labels,
            self._type,
            self._split,
            extras,
            self._conditions,
        )

    def _find_image_column(self) -> int:
        columns, options = self._columns, self._options
        if options.rle and not options.image_column:
            joined = run_length_columns.find_names_with_classes(columns)
            if joined is not None:
                return joined
        return columns.image(options.image_column)

    def _choose_labels(self, candidates: list[int], guesses_labels: bool) -> list[int]:
        columns, options = self._columns, self._options
        annotations = [*self._extras.annotated, *self._extras.passed_over]
        asks_for_labels = options.label_type or options.attributes
        if (annotations or not guesses_labels) and not asks_for_labels:
            candidates = [i for i in candidates if i in columns.named(*LABEL_NAMES)]
        candidates = [i for i in candidates if i not in annotations]
        if options.dataset and not options.attributes:
            found = find_dataset_labels(columns, options.dataset, candidates, self._image)
            if found is not None:
                return found
        numbered = [i for i in range(self._table.width) if i not in (self._image, self._split)]
        return choose_label_columns(columns, options, candidates, numbered)

    def _stored_label_names(self) -> list[str]:
        if self._table.header is None:
            # Attributes are numbered from 1, and the image column is not counted.
            names = [str(i + 1 if i < self._image else i) for i in self._labels]
        else:
            names = self.label_names
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise UsageError(
                f"{self._columns.file} has two label columns named {quoted(twice[0])}."
            )
        return names

    def _label_type(self) -> str | None:
        columns, options = self._columns, self._options
        if options.label_type == NONE or (options.rle and not self._labels):
            return None
        has_annotations = bool(self._extras.annotated or options.masks)
        label_type = options.label_type
        if options.dataset and not label_type:
            label_type = dataset_label_type(columns, options.dataset, self._labels)
        label_type = label_type or infer_label_type(columns, options, self._labels, has_annotations)
        if label_type and not self._labels:
            raise UsageError(f"{columns.file} lists images without labels.")
        return label_type

    def _with_dataset_classes(self) -> LabelOptions:
        """Returns the options by which cells are read, with the dataset's --classes if none are.

        Cells of a typed table, such as Parquet, may be positions among names of its own.
        """
        options = self._options
        if options.dataset is None or options.classes or self._type != "class":
            return options
        if isinstance(self._table.file, BlockSheet):
            return options
        return replace(options, classes=options.dataset.classes)

    def _resolved_options(self) -> dict[str, Any]:
        """Returns the options by which another table's columns can be given the same roles."""
        resolved = self._extras.kept.resolved_options() if self._extras.kept else {}
        if self._table.header and self._type in ("class", "tags"):
            resolved["label_column"] = self.label_names[0]
        if self._type == "tags":  # the manifest knows them only as attributes
            resolved["label_type"] = "tags"
        return resolved

    def _count_values_for_partitions(self) -> None:
        """Counts the classes and the splits here, or the reader of every partition would."""
        class_column = self._labels[0] if self._type in ("class", "tags") else None
        if class_column is not None:
            self._columns.whole(class_column)
        self._columns.split_reader(self._split)
        self._columns.keep_only(self._split, class_column)

    @property
    def has_splits(self) -> bool:
        """Whether a column holds the splits."""
        return self._split is not None

    @property
    def label_names(self) -> list[str]:
        """The names of the columns that hold the labels."""
        return [self._columns.names[i] for i in self._labels]

    @property
    def box_class_name(self) -> str:
        """The name of the column that holds the boxes' classes, or "" if there is none."""
        objects = self._extras.objects
        if objects is None or objects.classes is None:
            return ""
        return self._columns.names[objects.classes]

    def info(self) -> SourceInfo:
        description = self.description or ("a list" if self._table.delimiter is None else "a table")
        if self._type == "class" and self._table.header and self._table.width > 2:
            description += f", labelled by its column {quoted(self._names[0])}"
        roles = {"images": [self._image], "labels": self._labels}
        summary = self._columns.summary_lines(
            {**roles, "splits": [self._split], **self._extras.roles(), **self._conditions.roles()}
        )
        if self._type == "tags":
            summary.append(describe_tags(self._columns, self._labels[0]))
        info = SourceInfo(
            description=description,
            label_type=self._type,
            names=() if self._type in ("class", "tags") else self._names,
            images=self._table.folders,
            reading=[*summary, *self._inherited_summary, *self.further_summary],
            resolved_options=self._resolved_options(),
        )
        return self._conditions.described(self._extras.described(info))

    def rows(self) -> Iterator[Row]:
        rows = self._counted_rows()
        if self._extras.run_lengths:
            return run_length_columns.with_run_lengths_merged(rows)
        return with_captions_merged(rows) if self._extras.captions else rows

    def _counted_rows(self) -> Iterator[Row]:
        """Yields the table's rows, and then compares their number with the announced one."""
        count = 0
        for row in self.row_reader.unmerged(self._table):
            count += 1
            yield row
        self._table.check_count(count)

    def parts(self) -> Sequence[TextFile]:
        # The rows of one image may be anywhere in the table, so merging needs all of it.
        return [] if self._extras.captions or self._extras.run_lengths else self._table.parts

    def read_partition(self, part: TextFile) -> tuple[RowBatch | Iterable[Row], SkippedLines]:
        table = self._table.within(part)
        rows = self.row_reader.read_columns(table) or self.row_reader.one_by_one(table)
        return rows, table.skipped

    def finish(self, remarks: Sequence[SkippedLines], rows: int) -> None:
        if _file_signature(self._table.file) != self._signature:
            raise UsageError(f"{self._table.file.name} changed while it was being read.")
        for skipped in remarks:
            self._table.skipped.update(skipped)
        self._table.check_count(rows)


def _file_signature(file: TextFile) -> tuple[int, float] | None:
    """Returns a file's size and modification time, which show whether it has changed."""
    info = input_store(file.path).info(file.path)
    return None if info is None else (info.size, info.modified)
