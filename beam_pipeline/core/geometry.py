"""Where a picture lands in its output, and where its boxes and landmarks land with it.

Sizes are (width, height) and points are (x, y), measured from the top left corner of the first
pixel. Pixels and annotations are moved by the same Placement, so they cannot disagree.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.rows import Annotations, Box

Size = tuple[int, int]

# For each EXIF orientation: swap the axes, then mirror x, then mirror y.
TURNS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


class Rect(NamedTuple):
    x: int
    y: int
    width: int
    height: int


class Placement(NamedTuple):
    """The part `crop` of an upright picture of size `source` fills `target` on `canvas`."""

    source: Size
    crop: Rect
    target: Rect
    canvas: Size

    def move(self, x: float, y: float) -> tuple[float, float]:
        """From pixels of the upright picture to fractions of the canvas."""
        crop, target = self.crop, self.target
        return (
            (target.x + (x - crop.x) * target.width / crop.width) / self.canvas[0],
            (target.y + (y - crop.y) * target.height / crop.height) / self.canvas[1],
        )


@lru_cache(maxsize=4096)
def place(source: Size, width: int | None, height: int | None, mode: str) -> Placement:
    whole = Rect(0, 0, *source)
    if width is None or height is None:
        return Placement(source, whole, whole, source)
    canvas = (width, height)
    if mode == "stretch":
        return Placement(source, whole, Rect(0, 0, *canvas), canvas)
    if mode == "crop":
        return Placement(source, _centred(canvas, source), Rect(0, 0, *canvas), canvas)
    target = _centred(source, canvas)
    if mode == "pad":
        return Placement(source, whole, target, canvas)
    return Placement(source, whole, target._replace(x=0, y=0), (target.width, target.height))


def _centred(shape: Size, frame: Size) -> Rect:
    """The largest rectangle with the proportions of `shape`, in the middle of `frame`."""
    scale = min(frame[0] / shape[0], frame[1] / shape[1])
    width, height = max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))
    return Rect((frame[0] - width) // 2, (frame[1] - height) // 2, width, height)


class Moved(NamedTuple):
    """Annotations as fractions of the stored picture."""

    boxes: Sequence[Box] = ()
    box_names: Sequence[str] = ()
    area_scales: Sequence[float] = ()  # stored area over listed area, for each box
    landmarks: Sequence[float] = ()
    mtcnn: Sequence[float] = ()
    clipped: int = 0
    dropped: int = 0


def move_annotations(
    listed: Annotations, names: Sequence[str], placement: Placement, orientation: int
) -> Moved:
    swap, mirror_x, mirror_y = TURNS[_turn_needed(listed.size, placement.source, orientation)]
    width, height = placement.source

    def upright(x: float, y: float) -> tuple[float, float]:
        x, y = (y, x) if swap else (x, y)
        return (width - x if mirror_x else x, height - y if mirror_y else y)

    crop, target = placement.crop, placement.target
    zoom = target.width * target.height / (crop.width * crop.height)
    boxes, box_names, scales, clipped = [], [], [], 0
    for box, name in zip(listed.boxes, names, strict=True):
        (x0, y0), (x1, y1) = upright(box.xmin, box.ymin), upright(box.xmax, box.ymax)
        left, right = max(min(x0, x1), crop.x), min(max(x0, x1), crop.x + crop.width)
        top, bottom = max(min(y0, y1), crop.y), min(max(y0, y1), crop.y + crop.height)
        if box.xmax <= box.xmin or box.ymax <= box.ymin or min(right - left, bottom - top) < 1e-3:
            continue
        visible = (right - left) * (bottom - top) / abs((x1 - x0) * (y1 - y0))
        clipped += visible < 1 - 1e-9
        corners = (*placement.move(left, top), *placement.move(right, bottom))
        boxes.append(Box(*corners, box.label, box.fields))
        box_names.append(name)
        scales.append(visible * zoom)
    # A landmark names a pixel, so it is that pixel's centre which moves.
    points = [placement.move(*upright(x + 0.5, y + 0.5)) for x, y in _pairs(listed.landmarks)]
    landmarks = [value for point in points for value in point]
    mtcnn = _move_mtcnn(listed.mtcnn, placement)
    dropped = len(listed.boxes) - len(boxes)
    return Moved(boxes, box_names, scales, landmarks, mtcnn, clipped, dropped)


def _turn_needed(declared: Sequence[int] | None, upright: Size, orientation: int) -> int:
    """Coordinates are of the upright picture, unless the declared size says they are not."""
    if declared is None or tuple(declared) == upright:
        return 1
    if TURNS[orientation][0] and tuple(declared) == upright[::-1]:
        return orientation
    raise Rejected(
        f"the labels declare {declared[0]}×{declared[1]} (width×height), "
        f"but the image is {upright[0]}×{upright[1]}"
    )


def _move_mtcnn(values: Sequence[float], placement: Placement) -> Sequence[float]:
    """Offsets are measured from two corners of the picture, landmarks from its origin."""
    width, height = placement.source
    if placement.crop[2:] == placement.source and placement.target[2:] == placement.canvas:
        return values
    origins = (0, 1) if len(values) == 4 else (0,) * (len(values) // 2)
    return [
        value - origin
        for (x, y), origin in zip(_pairs(values), origins, strict=True)
        for value in placement.move((x + origin) * width, (y + origin) * height)
    ]


def _pairs(values: Sequence[float]) -> list[tuple[float, float]]:
    return list(zip(values[::2], values[1::2], strict=True))
