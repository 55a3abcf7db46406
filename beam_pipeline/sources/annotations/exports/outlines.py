"""Turns drawn shapes into their upright bounds and their masks. All coordinates are in pixels."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Size
from beam_pipeline.core.messages import quoted

Point = tuple[float, float]
Bounds = tuple[float, float, float, float]  # xmin, ymin, xmax and ymax
_ELLIPSE_VERTICES = 64


class Outline(NamedTuple):
    """The area that one shape covers."""

    bounds: Bounds
    mask_part: Any  # a polygon as x, y, x, y, ..., or a run-length encoding
    is_rectangle: bool = False
    is_rotated: bool = False


def finite_number(name: str, value: Any) -> float:
    """Returns a number that a file gives, perhaps as text. `name` is for the Rejected otherwise."""
    if value is None:
        raise Rejected(f"has no {name}")
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise Rejected(f"has {quoted(value)} as its {name}")
    return number


def bounds_of(points: Iterable[Point]) -> Bounds:
    """Returns the smallest upright box around some points."""
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def polygon(vertices: Sequence[Point]) -> Outline:
    """Returns the outline of a polygon. Raises Rejected if it has under three vertices."""
    if len(vertices) < 3:
        raise Rejected("has too few points")
    return Outline(bounds_of(vertices), [value for vertex in vertices for value in vertex])


def rectangle(corner: Point, opposite: Point, degrees: float, pivot: Point) -> Outline:
    """Returns the outline of a rectangle that is rotated clockwise about `pivot`."""
    (x0, y0), (x1, y1) = corner, opposite
    vertices = [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]
    # Rotating must not give an empty rectangle a box with an area.
    is_rotated = degrees % 360 != 0 and x0 != x1 and y0 != y1
    if is_rotated:
        vertices = _rotated(vertices, degrees, pivot)
    return polygon(vertices)._replace(is_rectangle=True, is_rotated=is_rotated)


def ellipse(centre: Point, x_radius: float, y_radius: float, degrees: float) -> Outline:
    """Returns the outline of an ellipse that is rotated clockwise about its centre."""
    x, y = centre
    angles = [index * math.tau / _ELLIPSE_VERTICES for index in range(_ELLIPSE_VERTICES)]
    vertices = [(x + x_radius * math.cos(a), y + y_radius * math.sin(a)) for a in angles]
    # The bounds are those of the true ellipse, which reaches a little past the vertices.
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    half_width = math.hypot(x_radius * cos, y_radius * sin)
    half_height = math.hypot(x_radius * sin, y_radius * cos)
    bounds = (x - half_width, y - half_height, x + half_width, y + half_height)
    return polygon(_rotated(vertices, degrees, centre))._replace(bounds=bounds)


def bitmap(patch: Any, left: int, top: int, image_size: Size) -> Outline | None:
    """Returns the outline of an array of booleans, or None if it marks no pixel of the image.

    The array's first pixel lies at `left` and `top`, and any side may reach past the image.
    """
    from beam_pipeline.images.coco_masks import patch_run_lengths

    width, height = image_size
    rows = slice(max(-top, 0), max(height - top, 0))
    columns = slice(max(-left, 0), max(width - left, 0))
    patch, left, top = patch[rows, columns], max(left, 0), max(top, 0)
    xs, ys = (patch.any(axis).nonzero()[0].tolist() for axis in (0, 1))
    if not xs:
        return None
    patch = patch[ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1]
    xmin, ymin = left + xs[0], top + ys[0]
    bounds = (xmin, ymin, left + xs[-1] + 1, top + ys[-1] + 1)
    return Outline(bounds, patch_run_lengths(patch, xmin, ymin, image_size))


def _rotated(points: Iterable[Point], degrees: float, pivot: Point) -> list[Point]:
    """Rotates points clockwise as they are seen, with the y axis pointing down."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    pivot_x, pivot_y = pivot
    offsets = ((x - pivot_x, y - pivot_y) for x, y in points)
    return [(pivot_x + x * cos - y * sin, pivot_y + x * sin + y * cos) for x, y in offsets]
