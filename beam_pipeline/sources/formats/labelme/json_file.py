"""Parses one LabelMe file, and groups its shapes into objects."""

import codecs
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import quoted
from beam_pipeline.sources.formats.labelme.shapes import MIN_POINTS, Instance, Shape, instance_of

_IGNORE = "__ignore__"  # as a flag it excludes the image, and as a label the shape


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


def parse_labelme(data: bytes) -> LabelMeFile:
    """Parses the bytes of a file. Raises Rejected if it is invalid, or flagged to be ignored."""
    try:
        text = data.removeprefix(codecs.BOM_UTF8)
        document = msgspec.json.decode(text, type=_Document, strict=False)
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
        shape_types={shape.shape_type or "polygon" for group in groups.values() for shape in group},
        skipped_shapes=skipped,
    )


def _group_shapes(
    shapes: Sequence[Shape], skipped: Counter[str]
) -> tuple[dict[Any, list[Shape]], list[Shape]]:
    """Returns the shapes that outline each object, and the single points. Counts all others.

    Shapes with the same label and group id are one object, whose key is that pair. A shape without
    a group id is an object of its own, whose key is the shape's number.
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
