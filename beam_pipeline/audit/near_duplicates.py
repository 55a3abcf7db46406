"""Finds the images that look the same, from a small descriptor of each, in n log n steps."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from beam_pipeline.images.arrays import Pixels

# A descriptor is a grey thumbnail, followed by a smaller one in RGB.
_GRAY_SIDE, _COLOR_SIDE = 16, 4
_GRAY_BYTES = _GRAY_SIDE**2
DESCRIPTOR_BYTES = _GRAY_BYTES + 3 * _COLOR_SIDE**2

# The tolerance is how far two grey thumbnails may differ on average, in levels of 255. It allows
# for a share of their contrast, and for JPEG's noise, less of which averages out in a small image.
_MIN_TOLERANCE = 0.8
_CONTRAST_SHARE, _MAX_CONTRAST_SHARE = 0.06, 0.3
_NOISE_TIMES_SIDE = 130
# One grey pixel, and one colour value, may differ by these multiples of the tolerance.
_PIXEL_FACTOR, _COLOR_FACTOR = 4, 1.5
_COLOR_MARGIN = 4  # further levels that a colour value may differ by

_NUM_FREQUENCIES = 6  # the search looks at this many of the slowest cosines in each direction
_NUM_ROUNDS = 10
_NUM_NEIGHBORS = 6
_MAX_HASH_DISTANCE = 14  # of 64 bits
_CHUNK_ROWS = 1 << 15  # worked on at once, to bound the memory

Descriptors = NDArray[np.uint8]  # a row for each image
Indexes = NDArray[np.intp]


def descriptor_of(pixels: Pixels) -> bytes:
    """Returns an image's 16×16 greys and 4×4 colours.

    Neither resizing the image nor encoding it anew changes them much.
    """
    small = cv2.resize(pixels, (_GRAY_SIDE, _GRAY_SIDE), interpolation=cv2.INTER_AREA)
    if small.dtype != np.uint8:  # images of high bit depth often use only the low bits
        small = cv2.convertScaleAbs(small, alpha=255 / max(255, int(small.max())))
    if small.ndim == 2:
        small = cv2.cvtColor(small, cv2.COLOR_GRAY2RGB)
    colors = cv2.resize(small, (_COLOR_SIDE, _COLOR_SIDE), interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).tobytes() + colors.tobytes()


def near_pairs(
    descriptors: Descriptors, shorter_sides: NDArray[Any], among: Indexes
) -> tuple[Indexes, Indexes]:
    """Returns enough pairs to link the images that look alike, as two arrays of indexes.

    This is locality-sensitive hashing. The images are sorted by the side that they lie on of 64
    random planes, and each is compared with its next few. Close ones mostly stay together, and a
    few rounds with other planes bring in the rest.

    Args:
        descriptors: That of every image.
        shorter_sides: That of every image, in pixels.
        among: The images to search.
    """
    found = [np.empty((2, 0), np.intp)]
    if len(among) > 1:
        vectors = np.concatenate([_search_vectors(descriptors[chunk]) for chunk in _chunks(among)])
        vectors -= vectors.mean(0)
        vectors /= vectors.std(0) + 8  # no single frequency decides, and noise is not blown up
        rng = np.random.RandomState(0)
        for _ in range(_NUM_ROUNDS):
            for pairs in _candidate_pairs(_random_hashes(vectors, rng), among):
                left, right = pairs
                sides = shorter_sides[pairs].min(0)
                found.append(pairs[:, _are_alike(descriptors[left], descriptors[right], sides)])
    left, right = np.concatenate(found, axis=1)
    return left, right


def _search_vectors(descriptors: Descriptors) -> NDArray[np.float32]:
    """Returns the low frequencies of each grey thumbnail (a DCT), and the tint of its four rows."""
    positions, frequencies = np.arange(_GRAY_SIDE) + 0.5, np.arange(_NUM_FREQUENCIES)
    cosines = np.cos(np.outer(positions, frequencies) * np.pi / _GRAY_SIDE)
    basis = np.kron(cosines, cosines).astype(np.float32) / 8
    colors = descriptors[:, _GRAY_BYTES:].reshape(-1, _COLOR_SIDE, _COLOR_SIDE, 3)
    row_colors = colors.mean(2, np.float32)
    tints = np.diff(row_colors).reshape(len(descriptors), -1)  # green - red, and blue - green
    return np.hstack([descriptors[:, :_GRAY_BYTES] @ basis, 4 * tints])


def _random_hashes(vectors: NDArray[np.float32], rng: np.random.RandomState) -> NDArray[np.uint64]:
    """Returns 64 bits for each vector, which say on which side of 64 random planes it lies."""
    planes = rng.standard_normal((vectors.shape[1], 64)).astype(np.float32)
    bits = [np.packbits(chunk @ planes > 0, axis=1) for chunk in _chunks(vectors)]
    return np.concatenate(bits).view(">u8")[:, 0].astype(np.uint64)


def _candidate_pairs(hashes: NDArray[np.uint64], images: Indexes) -> Iterator[Indexes]:
    """Yields arrays of 2 × n images, whose hashes are similar and near in sorted order."""
    order = np.argsort(hashes, kind="stable")
    hashes, images = hashes[order], images[order]
    for offset in range(1, _NUM_NEIGHBORS + 1):
        distances = np.bitwise_count(hashes[offset:] ^ hashes[:-offset])
        for positions in _chunks(np.flatnonzero(distances <= _MAX_HASH_DISTANCE)):
            yield np.stack([images[positions], images[positions + offset]])


def _are_alike(
    left: Descriptors, right: Descriptors, shorter_sides: NDArray[Any]
) -> NDArray[np.bool_]:
    """Returns, for each pair of descriptors, whether their images look the same."""
    differences = np.maximum(left, right) - np.minimum(left, right)  # uint8 cannot go below 0
    gray_differences, color_differences = differences[:, :_GRAY_BYTES], differences[:, _GRAY_BYTES:]
    contrast = np.minimum(_contrast(left), _contrast(right))
    tolerance = _MIN_TOLERANCE + np.minimum(
        _CONTRAST_SHARE * contrast + _NOISE_TIMES_SIDE / shorter_sides,
        _MAX_CONTRAST_SHARE * contrast,
    )
    return (
        (np.square(gray_differences, dtype=np.float32).mean(1) <= tolerance**2)
        & (gray_differences.max(1) <= _PIXEL_FACTOR * tolerance)
        & (color_differences.max(1) <= _COLOR_MARGIN + _COLOR_FACTOR * tolerance)
    )


def _contrast(descriptors: Descriptors) -> Any:
    return descriptors[:, :_GRAY_BYTES].std(1, np.float32)


def _chunks(rows: NDArray[Any]) -> list[NDArray[Any]]:
    return [rows[start : start + _CHUNK_ROWS] for start in range(0, len(rows), _CHUNK_ROWS)]
