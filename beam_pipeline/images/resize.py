"""Crops, resizes and pads pixels with OpenCV, as a Placement says."""

import multiprocessing
from typing import Any

import cv2
import numpy as np

from beam_pipeline.core.geometry import Placement
from beam_pipeline.images.arrays import Pixels, with_channel_axis

_MOST_CHANNELS = 4  # that all of OpenCV's filters take
_INTERPOLATION_FLAGS = {
    "auto": cv2.INTER_LINEAR,
    "linear": cv2.INTER_LINEAR,
    "area": cv2.INTER_AREA,
    "cubic": cv2.INTER_CUBIC,
    "nearest": cv2.INTER_NEAREST,
}


def resize(pixels: Pixels, placement: Placement, interpolation: str) -> Pixels:
    """Returns the pixels cropped, resized, and padded with black.

    This is a measured hot path, which copies no pixels that it need not.

    Args:
        pixels: The upright image. The decoder may have made it smaller than `placement.source`.
        placement: Which part of the image goes where on the canvas.
        interpolation: One of the values of --interpolation.
    """
    if pixels.shape[2] > _MOST_CHANNELS:
        return _resize_in_groups(pixels, placement, interpolation)
    source, crop, target, canvas = placement
    array: Any = pixels
    if (crop.width, crop.height) != source:
        source_width, source_height = source
        x_scale, y_scale = pixels.shape[1] / source_width, pixels.shape[0] / source_height
        array = array[
            round(crop.y * y_scale) : round((crop.y + crop.height) * y_scale),
            round(crop.x * x_scale) : round((crop.x + crop.width) * x_scale),
        ]

    width, height = target.width, target.height
    size = (width, height)
    if interpolation == "auto":
        array = _halve_towards(array, width, height)
    if array.shape[:2] != (height, width):
        array = cv2.resize(array, size, None, 0, 0, _INTERPOLATION_FLAGS[interpolation])
    if array.ndim == 2:  # OpenCV drops the channel axis of a gray image
        array = array[..., None]
    if size == canvas:
        return array

    canvas_width, canvas_height = canvas
    padded = np.zeros((canvas_height, canvas_width, array.shape[2]), array.dtype)
    padded[target.y : target.y + height, target.x : target.x + width] = array
    return padded


def _resize_in_groups(pixels: Pixels, placement: Placement, interpolation: str) -> Pixels:
    starts = range(0, pixels.shape[2], _MOST_CHANNELS)
    groups = (pixels[..., start : start + _MOST_CHANNELS] for start in starts)
    return np.concatenate([resize(one, placement, interpolation) for one in groups], 2)


def _halve_towards(array: Any, width: int, height: int) -> Any:
    """Halves each side of an image until it is under twice its target.

    A linear halving averages every pixel, so it does not alias, and it is several times as fast
    as OpenCV's area filter at a fractional scale.
    """
    while True:
        rows, columns = array.shape[:2]
        is_too_wide, is_too_tall = columns >= 2 * width, rows >= 2 * height
        if not (is_too_wide or is_too_tall):
            return array
        if is_too_wide:
            columns = (columns + 1) // 2
        if is_too_tall:
            rows = (rows + 1) // 2
        array = cv2.resize(array, (columns, rows), interpolation=cv2.INTER_LINEAR)


def resize_for_a_loader(pixels: Pixels, placement: Placement, ratio: int = 1) -> Pixels:
    """Resizes pixels for the reader's data source, which may run in a data loader's worker.

    `ratio` is the factor by which the decoder has shrunk a whole image. The last row and column of
    such an image may stand for fewer source pixels than the others.
    """
    # A loader has a process for each core, and OpenCV's threads do not survive its forks.
    if multiprocessing.parent_process() and cv2.getNumThreads() > 1:
        cv2.setNumThreads(0)
    if ratio > 1:
        # Resizing by the exact scale, and not to a size, keeps that row from shifting the image.
        (source_width, source_height), target = placement.source, placement.target
        x_scale = ratio * target.width / source_width
        y_scale = ratio * target.height / source_height
        scaled = cv2.resize(pixels, None, fx=x_scale, fy=y_scale)
        pixels = with_channel_axis(scaled[: target.height, : target.width])
    return np.ascontiguousarray(resize(pixels, placement, "auto"))
