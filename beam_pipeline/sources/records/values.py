"""Stored values, by their content, as a line has them. A misfit raises Rejected."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.dataset.foreign.image_features import facts_of
from beam_pipeline.fields.base import Values
from beam_pipeline.fields.values import shown_text
from beam_pipeline.images.arrays import Pixels
from beam_pipeline.images.masks import read_mask
from beam_pipeline.images.shapes import run_lengths
from beam_pipeline.sources.records.lines import Line

SIDES = ("box_xmin", "box_ymin", "box_xmax", "box_ymax")
POINTS = ("keypoint_x", "keypoint_y", "keypoint_visibility")
FIELD = "box_field:"

AsFile = Callable[[Pixels], bytes]


def as_png(pixels: Pixels) -> bytes:
    import imagecodecs

    return bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels), level=1))


def short(value: float) -> float:
    """The fewest digits that give the same float32."""
    return float(str(np.float32(value)))


def _pixels(fractions: Sequence[float], side: int, offset: float = 0) -> list[float]:
    """Rounded, wherever that gives the same fraction again."""
    exact = np.asarray(fractions, np.float64) * side - offset
    if not np.isfinite(exact).all():
        raise Rejected("a coordinate is not a finite number")
    neat = exact.round(2)
    is_same = ((neat + offset) / side).astype(np.float32) == np.asarray(fractions, np.float32)
    found: list[float] = np.where(is_same, neat, exact).tolist()
    return found


def add_geometry(line: Line, values: Values, box_names: Sequence[str], picture: bytes) -> None:
    sides = [values.get(side, ()) for side in SIDES]
    if not any(map(len, (*sides, box_names, values.get("landmarks", ())))):
        return
    height, width = facts_of(picture).size
    points = list(values.get("landmarks", ()))
    points[::2], points[1::2] = _pixels(points[::2], width, 0.5), _pixels(points[1::2], height, 0.5)
    line.landmarks = points
    if any(len(side) != len(box_names) for side in sides):
        raise Rejected("the sides and the classes of its boxes differ in number")
    if not box_names:
        return
    corners = map(_pixels, sides, (width, height) * 2)
    line.boxes = list(zip(*corners, box_names, strict=True))
    for content, stored in values.items():
        if content and content.startswith(FIELD):
            line.box_fields[content.removeprefix(FIELD)] = [plain(one) for one in stored]
    files = values.get("instance_masks", ())
    line.instance_masks = [run_lengths(read_mask(file).values) for file in files]
    x, y, seen = (values.get(axis, ()) for axis in POINTS)
    if len(x) != len(y) or len(x) != len(seen) or len(x) % len(box_names):
        raise Rejected("its keypoints do not fit the number of its boxes")
    if count := 3 * len(x) // len(box_names):
        triples = zip(_pixels(x, width), _pixels(y, height), seen, strict=True)
        flat = [value for triple in triples for value in triple]
        line.keypoints = [flat[at : at + count] for at in range(0, len(flat), count)]


def plain(value: Any) -> Any:
    """One value of a feature. NaN stands for a missing one."""
    if isinstance(value, float):
        return None if math.isnan(value) else short(value)
    return shown_text(value) if isinstance(value, bytes) else value
