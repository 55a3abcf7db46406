"""Pixel arithmetic that every decoder shares. Pixels are uint8 arrays of height×width×channels."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.geometry import TURNS

Pixels: TypeAlias = NDArray[np.uint8]


def to_8_bits(array: NDArray[Any]) -> Pixels:
    if array.dtype.itemsize == 2:
        array = ((array.astype(np.uint32) + 128) // 257).astype(np.uint8)
    return array if array.ndim == 3 else array[..., None]


def onto_white(pixels: Pixels) -> Pixels:
    """Blend away the alpha channel, if there is one."""
    if pixels.shape[2] not in (2, 4):
        return pixels
    color, alpha = pixels[..., :-1], pixels[..., -1:]
    if alpha.min() == 255:
        return np.ascontiguousarray(color)
    return (255 - ((255 - color).astype(np.uint16) * alpha + 127) // 255).astype(np.uint8)


def upright(pixels: Pixels, orientation: int) -> Pixels:
    if orientation == 1:
        return pixels
    swap, mirror_x, mirror_y = TURNS[orientation]
    turned = pixels.swapaxes(0, 1) if swap else pixels
    return np.ascontiguousarray(turned[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1])
