"""Joins the shapes, skeletons and points of an image into objects, each of which gets one box."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Size
from beam_pipeline.core.messages import quoted
from beam_pipeline.fields.rows import Box
from beam_pipeline.sources.annotations.exports.model import ExportedImage, Keypoint, Shape
from beam_pipeline.sources.annotations.exports.outlines import Outline, bounds_of

UNNAMED_CLASS = "object"  # of points that were drawn without any box


@dataclass(slots=True)
class DrawnObject:
    """One object, which has outlines, keypoints, or both."""

    label: str
    group: str | None
    outlines: list[Outline] = field(default_factory=list)
    keypoints: dict[str, Keypoint] = field(default_factory=dict)  # by name

    def box(self) -> Box:
        """Returns the box around the outlines, or else around the keypoints."""
        if self.outlines:
            all_bounds = [outline.bounds for outline in self.outlines]
            corners = [corner for bounds in all_bounds for corner in (bounds[:2], bounds[2:])]
            return Box(*bounds_of(corners), self.label)
        xmin, ymin, xmax, ymax = bounds_of((point.x, point.y) for point in self.keypoints.values())
        # A box without an area would be dropped, and its points with it.
        x_margin, y_margin = (max(0, 1 - side) / 2 for side in (xmax - xmin, ymax - ymin))
        return Box(xmin - x_margin, ymin - y_margin, xmax + x_margin, ymax + y_margin, self.label)

    def mask(self, image_size: Size) -> list[Any]:
        """Returns the parts of the mask. A rectangle counts only if there is nothing finer."""
        if not self.outlines:
            width, height = image_size
            return [{"size": [height, width], "counts": [width * height]}]
        finer = [outline for outline in self.outlines if not outline.is_rectangle]
        return [outline.mask_part for outline in finer or self.outlines]

    def add(self, points: Iterable[Keypoint]) -> None:
        """Adds keypoints. Raises Rejected if the object already has one of that name."""
        for point in points:
            if point.name in self.keypoints:
                raise Rejected(f"an object has the point {quoted(point.name)} twice")
            self.keypoints[point.name] = point


def objects_of(image: ExportedImage) -> list[DrawnObject]:
    """Returns the objects that an image's shapes and skeletons make. Raises Rejected.

    A skeleton joins the only outlined object of its group, and is otherwise an object itself.
    """
    outlined = _join_shapes(image.shapes)
    objects = list(outlined)
    skeletons_in = Counter(skeleton.group for skeleton in image.skeletons)
    for label, points, group in image.skeletons:
        is_alone_in_group = group is not None and skeletons_in[group] == 1
        owners = [one for one in outlined if one.group == group] if is_alone_in_group else []
        if len(owners) == 1:
            owners[0].add(points)
        else:
            objects.append(DrawnObject(label, group))
            objects[-1].add(points)
    return objects


def _join_shapes(shapes: Sequence[Shape]) -> list[DrawnObject]:
    """Makes one object of the shapes that share a label and a group.

    Several rectangles are never the parts of one object, so such a group stays apart.
    """
    rectangles = Counter((label, group) for label, outline, group in shapes if outline.is_rectangle)
    objects: dict[Any, DrawnObject] = {}
    for number, (label, outline, group) in enumerate(shapes):
        is_part = group is not None and rectangles[label, group] < 2
        key = (label, group) if is_part else number
        objects.setdefault(key, DrawnObject(label, group)).outlines.append(outline)
    return list(objects.values())


def assign_points(points: Sequence[Keypoint], objects: Sequence[DrawnObject]) -> int:
    """Gives each point to its object, and returns how many have no single one. Raises Rejected.

    That is the only object of the point's group or, without a group, the only one around it.
    """
    boxes = [one.box() for one in objects] if points else []
    unassigned = 0
    for point in points:
        if point.group is None:
            owners = [one for one, box in zip(objects, boxes, strict=True) if _is_in(point, box)]
        else:
            owners = [one for one in objects if one.group == point.group]
        if len(owners) == 1:
            owners[0].add([point])
        else:
            unassigned += 1
    return unassigned


def objects_of_points(points: Sequence[Keypoint]) -> list[DrawnObject]:
    """Returns an object for each group of points, and one for all others. Raises Rejected."""
    objects: dict[str | None, DrawnObject] = {}
    for point in points:
        owner = objects.setdefault(point.group, DrawnObject(UNNAMED_CLASS, point.group))
        if point.name in owner.keypoints:
            raise Rejected(
                f"it has the point {quoted(point.name)} twice, and no boxes. Points that each "
                "stand for an object are not supported"
            )
        owner.add([point])
    return list(objects.values())


def _is_in(point: Keypoint, box: Box) -> bool:
    return box.xmin <= point.x <= box.xmax and box.ymin <= point.y <= box.ymax
