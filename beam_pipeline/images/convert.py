"""An image file to what its record stores."""

from typing import NamedTuple

import cv2

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Placement
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.images.decode import decode
from beam_pipeline.images.resize import resize


class Picture(NamedTuple):
    data: bytes
    format: str  # raw, jpeg or png
    placement: Placement
    orientation: int  # of the source file
    mended: str | None  # the harmless flaws that the source file had


def convert_image(data: bytes, options: ImageOptions) -> Picture:
    """Raises Rejected for a file that is not a sound image."""
    encoding = options.encoding
    # OpenCV's encoders take BGR, and write it as RGB.
    color = options.color if encoding == "raw" or options.color == "gray" else "bgr"
    pixels, placement, kind, orientation, ready, mended = decode(data, options, color)
    if encoding == "auto":
        encoding = "jpeg" if kind == "jpeg" else "png"
    if ready:
        return Picture(ready, encoding, placement, orientation, mended)
    pixels = resize(pixels, placement, options.interpolation)
    if encoding == "raw":
        return Picture(pixels.tobytes(), encoding, placement, orientation, mended)
    if encoding == "jpeg" and max(placement.canvas) > limits.MAX_SIDE:
        raise Rejected(f"a JPEG holds no side over {limits.MAX_SIDE:,}; use --encoding png")
    settings = [cv2.IMWRITE_JPEG_QUALITY, options.quality] if encoding == "jpeg" else []
    encoded, file = cv2.imencode(f".{encoding}", pixels, settings)
    if not encoded:
        raise Rejected(f"the image cannot be stored as {encoding.upper()}")
    return Picture(file.tobytes(), encoding, placement, orientation, mended)
