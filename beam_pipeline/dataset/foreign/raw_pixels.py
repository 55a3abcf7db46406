"""Turns a feature of bare pixel values into an array, inferring their type and channels."""

import base64
import binascii
import math
from typing import Any

import numpy as np

from beam_pipeline.records.example import Feature

_MIN_VALUES = 64  # anything shorter is not taken for an image without further evidence


def flat_values(feature: Feature) -> Any | None:
    """Returns a feature's bytes or numbers as a flat array, or None if they cannot be pixels."""
    kind, values = feature
    if kind == "bytes" and len(values) == 1:
        return np.frombuffer(_without_base64(values[0]), np.uint8)
    if kind in ("float", "int64") and len(values) >= _MIN_VALUES:
        return np.asarray(values, np.float32)
    return None


def as_image(values: Any, height: int, width: int) -> Any | None:
    """Returns flat values as height × width × channels, or None if their number does not fit.

    A side of 0 is unknown, and is taken from the square image that the values would fill.
    """
    if values.dtype == np.uint8:
        values = _in_true_type(values, height * width)
    for channels in (3, 1, 4):
        square_side = math.isqrt(len(values) // channels) if len(values) >= _MIN_VALUES else 0
        shape = (height or square_side, width or square_side, channels)
        if 0 < math.prod(shape) == len(values):
            return values.reshape(shape)
    return None


def _in_true_type(data: Any, num_pixels: int) -> Any:
    """Returns an array of bytes as the uint8, uint16 or float values that it seems to hold."""
    if len(data) in (num_pixels, 3 * num_pixels):
        return data
    if len(data) in (2 * num_pixels, 6 * num_pixels):
        return data.view("<u2")
    for item_size in (8, 4):
        if _holds_floats(data, item_size):
            return data.view(f"<f{item_size}")
    return data


def _holds_floats(data: Any, item_size: int) -> bool:
    """Returns whether an array of bytes seems to hold floats of `item_size` bytes each."""
    if len(data) % item_size or len(data) < item_size * _MIN_VALUES:
        return False
    dtype = f"<f{item_size}"
    if not _are_plausible(data.view(dtype)):
        return False
    # The bytes of a flat uint8 image can look like floats too, but then also from the second on.
    if _are_plausible(data[1 : 1 - item_size].view(dtype)):
        return False
    # Pairs of float32 can pass for float64.
    halves = data.view("<f4")
    return not (item_size == 8 and _are_plausible(halves) and halves[::2].any())


def _are_plausible(floats: Any) -> bool:
    """Returns whether all floats have a magnitude that a pixel could have."""
    magnitudes = np.abs(floats)
    with np.errstate(invalid="ignore"):
        return bool(((magnitudes == 0) | ((magnitudes > 1e-12) & (magnitudes < 1e5))).all())


def _without_base64(data: bytes) -> bytes:
    """Decodes the bytes if they are base64, as which some tools store raw pixels."""
    # An image of one shade can be valid base64 by chance.
    if len(data) <= 64 or len(set(data[:4096])) == 1:
        return data
    try:
        return base64.b64decode(data, b"-_", validate=True)
    except binascii.Error:
        return data
