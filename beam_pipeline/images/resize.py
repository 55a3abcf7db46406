"""Puts pixels where a Placement says."""

import multiprocessing
from typing import Any

import cv2
import numpy as np

from beam_pipeline.core.geometry import Placement
from beam_pipeline.images.arrays import Pixels, with_channel_axis

_FLAGS = {
    "auto": cv2.INTER_LINEAR,
    "linear": cv2.INTER_LINEAR,
    "area": cv2.INTER_AREA,
    "cubic": cv2.INTER_CUBIC,
    "nearest": cv2.INTER_NEAREST,
}


def resize(
    pixels: Pixels, placement: Placement, interpolation: str, out: Pixels | None = None
) -> Pixels:
    """Into `out`, if that is given."""
    source, crop, target, canvas = placement
    array: Any = pixels
    if crop[2:] != source:
        x_scale, y_scale = pixels.shape[1] / source[0], pixels.shape[0] / source[1]
        array = array[
            round(crop.y * y_scale) : round((crop.y + crop.height) * y_scale),
            round(crop.x * x_scale) : round((crop.x + crop.width) * x_scale),
        ]
    width, height = size = target[2:]
    if interpolation == "auto":
        array = _halve_towards(array, width, height)
    if array.shape[:2] != (height, width):
        array = cv2.resize(
            array, size, out if size == canvas else None, 0, 0, _FLAGS[interpolation]
        )
    if out is not None and array is out:
        return array
    if array.ndim == 2:
        array = array[..., None]
    if out is None:
        if size == canvas:
            return array
        out = np.empty((canvas[1], canvas[0], array.shape[2]), array.dtype)
    if size != canvas:
        out[:] = 0
    out[target.y : target.y + height, target.x : target.x + width] = array
    return out


def _halve_towards(array: Any, width: int, height: int) -> Any:
    """Halve each side until it is under twice its target.

    A linear halving averages every pixel, so it does not alias, and it is several times as fast
    as OpenCV's area filter at a fractional scale.
    """
    while True:
        rows, columns = array.shape[:2]
        wide, tall = columns >= 2 * width, rows >= 2 * height
        if not (wide or tall):
            return array
        size = ((columns + 1) // 2 if wide else columns, (rows + 1) // 2 if tall else rows)
        array = cv2.resize(array, size, interpolation=cv2.INTER_LINEAR)


def resize_for_a_loader(pixels: Pixels, placement: Placement, ratio: int = 1) -> Pixels:
    """`ratio` is that by which a whole image has shrunk, with a last row that may be partial."""
    # A loader has a process for each core, and OpenCV's threads do not survive its forks.
    if multiprocessing.parent_process() and cv2.getNumThreads() > 1:
        cv2.setNumThreads(0)
    if ratio > 1:
        (width, height), (*_, across, down) = placement.source, placement.target
        scales = {"fx": ratio * across / width, "fy": ratio * down / height}
        pixels = with_channel_axis(cv2.resize(pixels, None, **scales)[:down, :across])  # type: ignore[call-overload]
    return np.ascontiguousarray(resize(pixels, placement, "auto"))
