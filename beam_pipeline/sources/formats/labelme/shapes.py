"""Turns LabelMe's shapes, such as polygons and circles, into the box and the mask of an object."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from beam_pipeline.core.errors import Rejected
from beam_pipeline.fields.rows import Box
from beam_pipeline.sources.annotations.exports.outlines import bounds_of

# The types of shape that are read, and how many points each needs.
MIN_POINTS = {
    "polygon": 3,
    "rectangle": 2,
    "oriented_rectangle": 4,
    "rotation": 4,
    "circle": 2,
    "mask": 2,
    "point": 1,
}
BACKGROUND = "_background_"  # the label of a shape that erases the shapes below it
_CIRCLE_VERTICES = 64


class Shape(msgspec.Struct):
    """An entry of a file's `shapes`."""

    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None  # a polygon, if it is missing
    group_id: int | str | None = None
    mask: bytes | None = None  # an image file, which msgspec decodes from base64


class Layer(NamedTuple):
    """A shape as it is painted into an object's mask."""

    region: Any  # a polygon as x, y, x, y, ..., or a run-length encoding
    erases: bool


class Instance(NamedTuple):
    """One object in an image."""

    box: Box
    layers: list[Layer]  # in the order of drawing
    keypoints: dict[str, tuple[float, float]]  # by name

    @property
    def has_holes(self) -> bool:
        """Whether a background shape may erase a part of the object."""
        return any(layer.erases for layer in self.layers)


def instance_of(shapes: Sequence[Shape], image_size: tuple[int, int] | None) -> Instance:
    """Returns the object that some shapes outline together, as yet without keypoints.

    Args:
        shapes: The object's own shapes and the background shapes after the first, in file order.
        image_size: The declared width and height.
    """
    box = _box_around([shape for shape in shapes if shape.label != BACKGROUND])
    layers = []
    for shape in shapes:
        erases = shape.label == BACKGROUND
        if erases and not _overlap(box, _box_around([shape])):
            continue
        if shape.shape_type == "mask":
            layers.append(Layer(_run_lengths(shape, image_size), erases))
        else:
            layers.append(Layer([value for vertex in _outline(shape) for value in vertex], erases))
    return Instance(box, layers, {})


def mask_of(instance: Instance, image_size: tuple[int, int] | None) -> list[Any]:
    """Returns an object's mask as polygons and run-length encodings. Raises Rejected.

    A mask with holes is painted here, since a list of polygons stands only for their union.
    """
    if not instance.has_holes:
        return [layer.region for layer in instance.layers]

    import numpy as np

    from beam_pipeline.images.coco_masks import rasterize, run_lengths
    from beam_pipeline.images.formats import check_size

    if image_size is None:
        raise Rejected(f"a {BACKGROUND} shape needs imageWidth and imageHeight, to cut its hole")
    width, height = image_size
    check_size(width, height)
    mask = np.zeros((height, width), bool)
    for region, erases in instance.layers:
        mask[rasterize([region], image_size) > 0] = not erases
    return [run_lengths(mask)]


def _box_around(shapes: Sequence[Shape]) -> Box:
    vertices = (vertex for shape in shapes for vertex in _outline(shape))
    return Box(*bounds_of(vertices), shapes[0].label)


def _overlap(first: Box, second: Box) -> bool:
    width = min(first.xmax, second.xmax) - max(first.xmin, second.xmin)
    height = min(first.ymax, second.ymax) - max(first.ymin, second.ymin)
    return width > 0 and height > 0


def _outline(shape: Shape) -> list[tuple[float, float]]:
    """Returns the vertices of a shape as a polygon. For a mask, they are two corners of its box."""
    (x0, y0), (x1, y1) = shape.points[:2]
    if shape.shape_type == "circle":  # its centre, and a point on its edge
        radius = math.hypot(x1 - x0, y1 - y0)
        step = math.tau / _CIRCLE_VERTICES
        angles = [index * step for index in range(_CIRCLE_VERTICES)]
        return [(x0 + radius * math.cos(angle), y0 + radius * math.sin(angle)) for angle in angles]
    if shape.shape_type == "mask":  # its first pixel and its last
        return [(int(x0), int(y0)), (int(x1) + 1, int(y1) + 1)]
    if len(shape.points) == 2:  # opposite corners of a rectangle
        return [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]
    return shape.points


def _run_lengths(shape: Shape, image_size: tuple[int, int] | None) -> dict[str, list[int]]:
    """Pastes a mask shape's patch into an empty image, and returns that run-length encoded."""
    import numpy as np

    from beam_pipeline.images.coco_masks import run_lengths
    from beam_pipeline.images.formats import check_size
    from beam_pipeline.images.masks import read_mask

    left, top = map(int, shape.points[0])
    if image_size is None or not shape.mask or min(left, top) < 0:
        raise Rejected("a shape of the type mask lacks its pixels, its place or the image's size")
    width, height = image_size
    check_size(width, height)
    patch = read_mask(shape.mask).values
    mask = np.zeros((height, width), bool)
    # The patch may reach past the image's edge, where the window ends.
    window = mask[top : top + patch.shape[0], left : left + patch.shape[1]]
    window[:] = patch[: window.shape[0], : window.shape[1]]
    return run_lengths(mask)
