"""A table with one row for each box: a file name, four coordinates and a class."""

from collections.abc import Iterator
from typing import Any

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import listed, log, quoted
from beam_pipeline.fields.rows import Annotations, Box, Row, Source, SourceInfo
from beam_pipeline.sources.detect.image_folder import folders_near
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.formats.table.box_columns import Sides, named_sides, unnamed_sides
from beam_pipeline.sources.formats.table.cells import flag, is_missing, is_number, path_text
from beam_pipeline.sources.formats.table.columns import LABEL_NAMES, TableColumns, fold, mostly
from beam_pipeline.sources.formats.table.kept_columns import Kept, asked_columns
from beam_pipeline.sources.formats.table.label_cells import class_reader, number_reader
from beam_pipeline.sources.formats.table.source import columns_of, table_of
from beam_pipeline.sources.options import NONE, TABLE_OPTIONS, LabelOptions

OPTIONS = tuple(name for name in TABLE_OPTIONS if name not in ("attributes", "mask_column"))
_ONLY_CLASS = "object"


def detect(probe: Probe) -> Evidence | None:
    options = probe.options
    if probe.is_folder or options.attributes or options.label_type not in (None, "class", NONE):
        return None
    table = probe.once(table_of)
    if table.header is None and table.delimiter is None and table.width != 6:
        return None  # a list of boxes without classes, if anything
    if (sides := _sides(columns := probe.once(columns_of))) is None:
        return None
    values = [cell for i in sides.columns for cell in columns.sampled(i)]
    if values and all(flag(cell) is not None for cell in values):
        return None  # attributes called left, right, top and bottom
    names = [fold(columns.names[i]) for i in sides.columns]
    is_repeated = max(columns.sampled(columns.image(options.image_column)).values()) > 1
    # A table of classes may carry one box for each image as well.
    is_aside = (
        options.label_type or "box" in names[0] or (options.label_column and not table.header)
    )
    if is_aside and options.label_column != NONE and not is_repeated and names[0] != "xmin":
        return None
    others = (columns.sampled(i) for i in range(1, table.width) if i not in sides.columns)
    is_sure = table.header or is_repeated or not all(mostly(is_number, some) for some in others)
    return Evidence("the corners of boxes", Strength.MARKS if is_sure else Strength.SHAPE)


def open_source(probe: Probe) -> Source:
    columns = probe.once(columns_of)
    if probe.options.label_type not in (None, "class", NONE):
        raise UsageError(
            f"--format box-csv cannot go with --label-type {probe.options.label_type}."
        )
    if (sides := _sides(columns)) is None:
        raise UsageError(
            f"{columns.file} needs a header such as filename,xmin,ymin,xmax,ymax,class, "
            "or rows in that order."
        )
    return BoxTableSource(columns, sides, probe.options)


def _sides(columns: TableColumns) -> Sides | None:
    return named_sides(columns) if columns.table.header else unnamed_sides(columns)


class BoxTableSource:
    def __init__(self, columns: TableColumns, sides: Sides, options: LabelOptions) -> None:
        self._columns, self._table, self._options = columns, columns.table, options
        self._image, self._sides = columns.image(options.image_column), sides
        widths, heights = (
            [i for i in columns.named(side, f"image{side}", f"img{side}") if i not in sides.columns]
            for side in ("width", "height")
        )
        self._size = [widths[0], heights[0]] if widths and heights else []
        taken = [self._image, *sides.columns, *self._size]
        self._label = None
        if options.label_column and options.label_column != NONE:
            self._label = columns.find("--label-column", options.label_column)
            taken.append(self._label)
        self._split = columns.split(options.split_column, taken if self._table.header else range(6))
        self._has_boxes = options.label_type != NONE
        if not options.label_column:
            kept = asked_columns(columns, options).keys() - set(columns.named(*LABEL_NAMES))
            self._label = self._choose_label([*taken, *kept])
        self._kept = Kept(columns, options, [*taken, self._label, self._split])
        for column in columns.named("angle", "rotation", "theta") if self._has_boxes else ():
            if any(cell.strip("-0.,") for cell in columns.whole(column)):
                log.warning(
                    f"The column {quoted(columns.names[column])} may turn the boxes, but they are "
                    "stored unturned. For turned boxes, list the corners that enclose them."
                )

    def _choose_label(self, taken: list[int]) -> int | None:
        columns = self._columns
        rest = [i for i in range(self._table.width) if i not in (*taken, self._split)]
        if not rest or not self._has_boxes:
            return None
        named = [i for i in columns.named(*LABEL_NAMES, "name") if i in rest]
        is_plain = self._table.header is None or not mostly(is_number, columns.sampled(rest[0]))
        names = listed([columns.names[i] for i in rest], 20)
        if len(named) != 1 and not (len(rest) == 1 and is_plain):
            raise UsageError(
                f"{columns.file}: cannot tell which column holds each box's class: {names}. "
                "Name it with --label-column, or give --label-column none for a single class."
            )
        if not named and self._table.header:
            log.warning(
                f"The column {quoted(names)} is taken for each box's class. If it is none, give "
                "--label-column none."
            )
        return (named or rest)[0]

    def info(self) -> SourceInfo:
        roles: dict[str, list[int | None]] = {"images": [self._image], "splits": [self._split]}
        if self._has_boxes:
            roles[f"boxes, as {self._sides.form},"] = [*self._sides.columns]
            roles |= {"their classes": [self._label], "the images' sizes": [*self._size]}
        return SourceInfo(
            description="a table of boxes",
            images=folders_near(self._table.file.path),
            boxes=self._has_boxes,
            box_names=[_ONLY_CLASS] if self._label is None else (),
            columns=self._kept.types,
            reading=[
                *self._columns.reading(roles | self._kept.roles()),
                *self._kept.reading(),
            ],
        )

    def rows(self) -> Iterator[Row]:
        columns, options, file, label = self._columns, self._options, self._table.file, self._label
        read_class = None if label is None else class_reader(columns, label, options)
        read_sides = number_reader(columns, self._sides.columns, options)
        read_size = number_reader(columns, self._size, options)
        read_split = columns.split_reader(self._split)
        boxes: dict[tuple[str, str | None], list[Box]] = {}
        sizes: dict[tuple[str, str | None], list[int]] = {}
        problems: dict[tuple[str, str | None], str] = {}
        kept: dict[tuple[str, str | None], dict[str, Any]] = {}
        for line, cells in self._table.rows():
            try:
                split = read_split(line, cells)
                if not cells[self._image] and any(cells[i] for i in self._sides.columns):
                    raise Rejected("the box has no file name. Repeat the name in every row")
            except Rejected as reason:  # its image would be stored without this box
                raise file.error(line, f"{reason}.") from None
            found = boxes.setdefault(key := (path_text(cells[self._image]), split), [])
            if not key[0]:
                problems.setdefault(key, file.problem(line, "the file name is empty"))
            if (values := self._kept.read(cells)) and kept.setdefault(key, values) != values:
                name = next(name for name in values if values[name] != kept[key][name])
                raise file.error(
                    line,
                    f"{quoted(name)} differs from an earlier row of this image, but a kept column "
                    "has one value for each image.",
                )
            if not self._has_boxes:
                continue
            try:
                if self._size and not any(is_missing(cells[i]) for i in self._size):
                    size = [round(side) for side in read_size(line, cells)]
                    # Labelling tools write 0 for a size that they failed to read.
                    if all(size) and sizes.setdefault(key, size) != size:
                        raise Rejected(
                            f"the size differs from that in an earlier row, {sizes[key]}"
                        )
                if not all(is_missing(cells[i]) for i in self._sides.columns):
                    corners = self._sides.corners(read_sides(line, cells))
                    found.append(Box(*corners, read_class(line, cells) if read_class else 0))
            except Rejected as reason:
                problems.setdefault(key, file.problem(line, str(reason)))
        for key, found in boxes.items():
            whole = Annotations(found, size=sizes.get(key), columns=kept.get(key))
            annotations = whole if self._has_boxes or kept else None
            yield Row(key[0], None, key[1], problems.get(key), annotations)
