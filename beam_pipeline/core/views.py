"""Computes the crop, resize and flip that a reader applies to images and their annotations.

A "view" is that choice for one image. Both readers share this code: `arrays` is a namespace of
NumPy's functions, or of TensorFlow's under the same names. Every number is a float64 array with one
value for each image of a batch.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.core.options import check_choice, check_range

MODES = ("stretch", "crop", "pad", "random-crop", "patch")

# A random crop tries this many areas and aspect ratios, within these bounds.
_TRIES = 10
_USUAL_CROP_SCALE = (0.08, 1)
_MAX_ASPECT_RATIO = 4 / 3

# An image takes this many random numbers: an area and an aspect ratio for each try, and three more.
DRAWS = 2 * _TRIES + 3
_X_DRAW, _Y_DRAW, _FLIP_DRAW = -3, -2, -1

JPEG_SHRINK_FACTORS = (2, 4, 8)  # the factors by which a JPEG can shrink as it is decoded
# "Detail" is the number of decoded pixels for each output pixel, along one axis.
MIN_DETAIL = 0.8  # with less, the output looks soft
MAX_DETAIL = 2.0  # with more, bilinear resizing skips some pixels


def plain(value: Any) -> Any:
    """Converts NumPy's numbers and arrays to Python's, and returns any other value as it is."""
    return value.tolist() if hasattr(value, "tolist") else value


@dataclass(frozen=True)
class ViewOptions:
    """A reader's arguments for resizing and flipping, validated."""

    height: int | None = None
    width: int | None = None
    resize: str = "stretch"
    flip: bool | Sequence[int] = False  # a list gives the point that each point swaps with
    # The least and the greatest share of the area that a random crop takes.
    crop_scale: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for name in ("height", "width", "flip"):
            object.__setattr__(self, name, plain(getattr(self, name)))
        check_range("height", self.height, 1)
        check_range("width", self.width, 1)
        check_choice("resize", self.resize or repr(self.resize), MODES)  # None must not pass
        if (self.height is None) != (self.width is None):
            raise UsageError("height and width go together.")
        if self.height is None and self.resize != "stretch":
            raise UsageError(f"resize={self.resize!r} needs height and width.")
        if self.crop_scale is not None:
            if self.resize != "random-crop":
                raise UsageError("crop_scale needs resize='random-crop'.")
            object.__setattr__(self, "crop_scale", _checked_crop_scale(plain(self.crop_scale)))
        if not isinstance(self.flip, bool):
            if not is_mutual_pairing(self.flip):
                raise UsageError(
                    f"flip is {quoted(repr(self.flip))}, but must be True, False, or a list that "
                    "gives each point the index of its mirror image, in mutual pairs."
                )
            object.__setattr__(self, "flip", tuple(self.flip))

    @property
    def is_random(self) -> bool:
        """Says whether choosing a view takes random numbers."""
        return bool(self.flip) or self.resize in ("random-crop", "patch")

    @property
    def crops(self) -> bool:
        """Says whether a view may leave out a part of the image."""
        return self.resize in ("crop", "random-crop", "patch")

    @property
    def moves(self) -> bool:
        """Says whether annotations, as fractions of the image, can change."""
        return bool(self.flip) or self.resize != "stretch"


def _checked_crop_scale(value: Any) -> tuple[float, float]:
    match value:
        case int() | float() if 0 < value <= 1:
            return value, 1
        case [int() | float() as least, int() | float() as most] if 0 < least <= most <= 1:
            return least, most
    raise UsageError(
        f"crop_scale is {quoted(repr(value))}, but must be a share of the area, such as 0.5, or "
        "the least and the greatest, such as (0.5, 1.0)."
    )


def is_mutual_pairing(partners: Any) -> bool:
    """Returns whether this is a list in which each index names a partner that names it back."""
    if not isinstance(partners, list | tuple) or not partners:
        return False
    return all(
        isinstance(partner, int) and 0 <= partner < len(partners) and partners[partner] == index
        for index, partner in enumerate(partners)
    )


class Axis(NamedTuple):
    """The views of a batch along x or along y, in pixels."""

    size: Any  # of the stored image
    start: Any  # where the crop starts in the stored image
    length: Any  # of the crop
    offset: Any  # where the resized crop starts in the output
    span: Any  # the length of the resized crop
    canvas: Any  # the size of the output, with any padding


class Views(NamedTuple):
    """The crop, resize and flip of each image of a batch."""

    arrays: Any
    x: Axis
    y: Axis
    mirrored: Any  # 1 for an image that is flipped from left to right, or else 0

    def of_rows(self, rows: Any) -> "Views":
        """Returns a view for each box or point, given the index of each one's image in `rows`."""
        take = self.arrays.take
        x = Axis(*(take(values, rows) for values in self.x))
        y = Axis(*(take(values, rows) for values in self.y))
        return Views(self.arrays, x, y, take(self.mirrored, rows))

    def clipped(self, axis: Axis, fractions: Any) -> Any:
        """Clips coordinates, as fractions of the stored image, to the crop."""
        low, high = axis.start / axis.size, (axis.start + axis.length) / axis.size
        return self.arrays.minimum(self.arrays.maximum(fractions, low), high)

    def moved(self, axis: Axis, fractions: Any) -> Any:
        """Maps coordinates from fractions of the stored image to fractions of the output."""
        pixels = (fractions * axis.size - axis.start) * axis.span / axis.length + axis.offset
        moved = pixels / axis.canvas
        if axis is not self.x:
            return moved
        # This is 1 - moved where an image is flipped. An `if` cannot choose image by image.
        return moved + self.mirrored * (1 - 2 * moved)


def choose_views(
    arrays: Any, options: ViewOptions, width: Any, height: Any, draws: Any, step: int = 1
) -> Views:
    """Returns the views of a batch of images.

    Args:
        arrays: NumPy's functions, or TensorFlow's.
        options: What the reader was asked for.
        width: The stored width of each image.
        height: The stored height of each image.
        draws: Random numbers from 0 up to 1, of shape [images, DRAWS], if the options are random.
        step: A patch starts at a multiple of this, so that a smaller paired image can follow it.
    """
    zeros = width * 0  # adding it to a number makes an array of the batch's shape
    out_width, out_height = zeros + (options.width or width), zeros + (options.height or height)
    # Start from "stretch", where the whole image fills the whole output.
    x = Axis(width, start=zeros, length=width, offset=zeros, span=out_width, canvas=out_width)
    y = Axis(height, start=zeros, length=height, offset=zeros, span=out_height, canvas=out_height)
    if options.resize == "pad":
        x_span, y_span = _fit_within(arrays, (width, height), (out_width, out_height))
        x = x._replace(offset=(out_width - x_span) // 2, span=x_span)
        y = y._replace(offset=(out_height - y_span) // 2, span=y_span)
    elif options.resize == "crop":
        crop_width, crop_height = _fit_within(arrays, (out_width, out_height), (width, height))
        x = x._replace(start=(width - crop_width) // 2, length=crop_width)
        y = y._replace(start=(height - crop_height) // 2, length=crop_height)
    elif options.resize == "random-crop":
        x, y = _random_crop(arrays, x, y, draws, options.crop_scale or _USUAL_CROP_SCALE)
    elif options.resize == "patch":
        x, y = (
            _patch(arrays, x, draws[:, _X_DRAW], step),
            _patch(arrays, y, draws[:, _Y_DRAW], step),
        )
    mirrored = arrays.floor(2 * draws[:, _FLIP_DRAW]) if options.flip else zeros
    return Views(arrays, x, y, mirrored)


def _fit_within(arrays: Any, shape: tuple[Any, Any], bounds: tuple[Any, Any]) -> tuple[Any, Any]:
    """Returns the largest width and height with the proportions of `shape` within `bounds`."""
    (width, height), (max_width, max_height) = shape, bounds
    scale = arrays.minimum(max_width / width, max_height / height)
    return _whole_pixels(arrays, width * scale), _whole_pixels(arrays, height * scale)


def _whole_pixels(arrays: Any, lengths: Any) -> Any:
    """Rounds lengths to whole pixels, and to at least one."""
    return arrays.maximum(arrays.round(lengths), 1)


def _patch(arrays: Any, axis: Axis, draws: Any, step: int) -> Axis:
    """Returns an axis with a crop of the output's size at a random place. A short one is padded."""
    length = arrays.minimum(axis.size, axis.canvas)
    start = step * arrays.floor(draws * ((axis.size - length) // step + 1))
    return axis._replace(start=start, length=length, span=length)


def _random_crop(
    arrays: Any, x: Axis, y: Axis, draws: Any, crop_scale: tuple[float, float]
) -> tuple[Axis, Axis]:
    """Returns the axes with a crop of random area, aspect ratio and position, as in Inception.

    Each image takes the first of its tries that fits inside it. If none does, it takes the largest
    crop of an allowed aspect ratio.
    """
    area_draws, ratio_draws = draws[:, :_TRIES], draws[:, _TRIES : 2 * _TRIES]
    least, most = crop_scale
    areas = (x.size * y.size)[:, None] * (least + (most - least) * area_draws)
    ratios = arrays.exp((2 * ratio_draws - 1) * math.log(_MAX_ASPECT_RATIO))
    widths = _whole_pixels(arrays, arrays.sqrt(areas * ratios))
    heights = _whole_pixels(arrays, arrays.sqrt(areas * (1 / ratios)))
    fits = (widths <= x.size[:, None]) & (heights <= y.size[:, None])

    fallback_width = arrays.minimum(x.size, arrays.round(y.size * _MAX_ASPECT_RATIO))
    fallback_height = arrays.minimum(y.size, arrays.round(x.size * _MAX_ASPECT_RATIO))
    width = arrays.first(fits, widths, fallback_width)
    height = arrays.first(fits, heights, fallback_height)

    left = arrays.floor(draws[:, _X_DRAW] * (x.size - width + 1))
    top = arrays.floor(draws[:, _Y_DRAW] * (y.size - height + 1))
    return x._replace(start=left, length=width), y._replace(start=top, length=height)
