"""OpenCV's decoders, which give the samples that `readers` gives in less time."""

from typing import Any

import cv2
import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.images.arrays import with_channel_axis
from beam_pipeline.images.bit_depth import Samples
from beam_pipeline.images.png import Png, with_clear_gray

_24_PLAIN_BITS = b"\x18\0\0\0\0\0"


def png_samples(png: Png) -> Samples:
    return with_clear_gray(_decode(png.data, "png", png.orientation), png)


def samples_if_plain(data: bytes, kind: str) -> Samples | None:
    """Of a still WebP or a 24-bit BMP.

    OpenCV takes another BMP's padding for alpha, and does not scale 5-bit and 6-bit channels to
    the full range.
    """
    if kind != "webp" and not (kind == "bmp" and data[14] >= 40 and data[28:34] == _24_PLAIN_BITS):
        return None
    from beam_pipeline.images import pillow  # most jobs never need it

    image = pillow.open_image(data)
    if getattr(image, "is_animated", False):
        return None
    return _decode(data, kind, pillow.orientation_of(image))


def _decode(data: bytes, kind: str, orientation: int) -> Samples:
    try:
        array: Any = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error as error:
        if error.code == cv2.Error.StsNoMem:
            raise MemoryError from None
        array = None
    if array is None:
        raise Rejected(f"the {kind.upper()} cannot be decoded: it is cut short or damaged")
    return Samples(with_channel_axis(array), 256**array.itemsize - 1, orientation, "bgr")
