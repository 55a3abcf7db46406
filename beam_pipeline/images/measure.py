"""Finds the size of an upright image without decoding it."""

from typing import NamedTuple

from beam_pipeline.core.geometry import Size, rotated_size
from beam_pipeline.images import jpeg
from beam_pipeline.images.formats import format_of
from beam_pipeline.images.png import read_png
from beam_pipeline.images.readers import read_header


class Measured(NamedTuple):
    """An image's size once it is upright, and the EXIF orientation that makes it so."""

    size: Size
    orientation: int


def measure(data: bytes) -> Measured:
    """Reads a file's header. Of a JPEG, its beginning will do. Raises Rejected."""
    file_format = format_of(data)
    header = jpeg.read_header(data) if file_format == "jpeg" else read_header(data, file_format)
    orientation = read_png(data).orientation if file_format == "png" else header.orientation
    return Measured(rotated_size((header.width, header.height), orientation), orientation)
