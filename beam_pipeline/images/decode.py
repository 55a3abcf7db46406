"""An image file to upright pixels. OpenCV decodes, with help where it is blind."""

from functools import lru_cache
from typing import NamedTuple, TypeAlias

import cv2

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import TURNS, Placement, Size, place
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.images import jpeg
from beam_pipeline.images.arrays import Pixels, onto_white, upright, with_channel_axis
from beam_pipeline.images.bit_depth import SHALLOW, Samples, to_depth
from beam_pipeline.images.formats import image_format, not_an_image
from beam_pipeline.images.opencv import png_samples, samples_if_plain
from beam_pipeline.images.png import read_png
from beam_pipeline.images.readers import read_header, read_samples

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
    sample_bytes: int  # the same without a decoder's shortcuts, and with all bands
    header: jpeg.Header | None = None  # this and the rest are for a JPEG
    placement: Placement | None = None
    shrink: int = 1
    is_ready: bool = False  # whether the file is already all that the options ask for


# Upright pixels, which the decoder may have shrunk; their placement; the file's orientation; a
# file that replaces the pixels, if it is all that the options ask for; what was repaired; and
# what else the user should hear.
Decoded: TypeAlias = tuple[Pixels, Placement, int, bytes | None, str | None, tuple[str, ...]]


class Decoder:
    """Gives pixels in the order `color`. Raises Rejected. For `mends`, see `jpeg.decode`."""

    def __init__(self, options: ImageOptions, color: str, repairs: bool = True) -> None:
        self._options, self._color, self._repairs = options, color, repairs
        self._jpeg_notes = (SHALLOW,) if options.value_range else ()
        self._jpeg_route = lru_cache(maxsize=1024)(self._route_jpeg)

    def survey(self, data: bytes) -> Route:
        if (kind := image_format(data)) == "jpeg":
            return self._jpeg_route(jpeg.read_header(data))
        if kind is None:
            raise not_an_image(data)
        width, height, bits, num_bytes = read_header(data, kind)
        weight = self._weight(width, height) * (2 if bits > 8 else 1)
        return Route(kind, weight, self._sample_bytes(width, height, bits, num_bytes))

    def _sample_bytes(self, width: int, height: int, bits: int = 8, least: int = 0) -> int:
        """A file may be in colour though gray is asked for."""
        options = self._options
        stored = (options.width or width) * (options.height or height)
        return max(least, 3 * (2 if max(bits, options.bits) > 8 else 1) * (width * height + stored))

    def _weight(self, width: int, height: int, shrink: int = 1) -> int:
        options = self._options
        stored = (options.width or width) * (options.height or height)
        return options.channels * options.bits // 8 * (width * height // shrink**2 + stored)

    def _place(self, size: Size, kind: str) -> Placement:
        options = self._options
        placement = place(size, options.width, options.height, options.resize)
        _check_readable(placement.canvas, stored_encoding(options, kind), options)
        return placement

    def _needs_no_change(self, kind: str, placement: Placement) -> bool:
        return self._options.encoding in ("auto", kind) and placement.canvas == placement.source

    def _route_jpeg(self, header: jpeg.Header) -> Route:
        width, height, components, _, orientation = header
        size = (height, width) if TURNS[orientation][0] else (width, height)
        placement, whole = self._place(size, "jpeg"), self._sample_bytes(width, height)
        is_plain = orientation == 1 and components == self._options.channels and header.is_portable
        if is_plain and self._needs_no_change("jpeg", placement):
            # The smallest decode still reads, and so checks, all of the data.
            return Route("jpeg", width * height // 64, whole, header, placement, 8, is_ready=True)
        may_shrink = self._options.interpolation == "auto" and components != 4
        shrink = jpeg.decoder_shrink(placement) if may_shrink else 1
        return Route("jpeg", self._weight(width, height, shrink), whole, header, placement, shrink)

    def decode(self, data: bytes, route: Route) -> Decoded:
        kind, _, _, header, placement, shrink, is_ready = route
        if header and placement:
            try:
                if header.components == 4:
                    _, data, repaired = jpeg.decode(
                        data, header, "CMYK", 8, self._repairs
                    )  # a check
                    pixels, notes = self._pixels(read_samples(data, kind))
                    return pixels, placement, header.orientation, None, repaired, notes
                colorspace = "GRAY" if is_ready else _COLORSPACES[self._color]
                pixels, data, repaired = jpeg.decode(
                    data, header, colorspace, shrink, self._repairs
                )
                if header.orientation != 1:
                    pixels = upright(pixels, header.orientation)
                if self._options.bits == 16:
                    pixels = to_depth(Samples(pixels, 255), 16)[0]
                ready = data if is_ready else None
                return pixels, placement, header.orientation, ready, repaired, self._jpeg_notes
            except jpeg.UnusualSampling:
                pass
        return self._decode_other(data, kind)

    def _decode_other(self, data: bytes, kind: str) -> Decoded:
        options, is_plain = self._options, False
        if kind == "png":
            samples = png_samples(png := read_png(data))
            is_stretched = options.value_range is not None and png.bits > 8
            stored = (png.plain_channels, png.bits, png.orientation)
            is_plain = stored == (options.channels, options.bits, 1) and not is_stretched
        else:
            samples = samples_if_plain(data, kind) or read_samples(data, kind)
        pixels, notes = self._pixels(samples)
        placement = self._place((pixels.shape[1], pixels.shape[0]), kind)
        ready = data if is_plain and self._needs_no_change(kind, placement) else None
        return pixels, placement, samples.orientation, ready, None, notes

    def _pixels(self, samples: Samples) -> tuple[Pixels, tuple[str, ...]]:
        pixels, notes = to_depth(samples, self._options.bits, self._options.value_range)
        pixels = _recolor(onto_white(pixels), samples.model, self._color)
        return upright(pixels, samples.orientation), notes


def stored_encoding(options: ImageOptions, kind: str) -> str:
    """Of a file of this format."""
    if options.encoding != "auto":
        return options.encoding
    return "jpeg" if kind == "jpeg" else "png"


def _check_readable(size: Size, encoding: str, options: ImageOptions) -> None:
    """Refuses what could not be stored or read back. Any PNG within `check_size` can be."""
    width, height = size
    samples = width * height * options.channels
    if encoding == "jpeg" and max(size) > limits.MAX_SIDE:
        raise Rejected(f"a JPEG holds no side over {limits.MAX_SIDE:,}; use --encoding png")
    if encoding == "jpeg" and samples > limits.MAX_JPEG_SAMPLES:
        raise Rejected(
            f"at {width}×{height} it is too large for TensorFlow, which decodes a colour JPEG of "
            f"up to {limits.MAX_JPEG_SAMPLES // 3:,} pixels; shrink it with --height and --width"
        )
    if encoding == "raw":
        check_record_size(samples * options.bits // 8)


def check_record_size(num_bytes: int) -> None:
    if num_bytes * 4 > limits.MAX_RECORD_BYTES:  # a layout may store each byte as a float
        raise Rejected("its record could pass protobuf's limit of 2 GiB; resize it")


def _recolor(pixels: Pixels, model: str, color: str) -> Pixels:
    order = "gray" if pixels.shape[2] == 1 else "bgr" if model == "bgr" else "rgb"
    if order == color:
        return pixels
    return with_channel_axis(cv2.cvtColor(pixels, _CONVERSIONS[order, color]))
