"""Finds and reads boxes as Hugging Face datasets have them, with all of an image's in one row.

One column, such as `objects.bbox`, holds a list of boxes, each as x, y, width and height. Another,
such as `objects.category`, holds a list of their classes. For one box a row, see `box_columns.py`.
"""

import math
import re
from typing import Any, NamedTuple

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import log, quoted
from beam_pipeline.fields.rows import Box
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.text.sheets import Typed, list_in

_BOXES_NAME = re.compile(r"(?P<prefix>.*\.)?(bbox|bboxes|boxes)")
_CLASSES_NAMES = (  # likeliest first
    *("category", "categories", "category_id", "label", "labels", "class", "classes", "name"),
)
_BOXES_TO_BE_SURE = 20  # so many boxes that look like two corners are an error, not a warning


class ObjectColumns(NamedTuple):
    """The column that lists each row's boxes, and the one that lists their classes, if any."""

    boxes: int
    classes: int | None

    def read(self, cells: list[str]) -> list[Box]:
        """Returns a row's boxes, or raises Rejected if they or their classes are malformed."""
        boxes = list_in(cells[self.boxes] or "[]")
        if boxes is None or not all(map(_is_box, boxes)):
            raise Rejected(f"the boxes are {quoted(cells[self.boxes])}, not lists of four numbers")
        names: list[Any] | None
        if self.classes is None:
            names = ["object"] * len(boxes)
        else:
            names = list_in(cells[self.classes] or "[]")
        if names is None or len(names) != len(boxes) or not all(map(_is_class, names)):
            raise Rejected("the boxes do not have one class each")
        pairs = zip(boxes, names, strict=True)
        return [Box(x, y, x + width, y + height, name) for (x, y, width, height), name in pairs]


def _is_box(box: Any) -> bool:
    try:
        return isinstance(box, list) and len(box) == 4 and all(map(math.isfinite, box))
    except (TypeError, OverflowError):
        return False


def _is_class(name: Any) -> bool:
    return type(name) in (str, int) and name != ""  # not isinstance, which would accept True


def find_objects(columns: TableColumns, is_requested: bool) -> ObjectColumns | None:
    """Returns the columns of boxes and their classes, or None if the table has none.

    Lists that are written as text, as in a CSV file, count only if boxes are requested.
    """
    for column, name in enumerate(columns.names):
        match = _BOXES_NAME.fullmatch(name.lower())
        if not match:
            continue
        prefix = match["prefix"] or ""
        sample = columns.sampled(column)
        cells = [cell for cell in sample if is_requested or isinstance(cell, Typed)]
        boxes = [box for cell in cells for box in list_in(cell) or ()]
        # A name such as `objects.bbox` is evidence enough. A bare one needs lists within lists.
        if (prefix and cells) or any(isinstance(box, list) for box in boxes):
            _warn_if_corners(name, list(filter(_is_box, boxes)))
            return ObjectColumns(column, _find_classes_column(columns, column, prefix))
    return None


def _find_classes_column(columns: TableColumns, boxes_column: int, prefix: str) -> int | None:
    """Returns the column of lists of classes that has the boxes' prefix, or warns that none has."""
    names = [name.lower() for name in columns.names]
    for name in _CLASSES_NAMES:
        if prefix + name in names:
            column = names.index(prefix + name)
            if any(list_in(cell) is not None for cell in columns.sampled(column)):
                return column
    log.warning(
        f"{quoted(columns.names[boxes_column])} has no list of classes, so each box is an `object`."
    )
    return None


def _warn_if_corners(column_name: str, boxes: list[list[float]]) -> None:
    """Warns if the boxes seem to end in a second corner, or raises UsageError if many do.

    Read as a size, a second corner would give a box that is too large, and no error.
    """
    if not all(x < third and y < fourth for x, y, third, fourth in boxes):
        return
    # Near the image's top left corner, a true size exceeds x and y too, so that proves nothing.
    far_from_origin = sum(min(x, y) > max(third, fourth) / 4 for x, y, third, fourth in boxes)
    if not far_from_origin:
        return
    message = (
        f"In every box of {quoted(column_name)}, the last two numbers exceed the first two, so "
        "they may be a second corner and not a size. If so, write them as x, y, width and height, "
        "or as a table of boxes."
    )
    if far_from_origin >= _BOXES_TO_BE_SURE:
        raise UsageError(message)
    log.warning(message)
