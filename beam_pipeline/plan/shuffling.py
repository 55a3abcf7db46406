"""The seeded shuffle that places rows. Its order must never change, or all shards would."""

import random
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

RowNumbers: TypeAlias = NDArray[np.integer]

_BATCH_DIVISOR = 128  # of the items that are left, one in this many is swapped in one batch
_SMALLEST_BATCH = 64
_INDEX_BITS = 26  # enough for a swap's position in its batch


def numbers_below(count: int) -> RowNumbers:
    """Returns 0 to `count - 1`, in 32 bits where those suffice."""
    return np.arange(count, dtype=np.int32 if count < 2**31 else np.int64)


def shuffle(items: RowNumbers, seed: str) -> None:
    """Shuffles in place, by Fisher-Yates from the end, with `j = int(random() * (i + 1))`.

    `random()` is the one stream that Python promises never to change. NumPy's legacy generator
    gives the same stream from the same state, under the same promise, and in batches.
    """
    _version, state, _gauss = random.Random(seed).getstate()
    *key, position = state
    stream = np.random.RandomState()
    stream.set_state(("MT19937", np.array(key, np.uint32), position, 0, 0.0))
    end = len(items)
    while end > 1:
        start = max(1, end - max(_SMALLEST_BATCH, end // _BATCH_DIVISOR))
        positions = np.arange(end - 1, start - 1, -1)
        drawn = (stream.random_sample(len(positions)) * (positions + 1)).astype(np.int64)
        _swap_batch(items, positions, drawn)
        end = start


def _swap_batch(items: RowNumbers, positions: RowNumbers, drawn: RowNumbers) -> None:
    """Swaps the items at `positions`, a descending run, with those at `drawn`, as if one by one.

    Most swaps touch items that no other swap of the batch touches, and are done at once. Only the
    few that conflict take turns. This is dense because it runs over every row of the source.
    """
    # A swap that draws one of the batch's own positions conflicts with that position's swap.
    conflicts = drawn >= positions[-1]
    conflicts[positions[0] - drawn[conflicts]] = True
    # So do two that draw the same position. Sorting packed pairs is faster than an argsort.
    packed = np.sort(drawn << _INDEX_BITS | np.arange(len(drawn)))
    repeats = np.flatnonzero(packed[1:] >> _INDEX_BITS == packed[:-1] >> _INDEX_BITS)
    index_mask = (1 << _INDEX_BITS) - 1
    conflicts[packed[np.concatenate([repeats, repeats + 1])] & index_mask] = True

    left, right = positions[~conflicts], drawn[~conflicts]
    items[left], items[right] = items[right], items[left]
    for i, j in zip(positions[conflicts].tolist(), drawn[conflicts].tolist(), strict=True):
        items[i], items[j] = items[j], items[i]
