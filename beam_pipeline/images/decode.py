"""An image file to upright pixels. OpenCV decodes, with help where it is blind."""

from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import TURNS, Placement, Size, place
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


class Route(NamedTuple):
    """What a file's header settles."""

    format: str
    weight: int  # about the bytes of its pixels, decoded and resized
    header: jpeg.Header | None = None  # this and the rest are for a JPEG
    placement: Placement | None = None
    shrink: int = 1
    is_ready: bool = False  # whether the file is already all that the options ask for


# Upright pixels, which the decoder may have shrunk; their placement; the file's orientation; a
# file that replaces the pixels, if it is all that the options ask for; and what was mended.
Decoded: TypeAlias = tuple[Pixels, Placement, int, bytes | None, str | None]


class Decoder:
    """Gives pixels in the order `color`. Raises Rejected."""

    def __init__(self, options: ImageOptions, color: str) -> None:
        self._options, self._color = options, color
        self._jpeg_route = lru_cache(maxsize=1024)(self._route_jpeg)

    def survey(self, data: bytes) -> Route:
        if (kind := image_format(data)) == "jpeg":
            return self._jpeg_route(jpeg.read_header(data))
        if kind is None:
            raise not_an_image(data)
        if kind == "png":
            return Route(kind, self._weight(*map(int.from_bytes, (data[16:20], data[20:24]))))
        from beam_pipeline.images import pillow  # most jobs never need it

        return Route(kind, self._weight(*pillow.open_image(data).size))

    def _weight(self, width: int, height: int, shrink: int = 1) -> int:
        options = self._options
        stored = (options.width or width) * (options.height or height)
        return options.channels * (width * height // shrink**2 + stored)

    def _place(self, size: Size) -> Placement:
        return place(size, self._options.width, self._options.height, self._options.resize)

    def _needs_no_change(self, kind: str, placement: Placement) -> bool:
        return self._options.encoding in ("auto", kind) and placement.canvas == placement.source

    def _route_jpeg(self, header: jpeg.Header) -> Route:
        width, height, components, _, orientation = header
        placement = self._place((height, width) if TURNS[orientation][0] else (width, height))
        is_plain = orientation == 1 and components == self._options.channels and header.is_portable
        if is_plain and self._needs_no_change("jpeg", placement):
            # The smallest decode still reads, and so checks, all of the data.
            return Route("jpeg", width * height // 64, header, placement, 8, is_ready=True)
        may_shrink = self._options.interpolation == "auto" and components != 4
        shrink = decoder_shrink(placement) if may_shrink else 1
        return Route("jpeg", self._weight(width, height, shrink), header, placement, shrink)

    def decode(self, data: bytes, route: Route) -> Decoded:
        kind, _, header, placement, shrink, is_ready = route
        if header and placement:
            try:
                if header.components == 4:
                    _, data, mended = jpeg.decode(data, header, "CMYK", 8)  # only to check it
                    pixels = _recolor(*_decode_other(data, kind)[:2], self._color)
                    return pixels, placement, header.orientation, None, mended
                colorspace = "GRAY" if is_ready else _COLORSPACES[self._color]
                pixels, data, mended = jpeg.decode(data, header, colorspace, shrink)
                if header.orientation != 1:
                    pixels = upright(pixels, header.orientation)
                return pixels, placement, header.orientation, data if is_ready else None, mended
            except jpeg.UnusualSampling:
                pass
        is_plain = False
        if kind == "png":
            png = read_png(data)
            pixels, order = _with_opencv(png.data, kind, png.clear_gray), "bgr"
            pixels, orientation = upright(pixels, png.orientation), png.orientation
            is_plain = png.plain_channels == self._options.channels and orientation == 1
        else:
            pixels, order, orientation = _decode_other(data, kind)
        placement = self._place((pixels.shape[1], pixels.shape[0]))
        ready = data if is_plain and self._needs_no_change(kind, placement) else None
        return _recolor(pixels, order, self._color), placement, orientation, ready, None


def _decode_other(data: bytes, kind: str) -> tuple[Pixels, str, int]:
    """Upright pixels, their channel order, and the orientation that was applied."""
    from beam_pipeline.images import pillow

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
