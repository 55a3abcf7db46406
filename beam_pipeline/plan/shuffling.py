"""The seeded shuffle that places rows. Its order must never change."""

import random
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

RowNumbers: TypeAlias = NDArray[np.integer]

_SHARE = 128  # of the rows that are left, one in this many is drawn at once
_FEWEST_DRAWS = 64


def numbers_below(count: int) -> RowNumbers:
    return np.arange(count, dtype=np.int32 if count < 2**31 else np.int64)


def shuffle(items: RowNumbers, seed: str) -> None:
    """Fisher-Yates from the end, with `j = int(random() * (i + 1))`.

    `random()` is the one stream that Python promises never to change. NumPy's legacy generator
    gives the same stream from the same state, under the same promise.
    """
    *key, position = random.Random(seed).getstate()[1]
    stream = np.random.RandomState()
    stream.set_state(("MT19937", np.array(key, np.uint32), position, 0, 0.0))
    top = len(items)
    while top > 1:
        low = max(1, top - max(_FEWEST_DRAWS, top // _SHARE))
        own = np.arange(top - 1, low - 1, -1)
        _swap(items, own, (stream.random_sample(len(own)) * (own + 1)).astype(np.int64))
        top = low


def _swap(items: RowNumbers, own: RowNumbers, drawn: RowNumbers) -> None:
    """As if pair by pair. Only the few pairs that share a position need their turn."""
    ordered = np.sort(drawn << 26 | np.arange(len(drawn)))
    twins = np.flatnonzero(ordered[1:] >> 26 == ordered[:-1] >> 26)
    tangled = drawn >= own[-1]
    tangled[own[0] - drawn[tangled]] = True
    tangled[ordered[np.concatenate([twins, twins + 1])] & (1 << 26) - 1] = True
    left, right = own[~tangled], drawn[~tangled]
    items[left], items[right] = items[right], items[left]
    for i, j in zip(own[tangled].tolist(), drawn[tangled].tolist(), strict=True):
        items[i], items[j] = items[j], items[i]
