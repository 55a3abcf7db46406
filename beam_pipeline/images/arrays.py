"""Pixel arithmetic that every decoder shares: alpha blending and rotation.

Pixels are arrays of height×width×channels.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.geometry import ORIENTATION_STEPS

Pixels: TypeAlias = NDArray[Any]  # of uint8, or of uint16 where 16 bits were asked for
_INVERSE_ORIENTATIONS = {6: 8, 8: 6}  # each of the others undoes itself


def with_channel_axis(array: NDArray[Any]) -> NDArray[Any]:
    """Returns the array as height×width×channels, adding the last axis to a gray image."""
    return array if array.ndim == 3 else array[..., None]


def has_transparency(pixels: Pixels) -> bool:
    """Returns whether an image has an alpha channel that is not opaque everywhere."""
    return pixels.shape[2] in (2, 4) and bool(pixels[..., -1].min() < np.iinfo(pixels.dtype).max)


def onto_white(pixels: Pixels) -> Pixels:
    """Blends an image onto a white background, which removes its alpha channel if it has one."""
    if pixels.shape[2] not in (2, 4):
        return pixels
    color, alpha = pixels[..., :-1], pixels[..., -1:]
    white = np.iinfo(pixels.dtype).max
    if alpha.min() == white:
        return np.ascontiguousarray(color)
    darkness = (white - color).astype(f"u{2 * pixels.itemsize}")  # wide enough for the product
    return (white - (darkness * alpha + white // 2) // white).astype(pixels.dtype)


def upright(pixels: Pixels, orientation: int) -> Pixels:
    """Rotates and mirrors stored pixels as their EXIF orientation, from 1 to 8, asks."""
    if orientation == 1:
        return pixels
    return np.ascontiguousarray(upright_view(pixels, orientation))


def as_stored(pixels: Pixels, orientation: int) -> Pixels:
    """Undoes `upright`: returns the pixels as a file with this EXIF orientation holds them."""
    return upright(pixels, _INVERSE_ORIENTATIONS.get(orientation, orientation))


def upright_view(pixels: Pixels, orientation: int) -> Pixels:
    """Returns what `upright` does, without copying the pixels."""
    swaps_axes, mirrors_x, mirrors_y = ORIENTATION_STEPS[orientation]
    if swaps_axes:
        pixels = pixels.swapaxes(0, 1)
    if mirrors_x:
        pixels = pixels[:, ::-1]
    if mirrors_y:
        pixels = pixels[::-1]
    return pixels
