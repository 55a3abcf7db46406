"""Reads a table with one row for each box: a file name, four coordinates and a class.

The functions here guess whether a table is one, and what each column holds. `BoxTableSource` then
reads the rows strictly.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import listed, log, quoted
from beam_pipeline.core.vocabulary import LABEL_NAMES, fold
from beam_pipeline.fields.rows import Annotations, Box, Row, Source, SourceInfo
from beam_pipeline.sources.detect.nearby_folders import folders_near
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.format import load_format
from beam_pipeline.sources.formats.table.box_columns import (
    BoxColumns,
    named_box_columns,
    unnamed_box_columns,
)
from beam_pipeline.sources.formats.table.columns import TableColumns, mostly
from beam_pipeline.sources.formats.table.conditions import TableConditions
from beam_pipeline.sources.formats.table.dataset_columns import inherit_columns
from beam_pipeline.sources.formats.table.dataset_labels import refuse_other_class_column
from beam_pipeline.sources.formats.table.kept_columns import KeptColumnsReader, only_kept_columns
from beam_pipeline.sources.formats.table.label_cells import class_reader, number_reader
from beam_pipeline.sources.formats.table.size_columns import find_size_columns
from beam_pipeline.sources.formats.table.source import columns_of, table_of
from beam_pipeline.sources.formats.table.split_files import with_split_of_folder
from beam_pipeline.sources.options import NONE, TABLE_OPTIONS, LabelOptions
from beam_pipeline.sources.text.cells import flag, is_missing, is_number, path_text

OPTIONS = tuple(name for name in TABLE_OPTIONS if name not in ("attributes", "mask_column", "rle"))
_LABEL_TYPES = (None, "class", NONE)  # the values of --label-type that can go with boxes
_PLAIN_WIDTH = 6  # a file name, four coordinates and a class
_ONLY_CLASS = "object"  # of a table without a class column

_ImageKey: TypeAlias = tuple[str, str | None]  # a file name and a split


class _Roles(NamedTuple):
    """What each column of a table holds. Columns go by their index."""

    image: int
    sides: BoxColumns
    size: list[int]  # the image's width and height, or nothing
    label: int | None
    split: int | None
    kept: KeptColumnsReader


@dataclass(slots=True)
class _ImageLines:
    """What the lines of one image have given so far."""

    filtered_out: str | None  # the mark of --where, for as long as no line has passed it
    boxes: list[Box] = field(default_factory=list)
    size: list[int] | None = None
    kept_values: dict[str, Any] | None = None
    problem: str | None = None  # the first reason to reject it


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for a table in which four columns hold boxes, by their names or values."""
    if probe.is_folder or not _may_want_boxes(probe.options):
        return None
    table = probe.once(table_of)
    if table.header is None and table.delimiter is None and table.width != _PLAIN_WIDTH:
        return None  # a list of boxes without classes, if anything
    return evidence_of_boxes(probe.once(columns_of), probe.options)


def _may_want_boxes(options: LabelOptions) -> bool:
    return not (options.attributes or options.rle) and options.label_type in _LABEL_TYPES


def evidence_of_boxes(columns: TableColumns, options: LabelOptions) -> Evidence | None:
    """Returns what `detect` does, for a table that is already open."""
    if not _may_want_boxes(options):
        return None
    table = columns.table
    sides = _find_sides(columns)
    if sides is None:
        return None
    values = [cell for column in sides.columns for cell in columns.sampled(column)]
    if values and all(flag(cell) is not None for cell in values):
        return None  # attributes called left, right, top and bottom

    image_column = columns.image(options.image_column)
    repeats_images = max(columns.sampled(image_column).values()) > 1
    if not repeats_images and _is_class_table(columns, sides, options):
        return None
    # Nothing but numbers, with no header and a row for each image, could be numeric targets.
    others = [column for column in range(1, table.width) if column not in sides.columns]
    has_text = not all(mostly(is_number, columns.sampled(column)) for column in others)
    is_certain = table.header or repeats_images or has_text
    return Evidence("the corners of boxes", Strength.MARKS if is_certain else Strength.SHAPE)


def open_source(probe: Probe) -> Source:
    """Opens a table of boxes, or under --format a folder that has one for each split."""
    if probe.is_folder:
        return load_format("split_tables").open_source(probe)
    source = open_box_table(probe.once(columns_of), probe.options)
    return source if source.has_splits else with_split_of_folder(source, probe)


def open_box_table(columns: TableColumns, options: LabelOptions) -> "BoxTableSource":
    """Chooses what each column holds, and opens the table as a source."""
    if options.label_type not in _LABEL_TYPES:
        raise UsageError(f"--format box-csv cannot go with --label-type {options.label_type}.")
    sides = _find_sides(columns)
    if sides is None:
        raise UsageError(
            f"{columns.file} needs a header such as filename,xmin,ymin,xmax,ymax,class, "
            "or rows in that order."
        )
    options, inherited_summary = inherit_columns(columns, options)
    roles = _choose_roles(columns, sides, options)
    if options.label_type != NONE:
        _warn_of_angles(columns)
    return BoxTableSource(columns, roles, options, inherited_summary)


def _find_sides(columns: TableColumns) -> BoxColumns | None:
    return named_box_columns(columns) if columns.table.header else unnamed_box_columns(columns)


def _is_class_table(columns: TableColumns, sides: BoxColumns, options: LabelOptions) -> bool:
    """Returns whether a table with one row for each image is about classes rather than boxes.

    A table of classes may carry one box for each image as well.
    """
    first_side = fold(columns.names[sides.columns[0]])
    if first_side == "xmin" or options.label_column == NONE:
        return False
    if options.label_type or "box" in first_side:
        return True
    return bool(options.label_column) and not columns.table.header


def _choose_roles(columns: TableColumns, sides: BoxColumns, options: LabelOptions) -> _Roles:
    """Finds the other columns: as the options name them, or else by their names and values."""
    image = columns.image(options.image_column)
    size = find_size_columns(columns, sides.columns)
    taken = [image, *sides.columns, *size]
    label = None
    if options.label_column and options.label_column != NONE:
        label = columns.find("--label-column", options.label_column)
        taken.append(label)
    not_splits = taken if columns.table.header else range(_PLAIN_WIDTH)
    split = columns.split(options.split_column, not_splits)
    if not options.label_column:
        unavailable = {*taken, *only_kept_columns(columns, options), split}
        candidates = [column for column in range(columns.table.width) if column not in unavailable]
        if candidates and options.label_type != NONE:
            if options.dataset:
                refuse_other_class_column(columns, options.dataset, candidates)
            label = _choose_label(columns, candidates)
    kept = KeptColumnsReader(columns, options, [*taken, label, split])
    return _Roles(image, sides, size, label, split, kept)


def _choose_label(columns: TableColumns, candidates: list[int]) -> int:
    """Returns the column of the boxes' classes: the only one named so, or the only one left.

    Raises UsageError if that is unclear. Under a header of another name, numbers are unclear.
    """
    named = [column for column in columns.named(*LABEL_NAMES, "name") if column in candidates]
    if len(named) == 1:
        return named[0]
    header = columns.table.header
    names = listed([columns.names[column] for column in candidates], 20)
    may_be_classes = header is None or not mostly(is_number, columns.sampled(candidates[0]))
    if len(candidates) > 1 or not may_be_classes:
        raise UsageError(
            f"{columns.file}: cannot tell which column holds each box's class: {names}. "
            "Name it with --label-column, or give --label-column none for a single class."
        )
    if header and not named:
        log.warning(
            f"The column {quoted(names)} is taken for each box's class. If it is none, give "
            "--label-column none."
        )
    return candidates[0]


def _warn_of_angles(columns: TableColumns) -> None:
    """Warns of each column that is named like a rotation, and has a value other than zero."""
    for column in columns.named("angle", "rotation", "theta"):
        if any(cell.strip("-0.,") for cell in columns.whole(column)):
            log.warning(
                f"The column {quoted(columns.names[column])} may rotate the boxes, but they are "
                "stored upright. For rotated boxes, list the corners that enclose them."
            )


class BoxTableSource:
    """Reads a table of boxes, and yields one row for each image.

    An image's boxes may lie anywhere in the table, so all of it is read before the first row.
    """

    def __init__(
        self,
        columns: TableColumns,
        roles: _Roles,
        options: LabelOptions,
        inherited_summary: list[str],
    ) -> None:
        self._inherited_summary = inherited_summary
        self._columns = columns
        self._roles = roles
        self._options = options
        self._file = columns.table.file
        self._conditions = TableConditions(columns, options)
        self._stores_boxes = options.label_type != NONE
        self.has_splits = roles.split is not None

    def info(self) -> SourceInfo:
        roles = self._roles
        uses: dict[str, list[int | None]] = {"images": [roles.image], "splits": [roles.split]}
        if self._stores_boxes:
            uses[f"boxes, as {roles.sides.form},"] = list(roles.sides.columns)
            uses["their classes"] = [roles.label]
            uses["the images' sizes"] = list(roles.size)
        resolved = roles.kept.resolved_options()
        if self._stores_boxes and roles.label is not None and self._columns.table.header:
            resolved["label_column"] = self._columns.names[roles.label]
        info = SourceInfo(
            description="a table of boxes",
            images=folders_near(self._file.path),
            boxes=self._stores_boxes,
            box_names=[_ONLY_CLASS] if roles.label is None else (),
            columns=roles.kept.types,
            reading=[
                *self._columns.summary_lines(
                    {**uses, **roles.kept.roles(), **self._conditions.roles()}
                ),
                *self._inherited_summary,
                *roles.kept.summary_lines(),
            ],
            resolved_options=resolved,
        )
        return self._conditions.described(info)

    def rows(self) -> Iterator[Row]:
        images = self._read_images()
        has_annotations = self._stores_boxes or any(one.kept_values for one in images.values())
        for (filename, split), image in images.items():
            annotations = None
            if has_annotations:
                annotations = Annotations(image.boxes, size=image.size, columns=image.kept_values)
            yield Row(filename, None, split, image.filtered_out or image.problem, annotations)

    def _read_images(self) -> dict[_ImageKey, _ImageLines]:
        """Reads the whole table, and groups its lines by image."""
        columns, options, file = self._columns, self._options, self._file
        image_column, sides, size_columns, label_column, split_column, kept = self._roles
        read_class = None if label_column is None else class_reader(columns, label_column, options)
        read_sides = number_reader(columns, sides.columns, options)
        read_size = number_reader(columns, size_columns, options)
        read_split = columns.split_reader(split_column)

        images: dict[_ImageKey, _ImageLines] = {}
        for line, cells in columns.table.rows():
            # A box whose image or split is unknown stops the job. Otherwise that image would be
            # stored without it.
            try:
                split = read_split(line, cells)
                if not cells[image_column] and any(cells[column] for column in sides.columns):
                    raise Rejected("the box has no file name. Repeat the name in every row")
            except Rejected as reason:
                raise file.error(line, f"{reason}.") from None
            filename = path_text(cells[image_column])
            filtered_out = self._conditions.problem_of(cells)
            image = images.get((filename, split))
            if image is None:
                image = images[filename, split] = _ImageLines(filtered_out)
            if filtered_out:
                continue
            image.filtered_out = None
            if not filename:
                image.problem = image.problem or file.problem(line, "the file name is empty")
            if values := kept.read(cells):
                image.kept_values = image.kept_values or values
                if image.kept_values != values:
                    raise self._kept_values_differ(line, image.kept_values, values)
            if not self._stores_boxes:
                continue

            # A bad size or box rejects only its image.
            try:
                if size_columns and not any(is_missing(cells[column]) for column in size_columns):
                    size = [round(side) for side in read_size(line, cells)]
                    # Labelling tools write 0 for a size that they failed to read.
                    if all(size):
                        image.size = image.size or size
                        if image.size != size:
                            raise Rejected(
                                f"the size differs from that in an earlier row, {image.size}"
                            )
                if not all(is_missing(cells[column]) for column in sides.columns):
                    corners = sides.corners(read_sides(line, cells))
                    label = read_class(line, cells) if read_class else 0
                    image.boxes.append(Box(*corners, label))
            except Rejected as reason:
                image.problem = image.problem or file.problem(line, str(reason))
        return images

    def _kept_values_differ(
        self, line: int, earlier: dict[str, Any], values: dict[str, Any]
    ) -> UsageError:
        """Returns the error for two rows of one image that disagree in a kept column."""
        name = next(name for name in values if values[name] != earlier[name])
        return self._file.error(
            line,
            f"{quoted(name)} differs from an earlier row of this image, but a kept column "
            "has one value for each image.",
        )
