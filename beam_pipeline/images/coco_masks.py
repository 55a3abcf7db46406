"""Rasterizes COCO's polygons and run-length encodings (RLEs) to binary masks, and encodes RLEs."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Size
from beam_pipeline.images.masks import Plane


def rasterize(shape: Any, size: Size, unit: Size = (1, 1), columns: range | None = None) -> Plane:
    """Returns a mask of 0 and 1 for one object's segmentation. Raises Rejected for a bad one.

    Args:
        shape: An RLE, a polygon, or a list of polygons and RLEs.
        size: The image's width and height.
        unit: The pixels that a coordinate of 1 stands for, along x and y.
        columns: The only ones to paint, if the others will not be looked at.
    """
    width, height = size
    columns = columns or range(width)
    try:
        rles = _to_rles(shape, size, unit)
        mask = np.zeros((height, width), np.uint8, order="F")  # RLEs run down the columns
        for rle in rles:
            mask[:, columns.start : columns.stop] |= _decode_rle(rle, size, columns)
    except (TypeError, ValueError, KeyError, OverflowError):
        raise Rejected("it is neither polygons of x and y, nor `size` and `counts`") from None
    return mask


def _to_rles(shape: Any, size: Size, unit: Size) -> list[Mapping[str, Any]]:
    """Returns the RLEs of a segmentation, with all its polygons rasterized into the last."""
    parts = [shape] if isinstance(shape, Mapping) else list(shape or ())
    if not parts:
        raise Rejected("it has neither a polygon nor run lengths")
    is_bare_polygon = isinstance(parts[0], int | float) or all(map(_is_point, parts))
    if is_bare_polygon:
        parts = [parts]

    rles = [part for part in parts if isinstance(part, Mapping)]
    polygons = [_polygon_in_pixels(part, unit) for part in parts if not isinstance(part, Mapping)]
    polygons = [polygon for polygon in polygons if len(polygon) >= 6]  # three points or more
    if polygons:
        from pycocotools import mask as coco

        largest_coordinate = max(map(max, polygons))
        if unit == (1, 1) and 0 < largest_coordinate <= 1 and min(size) > 1:
            raise Rejected("its polygon is in fractions of the image, not in pixels")
        width, height = size
        rles.append(coco.merge(coco.frPyObjects(polygons, height, width)))
    if not rles:
        raise Rejected("it has no polygon of three points or more")
    return rles


def _is_point(part: Any) -> bool:
    return not isinstance(part, Mapping) and len(part) == 2


def _polygon_in_pixels(values: Any, unit: Size) -> list[float]:
    """Returns a polygon as the flat list x0, y0, x1, y1 and so on, in pixels."""
    points = np.array(values, np.float64).reshape(-1, 2) * unit
    # Rasterizing takes memory by the outline's length, even where that lies outside the image.
    outline_length = np.abs(np.diff(points, axis=0, prepend=0)).sum()
    if not outline_length <= limits.MAX_OUTLINE:  # written so that NaN fails too
        raise Rejected(f"a polygon has NaN, or an outline of over {limits.MAX_OUTLINE:,} pixels")
    return points.ravel().tolist()


def _decode_rle(rle: Mapping[str, Any], size: Size, columns: range) -> Plane:
    """Expands some columns of an RLE, after checking that it fills an image of this size."""
    (height, width), counts = rle["size"], rle["counts"]
    image_width, image_height = size
    if (width, height) != size:
        raise Rejected(f"it is {width}×{height}, but the image is {image_width}×{image_height}")
    if isinstance(counts, str):
        counts = counts.encode()
    if isinstance(counts, bytes):
        counts = list(_decompress_counts(counts))
    if sum(counts) != image_width * image_height or min(counts) < 0:
        raise Rejected(f"its run lengths do not fill {width}×{height} pixels")
    run_values = (np.arange(len(counts)) % 2).astype(np.uint8)  # 0, 1, 0, 1 and so on
    first, last = columns.start * image_height, columns.stop * image_height
    lengths = np.diff(np.clip(np.cumsum(counts), first, last), prepend=first)
    return np.repeat(run_values, lengths).reshape(len(columns), image_height).T


def _decompress_counts(text: bytes) -> Iterator[int]:
    """Yields the run lengths in COCO's compressed text. Raises ValueError if it is malformed.

    Each character holds five bits of a signed number, lowest first, and a sixth bit that says
    whether more follow. From the fourth run on, the number is the difference to the run two before.
    """
    value = shift = 0
    num_runs = second_last = last = 0
    for character in text:
        bits = character - 48  # the characters start at "0"
        if not 0 <= bits < 64 or shift > 60:
            raise ValueError
        value |= (bits & 0b11111) << shift
        shift += 5
        if bits & 0b100000:
            continue
        if bits & 0b10000:  # the sign bit
            value -= 1 << shift
        if num_runs > 2:
            value += second_last
        yield value
        second_last, last = last, value
        num_runs += 1
        value = shift = 0


def run_lengths(plane: Plane) -> dict[str, list[int]]:
    """Returns the uncompressed COCO RLE of the pixels that are not 0."""
    flat = np.asarray(plane).ravel("F") != 0
    changes = np.flatnonzero(np.diff(flat, prepend=False))
    counts = np.diff(changes, prepend=0, append=flat.size)
    return {"size": list(np.shape(plane)), "counts": counts.tolist()}


def patch_run_lengths(patch: Plane, left: int, top: int, size: Size) -> dict[str, list[int]]:
    """Returns the uncompressed COCO RLE of an image that is empty but for an array of booleans.

    The array must lie within the image. The cost depends on its size, and not on the image's.
    """
    width, height = size
    columns, rows = np.nonzero(np.diff(patch.T, prepend=False, append=False))
    changes = (columns + left) * height + rows + top
    counts = np.diff(changes, prepend=0, append=width * height)
    return {"size": [height, width], "counts": counts.tolist()}
