"""Finds the four columns that hold a box, in a table with one box in each row."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from beam_pipeline.core.vocabulary import fold
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.text.cells import is_missing

# What a box's four numbers mean, in the words of the source summary.
CORNERS = "two corners"
SIZE = "the top left corner and a size"
CENTRE = "the centre and a size"

# Regular expressions for folded column names. Each name may also start with `box` or `bbox`.
_PREFIX = "(b?box)?"
_WIDTH, _HEIGHT = "w|width", "h|height"
_LEFT, _TOP = "xmin|minx|left|x1|xtl", "ymin|miny|top|y1|ytl"
_CENTRE_X, _CENTRE_Y = "cx|xc|xcent(er|re)|cent(er|re)x", "cy|yc|ycent(er|re)|cent(er|re)y"
_FORMS = (  # the first that fits is taken
    (CORNERS, ("xmin|minx", "ymin|miny", "xmax|maxx", "ymax|maxy")),
    (CORNERS, ("x0", "y0", "x1", "y1")),
    (CORNERS, (_LEFT, _TOP, "right|x2|xbr", "bottom|y2|ybr")),
    (SIZE, (f"{_LEFT}|x0|x", f"{_TOP}|y0|y", _WIDTH, _HEIGHT)),
    (CENTRE, (_CENTRE_X, _CENTRE_Y, _WIDTH, _HEIGHT)),
)

# Where a box may start in a table without a header, by the table's width.
_UNNAMED_STARTS = {5: [1], 6: [1, 2]}
_MAX_RELATIVE_COORDINATE = 1.5  # larger ones are pixels, and not fractions of the image's size
_MIN_ORDERED_SHARE = 0.8


class BoxColumns(NamedTuple):
    """The four columns of a box, and what their numbers mean."""

    columns: list[int]
    form: str = CORNERS

    def corners(self, values: Sequence[float]) -> tuple[float, float, float, float]:
        """Returns the left, top, right and bottom of the box that has these four numbers."""
        if self.form == CORNERS:
            left, top, right, bottom = values
            return left, top, right, bottom
        x, y, width, height = values
        if self.form == CENTRE:
            x, y = x - width / 2, y - height / 2
        return x, y, x + width, y + height


def named_box_columns(columns: TableColumns) -> BoxColumns | None:
    """Returns the columns that the header names as a box, such as xmin, ymin, xmax and ymax."""
    names = [fold(name) for name in columns.names]
    for form, patterns in _FORMS:
        x = _find_column(names, patterns[0])
        if x is None:
            continue
        if names[x] in ("x0", "x1") and "x3" in names:
            continue  # further points make it a polygon, or landmarks
        # A width or a height that stands before the box is the image's.
        start = 0 if form == CORNERS else x + 1
        y = _find_column(names, patterns[1])
        third = _find_column(names, patterns[2], start)
        fourth = _find_column(names, patterns[3], start)
        if y is not None and third is not None and fourth is not None:
            return BoxColumns([x, y, third, fourth], form)
    return None


def _find_column(names: list[str], pattern: str, start: int = 0) -> int | None:
    """Returns the first column from `start` on whose folded name matches the pattern."""
    for column in range(start, len(names)):
        if re.fullmatch(f"{_PREFIX}({pattern})", names[column]):
            return column
    return None


def unnamed_box_columns(columns: TableColumns) -> BoxColumns | None:
    """Returns the columns whose values look like two corners, in a table without a header.

    They follow the path, as in RetinaNet's files, or the path and the class.
    """
    table = columns.table
    for start in _UNNAMED_STARTS.get(table.width, []):
        if are_corners([row[start : start + 4] for row in table.sample]):
            return BoxColumns(list(range(start, start + 4)))
    return None


def are_corners(boxes: Sequence[Sequence[str]]) -> bool:
    """Returns whether nearly all boxes are in pixels, with their second corner past the first."""
    boxes = [box for box in boxes if not all(map(is_missing, box))]
    try:
        values = [[float(cell.replace(",", ".")) for cell in box] for box in boxes]
    except ValueError:
        return False
    ordered = sum(
        left < right and top < bottom and max(right, bottom) > _MAX_RELATIVE_COORDINATE
        for left, top, right, bottom in values
    )
    return ordered > 0 and ordered >= _MIN_ORDERED_SHARE * len(values)
