"""Helps to recover stored values, both from this program's records and from other tools'."""

from collections.abc import Callable, Sequence

import numpy as np

from beam_pipeline.core.geometry import Size
from beam_pipeline.dataset.foreign.image_headers import facts_of
from beam_pipeline.fields.capabilities import HasForeignForm
from beam_pipeline.fields.registry import KINDS
from beam_pipeline.fields.stored import ImageSize, Values
from beam_pipeline.images.arrays import Pixels
from beam_pipeline.sources.records.lines import Line

AsFile = Callable[[Pixels], bytes]  # encodes raw pixels as an image file

_GEOMETRY_KINDS = [kind for kind in KINDS if issubclass(kind, HasForeignForm)]


def as_png(pixels: Pixels) -> bytes:
    """Returns raw pixels as a PNG file, compressed for speed."""
    import imagecodecs

    return bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels), level=1))


def size_reader(image: bytes) -> ImageSize:
    """Returns a function that gives an image file's size, and reads the header at most once."""
    size: Size | None = None

    def image_size() -> Size:
        nonlocal size
        if size is None:
            height, width = facts_of(image).size
            size = (width, height)
        return size

    return image_size


def add_geometry(line: Line, values: Values, box_names: Sequence[str], image_file: bytes) -> None:
    """Adds the boxes, points and instance masks of another tool's record to its line.

    `values` are by content, with coordinates as fractions of `image_file`. Raises Rejected.
    """
    values = {**values, "box_name": box_names}
    image_size = size_reader(image_file)
    for kind in _GEOMETRY_KINDS:
        line.update(kind.decode_geometry(values, image_size))
