"""Parses the results of one annotation into an image's labels, shapes and points."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Size
from beam_pipeline.core.messages import listed, quoted
from beam_pipeline.sources.annotations.exports import outlines
from beam_pipeline.sources.annotations.exports.model import VISIBLE, ExportedImage, Keypoint, Shape
from beam_pipeline.sources.annotations.exports.outlines import Outline, Point, finite_number
from beam_pipeline.sources.formats.label_studio.brush import decode_brush

_CHOICE_TYPES = ("choices", "taxonomy")
_DRAWN_TYPES = ("rectangle", "ellipse", "polygon", "keypoint", "brush", "magicwand", "bitmask")
_GEOMETRY_KEYS = ("x", "points", "rle", "imageDataURL", "vertices")


class Result(msgspec.Struct):
    """An entry of an annotation's `result`. Those with one id describe one region."""

    type: str = ""
    id: str | int | None = None
    from_name: str = ""  # the control that made it, such as one question
    to_name: str = ""  # what it is about, such as one image
    value: dict[str, Any] = {}
    original_width: Any = None
    original_height: Any = None
    image_rotation: Any = 0
    parentID: str | int | None = None
    meta: Any = None

    @property
    def is_drawn(self) -> bool:
        """Whether it is about a region. Every result of a region repeats its geometry."""
        has_geometry = any(key in self.value for key in _GEOMETRY_KEYS)
        return has_geometry or self.type.removesuffix("labels") in _DRAWN_TYPES

    @property
    def is_choice(self) -> bool:
        return self.type in _CHOICE_TYPES


def regions_of(results: Sequence[Result]) -> list[list[Result]]:
    """Groups results by region. One that is about the whole image is a group by itself."""
    drawn_ids = {result.id for result in results if result.is_drawn and result.id}
    groups: dict[Any, list[Result]] = {}
    for number, result in enumerate(results):
        key = ("region", result.id) if result.id in drawn_ids else number
        group = groups.setdefault(key, [])
        # Scripts that import annotations may give different regions the same id.
        if result.is_drawn and any(other.from_name == result.from_name for other in group):
            groups[number] = [result]
        else:
            group.append(result)
    return list(groups.values())


def read_regions(
    regions: Sequence[Sequence[Result]],
    image: ExportedImage,
    unused: Counter[str],
    names_questions: bool,
) -> None:
    """Adds an annotation to `image`. Raises Rejected if it is invalid.

    Args:
        regions: The annotation, as `regions_of` returns it.
        image: The image of its task.
        unused: Counts whatever is not read.
        names_questions: Whether a label of the whole image is written `QUESTION=CHOICE`.
    """
    for number, results in enumerate(regions, 1):
        first = results[0]
        try:
            if any(result.is_drawn for result in results):
                _read_region(results, image, unused)
            elif first.is_choice:
                prefix = f"{first.from_name}=" if names_questions else ""
                image.tags += [prefix + choice for choice in _names(first, first.type)]
            else:
                unused[_describe(first)] += 1
        except Rejected as reason:
            raise Rejected(f"result {number}, of the type {first.type}, {reason}") from None


def _read_region(results: Sequence[Result], image: ExportedImage, unused: Counter[str]) -> None:
    drawn = next(result for result in results if result.is_drawn)
    if "vertices" in drawn.value:  # a line, like CVAT's polyline
        unused[_describe(drawn)] += 1
        return
    size = _size(drawn)
    if image.size not in (None, size):
        raise Rejected("declares another size for the image than the results before it")
    image.size = size

    label = _label(results)
    for result in results:
        if not result.type.endswith("labels") and result.type not in _DRAWN_TYPES:
            unused[f"{_describe(result)} of a region"] += 1
    if any(result.meta for result in results):
        unused["meta of a region"] += 1

    value = drawn.value
    if _is_keypoint(results):
        x, y = _in_pixels(value, "x", "y", size)
        parent = str(drawn.parentID) if drawn.parentID else None
        image.points.append(Keypoint(label, x, y, VISIBLE, parent))
    elif outline := _outline(value, size):
        # Only a point's parent is looked up, so a group here never joins two shapes.
        is_taken = any(shape.group == str(drawn.id) for shape in image.shapes)
        group = str(drawn.id) if drawn.id and not is_taken else None
        image.shapes.append(Shape(label, outline, group))
        if drawn.parentID:
            unused["parent of a shape"] += 1
    else:
        unused["empty mask"] += 1


def _is_keypoint(results: Sequence[Result]) -> bool:
    return any(result.type.removesuffix("labels") == "keypoint" for result in results)


def _outline(value: Mapping[str, Any], size: Size) -> Outline | None:
    """Returns the area of a region, whose coordinates are in percent. An empty mask has none."""
    if "rle" in value:
        return outlines.bitmap(decode_brush(value["rle"], size), 0, 0, size)
    if "points" in value:
        try:
            vertices = [{"x": x, "y": y} for x, y in value["points"]]
        except (TypeError, ValueError):
            raise Rejected("has `points` that are not pairs of x and y") from None
        return outlines.polygon([_in_pixels(vertex, "x", "y", size) for vertex in vertices])
    if "imageDataURL" in value:
        raise Rejected("is not supported")
    x, y = _in_pixels(value, "x", "y", size)
    degrees = finite_number("rotation", value.get("rotation") or 0)
    if "radiusX" in value:  # x and y are its centre
        return outlines.ellipse((x, y), *_in_pixels(value, "radiusX", "radiusY", size), degrees)
    width, height = _in_pixels(value, "width", "height", size)
    return outlines.rectangle((x, y), (x + width, y + height), degrees, pivot=(x, y))


def _in_pixels(value: Mapping[str, Any], across: str, down: str, size: Size) -> Point:
    """Returns two values that are in percent of the image's width and of its height."""
    width, height = size
    return (
        finite_number(across, value.get(across)) * width / 100,
        finite_number(down, value.get(down)) * height / 100,
    )


def _size(result: Result) -> Size:
    width = round(finite_number("original_width", result.original_width))
    height = round(finite_number("original_height", result.original_height))
    if min(width, height) < 1:
        raise Rejected(f"declares an image of {width}×{height}")
    return width, height


def _label(results: Sequence[Result]) -> str:
    """Returns a region's one label, which lies under a key such as `rectanglelabels`."""
    labels = dict.fromkeys(
        name
        for result in results
        for key in result.value
        if key.endswith("labels")
        for name in _names(result, key)
    )
    if len(labels) != 1:
        raise Rejected(f"has several labels: {listed(labels)}" if labels else "has no label")
    return next(iter(labels))


def _names(result: Result, key: str) -> list[str]:
    """Returns the names under a key of a result's value. A nested choice becomes `outer/inner`."""
    try:
        entries = msgspec.convert(result.value.get(key), list[str | int | list[str]])
    except msgspec.ValidationError:
        raise Rejected(f"has no list of names as its `{key}`") from None
    names = ("/".join(entry) if isinstance(entry, list) else str(entry) for entry in entries)
    return [name.strip() for name in names if name.strip()]


def _describe(result: Result) -> str:
    kind = result.type or "result without a type"
    return f"{kind} {quoted(result.from_name)}" if result.from_name else kind
