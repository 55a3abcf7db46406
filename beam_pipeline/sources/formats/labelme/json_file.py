"""Parses one LabelMe file into objects."""

import math
from collections import Counter
from typing import Any, NamedTuple

import msgspec

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import quoted
from beam_pipeline.fields.rows import Box

_CIRCLE_POINTS = 64
_LEAST_POINTS = {"polygon": 3, "rectangle": 2, "oriented_rectangle": 4, "rotation": 4}
_LEAST_POINTS |= {"circle": 2, "mask": 2, "point": 1}
_IGNORED = "__ignore__"


class _Shape(msgspec.Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    mask: bytes | None = None  # msgspec reads it as base64


class _File(msgspec.Struct):
    shapes: list[_Shape]
    imagePath: str | None = None
    imageData: msgspec.Raw = msgspec.Raw()
    imageWidth: int | None = None
    imageHeight: int | None = None
    flags: dict[str, bool] | None = None


class Thing(NamedTuple):
    box: Box
    parts: list[Any]  # polygons and run lengths
    points: dict[str, tuple[float, float]]


class Labelled(NamedTuple):
    picture: str
    has_picture: bool  # within the file
    size: tuple[int, int] | None
    flags: dict[str, bool]
    things: list[Thing]
    shapes: Counter[str]  # of each type, among those that are read
    unread: Counter[str]


def parse_labelme(data: bytes) -> Labelled:
    """Raises Rejected."""
    try:
        file = msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf"), type=_File, strict=False)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Rejected(f"it is not LabelMe's JSON: {error}") from None
    if (file.flags or {}).pop(_IGNORED, False):
        raise Rejected(f"it has the flag {_IGNORED}")
    size = (file.imageWidth, file.imageHeight) if file.imageWidth and file.imageHeight else None
    shapes, unread = Counter[str](), Counter[str]()
    groups: dict[Any, list[_Shape]] = {}
    for number, shape in enumerate(file.shapes, 1):
        kind = shape.shape_type = shape.shape_type or "polygon"
        if shape.label == _IGNORED or kind not in _LEAST_POINTS:
            unread[_IGNORED if kind in _LEAST_POINTS else kind] += 1
        elif not shape.label or len(shape.points) < _LEAST_POINTS[kind]:
            lacks = "too few points" if shape.label else "no label"
            raise Rejected(f"shape {number}, a {kind}, has {lacks}")
        elif kind != "point":
            shapes[kind] += 1
            key = number if shape.group_id is None else (shape.label, shape.group_id)
            groups.setdefault(key, []).append(shape)
    things = {key: _thing(group, size) for key, group in groups.items()}
    for shape in file.shapes:
        if shape.shape_type == "point" and shape.label != _IGNORED:
            unread["point of no single object"] += not _add_point(shape, things)
    has_picture = len(file.imageData) > len(b"null")
    found = list(things.values())
    return Labelled(
        file.imagePath or "", has_picture, size, file.flags or {}, found, shapes, +unread
    )


def _add_point(shape: _Shape, things: dict[Any, Thing]) -> bool:
    """To the object of its group, or without a group to the only one whose box holds it."""
    x, y = shape.points[0]
    if shape.group_id is None:
        owners = [
            t for t in things.values() if t.box[0] <= x <= t.box[2] and t.box[1] <= y <= t.box[3]
        ]
    else:
        owners = [t for key, t in things.items() if key == (t.box.label, shape.group_id)]
    if len(owners) == 1 and shape.label in owners[0].points:
        raise Rejected(f"an object has the point {quoted(shape.label)} twice")
    if len(owners) == 1:
        owners[0].points[shape.label] = x, y
    return len(owners) == 1


def _thing(shapes: list[_Shape], size: tuple[int, int] | None) -> Thing:
    outlines = list(map(_outline, shapes))
    xs, ys = zip(*(point for outline in outlines for point in outline), strict=True)
    parts = [
        _run_lengths(shape, size) if shape.shape_type == "mask" else [v for p in outline for v in p]
        for shape, outline in zip(shapes, outlines, strict=True)
    ]
    return Thing(Box(min(xs), min(ys), max(xs), max(ys), shapes[0].label), parts, {})


def _outline(shape: _Shape) -> list[tuple[float, float]]:
    (x0, y0), (x1, y1), *more = shape.points
    if shape.shape_type == "circle":
        radius, step = math.hypot(x1 - x0, y1 - y0), math.tau / _CIRCLE_POINTS
        angles = [at * step for at in range(_CIRCLE_POINTS)]
        return [(x0 + radius * math.cos(a), y0 + radius * math.sin(a)) for a in angles]
    if shape.shape_type == "mask":  # its corners are pixels
        return [(int(x0), int(y0)), (int(x1) + 1, int(y1) + 1)]
    return shape.points if more else [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]


def _run_lengths(shape: _Shape, size: tuple[int, int] | None) -> dict[str, list[int]]:
    import numpy as np

    from beam_pipeline.images.formats import check_size
    from beam_pipeline.images.masks import read_mask
    from beam_pipeline.images.shapes import run_lengths

    left, top = map(int, shape.points[0])
    if size is None or not shape.mask or min(left, top) < 0:
        raise Rejected("a shape of the type mask lacks its pixels, its place or the image's size")
    check_size(*size)
    piece, plane = read_mask(shape.mask).values, np.zeros(size[::-1], bool)
    room = plane[top : top + piece.shape[0], left : left + piece.shape[1]]
    room[:] = piece[: room.shape[0], : room.shape[1]]
    return run_lengths(plane)
