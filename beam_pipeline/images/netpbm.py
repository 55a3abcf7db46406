"""PGM and PPM, binary or plain.

OpenCV ignores a binary file's greatest value, and Pillow cuts deep colour to 8 bits.
"""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.errors import Rejected
from beam_pipeline.images.bit_depth import Samples
from beam_pipeline.images.formats import ImageHeader, check_size, image_format

_COMMENT = rb"#[^\r\n]*+"
_HEADER = re.compile(rb"P[2356]" + 3 * rb"(?:\s|%b)++(\d{1,10})" % ((_COMMENT,) * 3) + rb"\s")
_SEVERAL = "with several pictures in one PGM or PPM, of which only the first is used"


def _header(data: bytes) -> tuple[int, int, int, int]:
    """The width, the height, the greatest value, and where the samples start."""
    if not (header := _HEADER.match(data)) or not 0 < int(header[3]) <= 65535:
        raise Rejected(f"the {_name(data)}'s header is damaged")
    width, height, white = map(int, header.groups())
    check_size(width, height)
    return width, height, white, header.end()


def _name(data: bytes) -> str:
    return "PGM" if data[1] in b"25" else "PPM"


def read_header(data: bytes) -> ImageHeader:
    width, height, white, _ = _header(data)
    return ImageHeader(width, height, white.bit_length())


def read_samples(data: bytes) -> Samples:
    width, height, white, start = _header(data)
    count = width * height * (1 if _name(data) == "PGM" else 3)
    dtype = np.dtype("u1" if white < 256 else ">u2")
    if data[1] in b"23":
        values, rest = _plain_values(data, start, count)
    else:
        size = count * dtype.itemsize
        if len(data) == start + size + 1 and data[start - 1 : start + 1] == b"\r\n":
            start += 1  # the header was written as Windows text
        whole = min(count, (len(data) - start) // dtype.itemsize)
        values, rest = np.frombuffer(data, dtype, whole, start), data[start + size :].strip()
    if len(values) < count:
        raise Rejected(f"the {_name(data)}'s data ends early: the file is cut short or damaged")
    if rest and image_format(rest) != "netpbm":
        raise Rejected(f"the {_name(data)} is damaged: it has more data than its header announces")
    if values.min() < 0 or values.max() > white:
        raise Rejected(f"the {_name(data)} is damaged: it has values beyond its header's {white}")
    values = values.astype(dtype.newbyteorder("=")).reshape(height, width, -1)
    return Samples(values, white, notes=(_SEVERAL,) if rest else ())


def _plain_values(data: bytes, start: int, count: int) -> tuple[NDArray[Any], bytes]:
    words = re.sub(_COMMENT, b"", data[start:]).split(maxsplit=count)
    try:
        return np.array(words[:count], np.int64), b"".join(words[count:])
    except (ValueError, OverflowError):
        raise Rejected(f"the {_name(data)} is damaged: it has words among its values") from None
