"""Decodes the common formats with OpenCV, which gives the same samples as `readers`, but faster."""

from typing import Any

import cv2
import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.images.arrays import with_channel_axis
from beam_pipeline.images.bit_depth import Samples
from beam_pipeline.images.png import Png, with_gray_transparency

_24_BITS_UNCOMPRESSED = b"\x18\0\0\0\0\0"  # a BMP header's bit count and compression


def png_samples(png: Png) -> Samples:
    """Decodes a PNG that `read_png` has checked."""
    return with_gray_transparency(_decode(png.data, "png", png.orientation), png)


def samples_if_supported(data: bytes, file_format: str) -> Samples | None:
    """Decodes a still WebP or a 24-bit BMP, and returns None for any other file.

    In other BMPs, OpenCV takes padding for alpha, and does not scale 5-bit and 6-bit channels to
    the full range.
    """
    if file_format == "bmp":
        header_size, bits_and_compression = data[14], data[28:34]
        if header_size < 40 or bits_and_compression != _24_BITS_UNCOMPRESSED:
            return None
    elif file_format != "webp":
        return None
    from beam_pipeline.images import pillow  # most jobs never need it

    image = pillow.open_image(data)
    if getattr(image, "is_animated", False):
        return None
    return _decode(data, file_format, pillow.orientation_of(image))


def _decode(data: bytes, file_format: str, orientation: int) -> Samples:
    """Decodes a file at its own depth, with its alpha, and without applying its orientation."""
    try:
        array: Any = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error as error:
        if error.code == cv2.Error.StsNoMem:
            raise MemoryError from None
        array = None
    if array is None:
        raise Rejected(f"the {file_format.upper()} cannot be decoded: it is cut short or damaged")
    white = 256**array.itemsize - 1
    return Samples(with_channel_axis(array), white, orientation, "bgr")
