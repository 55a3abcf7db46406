"""Reads the two lists of faces from which MTCNN's training crops are cut.

In one, a line has a path and any number of boxes, each as `x1 y1 x2 y2`. In the other, it has a
path, one box as `left right top bottom`, and five landmarks as `x y`.
"""

from collections.abc import Iterator
from itertools import islice

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, quoted
from beam_pipeline.fields.rows import Annotations, Box, Row, Source, SourceInfo
from beam_pipeline.sources.detect.nearby_folders import folders_near
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.formats import keras_box_list
from beam_pipeline.sources.formats.table.box_columns import are_corners
from beam_pipeline.sources.formats.table.source import table_of
from beam_pipeline.sources.formats.table.spec import TableSpec
from beam_pipeline.sources.text.cells import numbers_at_end, path_text

OPTIONS = ("header_line",)
_LANDMARKS = 5
_LANDMARK_LINE_VALUES = 4 + 2 * _LANDMARKS
_SAMPLED_LINES = 300


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for a list without a header, most of whose first lines hold faces."""
    if probe.is_folder or probe.options.describes_a_table:
        return None
    table = probe.once(table_of)
    if table.header or table.delimiter:
        return None
    rows = _sample_values(table)
    if _have_landmarks(rows):
        return Evidence("a box and five points")
    box_rows = [row for row in rows if len(row) % 4 == 0]
    boxes = [row[start : start + 4] for row in box_rows for start in range(0, len(row), 4)]
    if len(box_rows) <= len(rows) / 2 or not are_corners(boxes):
        return None
    # Rows that are all of one length could be numeric targets just as well.
    is_ragged = len({len(row) for row in box_rows}) > 1
    return Evidence("the corners of faces", Strength.MARKS if is_ragged else Strength.SHAPE)


def open_source(probe: Probe) -> Source:
    """Opens a list as the kind that its first lines show. --format may mean Keras's lists too."""
    if keras_box_list.holds_box_lists(probe):
        return keras_box_list.open_source(probe)
    table = probe.once(table_of)
    return BoxListSource(table, has_landmarks=_have_landmarks(_sample_values(table)))


def _sample_values(table: TableSpec) -> list[list[str]]:
    """Returns the numbers on each of the first lines, as text."""
    lines = (_split_line(line) for _, line in islice(table.spaced_lines(), _SAMPLED_LINES))
    return [values for _, values in lines]


def _have_landmarks(rows: list[list[str]]) -> bool:
    """Returns whether most rows have a box and five landmarks, with the nose inside the box."""
    faces = [row for row in rows if len(row) == _LANDMARK_LINE_VALUES]
    # If the nose is inside, then both of these run from a top left to a bottom right corner.
    rectangles = []
    for left, right, top, bottom, *landmarks in faces:
        nose_x, nose_y = landmarks[4:6]
        rectangles += [(left, top, nose_x, nose_y), (nose_x, nose_y, right, bottom)]
    return len(faces) > len(rows) / 2 and are_corners(rectangles)


def _split_line(line: str) -> tuple[str, list[str]]:
    """Returns a line's path, which may have spaces, and the numbers after it."""
    value_count = numbers_at_end(line.split()[1:])
    path, *values = line.rsplit(None, value_count)
    return path, values


class BoxListSource:
    """Reads a list of either kind. A malformed line stops the job."""

    def __init__(self, table: TableSpec, has_landmarks: bool) -> None:
        self._table = table
        self._has_landmarks = has_landmarks

    def info(self) -> SourceInfo:
        form = "left, right, top, bottom and five points" if self._has_landmarks else "x1 y1 x2 y2"
        return SourceInfo(
            description="a list of faces",
            images=folders_near(self._table.file.path),
            boxes=True,
            box_names=["face"],
            landmarks=_LANDMARKS if self._has_landmarks else 0,
            reading=[f"Each face is {form}, in pixels.", *self._table.skipped_lines()],
        )

    def rows(self) -> Iterator[Row]:
        for line_number, line in self._table.spaced_lines():
            path, cells = _split_line(line)
            if self._has_landmarks and len(cells) != _LANDMARK_LINE_VALUES:
                raise self._wrong_count(line_number, path, len(cells), str(_LANDMARK_LINE_VALUES))
            if not self._has_landmarks and len(cells) % 4:
                raise self._wrong_count(line_number, path, len(cells), "4 for each face")
            try:
                values = [float(cell.replace(",", ".")) for cell in cells]
            except ValueError as cause:
                raise self._table.file.error(line_number, f"{cause}.") from None
            yield Row(path_text(path), annotations=self._annotations(values))

    def _wrong_count(self, line_number: int, path: str, count: int, needed: str) -> UsageError:
        return self._table.file.error(
            line_number, f"{quoted(path)} has {counted(count, 'value')}, but needs {needed}."
        )

    def _annotations(self, values: list[float]) -> Annotations:
        if self._has_landmarks:
            left, right, top, bottom, *landmarks = values
            return Annotations([Box(left, top, right, bottom, 0)], landmarks)
        boxes = []
        for start in range(0, len(values), 4):
            x1, y1, x2, y2 = values[start : start + 4]
            boxes.append(Box(x1, y1, x2, y2, 0))
        return Annotations(boxes)
