"""Boxes as Hugging Face datasets have them: a list in `objects.bbox`, and one of classes."""

import math
import re
from typing import Any, NamedTuple

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import log, quoted
from beam_pipeline.fields.rows import Box
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.text.sheets import Typed, list_in

_BOXES = re.compile(r"(.*\.)?(bbox|bboxes|boxes)")
_CLASSES = ("category", "categories", "category_id", "label", "labels", "class", "classes", "name")
_ENOUGH_BOXES = 20


class Objects(NamedTuple):
    boxes: int
    classes: int | None

    def read(self, cells: list[str]) -> list[Box]:
        """Raises Rejected."""
        boxes = list_in(cells[self.boxes] or "[]")
        if boxes is None or not all(map(_is_box, boxes)):
            raise Rejected(f"the boxes are {quoted(cells[self.boxes])}, not lists of four numbers")
        names = (
            ["object"] * len(boxes)
            if self.classes is None
            else list_in(cells[self.classes] or "[]")
        )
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
    return type(name) in (str, int) and name != ""


def find_objects(columns: TableColumns, is_asked: bool) -> Objects | None:
    """In a text table, only if boxes are asked for."""
    for column, name in enumerate(columns.names):
        if not (match := _BOXES.fullmatch(name.lower())):
            continue
        cells = [cell for cell in columns.sampled(column) if is_asked or isinstance(cell, Typed)]
        boxes = [box for cell in cells for box in list_in(cell) or ()]
        if (match[1] and cells) or any(isinstance(box, list) for box in boxes):
            _doubt_corners(name, list(filter(_is_box, boxes)))
            return Objects(column, _classes(columns, column, match[1] or ""))
    return None


def _classes(columns: TableColumns, boxes: int, prefix: str) -> int | None:
    names = [name.lower() for name in columns.names]
    for column in (names.index(prefix + name) for name in _CLASSES if prefix + name in names):
        if any(list_in(cell) is not None for cell in columns.sampled(column)):
            return column
    log.warning(
        f"{quoted(columns.names[boxes])} has no list of classes, so each box is an `object`."
    )
    return None


def _doubt_corners(name: str, boxes: list[list[float]]) -> None:
    """Read as a size, a second corner gives a box that is too large, and no error."""
    beyond = all(x < third and y < fourth for x, y, third, fourth in boxes)
    inside = sum(min(box[:2]) > max(box[2:]) / 4 for box in boxes)
    if beyond and inside:
        message = (
            f"In every box of {quoted(name)}, the last two numbers exceed the first two, so they "
            "may be a second corner and not a size. If so, write them as x, y, width and height, "
            "or as a table of boxes."
        )
        if inside >= _ENOUGH_BOXES:
            raise UsageError(message)
        log.warning(message)
