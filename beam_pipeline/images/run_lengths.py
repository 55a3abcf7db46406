"""Parses and paints the run-length masks of Kaggle's tables, which are pairs of numbers as text.

The text holds neither the image's size nor the order of its pixels. There are three orders:

    columns     a start that counts from 1, and a length; pixels are numbered down the columns
    rows        the same, but pixels are numbered along the rows
    relative    the gap since the end of the last run, and a length; down the columns
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Size
from beam_pipeline.core.messages import quoted
from beam_pipeline.images.masks import Plane

_NUMBER = re.compile(r"[0-9]{1,10}")  # enough for any image, and sums of these fit an int64


class Runs(NamedTuple):
    """Rising ranges of pixels, which count from 0. Each ends before its `end`."""

    starts: NDArray[np.int64]
    ends: NDArray[np.int64]


def parse_runs(text: str, order: str) -> Runs:
    """Returns the runs in a text of numbers. Raises Rejected if they cannot be in this order."""
    words = text.split()
    for word in words:
        if not _NUMBER.fullmatch(word):
            raise Rejected(f"its run lengths hold {quoted(word)}, which is no number of pixels")
    if len(words) % 2:
        raise Rejected("its run lengths are not pairs of numbers, so they may be cut short")
    firsts, lengths = np.array(words, np.int64).reshape(-1, 2).T
    if order == "relative":
        ends = np.cumsum(firsts + lengths)
        return Runs(ends - lengths, ends)
    starts = firsts - 1
    ends = starts + lengths
    if (starts[1:] < ends[:-1]).any():
        raise Rejected(
            "its runs overlap or go backwards; if they start with gaps, give --rle relative"
        )
    if (starts < 0).any():
        raise Rejected(f"a run starts at 0, but under --rle {order} pixels count from 1")
    return Runs(starts, ends)


def overlap(first: Runs, second: Runs) -> bool:
    """Returns whether two masks share a pixel."""
    ended_before = np.searchsorted(first.ends, second.starts, "right")
    started_before_end = np.searchsorted(first.starts, second.ends, "left")
    return bool((started_before_end > ended_before).any())


def paint(layers: Iterable[tuple[int, str]], order: str, size: Size) -> Plane:
    """Returns a mask of class numbers, with 0 outside the runs. Raises Rejected.

    Args:
        layers: Each class number with its run lengths. A later one covers the earlier ones.
        order: The value of --rle.
        size: The image's width and height.
    """
    width, height = size
    pixels = np.zeros(width * height, np.uint16)
    for number, text in layers:
        starts, ends = parse_runs(text, order)
        if len(ends) and ends[-1] > pixels.size:
            raise Rejected(
                f"under --rle {order} its runs end at pixel {ends[-1]:,}, but the image has "
                f"{pixels.size:,} ({width}×{height})"
            )
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            pixels[start:end] = number
    if order == "rows":
        return pixels.reshape(height, width)
    return pixels.reshape(width, height).T
