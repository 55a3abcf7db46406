"""From the numbers that a file holds to pixels of 8 or 16 bits."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.errors import Rejected
from beam_pipeline.images.arrays import Pixels

# These follow "3 images" in a warning.
SHALLOW = "of 8 bits or fewer, to which --value-range does not apply"
_FLAT = "of over 8 bits, but almost of one shade in 8 (give --value-range LOW,HIGH or --bits 16)"
_OUTSIDE = "with no value inside --value-range, and so wholly clipped"
_NOT_NUMBERS = "with NaN among the values, stored as 0"

_INKS = ("negative", "cmyk")
_BRIGHT_SHARE = 0.001  # a few hot pixels leave an image dark


class Samples(NamedTuple):
    """A decoded image: gray or colour, then perhaps alpha."""

    values: NDArray[Any]  # height×width×channels, not yet upright
    white: int | None  # the greatest value that the file can hold; None if that is no measure
    orientation: int = 1
    model: str = "rgb"  # or bgr, cmyk, or negative where 0 is white; gray goes by the channels
    notes: tuple[str, ...] = ()
    is_premultiplied: bool = False
    keeps_high_byte: bool = False  # 16 bits become 8 without rounding


def to_depth(
    samples: Samples, bits: int, value_range: tuple[float, float] | None = None
) -> tuple[Pixels, tuple[str, ...]]:
    """Gray, RGB or BGR, with plain alpha if there is any; and what the user should hear."""
    values, white, notes = samples.values, samples.white, samples.notes
    count = 4 if samples.model == "cmyk" else 1 if values.shape[2] < 3 else 3
    color, alpha = values[..., :count], values[..., count:]
    is_deep = white is None or white > 255
    if value_range and is_deep:
        notes += _losses_in_range(color, *value_range)
        pixels = _stretched(color, *value_range, bits)
        if alpha.size:
            opaque = 1 if values.dtype.kind == "f" else white or np.iinfo(values.dtype).max
            pixels = np.dstack([pixels, _stretched(alpha, 0, opaque, bits)])
    elif white is None:
        raise Rejected(
            f"the image has {values.dtype.name} samples, whose range is unknown; "
            "convert it with --value-range LOW,HIGH"
        )
    else:
        if value_range:
            notes += (SHALLOW,)
        elif is_deep and bits == 8:
            notes += _losses_in_8_bits(color, white, samples.model in _INKS)
        pixels = _scaled(samples, white, bits)
    return _plain(pixels, count, samples), notes


def _scaled(samples: Samples, white: int, bits: int) -> Pixels:
    values, top, dtype = samples.values, 2**bits - 1, f"uint{bits}"
    if white == top:
        return values.astype(dtype, copy=False)
    if samples.keeps_high_byte and white == 65535:
        return (values >> 8).astype(dtype)
    levels = (np.arange(white + 1) * top + white // 2) // white
    return levels.astype(dtype)[values]


def _stretched(values: NDArray[Any], low: float, high: float, bits: int) -> Pixels:
    pixels = np.empty(values.shape, f"uint{bits}")
    rows = max(1, 2**20 // values[0].size)  # at a time, since doubles take much room
    for at in range(0, len(values), rows):
        inside = np.clip(values[at : at + rows].astype(np.float64), low, high)
        pixels[at : at + rows] = np.nan_to_num((inside - low) / (high - low) * (2**bits - 1) + 0.5)
    return pixels


def _plain(pixels: Pixels, count: int, samples: Samples) -> Pixels:
    if not (samples.is_premultiplied or samples.model in _INKS):
        return pixels
    top = np.iinfo(pixels.dtype).max
    color, alpha = pixels[..., :count], pixels[..., count:]
    if samples.is_premultiplied:
        whole = color.astype(np.uint32) * top // np.maximum(alpha, 1)
        color = np.minimum(whole, top).astype(pixels.dtype)
    if samples.model == "negative":
        color = top - color
    elif samples.model == "cmyk":
        light = (top - color[..., 3:]).astype(np.uint32)
        color = (light - (color[..., :3] * light + top // 2) // top).astype(pixels.dtype)
    return np.dstack([color, alpha])


def _losses_in_8_bits(color: NDArray[Any], white: int, is_ink: bool) -> tuple[str, ...]:
    """Of an image that is left with a sixteenth of the shades."""
    dim, spread = white // 16, int(color.max()) - int(color.min())
    if np.count_nonzero(color > dim) <= _BRIGHT_SHARE * color.size and color.any():
        return (
            f"of {white.bit_length()} bits that use at most {dim.bit_length()}, "
            f"almost {'white' if is_ink else 'black'} in 8 "
            f"(give --value-range LOW,HIGH, such as 0,{dim}, or --bits 16)",
        )
    return (_FLAT,) if 0 < spread <= dim else ()


def _losses_in_range(color: NDArray[Any], low: float, high: float) -> tuple[str, ...]:
    notes = (_NOT_NUMBERS,) if color.dtype.kind == "f" and np.isnan(color).any() else ()
    if not ((color > low) & (color < high)).any() and ((color < low) | (color > high)).any():
        return (*notes, _OUTSIDE)
    return notes
