"""An image file to upright pixels. OpenCV decodes, with help where it is blind."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import TURNS, Placement, place
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.images import jpeg
from beam_pipeline.images.arrays import Pixels, onto_white, to_8_bits, upright
from beam_pipeline.images.formats import image_format, not_an_image
from beam_pipeline.images.png import read_png
from beam_pipeline.images.resize import decoder_shrink

_CONVERSIONS = {
    ("gray", "rgb"): cv2.COLOR_GRAY2RGB,
    ("gray", "bgr"): cv2.COLOR_GRAY2BGR,
    ("rgb", "gray"): cv2.COLOR_RGB2GRAY,
    ("bgr", "gray"): cv2.COLOR_BGR2GRAY,
    ("rgb", "bgr"): cv2.COLOR_RGB2BGR,
    ("bgr", "rgb"): cv2.COLOR_BGR2RGB,
}
_COLORSPACES = {"gray": "GRAY", "rgb": "RGB", "bgr": "BGR"}


class Decoded(NamedTuple):
    pixels: Pixels  # upright; smaller than `placement.source` if the decoder did some shrinking
    placement: Placement
    format: str
    orientation: int
    ready: bytes | None  # a file that is already all that the options ask for; it replaces `pixels`
    mended: str | None = None


def decode(data: bytes, options: ImageOptions, color: str) -> Decoded:
    """Pixels in the order `color`. Raises Rejected."""
    kind = image_format(data)
    if kind is None:
        raise not_an_image(data)
    if kind == "jpeg":
        try:
            return _decode_jpeg(data, options, color)
        except jpeg.UnusualSampling:
            pass
    is_plain = False
    if kind == "png":
        png = read_png(data)
        pixels, order = _with_opencv(png.data, kind, png.clear_gray), "bgr"
        pixels, orientation = upright(pixels, png.orientation), png.orientation
        is_plain = png.plain_channels == options.channels and orientation == 1
    else:
        pixels, order, orientation = _decode_other(data, kind)
    size = (pixels.shape[1], pixels.shape[0])
    placement = place(size, options.width, options.height, options.resize)
    ready = data if is_plain and _needs_no_change(kind, placement, options) else None
    return Decoded(_recolor(pixels, order, color), placement, kind, orientation, ready)


def _needs_no_change(kind: str, placement: Placement, options: ImageOptions) -> bool:
    return options.encoding in ("auto", kind) and placement.canvas == placement.source


def _decode_jpeg(data: bytes, options: ImageOptions, color: str) -> Decoded:
    header = jpeg.read_header(data)
    width, height, components, _, orientation = header
    size = (height, width) if TURNS[orientation][0] else (width, height)
    placement = place(size, options.width, options.height, options.resize)
    if components == 4:
        _, data, mended = jpeg.decode(data, header, "CMYK", shrink=8)  # only to check it
        pixels, order, _ = _decode_other(data, "jpeg")
        return Decoded(_recolor(pixels, order, color), placement, "jpeg", orientation, None, mended)
    is_plain = orientation == 1 and components == options.channels and header.is_portable
    if is_plain and _needs_no_change("jpeg", placement, options):
        # The smallest decode still reads, and so checks, all of the data.
        pixels, data, mended = jpeg.decode(data, header, "GRAY", shrink=8)
        return Decoded(pixels, placement, "jpeg", orientation, data, mended)
    shrink = decoder_shrink(placement) if options.interpolation == "auto" else 1
    pixels, _, mended = jpeg.decode(data, header, _COLORSPACES[color], shrink)
    return Decoded(upright(pixels, orientation), placement, "jpeg", orientation, None, mended)


def _decode_other(data: bytes, kind: str) -> tuple[Pixels, str, int]:
    """Upright pixels, their channel order, and the orientation that was applied."""
    from beam_pipeline.images import pillow  # most jobs never need it

    image = pillow.open_image(data)
    orientation = pillow.orientation_of(image)
    # OpenCV takes a BMP's padding for alpha, premultiplies a TIFF's alpha, rounds CMYK its own
    # way, and does not scale 5-bit and 6-bit channels to the full range.
    still_webp = kind == "webp" and not getattr(image, "is_animated", False)
    if still_webp or (kind == "bmp" and data[14] >= 40 and data[28:34] == b"\x18\0\0\0\0\0"):
        return upright(_with_opencv(data, kind), orientation), "bgr", orientation
    return pillow.pixels_of(image), "rgb", orientation


def _with_opencv(data: bytes, kind: str, clear_gray: int | None = None) -> Pixels:
    try:
        array: Any = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error as error:
        if error.code == cv2.Error.StsNoMem:
            raise MemoryError from None
        array = None
    if array is None:
        raise Rejected(f"the {kind.upper()} cannot be decoded: it is cut short or damaged")
    if clear_gray is not None:
        array[array == clear_gray] = np.iinfo(array.dtype).max
    return onto_white(to_8_bits(array))


def _recolor(pixels: Pixels, order: str, color: str) -> Pixels:
    order = "gray" if pixels.shape[2] == 1 else order
    return pixels if order == color else to_8_bits(cv2.cvtColor(pixels, _CONVERSIONS[order, color]))
