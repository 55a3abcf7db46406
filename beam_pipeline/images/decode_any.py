"""One file to the pixels that `convert` gives, without OpenCV. For the reader and the tools."""

import numpy as np

from beam_pipeline.images import jpeg
from beam_pipeline.images.arrays import Pixels, onto_white, upright
from beam_pipeline.images.bit_depth import Samples, to_depth
from beam_pipeline.images.formats import format_of
from beam_pipeline.images.readers import read_header, read_samples

_GRAY_WEIGHTS = np.array([9798, 19235, 3735], np.uint32)  # OpenCV's, of 2**15


def decode_upright(data: bytes, channels: int | None, bits: int = 8) -> Pixels:
    """Gray, RGB or RGBA, as uint8 or uint16. Raises Rejected.

    With 1 or 3 channels, alpha is blended onto white. With None, an image that has alpha gives 4,
    and any other 1 or 3, as it is stored.
    """
    kind = format_of(data)
    samples = _jpeg_samples(data, channels) if kind == "jpeg" else read_samples(data, kind)
    pixels = upright(to_depth(samples, bits)[0], samples.orientation)
    channels = channels or {1: 1, 3: 3}.get(pixels.shape[2], 4)
    if channels != 4:
        pixels = onto_white(pixels)
    if channels == 1 and pixels.shape[2] == 3:
        return ((pixels @ _GRAY_WEIGHTS + 2**14) >> 15).astype(pixels.dtype)[..., None]
    if channels > 1 and pixels.shape[2] < 3:
        pixels = np.dstack([pixels[..., :1], pixels[..., :1], pixels])
    if channels > pixels.shape[2]:
        pixels = np.dstack([pixels, np.full(pixels.shape[:2], 2**bits - 1, pixels.dtype)])
    return np.ascontiguousarray(pixels)


def stored_bits(data: bytes) -> int:
    """16 if the header tells of more than 8 bits a sample, else 8. Raises Rejected."""
    kind = format_of(data)
    return 16 if kind != "jpeg" and read_header(data, kind).bits > 8 else 8


def _jpeg_samples(data: bytes, channels: int | None) -> Samples:
    header = jpeg.read_header(data)
    try:
        if header.components != 4:
            colorspace = "GRAY" if 1 in (channels, header.components) else "RGB"
            return Samples(jpeg.decode(data, header, colorspace)[0], 255, header.orientation)
        data = jpeg.decode(data, header, "CMYK", 8)[1]  # only to check it
    except jpeg.UnusualSampling:
        pass
    return read_samples(data, "jpeg")
