"""Decodes PGM and PPM files, whether their samples are binary or text.

Neither library will do: OpenCV ignores a binary file's maximum value, and Pillow cuts colour of
high bit depth to 8 bits.

The header's maximum value is the sample that means full brightness, and is called `white` here.
"""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.errors import Rejected
from beam_pipeline.images.bit_depth import Samples
from beam_pipeline.images.formats import ImageHeader, check_size, image_format

_COMMENT = rb"#[^\r\n]*+"
_NUMBER = rb"(?:\s|" + _COMMENT + rb")++(\d{1,10})"  # with the space and comments before it
# The magic number is followed by the width, the height and the maximum value.
_HEADER = re.compile(rb"P[2356]" + _NUMBER + _NUMBER + _NUMBER + rb"\s")
_GRAY_MAGIC = (b"P2", b"P5")  # P3 and P6 are colour
_TEXT_MAGIC = (b"P2", b"P3")  # P5 and P6 are binary
_SEVERAL_IMAGES_NOTE = "with several images in one PGM or PPM, of which only the first is used"


def _parse_header(data: bytes) -> tuple[int, int, int, int]:
    """Returns the width, the height, the maximum value, and the offset of the samples."""
    header = _HEADER.match(data)
    if not header or not 0 < int(header[3]) <= 65535:
        raise Rejected(f"the {_format_name(data)}'s header is damaged")
    width, height, white = map(int, header.groups())
    check_size(width, height)
    return width, height, white, header.end()


def _format_name(data: bytes) -> str:
    return "PGM" if data.startswith(_GRAY_MAGIC) else "PPM"


def read_header(data: bytes) -> ImageHeader:
    """Returns the size and bit depth of a PGM or PPM file, without decoding it."""
    width, height, white, _ = _parse_header(data)
    return ImageHeader(width, height, white.bit_length())


def read_samples(data: bytes) -> Samples:
    """Decodes the first image of a PGM or PPM file."""
    width, height, white, start = _parse_header(data)
    name = _format_name(data)
    count = width * height * (1 if name == "PGM" else 3)
    dtype = np.dtype("u1" if white < 256 else ">u2")
    if data.startswith(_TEXT_MAGIC):
        values, rest = _parse_text_samples(data, start, count)
    else:
        size = count * dtype.itemsize
        if len(data) == start + size + 1 and data[start - 1 : start + 1] == b"\r\n":
            start += 1  # the header ends in CR LF, and `_HEADER` took only the CR
        num_present = min(count, (len(data) - start) // dtype.itemsize)
        values = np.frombuffer(data, dtype, num_present, start)
        rest = data[start + size :].strip()

    if len(values) < count:
        raise Rejected(f"the {name}'s data ends early: the file is cut short or damaged")
    if rest and image_format(rest) != "netpbm":
        raise Rejected(f"the {name} is damaged: it has more data than its header announces")
    if values.min() < 0 or values.max() > white:
        raise Rejected(f"the {name} is damaged: it has values beyond its header's {white}")
    values = values.astype(dtype.newbyteorder("=")).reshape(height, width, -1)
    return Samples(values, white, notes=(_SEVERAL_IMAGES_NOTE,) if rest else ())


def _parse_text_samples(data: bytes, start: int, count: int) -> tuple[NDArray[Any], bytes]:
    """Returns up to `count` samples that are written as text, and the bytes that follow them."""
    words = re.sub(_COMMENT, b"", data[start:]).split(maxsplit=count)
    try:
        return np.array(words[:count], np.int64), b"".join(words[count:])
    except (ValueError, OverflowError):
        raise Rejected(
            f"the {_format_name(data)} is damaged: it has words among its values"
        ) from None
