"""A table with one row for each box: filename, width, height, class, xmin, ymin, xmax, ymax."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import listed, quoted
from beam_pipeline.core.names import partition_name
from beam_pipeline.fields.rows import Annotations, Box, Row, Source, SourceInfo
from beam_pipeline.sources.formats.table import class_reader, grid_of, number_reader
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.probe import Evidence, Probe
from beam_pipeline.sources.roots import folders_near
from beam_pipeline.sources.tables.columns import LABEL_NAMES, Columns, fold
from beam_pipeline.sources.tables.grid import Grid
from beam_pipeline.sources.tables.values import is_missing, path_text

_SIDES = ("xmin", "ymin", "xmax", "ymax")


OPTIONS = ("image_column", "label_column")


def detect(probe: Probe) -> Evidence | None:
    with suppress(UsageError):
        if not probe.options.attributes and is_box_table(probe.once(grid_of)):
            return Evidence("xmin")
    return None


def open_source(probe: Probe) -> Source:
    return BoxTableSource(probe.once(grid_of), probe.options)


def is_box_table(grid: Grid) -> bool:
    return set(_SIDES) <= set(map(fold, grid.names))


class BoxTableSource:
    def __init__(self, grid: Grid, options: LabelOptions) -> None:
        if not is_box_table(grid):
            raise UsageError(f"{grid.file.name} needs a header with {listed(_SIDES)}.")
        self._grid, self._options = grid, options
        columns = Columns(grid.file.name, grid.names, grid.sample)
        self._image = columns.image(options.image_column)
        self._sides = [columns.find("--format box-csv", side) for side in _SIDES]
        size = columns.named("width", "imagewidth")[:1] + columns.named("height", "imageheight")[:1]
        self._size = size if len(size) == 2 else []
        if options.label_column:
            labels = [columns.find("--label-column", options.label_column)]
        else:
            labels = [i for i in columns.named(*LABEL_NAMES, "name") if i != self._image]
        if len(labels) != 1:
            raise UsageError(
                f"{grid.file.name}: cannot tell which of {listed(grid.names, 20)} holds each "
                "box's class. Name it with --label-column."
            )
        self._label = labels[0]
        self._split = columns.split([self._image, self._label])

    def info(self) -> SourceInfo:
        return SourceInfo(
            description="a table of boxes", images=folders_near(self._grid.file.path), boxes=True
        )

    def rows(self) -> Iterator[Row]:
        grid, file = self._grid, self._grid.file
        names = Counter(cells[self._label] for _, cells in grid.rows())
        names = Counter({name: n for name, n in names.items() if not is_missing(name)})
        read_class = class_reader(grid, self._label, names, self._options)
        read_sides, read_size = number_reader(grid, self._sides), number_reader(grid, self._size)
        boxes: dict[tuple[str, str | None], list[Box]] = {}
        sizes: dict[tuple[str, str | None], list[int]] = {}
        problems: dict[tuple[str, str | None], str] = {}
        for line, cells in grid.rows():
            split = None
            if self._split is not None:
                split = partition_name(cells[self._split], file.where(line))
            found = boxes.setdefault(key := (path_text(cells[self._image]), split), [])
            try:
                if self._size and not any(is_missing(cells[i]) for i in self._size):
                    size = [round(side) for side in read_size(line, cells)]
                    # Labelling tools write 0 for a size that they failed to read.
                    if all(size) and sizes.setdefault(key, size) != size:
                        raise Rejected(
                            f"the size differs from that in an earlier row, {sizes[key]}"
                        )
                if not all(is_missing(cells[i]) for i in self._sides):
                    xmin, ymin, xmax, ymax = read_sides(line, cells)
                    found.append(Box(xmin, ymin, xmax, ymax, read_class(line, cells)))
            except Rejected as reason:
                problems.setdefault(key, file.problem(line, str(reason)))
        self._refuse_fractions([box for found in boxes.values() for box in found])
        for key, found in boxes.items():
            annotations = Annotations(found, size=sizes.get(key))
            yield Row(key[0], None, key[1], problems.get(key), annotations)

    def _refuse_fractions(self, boxes: list[Box]) -> None:
        if all(max(box[:4]) < 1.5 for box in boxes) and any(0 < box.xmax < 1 for box in boxes):
            raise UsageError(
                f"{self._grid.file.name}: every coordinate is at most 1, as in "
                f"{quoted(list(boxes[0][:4]))}, but they must be pixels. "
                "Multiply them by the image's width and height."
            )
