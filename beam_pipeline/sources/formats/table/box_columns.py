"""Finds the four columns of a table that hold a box."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from beam_pipeline.sources.formats.table.cells import is_missing
from beam_pipeline.sources.formats.table.columns import TableColumns, fold

CORNERS, SIZE, CENTRE = "two corners", "the top left corner and a size", "the centre and a size"
_WIDTH, _HEIGHT = "w|width", "h|height"
_LEFT, _TOP = "xmin|minx|left|x1|xtl", "ymin|miny|top|y1|ytl"
_FORMS = (
    (CORNERS, ("xmin|minx", "ymin|miny", "xmax|maxx", "ymax|maxy")),
    (CORNERS, ("x0", "y0", "x1", "y1")),
    (CORNERS, (_LEFT, _TOP, "right|x2|xbr", "bottom|y2|ybr")),
    (SIZE, (f"{_LEFT}|x0|x", f"{_TOP}|y0|y", _WIDTH, _HEIGHT)),
    (
        CENTRE,
        ("cx|xc|xcent(er|re)|cent(er|re)x", "cy|yc|ycent(er|re)|cent(er|re)y", _WIDTH, _HEIGHT),
    ),
)
_PREFIX = "(b?box)?"


class Sides(NamedTuple):
    columns: list[int]
    form: str = CORNERS

    def corners(self, values: Sequence[float]) -> tuple[float, float, float, float]:
        x, y, third, fourth = values
        if self.form == CENTRE:
            x, y = x - third / 2, y - fourth / 2
        return (x, y, third, fourth) if self.form == CORNERS else (x, y, x + third, y + fourth)


def named_sides(columns: TableColumns) -> Sides | None:
    names = [fold(name) for name in columns.names]
    for form, patterns in _FORMS:
        found = [
            [i for i, n in enumerate(names) if re.fullmatch(f"{_PREFIX}({p})", n)] for p in patterns
        ]
        if form != CORNERS and found[0]:  # a width that stands before the box is the image's
            found[2:] = [[i for i in some if i > found[0][0]] for some in found[2:]]
        # Further points make it a polygon, or landmarks.
        if all(found) and not (names[found[0][0]] in ("x0", "x1") and "x3" in names):
            return Sides([some[0] for some in found], form)
    return None


def unnamed_sides(columns: TableColumns) -> Sides | None:
    """After the path, as RetinaNet has them, or after the path and the class."""
    width, sample = columns.table.width, columns.table.sample
    starts = {5: [1], 6: [1, 2]}.get(width, [])
    fitting = [at for at in starts if are_corners([row[at : at + 4] for row in sample])]
    return Sides(list(range(fitting[0], fitting[0] + 4))) if fitting else None


def are_corners(boxes: Sequence[Sequence[str]]) -> bool:
    """Whether these are pixels, and nearly every second corner lies past the first."""
    boxes = [box for box in boxes if not all(map(is_missing, box))]
    try:
        values = [[float(cell.replace(",", ".")) for cell in box] for box in boxes]
    except ValueError:
        return False
    ordered = sum(x1 < x2 and y1 < y2 and max(x2, y2) > 1.5 for x1, y1, x2, y2 in values)
    return ordered > 0 and ordered >= 0.8 * len(values)
