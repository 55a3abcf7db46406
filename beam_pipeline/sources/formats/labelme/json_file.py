"""Parses one LabelMe file, and groups its shapes into objects."""

import codecs
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import quoted
from beam_pipeline.sources.formats.labelme.shapes import (
    BACKGROUND,
    MIN_POINTS,
    Instance,
    Shape,
    instance_of,
)

_IGNORE = "__ignore__"  # as a flag it excludes the image, and as a label the shape
# These keys say which program wrote a file and how it displays shapes, and nothing of the image.
_EDITOR_KEYS = frozenset(("version", "lineColor", "fillColor", "line_color", "fill_color"))


class _Document(msgspec.Struct):
    """A file as LabelMe writes it."""

    shapes: list[Shape]
    imagePath: str | None = None
    imageData: msgspec.Raw = msgspec.Raw()
    imageWidth: int | None = None
    imageHeight: int | None = None
    flags: dict[str, bool] | None = None


class LabelMeFile(NamedTuple):
    """What a file says about its image."""

    image_path: str
    embeds_image: bool
    size: tuple[int, int] | None  # the declared width and height
    flags: dict[str, bool]
    instances: list[Instance]
    shape_types: set[str]  # of the shapes that outline the instances
    skipped_shapes: Counter[str]  # those that belong to no instance, by type or by reason
    background_count: int  # of the shapes with the label _background_
    unread_keys: Counter[tuple[str, str]]  # by the key, and "file" or "shape" for where it is


def parse_labelme(data: bytes) -> LabelMeFile:
    """Parses the bytes of a file. Raises Rejected if it is invalid, or flagged to be ignored."""
    try:
        text = data.removeprefix(codecs.BOM_UTF8)
        document = msgspec.json.decode(text, type=_Document, strict=False)
        unread_keys = _count_unread_keys(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Rejected(f"it is not LabelMe's JSON: {error}") from None
    flags = document.flags or {}
    if flags.pop(_IGNORE, False):
        raise Rejected(f"it has the flag {_IGNORE}")
    size = None
    if document.imageWidth and document.imageHeight:
        size = (document.imageWidth, document.imageHeight)

    skipped = Counter[str]()
    groups, points = _group_shapes(document.shapes, skipped)
    instances = {key: instance_of(shapes, size) for key, shapes in groups.items()}
    for point in points:
        owner = _owner_of(point, instances)
        if owner is None:
            skipped["point of no single object"] += 1
        elif point.label in owner.keypoints:
            raise Rejected(f"an object has the point {quoted(point.label)} twice")
        else:
            owner.keypoints[point.label] = point.points[0]

    return LabelMeFile(
        image_path=document.imagePath or "",
        embeds_image=len(document.imageData) > len(b"null"),
        size=size,
        flags=flags,
        instances=list(instances.values()),
        shape_types={
            shape.shape_type or "polygon"
            for group in groups.values()
            for shape in group
            if shape.label != BACKGROUND
        },
        skipped_shapes=skipped,
        background_count=sum(shape.label == BACKGROUND for shape in document.shapes),
        unread_keys=unread_keys,
    )


def _count_unread_keys(text: bytes) -> Counter[tuple[str, str]]:
    """Counts the keys of a valid file, and of its shapes, that have a value and are not read."""
    document = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
    shapes = msgspec.json.decode(document["shapes"], type=list[dict[str, msgspec.Raw]])
    counts = Counter((key, "file") for key in _unread_keys(document, _Document))
    counts.update((key, "shape") for shape in shapes for key in _unread_keys(shape, Shape))
    return counts


def _unread_keys(values: dict[str, msgspec.Raw], read_as: type[msgspec.Struct]) -> list[str]:
    """Returns the keys that `read_as` lacks. LabelMe writes many empty ones, which do not count."""
    keys = []
    for key in values.keys() - read_as.__struct_fields__ - _EDITOR_KEYS:
        value = msgspec.json.decode(values[key])
        is_empty = not any(value.values()) if isinstance(value, dict) else not value
        if not is_empty:
            keys.append(key)
    return keys


def _group_shapes(
    shapes: Sequence[Shape], skipped: Counter[str]
) -> tuple[dict[Any, list[Shape]], list[Shape]]:
    """Returns the shapes that outline each object, and the single points. Counts all others.

    Shapes with the same label and group id are one object, whose key is that pair. A shape without
    a group id is an object of its own, whose key is the shape's number. A background shape
    joins every object that has begun, since LabelMe paints it over the shapes before it.
    """
    groups: dict[Any, list[Shape]] = {}
    points = []
    for number, shape in enumerate(shapes, 1):
        shape_type = shape.shape_type or "polygon"
        if shape_type not in MIN_POINTS:
            skipped[shape_type] += 1
        elif shape.label == _IGNORE:
            skipped[_IGNORE] += 1
        elif not shape.label:
            raise Rejected(f"shape {number}, a {shape_type}, has no label")
        elif len(shape.points) < MIN_POINTS[shape_type]:
            raise Rejected(f"shape {number}, a {shape_type}, has too few points")
        elif shape.label == BACKGROUND:
            if shape_type != "point":
                for group in groups.values():
                    group.append(shape)
        elif shape_type == "point":
            points.append(shape)
        else:
            key = number if shape.group_id is None else (shape.label, shape.group_id)
            groups.setdefault(key, []).append(shape)
    return groups, points


def _owner_of(point: Shape, instances: dict[Any, Instance]) -> Instance | None:
    """Returns the only object of a point's group or, without a group, the only one around it."""
    x, y = point.points[0]
    owners = []
    for key, instance in instances.items():
        box = instance.box
        if point.group_id is None:
            is_owner = box.xmin <= x <= box.xmax and box.ymin <= y <= box.ymax
        else:
            is_owner = key == (box.label, point.group_id)
        if is_owner:
            owners.append(instance)
    return owners[0] if len(owners) == 1 else None
