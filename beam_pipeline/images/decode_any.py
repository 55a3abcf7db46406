"""Decodes one image file without OpenCV, for the reader and the tools.

The pixels are the same as those that a conversion gets from `decode`.
"""

import numpy as np

from beam_pipeline.images import jpeg
from beam_pipeline.images.arrays import Pixels, onto_white, upright
from beam_pipeline.images.bit_depth import Samples, to_depth
from beam_pipeline.images.formats import format_of
from beam_pipeline.images.readers import read_header, read_samples

_GRAY_WEIGHTS = np.array([9798, 19235, 3735], np.uint32)  # OpenCV's; they sum to 2**15


def decode_upright(data: bytes, channels: int | None, bits: int = 8) -> Pixels:
    """Returns a file's upright pixels as gray, RGB or RGBA. Raises Rejected for a bad file.

    Args:
        data: The bytes of an image file.
        channels: 1, 3 or 4. With 1 or 3, alpha is blended onto white. With None, an image that
            has alpha gives 4, and any other 1 or 3, as it is stored.
        bits: 8 for uint8, or 16 for uint16.
    """
    file_format = format_of(data)
    if file_format == "jpeg":
        samples = jpeg_samples(data, channels)
    else:
        samples = read_samples(data, file_format)
    pixels, _ = to_depth(samples, bits)
    pixels = upright(pixels, samples.orientation)

    if not channels:
        channels = pixels.shape[2] if pixels.shape[2] in (1, 3) else 4
    if channels != 4:
        pixels = onto_white(pixels)
    if channels == 1 and pixels.shape[2] == 3:
        gray = (pixels @ _GRAY_WEIGHTS + 2**14) >> 15
        return gray.astype(pixels.dtype)[..., None]
    if channels > 1 and pixels.shape[2] < 3:  # gray becomes RGB, and keeps its alpha
        gray = pixels[..., :1]
        pixels = np.dstack([gray, gray, pixels])
    if channels > pixels.shape[2]:
        opaque_alpha = np.full(pixels.shape[:2], 2**bits - 1, pixels.dtype)
        pixels = np.dstack([pixels, opaque_alpha])
    return np.ascontiguousarray(pixels)


def stored_bits(data: bytes) -> int:
    """Returns 16 if a file's header gives over 8 bits a sample, or else 8. Raises Rejected."""
    file_format = format_of(data)
    return 16 if file_format != "jpeg" and read_header(data, file_format).bits > 8 else 8


def jpeg_samples(data: bytes, channels: int | None, repairs: bool = True) -> Samples:
    """Decodes a JPEG strictly. Pillow gives the pixels of CMYK and of unusual chroma sampling."""
    header = jpeg.read_header(data)
    try:
        if header.components != 4:
            colorspace = "GRAY" if channels == 1 or header.components == 1 else "RGB"
            pixels, _, _ = jpeg.decode(data, header, colorspace, 1, repairs)
            return Samples(pixels, 255, header.orientation)
        # This only checks and repairs the file.
        _, data, _ = jpeg.decode(data, header, "CMYK", jpeg.MAX_SHRINK, repairs)
    except jpeg.UnusualSampling:
        pass
    return read_samples(data, "jpeg")
