"""Where an image lands in its output, and where its annotations land with it.

Sizes are (width, height) and points are (x, y), measured from the top left corner of the first
pixel. Pixels and annotations are moved by the same Placement, so they cannot disagree.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from beam_pipeline.core.errors import Rejected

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
    """The part `crop` of an upright image of size `source` fills `target` on `canvas`."""

    source: Size
    crop: Rect
    target: Rect
    canvas: Size

    def move(self, x: float, y: float) -> tuple[float, float]:
        """From pixels of the upright image to fractions of the canvas."""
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


class Frame(NamedTuple):
    """How the coordinates that a source gives for an image reach the stored one."""

    placement: Placement
    turn: int = 1  # the EXIF orientation that they have yet to follow
    unit: Size = (1, 1)  # the pixels that 1 stands for, which is all of them for fractions

    def upright(self, x: float, y: float) -> tuple[float, float]:
        swap, mirror_x, mirror_y = TURNS[self.turn]
        width, height = self.placement.source
        x, y = x * self.unit[0], y * self.unit[1]
        x, y = (y, x) if swap else (x, y)
        return (width - x if mirror_x else x, height - y if mirror_y else y)


def frame_for(declared: Sequence[int] | None, placement: Placement, orientation: int) -> Frame:
    """Coordinates are of the upright image, unless the declared size says they are not."""
    upright = placement.source
    if declared is None or tuple(declared) == upright:
        return Frame(placement)
    if TURNS[orientation][0] and tuple(declared) == upright[::-1]:
        return Frame(placement, orientation)
    raise Rejected(
        f"the labels declare {declared[0]}×{declared[1]} (width×height), "
        f"but the image is {upright[0]}×{upright[1]}"
    )


def pairs(values: Sequence[float]) -> list[tuple[float, float]]:
    return list(zip(values[::2], values[1::2], strict=True))
