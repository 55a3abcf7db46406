"""Pixel arithmetic that every decoder shares. Pixels are arrays of height×width×channels."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.geometry import TURNS

Pixels: TypeAlias = NDArray[Any]  # of uint8, or of uint16 where 16 bits were asked for


def with_channel_axis(array: NDArray[Any]) -> NDArray[Any]:
    return array if array.ndim == 3 else array[..., None]


def onto_white(pixels: Pixels) -> Pixels:
    """Blend away the alpha channel, if there is one."""
    if pixels.shape[2] not in (2, 4):
        return pixels
    color, alpha = pixels[..., :-1], pixels[..., -1:]
    white = np.iinfo(pixels.dtype).max
    if alpha.min() == white:
        return np.ascontiguousarray(color)
    ink = (white - color).astype(f"u{2 * pixels.itemsize}")
    return (white - (ink * alpha + white // 2) // white).astype(pixels.dtype)


def upright(pixels: Pixels, orientation: int) -> Pixels:
    if orientation == 1:
        return pixels
    swap, mirror_x, mirror_y = TURNS[orientation]
    turned = pixels.swapaxes(0, 1) if swap else pixels
    return np.ascontiguousarray(turned[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1])
