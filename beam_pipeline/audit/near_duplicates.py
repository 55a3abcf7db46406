"""Finds the images that look the same, from a thumbnail of each, in n log n steps."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from beam_pipeline.images.arrays import Pixels

_SIDE, _COLOUR_SIDE = 16, 4
_GREYS = _SIDE**2
PRINT_BYTES = _GREYS + 3 * _COLOUR_SIDE**2

# How far two thumbnails may differ, in levels of 255: by a share of their contrast, and by JPEG's
# noise, less of which averages out in a small image.
_SHARE, _MOST_SHARE, _LEAST_NOISE, _NOISE_BY_SIDE = 0.06, 0.3, 0.8, 130
_AT_ONE_PLACE, _IN_COLOUR = 4, 1.5  # times that
_WAVES = 6  # the search looks at this many of the slowest cosines in each direction
_ORDERS, _NEIGHBOURS = 10, 6
_CHUNK = 1 << 15

Prints = NDArray[np.uint8]  # a row for each image
Indexes = NDArray[np.intp]


def print_of(pixels: Pixels) -> bytes:
    """16×16 greys and 4×4 colours. Neither resizing nor encoding anew changes them much."""
    small = cv2.resize(pixels, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    if small.dtype != np.uint8:  # deep images often use only the low bits
        small = cv2.convertScaleAbs(small, alpha=255 / max(255, int(small.max())))
    if small.ndim == 2:
        small = cv2.cvtColor(small, cv2.COLOR_GRAY2RGB)
    colours = cv2.resize(small, (_COLOUR_SIDE, _COLOUR_SIDE), interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).tobytes() + colours.tobytes()


def near_pairs(prints: Prints, sides: NDArray[Any], among: Indexes) -> tuple[Indexes, Indexes]:
    """Enough pairs to link the images `among` that look alike. `sides` are their shorter ones.

    The images are sorted by the side that they lie on of 64 random planes, and each is compared
    with its next few. Close ones mostly stay together, and a few such orders bring in the rest.
    """
    found = [np.empty((2, 0), np.intp)]
    if len(among) > 1:
        waves = np.concatenate([_waves(prints[some]) for some in _chunks(among)])
        waves -= waves.mean(0)
        waves /= waves.std(0) + 8  # no single wave decides, and noise is not blown up
        chance = np.random.RandomState(0)
        for _ in range(_ORDERS):
            planes = chance.standard_normal((waves.shape[1], 64)).astype(np.float32)
            bits = [np.packbits(some @ planes > 0, axis=1) for some in _chunks(waves)]
            keys = np.concatenate(bits).view(">u8")[:, 0].astype(np.uint64)
            order = np.argsort(keys, kind="stable")
            keys, order = keys[order], among[order]
            for step in range(1, _NEIGHBOURS + 1):
                close = np.flatnonzero(np.bitwise_count(keys[step:] ^ keys[:-step]) <= 14)
                for at in _chunks(close):
                    pairs: Any = np.stack([order[at], order[at + step]])
                    alike = are_alike(prints[pairs[0]], prints[pairs[1]], sides[pairs].min(0))
                    found.append(pairs[:, alike])
    left, right = np.concatenate(found, axis=1)
    return left, right


def are_alike(left: Prints, right: Prints, side: NDArray[Any]) -> NDArray[np.bool_]:
    gaps = np.maximum(left, right) - np.minimum(left, right)
    greys = gaps[:, :_GREYS]
    contrast = np.minimum(*(rows[:, :_GREYS].std(1, np.float32) for rows in (left, right)))
    allowed = _LEAST_NOISE + np.minimum(
        _SHARE * contrast + _NOISE_BY_SIDE / side, _MOST_SHARE * contrast
    )
    return (
        (np.square(greys, dtype=np.float32).mean(1) <= allowed**2)
        & (greys.max(1) <= _AT_ONE_PLACE * allowed)
        & (gaps[:, _GREYS:].max(1) <= 4 + _IN_COLOUR * allowed)
    )


def _waves(prints: Prints) -> NDArray[np.float32]:
    cosines = np.cos(np.outer(np.arange(_SIDE) + 0.5, np.arange(_WAVES)) * np.pi / _SIDE)
    basis = np.kron(cosines, cosines).astype(np.float32) / 8
    colours = prints[:, _GREYS:].reshape(len(prints), 4, 4, 3).mean(2, np.float32)
    return np.hstack([prints[:, :_GREYS] @ basis, 4 * np.diff(colours).reshape(len(prints), -1)])


def _chunks(rows: NDArray[Any]) -> list[NDArray[Any]]:
    return [rows[at : at + _CHUNK] for at in range(0, len(rows), _CHUNK)]
