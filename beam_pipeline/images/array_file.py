"""The file format in which an array from memory, or from a user's `decode`, travels as an image.

It is a header and then the values. It lets such an array take the path of any image file: through
the spool, the digests and the decoder. No dataset holds it.
"""

import math
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.errors import Rejected
from beam_pipeline.images.arrays import with_channel_axis
from beam_pipeline.images.bit_depth import Samples
from beam_pipeline.images.formats import ARRAY_START, ImageHeader, check_size

# The signature, then the dtype's kind and size, the height, the width and the channels.
_HEADER = struct.Struct(f"<{len(ARRAY_START)}scB3I")
_WHITES = {"|b1": 1, "|u1": 255, "<u2": 65535}


def as_image_array(value: Any) -> NDArray[Any]:
    """Returns an array of height×width×channels. Raises Rejected, with words to follow "is"."""
    is_array = hasattr(value, "__array__") or hasattr(value, "__array_interface__")
    if not is_array:
        raise Rejected(f"of the type {type(value).__name__}, and not an array")
    if getattr(value, "mode", "") in ("P", "PA", "CMYK", "YCbCr", "HSV"):  # an image of Pillow's
        value = value.convert("RGBA" if value.has_transparency_data else "RGB")
    array = np.asarray(value)
    if array.ndim not in (2, 3) or not array.size:
        raise Rejected(f"of the shape {array.shape}, and not height×width or height×width×channels")
    if array.dtype.kind not in "buif":
        raise Rejected(f"of the dtype {array.dtype}, and not of real numbers")
    return with_channel_axis(array)


def array_as_file(array: NDArray[Any]) -> bytes:
    """Returns the file of an array that `as_image_array` gave."""
    dtype = array.dtype
    if dtype.byteorder == ">":
        array = array.astype(dtype.newbyteorder("<"))
    header = _HEADER.pack(ARRAY_START, dtype.kind.encode(), dtype.itemsize, *array.shape)
    return header + array.tobytes()


def read_values(data: bytes) -> NDArray[Any]:
    """Returns the array, which shares its memory with `data`. Raises Rejected."""
    try:
        _, kind, itemsize, *shape = _HEADER.unpack_from(data)
        dtype = np.dtype(f"<{kind.decode()}{itemsize}")
    except (struct.error, TypeError, ValueError):
        raise Rejected("the array's header is damaged") from None
    check_size(shape[1], shape[0])
    if dtype.kind not in "buif" or len(data) != _HEADER.size + math.prod(shape) * itemsize:
        raise Rejected("the array is damaged")
    return np.ndarray(shape, dtype, data, _HEADER.size)


def read_header(data: bytes) -> ImageHeader:
    values = read_values(data)
    return ImageHeader(values.shape[1], values.shape[0], 8 * values.itemsize, values.nbytes)


def read_bands(data: bytes) -> Samples:
    """Returns all the channels of an array."""
    values = read_values(data)
    white = _WHITES.get(values.dtype.str)
    return Samples(values.view(np.uint8) if white == 1 else values, white)


def read_samples(data: bytes) -> Samples:
    """Returns an array as gray or RGB, perhaps with alpha."""
    samples = read_bands(data)
    shape = samples.values.shape
    if shape[2] > 4:
        raise Rejected(
            f"its array has the shape {shape}, and so {shape[2]} bands; put the channels last, "
            "or choose bands with --bands"
        )
    return samples
