"""Scales the samples that an image file holds, of any type and range, to the depth of --bits."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.errors import Rejected
from beam_pipeline.images.arrays import Pixels

# Each note completes a warning that starts with a count, such as "3 images".
RANGE_IGNORED_NOTE = "of 8 bits or fewer, to which --value-range does not apply"
_LOW_CONTRAST_NOTE = (
    "of over 8 bits, but almost of one shade in 8 (give --value-range LOW,HIGH or --bits 16)"
)
_ALL_CLIPPED_NOTE = "with no value inside --value-range, and so wholly clipped"
_NAN_NOTE = "with NaN among the values, stored as 0"

_ROUNDED_NOTE = "with values that float32 cannot hold exactly, and which were rounded"

BANDS = "bands"  # in place of a colour model: every channel is a value, and none is alpha
_INVERTED_MODELS = ("negative", "cmyk")  # the colour models in which 0 is white
_HOT_PIXEL_SHARE = 0.001  # an image with no more bright samples than this still counts as dark
_SAMPLES_PER_STEP = 2**20


class Samples(NamedTuple):
    """A decoded image before scaling. Its channels are gray or colour, then perhaps alpha."""

    values: NDArray[Any]  # height×width×channels, not yet upright
    white: int | None  # the greatest value that the file can hold; None if the range is unknown
    orientation: int = 1  # as in EXIF
    model: str = "rgb"  # or bgr, cmyk, or negative where 0 is white. Gray has no model of its own.
    notes: tuple[str, ...] = ()  # warnings for the user
    is_premultiplied: bool = False  # whether the colours are already multiplied by alpha
    keeps_high_byte: bool = False  # whether 16 bits become 8 by truncation instead of rounding
    windowed: "Samples | None" = None  # the image as its file says to show it, if that is DICOM


def to_depth(
    samples: Samples, bits: int, value_range: tuple[float, float] | None = None
) -> tuple[Pixels, tuple[str, ...]]:
    """Scales samples to a bit depth. Raises Rejected if their range is unknown and not given.

    Args:
        samples: The decoded image.
        bits: 8 or 16; or 32, for the values themselves as floats.
        value_range: The values that become black and white in an image of high bit depth.

    Returns:
        Gray, RGB or BGR pixels, with straight alpha if there is any, and warnings for the user.
    """
    if bits == 32:
        return _as_floats(samples)
    if samples.windowed and not value_range:
        windowed = samples.windowed._replace(model=samples.model)
        return to_depth(windowed, bits)[0], windowed.notes
    values, white, notes = samples.values, samples.white, samples.notes
    if samples.model == BANDS:
        color_channels = values.shape[2]
    elif samples.model == "cmyk":
        color_channels = 4
    elif values.shape[2] >= 3:
        color_channels = 3
    else:
        color_channels = 1
    color, alpha = values[..., :color_channels], values[..., color_channels:]
    has_high_bit_depth = white is None or white > 255

    if value_range and has_high_bit_depth:
        notes += _value_range_warnings(color, *value_range)
        pixels = _scale_range(color, *value_range, bits)
        if alpha.size:
            opaque = 1 if values.dtype.kind == "f" else (white or np.iinfo(values.dtype).max)
            pixels = np.dstack([pixels, _scale_range(alpha, 0, opaque, bits)])
    elif white is None:
        raise Rejected(
            f"the image has {values.dtype.name} samples, whose range is unknown; "
            "convert it with --value-range LOW,HIGH, or keep its values with --bits 32"
        )
    else:
        if value_range:
            notes += (RANGE_IGNORED_NOTE,)
        elif has_high_bit_depth and bits == 8:
            notes += _8_bit_warnings(color, white, samples.model in _INVERTED_MODELS)
        pixels = _scale_full_range(samples, white, bits)
    return _normalize_colors(pixels, color_channels, samples), notes


def _as_floats(samples: Samples) -> tuple[Pixels, tuple[str, ...]]:
    values = samples.values
    with np.errstate(over="ignore"):
        floats = values.astype(np.float32, copy=False)
    is_exact = np.can_cast(values.dtype, np.float32) or np.array_equal(floats, values, True)
    return floats, samples.notes if is_exact else (*samples.notes, _ROUNDED_NOTE)


def _scale_full_range(samples: Samples, white: int, bits: int) -> Pixels:
    """Maps the values from 0 to `white` onto all the values of `bits` bits."""
    values, new_white, dtype = samples.values, 2**bits - 1, f"uint{bits}"
    if white == new_white:
        return values.astype(dtype, copy=False)
    if samples.keeps_high_byte and white == 65535:
        return (values >> 8).astype(dtype)
    lookup_table = (np.arange(white + 1) * new_white + white // 2) // white
    return lookup_table.astype(dtype)[values]


def _scale_range(values: NDArray[Any], low: float, high: float, bits: int) -> Pixels:
    """Maps the values from `low` to `high` onto `bits` bits. It clips the rest, and zeroes NaN."""
    pixels = np.empty(values.shape, f"uint{bits}")
    # A few rows at a time, since a float64 copy of the whole image would take much memory.
    rows_per_step = max(1, _SAMPLES_PER_STEP // values[0].size)
    for first_row in range(0, len(values), rows_per_step):
        rows = slice(first_row, first_row + rows_per_step)
        clipped = np.clip(values[rows].astype(np.float64), low, high)
        pixels[rows] = np.nan_to_num((clipped - low) / (high - low) * (2**bits - 1) + 0.5)
    return pixels


def _normalize_colors(pixels: Pixels, color_channels: int, samples: Samples) -> Pixels:
    """Undoes premultiplied alpha, and converts negative gray and CMYK to gray and RGB."""
    if not (samples.is_premultiplied or samples.model in _INVERTED_MODELS):
        return pixels
    white = np.iinfo(pixels.dtype).max
    color, alpha = pixels[..., :color_channels], pixels[..., color_channels:]
    if samples.is_premultiplied:
        straight = color.astype(np.uint32) * white // np.maximum(alpha, 1)
        color = np.minimum(straight, white).astype(pixels.dtype)
    if samples.model == "negative":
        color = white - color
    elif samples.model == "cmyk":
        cyan_magenta_yellow, black = color[..., :3], color[..., 3:]
        light = (white - black).astype(np.uint32)
        color = (light - (cyan_magenta_yellow * light + white // 2) // white).astype(pixels.dtype)
    return np.dstack([color, alpha])


def _8_bit_warnings(color: NDArray[Any], white: int, is_inverted: bool) -> tuple[str, ...]:
    """Returns a warning if scaling to 8 bits leaves an image at most a sixteenth of the shades."""
    sixteenth = white // 16
    num_bright = np.count_nonzero(color > sixteenth)
    if num_bright <= _HOT_PIXEL_SHARE * color.size and color.any():
        return (
            f"of {white.bit_length()} bits that use at most {sixteenth.bit_length()}, "
            f"almost {'white' if is_inverted else 'black'} in 8 "
            f"(give --value-range LOW,HIGH, such as 0,{sixteenth}, or --bits 16)",
        )
    spread = int(color.max()) - int(color.min())
    return (_LOW_CONTRAST_NOTE,) if 0 < spread <= sixteenth else ()


def _value_range_warnings(color: NDArray[Any], low: float, high: float) -> tuple[str, ...]:
    """Returns warnings if an image has NaN, or if the range clips all of it."""
    notes: tuple[str, ...] = ()
    if color.dtype.kind == "f" and np.isnan(color).any():
        notes += (_NAN_NOTE,)
    has_value_inside = ((color > low) & (color < high)).any()
    if not has_value_inside and ((color < low) | (color > high)).any():
        notes += (_ALL_CLIPPED_NOTE,)
    return notes
