"""Parses the tags and the shapes within an `<image>` of CVAT's XML."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Size
from beam_pipeline.core.limits import MAX_PIXELS
from beam_pipeline.core.messages import quoted
from beam_pipeline.sources.annotations.exports import outlines
from beam_pipeline.sources.annotations.exports.model import (
    HIDDEN,
    VISIBLE,
    ExportedImage,
    Keypoint,
    Shape,
    Skeleton,
)
from beam_pipeline.sources.annotations.exports.outlines import Outline, Point, finite_number

_READ_TAGS = ("box", "ellipse", "polygon", "mask", "points", "skeleton", "tag")


class _PointList(NamedTuple):
    """A `<points>` outside any skeleton. Its points are named 1, 2, 3 and so on."""

    image: ExportedImage
    skeleton: Skeleton


class ShapeReader:
    """Reads the images of one file. Call `resolve_point_lists` after the last.

    Args:
        unused: Counts whatever is not read.
    """

    def __init__(self, unused: Counter[str]) -> None:
        self._unused = unused
        self._point_lists: dict[str, list[_PointList]] = defaultdict(list)  # by label

    def read(self, element: Any, image: ExportedImage) -> None:
        """Adds the children of an `<image>` to `image`. Raises Rejected if one is invalid."""
        for number, child in enumerate(element.iterchildren("*"), 1):
            if child.tag not in _READ_TAGS:
                self._unused[child.tag] += 1
                continue
            try:
                self._read_shape(child, image)
            except Rejected as reason:
                raise Rejected(f"shape {number}, <{child.tag}>, {reason}") from None
            for attribute in child.iter("attribute"):
                self._unused[f"attribute {quoted(attribute.get('name'))}"] += 1

    def resolve_point_lists(self) -> None:
        """Decides what each label's `<points>` mean, which only all of them together show.

        Single points are keypoints of other objects. Lists of one length are objects themselves.
        In lists of different lengths, a point's position names nothing.
        """
        for label, lists in self._point_lists.items():
            lengths = {len(skeleton.points) for _, skeleton in lists}
            if len(lengths) > 1:
                self._unused[f"points {quoted(label)} (their number varies)"] += len(lists)
                continue
            for image, skeleton in lists:
                if lengths == {1}:
                    image.points.append(skeleton.points[0]._replace(name=label))
                else:
                    image.skeletons.append(skeleton)

    def _read_shape(self, element: Any, image: ExportedImage) -> None:
        label, group = _label(element), _group(element)
        if element.tag == "tag":
            image.tags.append(label)
        elif image.size is None:
            raise Rejected("is in an image without a width and a height")
        elif _is_set(element, "outside"):
            self._unused["shape marked as outside"] += 1
        elif element.tag == "points":
            points = [
                Keypoint(str(number), x, y, _visibility(element), group)
                for number, (x, y) in enumerate(_points(element), 1)
            ]
            self._point_lists[label].append(_PointList(image, Skeleton(label, points, group)))
        elif element.tag == "skeleton":
            if points := _skeleton_points(element):
                image.skeletons.append(Skeleton(label, points, group))
            else:
                self._unused["skeleton without points"] += 1
        elif outline := _outline(element, image.size):
            image.shapes.append(Shape(label, outline, group))
            for name in ("occluded", "z_order"):
                if _is_set(element, name):
                    self._unused[name] += 1
        else:
            self._unused["empty mask"] += 1


def declared_size(element: Any) -> Size | None:
    """Returns the width and the height of an `<image>`, if it has both. Raises Rejected."""
    if not element.get("width") or not element.get("height"):
        return None
    try:
        width, height = map(round, _numbers(element, "width", "height"))
    except Rejected as reason:
        raise Rejected(f"the image {reason}") from None
    return (width, height) if width and height else None


def _outline(element: Any, image_size: Size) -> Outline | None:
    """Returns the area of a box, an ellipse, a polygon or a mask. An empty mask has none."""
    degrees = finite_number("rotation", element.get("rotation") or 0)
    if element.tag == "box":
        x0, y0, x1, y1 = _numbers(element, "xtl", "ytl", "xbr", "ybr")
        centre = ((x0 + x1) / 2, (y0 + y1) / 2)
        return outlines.rectangle((x0, y0), (x1, y1), degrees, centre)
    if element.tag == "ellipse":
        x, y, x_radius, y_radius = _numbers(element, "cx", "cy", "rx", "ry")
        return outlines.ellipse((x, y), x_radius, y_radius, degrees)
    if element.tag == "polygon":
        return outlines.polygon(_points(element))
    return _mask(element, image_size)


def _mask(element: Any, image_size: Size) -> Outline | None:
    """Decodes a mask, whose runs go along the rows of its own box and start with background."""
    import numpy as np

    left, top, width, height = map(int, _numbers(element, "left", "top", "width", "height"))
    try:
        runs = [int(run) for run in element.get("rle", "").split(",")]
    except ValueError:
        raise Rejected("has an `rle` that is not a list of whole numbers") from None
    if min(width, height) < 1 or min(runs) < 0 or sum(runs) != width * height:
        raise Rejected(f"has run lengths that do not fill its {width}×{height} pixels")
    if max(width * height, image_size[0] * image_size[1]) > MAX_PIXELS:
        raise Rejected(f"or its image has over {MAX_PIXELS:,} pixels")
    patch = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)
    return outlines.bitmap(patch, left, top, image_size)


def _skeleton_points(skeleton: Any) -> list[Keypoint]:
    """Returns the points of a skeleton, without those that are marked as outside the image."""
    return [
        Keypoint(_label(element), x, y, _visibility(element))
        for element in skeleton.iterchildren("points")
        if not _is_set(element, "outside")
        for x, y in _points(element)
    ]


def _points(element: Any) -> list[Point]:
    points = []
    for pair in element.get("points", "").strip().removesuffix(";").split(";"):
        x, comma, y = pair.partition(",")
        if not comma:
            raise Rejected(f"has {quoted(pair)} as a point")
        points.append((finite_number("x", x), finite_number("y", y)))
    return points


def _numbers(element: Any, *names: str) -> list[float]:
    return [finite_number(name, element.get(name)) for name in names]


def _label(element: Any) -> str:
    if label := element.get("label", "").strip():
        return label
    raise Rejected("has no label")


def _group(element: Any) -> str | None:
    return element.get("group_id") if _is_set(element, "group_id") else None


def _visibility(element: Any) -> int:
    return HIDDEN if _is_set(element, "occluded") else VISIBLE


def _is_set(element: Any, name: str) -> bool:
    return element.get(name, "").strip().lower() not in ("", "0", "false")
