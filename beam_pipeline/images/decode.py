"""Decodes an image file to upright pixels for a conversion, by the fastest decoder that is right.

JPEG goes to simplejpeg; PNG, still WebP and 24-bit BMP to OpenCV; and the rest to the modules that
`readers` lists. `decode_any` gives the same pixels without OpenCV.
"""

from functools import lru_cache
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Placement, Size, place, rotated_size
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.images import jpeg
from beam_pipeline.images.arrays import (
    Pixels,
    has_transparency,
    onto_white,
    upright,
    with_channel_axis,
)
from beam_pipeline.images.bands import chosen_bands, read_bands
from beam_pipeline.images.bit_depth import RANGE_IGNORED_NOTE, Samples, to_depth
from beam_pipeline.images.formats import image_format, not_an_image
from beam_pipeline.images.opencv import png_samples, samples_if_supported
from beam_pipeline.images.png import read_png
from beam_pipeline.images.readers import read_header, read_samples

_COLOR_CONVERSIONS = {
    ("gray", "rgb"): cv2.COLOR_GRAY2RGB,
    ("gray", "bgr"): cv2.COLOR_GRAY2BGR,
    ("rgb", "gray"): cv2.COLOR_RGB2GRAY,
    ("bgr", "gray"): cv2.COLOR_BGR2GRAY,
    ("rgb", "bgr"): cv2.COLOR_RGB2BGR,
    ("bgr", "rgb"): cv2.COLOR_BGR2RGB,
}
_ALPHA_NOTE = "whose last band was blended as alpha (if that holds data, give --bands)"
_JPEG_COLORSPACES = {"gray": "GRAY", "rgb": "RGB", "bgr": "BGR"}


class Route(NamedTuple):
    """How a file will be decoded, and at what cost. It is worked out from the header alone."""

    format: str
    weight: int  # about the bytes of its pixels, decoded and resized
    sample_bytes: int  # the same without a decoder's shortcuts, and with all bands
    # The remaining fields are set only for a JPEG.
    header: jpeg.Header | None = None
    placement: Placement | None = None
    shrink: int = 1  # the factor by which the decoder scales it down
    is_ready: bool = False  # whether the file already is all that the options ask for


# What `Decoder.decode` returns. It is a plain tuple because one is made for every image:
# - the upright pixels, which the decoder may have shrunk;
# - their placement;
# - the file's EXIF orientation;
# - the file to store in place of the pixels, if it already is all that the options ask for;
# - the flaws that were repaired;
# - warnings for the user.
Decoded: TypeAlias = tuple[Pixels, Placement, int, bytes | None, str | None, tuple[str, ...]]


class Decoder:
    """Decodes image files by one set of options. Its methods raise Rejected for a bad file.

    Args:
        options: What the conversion stores.
        color: The channels to decode to: gray, rgb or bgr.
        repairs: Whether to repair a JPEG's harmless flaws. See `jpeg.decode`.
        for_regions: Whether images are decoded whole and at their own size, to be cut afterwards.
    """

    def __init__(
        self, options: ImageOptions, color: str, repairs: bool = True, for_regions: bool = False
    ) -> None:
        self._for_regions = for_regions
        self._options, self._color, self._repairs = options, color, repairs
        self._jpeg_notes = (RANGE_IGNORED_NOTE,) if options.value_range else ()
        # The JPEGs of a dataset mostly have the same few headers.
        self._cached_jpeg_route = lru_cache(maxsize=1024)(self._jpeg_route)

    def survey(self, data: bytes) -> Route:
        """Reads a file's header, and returns how to decode the file."""
        file_format = image_format(data)
        if file_format == "jpeg":
            route = self._cached_jpeg_route(jpeg.read_header(data))
            return Route(*route[:3]) if self._options.bands else route
        if file_format is None:
            raise not_an_image(data)
        width, height, bits, num_bytes, _ = read_header(data, file_format)
        weight = self._weight(width, height) * (2 if bits > 8 else 1)
        return Route(file_format, weight, max(num_bytes, self._sample_bytes(width, height, bits)))

    def decode(self, data: bytes, route: Route) -> Decoded:
        """Decodes a file by the route that `survey` gave for it."""
        file_format, _, _, header, placement, shrink, is_ready = route
        if header and placement:
            # A JPEG. This is a measured hot path, so it is not a method of its own.
            try:
                if header.components == 4:
                    return self._decode_cmyk_jpeg(data, header, placement)
                # A file that is stored as it is gets decoded only as a check. Gray is cheapest.
                colorspace = "GRAY" if is_ready else _JPEG_COLORSPACES[self._color]
                pixels, data, repaired = jpeg.decode(
                    data, header, colorspace, shrink, self._repairs
                )
                if header.orientation != 1:
                    pixels = upright(pixels, header.orientation)
                if self._options.bits == 16:
                    pixels, _ = to_depth(Samples(pixels, 255), 16)
                original = data if is_ready else None
                return pixels, placement, header.orientation, original, repaired, self._jpeg_notes
            except jpeg.UnusualSampling:
                pass  # Pillow can read it
        if self._options.bands:
            return self._decode_bands(data, file_format)
        return self._decode_other(data, file_format)

    def _decode_bands(self, data: bytes, file_format: str) -> Decoded:
        samples = read_bands(data, self._repairs)
        pixels, notes = chosen_bands(samples, self._options)
        if self._color == "bgr" and pixels.shape[2] == 3:
            pixels = np.ascontiguousarray(pixels[..., ::-1])
        placement = self._place((pixels.shape[1], pixels.shape[0]), file_format)
        return pixels, placement, samples.orientation, None, None, notes

    def _decode_cmyk_jpeg(self, data: bytes, header: jpeg.Header, placement: Placement) -> Decoded:
        """Checks and repairs the file with the strict decoder, and gets its pixels from Pillow."""
        _, data, repaired = jpeg.decode(data, header, "CMYK", jpeg.MAX_SHRINK, self._repairs)
        pixels, notes = self._to_pixels(read_samples(data, "jpeg"))
        return pixels, placement, header.orientation, None, repaired, notes

    def _decode_other(self, data: bytes, file_format: str) -> Decoded:
        """Decodes any file that simplejpeg does not."""
        options = self._options
        has_wanted_pixels = False
        if file_format == "png":
            png = read_png(data)
            samples = png_samples(png)
            is_rescaled = options.value_range is not None and png.bits > 8
            has_wanted_pixels = (
                png.portable_channels == options.channels
                and png.bits == options.bits
                and png.orientation == 1
                and not is_rescaled
            )
        else:
            samples = samples_if_supported(data, file_format) or read_samples(data, file_format)
        pixels, notes = self._to_pixels(samples, alpha_may_be_data=file_format in ("tiff", "array"))
        placement = self._place((pixels.shape[1], pixels.shape[0]), file_format)
        is_ready = has_wanted_pixels and self._keeps_format_and_size(file_format, placement)
        return pixels, placement, samples.orientation, data if is_ready else None, None, notes

    def _to_pixels(
        self, samples: Samples, alpha_may_be_data: bool = False
    ) -> tuple[Pixels, tuple[str, ...]]:
        """Returns upright, opaque pixels of the wanted depth and colour, and any warnings."""
        pixels, notes = to_depth(samples, self._options.bits, self._options.value_range)
        if alpha_may_be_data and has_transparency(pixels):
            notes += (_ALPHA_NOTE,)
        pixels = _convert_color(onto_white(pixels), samples.model, self._color)
        return upright(pixels, samples.orientation), notes

    def _jpeg_route(self, header: jpeg.Header) -> Route:
        width, height, components, _, orientation = header
        placement = self._place(rotated_size((width, height), orientation), "jpeg")
        sample_bytes = self._sample_bytes(width, height)
        has_wanted_pixels = (
            orientation == 1 and components == self._options.channels and header.is_portable
        )
        is_ready = has_wanted_pixels and self._keeps_format_and_size("jpeg", placement)
        if is_ready:
            # The smallest decode still reads, and so checks, all of the data.
            shrink = jpeg.MAX_SHRINK
            weight = width * height // shrink**2
        else:
            may_shrink = self._options.interpolation == "auto" and components != 4
            shrink = jpeg.decoder_shrink(placement) if may_shrink else 1
            weight = self._weight(width, height, shrink)
        return Route("jpeg", weight, sample_bytes, header, placement, shrink, is_ready)

    def _sample_bytes(self, width: int, height: int, bits: int = 8) -> int:
        """Returns a bound on the bytes of an image, decoded and resized.

        It counts at least three channels, since a file may be in colour though gray is asked for.
        """
        options = self._options
        stored_pixels = (options.width or width) * (options.height or height)
        bytes_per_sample = max(2 if bits > 8 else 1, options.bits // 8)
        return max(3, options.channels) * bytes_per_sample * (width * height + stored_pixels)

    def _weight(self, width: int, height: int, shrink: int = 1) -> int:
        """Estimates the bytes of an image's pixels, decoded and resized."""
        options = self._options
        stored_pixels = (options.width or width) * (options.height or height)
        decoded_pixels = width * height // shrink**2
        return options.channels * options.bits // 8 * (decoded_pixels + stored_pixels)

    def _place(self, size: Size, file_format: str) -> Placement:
        """Returns the placement of an upright image of this size, if the result can be stored."""
        if self._for_regions:
            return place(size, None, None, "stretch")
        options = self._options
        placement = place(size, options.width, options.height, options.resize)
        check_storable(placement.canvas, options.stored_encoding(file_format), options)
        return placement

    def _keeps_format_and_size(self, file_format: str, placement: Placement) -> bool:
        keeps_format = self._options.encoding in ("auto", file_format)
        return keeps_format and placement.canvas == placement.source and not self._for_regions


def check_storable(size: Size, encoding: str, options: ImageOptions) -> None:
    """Rejects an image that could not be stored or read back.

    A PNG needs no check here, since any that passes `check_size` can be both.
    """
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
    """Rejects an image whose stored bytes might not fit into one record."""
    if num_bytes * 4 > limits.MAX_RECORD_BYTES:  # a layout may store each byte as a float
        raise Rejected("its record could pass protobuf's limit of 2 GiB; resize it")


def _convert_color(pixels: Pixels, model: str, color: str) -> Pixels:
    """Converts pixels that were decoded in the colour model `model` to gray, rgb or bgr."""
    if pixels.shape[2] == 1:
        current = "gray"
    elif model == "bgr":
        current = "bgr"
    else:
        current = "rgb"  # `to_depth` has converted the other models
    if current == color:
        return pixels
    return with_channel_axis(cv2.cvtColor(pixels, _COLOR_CONVERSIONS[current, color]))
