"""Which part of a stored image a reader gives, and where its annotations land.

Both readers share this: `arrays` is NumPy, or TensorFlow's functions under the same names. Every
number is a float64 with one value for each image of a batch.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.core.options import check_choice, check_range

MODES = ("stretch", "crop", "pad", "random-crop")
_TRIES = 10
DRAWS = 2 * _TRIES + 3  # the random numbers that one image takes
_LEAST_AREA, _MOST_RATIO = 0.08, 4 / 3
RATIOS = (2, 4, 8)  # by which a JPEG can shrink as it is decoded
LEAST_DETAIL = 0.8  # decoded pixels for each one that is given; with fewer, it looks soft
MOST_DETAIL = 2.0  # with more, bilinear resizing skips some


def plain(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's."""
    return value.tolist() if hasattr(value, "tolist") else value


@dataclass(frozen=True)
class ViewOptions:
    height: int | None = None
    width: int | None = None
    resize: str = "stretch"
    flip: bool | Sequence[int] = False  # or for each point, the one that it swaps with

    def __post_init__(self) -> None:
        for name in ("height", "width", "flip"):
            object.__setattr__(self, name, plain(getattr(self, name)))
        check_range("height", self.height, 1)
        check_range("width", self.width, 1)
        check_choice("resize", self.resize or repr(self.resize), MODES)
        if (self.height is None) != (self.width is None):
            raise UsageError("height and width go together.")
        if self.height is None and self.resize != "stretch":
            raise UsageError(f"resize={self.resize!r} needs height and width.")
        if not isinstance(self.flip, bool):
            order = self.flip if isinstance(self.flip, list | tuple) else [None]
            if not order or not all(
                isinstance(other, int) and 0 <= other < len(order) and order[other] == at
                for at, other in enumerate(order)
            ):
                raise UsageError(
                    f"flip is {quoted(repr(self.flip))}, but must be True, False, or a list that "
                    "gives each point the index of its mirror image, in mutual pairs."
                )
            object.__setattr__(self, "flip", tuple(order))

    @property
    def is_random(self) -> bool:
        return bool(self.flip) or self.resize == "random-crop"

    @property
    def moves(self) -> bool:
        """Whether fractions of the image change."""
        return bool(self.flip) or self.resize != "stretch"


class Axis(NamedTuple):
    """Of `size` stored pixels, `length` from `start` fill `span` from `offset` among `canvas`."""

    size: Any
    start: Any
    length: Any
    offset: Any
    span: Any
    canvas: Any


class Views(NamedTuple):
    arrays: Any
    x: Axis
    y: Axis
    mirrored: Any  # 0 or 1

    def of_rows(self, rows: Any) -> "Views":
        """With one value for each of `rows`, which say whose each box or point is."""
        x, y = (Axis(*(self.arrays.take(one, rows) for one in axis)) for axis in (self.x, self.y))
        return Views(self.arrays, x, y, self.arrays.take(self.mirrored, rows))

    def clipped(self, axis: Axis, fractions: Any) -> Any:
        low, high = axis.start / axis.size, (axis.start + axis.length) / axis.size
        return self.arrays.minimum(self.arrays.maximum(fractions, low), high)

    def moved(self, axis: Axis, fractions: Any) -> Any:
        pixels = (fractions * axis.size - axis.start) * axis.span / axis.length + axis.offset
        moved = pixels / axis.canvas
        return moved + self.mirrored * (1 - 2 * moved) if axis is self.x else moved


def choose_views(arrays: Any, options: ViewOptions, width: Any, height: Any, draws: Any) -> Views:
    """`draws` is [images, DRAWS], from 0 up to 1, if the options are random."""
    zero = width * 0
    across, down = zero + (options.width or width), zero + (options.height or height)
    x, y = (
        Axis(width, zero, width, zero, across, across),
        Axis(height, zero, height, zero, down, down),
    )
    if options.resize == "pad":
        spans = _largest(arrays, (width, height), (across, down))
        x, y = (
            a._replace(offset=(a.canvas - s) // 2, span=s)
            for a, s in zip((x, y), spans, strict=True)
        )
    elif options.resize == "crop":
        sides = _largest(arrays, (across, down), (width, height))
        x, y = (
            a._replace(start=(a.size - s) // 2, length=s)
            for a, s in zip((x, y), sides, strict=True)
        )
    elif options.resize == "random-crop":
        x, y = _random_crop(arrays, x, y, draws)
    return Views(arrays, x, y, arrays.floor(2 * draws[:, -1]) if options.flip else zero)


def _largest(arrays: Any, shape: tuple[Any, Any], frame: tuple[Any, Any]) -> list[Any]:
    """The sides of `shape`, made to fit `frame`."""
    scale = arrays.minimum(frame[0] / shape[0], frame[1] / shape[1])
    return [arrays.maximum(arrays.round(side * scale), 1) for side in shape]


def _random_crop(arrays: Any, x: Axis, y: Axis, draws: Any) -> tuple[Axis, Axis]:
    """Inception's: the first of some tries that fits, or else the largest of an allowed shape."""
    area = (x.size * y.size)[:, None] * (_LEAST_AREA + (1 - _LEAST_AREA) * draws[:, :_TRIES])
    ratio = arrays.exp((2 * draws[:, _TRIES : 2 * _TRIES] - 1) * math.log(_MOST_RATIO))
    widths, heights = (
        arrays.maximum(arrays.round(arrays.sqrt(area * one)), 1) for one in (ratio, 1 / ratio)
    )
    fits = (widths <= x.size[:, None]) & (heights <= y.size[:, None])
    sides = []
    for axis, other, tried in ((x, y, widths), (y, x, heights)):
        last = arrays.minimum(axis.size, arrays.round(other.size * _MOST_RATIO))
        sides.append(arrays.first(fits, tried, last))
    x, y = (
        axis._replace(start=arrays.floor(draws[:, at] * (axis.size - side + 1)), length=side)
        for axis, side, at in zip((x, y), sides, (-3, -2), strict=True)
    )
    return x, y
