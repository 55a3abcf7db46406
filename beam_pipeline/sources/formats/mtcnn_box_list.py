"""The two lists of faces from which MTCNN's training data is made.

One has a path and any number of `x1 y1 x2 y2`. The other has a path, `left right top bottom`,
and five `x y`.
"""

from collections.abc import Iterator
from itertools import islice

from beam_pipeline.core.messages import counted, quoted
from beam_pipeline.fields.rows import Annotations, Box, Row, Source, SourceInfo
from beam_pipeline.sources.detect.image_folder import folders_near
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.formats.table.box_columns import are_corners
from beam_pipeline.sources.formats.table.cells import numbers_at_end, path_text
from beam_pipeline.sources.formats.table.source import table_of
from beam_pipeline.sources.formats.table.spec import TableSpec

OPTIONS = ("header_line",)
_POINTS = 5
_WITH_POINTS = 4 + 2 * _POINTS


def detect(probe: Probe) -> Evidence | None:
    if probe.is_folder or probe.options.describes_a_table:
        return None
    table = probe.once(table_of)
    if table.header or table.delimiter:
        return None
    rows = _first_values(table)
    if _have_points(rows):
        return Evidence("a box and five points")
    whole = [values for values in rows if len(values) % 4 == 0]
    boxes = [values[at : at + 4] for values in whole for at in range(0, len(values), 4)]
    if 2 * len(whole) <= len(rows) or not are_corners(boxes):
        return None
    is_ragged = len(set(map(len, whole))) > 1  # or else they could be numeric targets
    return Evidence("the corners of faces", Strength.MARKS if is_ragged else Strength.SHAPE)


def open_source(probe: Probe) -> Source:
    return BoxListSource(probe.once(table_of))


def _parse(line: str) -> tuple[str, list[str]]:
    path, *values = line.rsplit(None, numbers_at_end(line.split()[1:]))
    return path, values


def _first_values(table: TableSpec) -> list[list[str]]:
    return [_parse(line)[1] for _, line in islice(table.spaced_lines(), 300)]


def _have_points(rows: list[list[str]]) -> bool:
    """The points lie in their box."""
    faces = [row for row in rows if len(row) == _WITH_POINTS]
    spans = [[row[0], row[2], row[8], row[9]] for row in faces]  # to the nose, and on from there
    spans += [[row[8], row[9], row[1], row[3]] for row in faces]
    return 2 * len(faces) > len(rows) and are_corners(spans)


class BoxListSource:
    def __init__(self, table: TableSpec) -> None:
        self._table, self._has_points = table, _have_points(_first_values(table))

    def info(self) -> SourceInfo:
        form = "left, right, top, bottom and five points" if self._has_points else "x1 y1 x2 y2"
        return SourceInfo(
            description="a list of faces",
            images=folders_near(self._table.file.path),
            boxes=True,
            box_names=["face"],
            landmarks=_POINTS if self._has_points else 0,
            reading=[f"Each face is {form}, in pixels.", *self._table.skipped_lines()],
        )

    def rows(self) -> Iterator[Row]:
        for number, line in self._table.spaced_lines():
            path, cells = _parse(line)
            if len(cells) != _WITH_POINTS if self._has_points else len(cells) % 4:
                needs = _WITH_POINTS if self._has_points else "4 for each face"
                found = f"{quoted(path)} has {counted(len(cells), 'value')}"
                raise self._table.file.error(number, f"{found}, but needs {needs}.")
            try:
                values = [float(cell.replace(",", ".")) for cell in cells]
            except ValueError as cause:
                raise self._table.file.error(number, f"{cause}.") from None
            yield Row(path_text(path), annotations=self._annotations(values))

    def _annotations(self, values: list[float]) -> Annotations:
        if self._has_points:
            left, right, top, bottom, *points = values
            return Annotations([Box(left, top, right, bottom, 0)], points)
        corners = zip(*[iter(values)] * 4, strict=True)
        return Annotations([Box(x1, y1, x2, y2, 0) for x1, y1, x2, y2 in corners])
