"""Computes where an image lands in its output, and where its annotations land with it.

Sizes are (width, height) and points are (x, y), measured from the top left corner of the first
pixel. Pixels and annotations are moved by the same Placement, so they cannot disagree.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from beam_pipeline.core.errors import Rejected

Size = tuple[int, int]
# A paired image's size over its main image's: a numerator and a denominator for x, and for y.
Scale = tuple[tuple[int, int], tuple[int, int]]
SAME_SCALE: Scale = ((1, 1), (1, 1))


class OrientationSteps(NamedTuple):
    """The steps that make a stored image upright, in the order in which they are taken."""

    swaps_axes: bool
    mirrors_x: bool
    mirrors_y: bool


# The steps for each EXIF orientation.
ORIENTATION_STEPS = {
    1: OrientationSteps(swaps_axes=False, mirrors_x=False, mirrors_y=False),
    2: OrientationSteps(swaps_axes=False, mirrors_x=True, mirrors_y=False),
    3: OrientationSteps(swaps_axes=False, mirrors_x=True, mirrors_y=True),
    4: OrientationSteps(swaps_axes=False, mirrors_x=False, mirrors_y=True),
    5: OrientationSteps(swaps_axes=True, mirrors_x=False, mirrors_y=False),
    6: OrientationSteps(swaps_axes=True, mirrors_x=True, mirrors_y=False),
    7: OrientationSteps(swaps_axes=True, mirrors_x=True, mirrors_y=True),
    8: OrientationSteps(swaps_axes=True, mirrors_x=False, mirrors_y=True),
}


def rotated_size(size: Size, orientation: int) -> Size:
    """Returns an image's size once an EXIF orientation is applied to it, or undone."""
    return (size[1], size[0]) if ORIENTATION_STEPS[orientation].swaps_axes else size


class Rect(NamedTuple):
    """A rectangle of whole pixels, given by its top left corner and its size."""

    x: int
    y: int
    width: int
    height: int


class Placement(NamedTuple):
    """How an image is cropped, resized and padded to become the stored one."""

    source: Size  # the size of the upright source image
    crop: Rect  # the part of the source that is kept
    target: Rect  # where that part lands on the canvas; the rest is padding
    canvas: Size  # the size of the stored image

    def move(self, x: float, y: float) -> tuple[float, float]:
        """Maps a point from pixels of the upright source to fractions of the canvas."""
        crop, target = self.crop, self.target
        canvas_width, canvas_height = self.canvas
        return (
            (target.x + (x - crop.x) * target.width / crop.width) / canvas_width,
            (target.y + (y - crop.y) * target.height / crop.height) / canvas_height,
        )


@lru_cache(maxsize=4096)
def place(source: Size, width: int | None, height: int | None, mode: str) -> Placement:
    """Returns the placement of an upright image of size `source`.

    `width`, `height` and `mode` are the values of --width, --height and --resize. Without a size,
    the image stays as it is.
    """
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
    # The mode is "fit", where the canvas shrinks to the image.
    return Placement(source, whole, target._replace(x=0, y=0), (target.width, target.height))


def place_region(
    source: Size, region: Sequence[int], width: int | None, height: int | None, mode: str
) -> Placement:
    """Returns the placement of a region of an upright image, as if it were an image of its own.

    Whatever lies beyond the image becomes padding. Raises Rejected if that is all of it.
    """
    left, top, right, bottom = region
    _, kept, target, canvas = place((right - left, bottom - top), width, height, mode)
    x_spans = _within(left + kept.x, kept.width, source[0], target.x, target.width)
    y_spans = _within(top + kept.y, kept.height, source[1], target.y, target.height)
    if not (x_spans and y_spans):
        raise Rejected(f"its crop lies outside the image, which is {source[0]}×{source[1]}")
    crop, target = (Rect(x[0], y[0], x[1], y[1]) for x, y in zip(x_spans, y_spans, strict=True))
    return Placement(source, crop, target, canvas)


def scaled_size(size: Size, scale: Scale) -> Size:
    """Returns the size of a paired image, given its main image's. It is rounded down."""
    (width, height), ((x_times, x_over), (y_times, y_over)) = size, scale
    return max(1, width * x_times // x_over), max(1, height * y_times // y_over)


def scaled_placement(placement: Placement, scale: Scale) -> Placement:
    """Returns the placement of a paired image, given its main image's."""
    (x_times, x_over), (y_times, y_over) = scale
    source, canvas = scaled_size(placement.source, scale), scaled_size(placement.canvas, scale)

    def scaled(rect: Rect, bounds: Size) -> Rect:
        width, height = scaled_size((rect.width, rect.height), scale)
        x, y = rect.x * x_times // x_over, rect.y * y_times // y_over
        return Rect(min(x, bounds[0] - width), min(y, bounds[1] - height), width, height)

    return Placement(
        source, scaled(placement.crop, source), scaled(placement.target, canvas), canvas
    )


def _within(
    start: int, length: int, side: int, target_start: int, target_length: int
) -> list[tuple[int, int]]:
    """Clips a span to an image's `side`, and its target to match.

    Returns the start and the length of both, or nothing if the span lies outside.
    """
    low, high = max(start, 0), min(start + length, side)
    if high <= low:
        return []
    scale = target_length / length
    first = min(round((low - start) * scale), target_length - 1)
    last = max(round((high - start) * scale), first + 1)
    return [(low, high - low), (target_start + first, last - first)]


def _centred(shape: Size, bounds: Size) -> Rect:
    """Returns the largest rectangle with the proportions of `shape`, centred within `bounds`."""
    (shape_width, shape_height), (max_width, max_height) = shape, bounds
    scale = min(max_width / shape_width, max_height / shape_height)
    width, height = max(1, round(shape_width * scale)), max(1, round(shape_height * scale))
    return Rect((max_width - width) // 2, (max_height - height) // 2, width, height)


class Frame(NamedTuple):
    """The coordinate system of an image's annotations, and how it maps to the stored image."""

    placement: Placement
    orientation: int = 1  # as in EXIF; it has yet to be applied to the coordinates
    unit: Size = (1, 1)  # the pixels that a coordinate of 1 stands for: all of them, for fractions

    @property
    def listed_size(self) -> Size:
        """The size of the image as its annotations see it, which may be before its rotation."""
        return rotated_size(self.placement.source, self.orientation)

    def for_fractions(self) -> "Frame":
        """Returns the frame for coordinates that run from 0 to 1 over the listed image."""
        return self._replace(unit=self.listed_size)

    def upright(self, x: float, y: float) -> tuple[float, float]:
        """Maps a point from the annotations' coordinates to pixels of the upright source."""
        x_unit, y_unit = self.unit
        x, y = x * x_unit, y * y_unit
        if self.orientation == 1:
            return x, y
        swaps_axes, mirrors_x, mirrors_y = ORIENTATION_STEPS[self.orientation]
        width, height = self.placement.source
        if swaps_axes:
            x, y = y, x
        return (width - x if mirrors_x else x, height - y if mirrors_y else y)


def frame_for(declared: Sequence[int] | None, placement: Placement, orientation: int) -> Frame:
    """Returns the coordinate system of annotations that declare this size for their image.

    Coordinates are those of the upright image, unless the declared size is that of the image before
    its rotation. Raises Rejected if the declared size fits neither.
    """
    upright = placement.source
    if declared is None or tuple(declared) == upright:
        return Frame(placement)
    if tuple(declared) == rotated_size(upright, orientation):
        return Frame(placement, orientation)
    raise Rejected(
        f"the labels declare {declared[0]}×{declared[1]} (width×height), "
        f"but the image is {upright[0]}×{upright[1]}"
    )


def as_points(values: Sequence[float]) -> list[tuple[float, float]]:
    """Groups the flat list x0, y0, x1, y1 and so on into points."""
    return list(zip(values[::2], values[1::2], strict=True))
