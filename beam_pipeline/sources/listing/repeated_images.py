"""Finds the images that a source lists more than once, from the digests of their names."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.records.digests import digests
from beam_pipeline.sources.listing.numbered_partitions import NumberedPartitions


class Clash(NamedTuple):
    """Two rows of one image that disagree."""

    first: int
    other: int


class Repeats:
    def __init__(self, parts: NumberedPartitions) -> None:
        self._parts = parts
        ordered = np.empty(parts.starts[-1], np.uint64)
        for index in range(len(parts)):
            ordered[parts.span(index)] = parts.scratch.get(f"names-{index}")
        ordered.sort()
        is_repeat = ordered[1:] == ordered[:-1]
        self.images = len(ordered) - int(np.count_nonzero(is_repeat))
        is_repeat[1:] &= ~is_repeat[:-1]
        repeated = ordered[1:][is_repeat]
        self._repeated = repeated[repeated != digests([""])[0]]  # no name is no image

    def clashes(
        self,
        values_of: Callable[[int, NDArray[np.intp]], NDArray[Any]],
        among: NDArray[np.bool_] | None = None,
        most: int = 1,
    ) -> tuple[int, list[Clash]]:
        """How many images have rows with different values, and the first few of them.

        `values_of` gives a whole number for some rows of a part. Only rows `among` count.
        """
        parts, repeated = self._parts, self._repeated
        if not len(repeated):
            return 0, []
        first, other = np.full((2, len(repeated)), -1)
        value = np.zeros(len(repeated), np.uint64)
        for index in range(len(parts)):
            names, start = parts.scratch.get(f"names-{index}"), parts.starts[index]
            slots = np.searchsorted(repeated, names) % len(repeated)
            is_wanted = repeated[slots] == names
            rows = np.flatnonzero(
                is_wanted if among is None else is_wanted & among[parts.span(index)]
            )
            if not len(rows):
                continue
            slots, values = slots[rows], values_of(index, rows).astype(np.uint64)
            seen, at = np.unique(slots, return_index=True)
            at = at[first[seen] < 0]
            first[slots[at]], value[slots[at]] = start + rows[at], values[at]
            differs = values != value[slots]
            other[slots[differs]] = start + rows[differs]
        found = np.flatnonzero(other >= 0)
        earliest = found[np.argsort(first[found])[:most]]
        return len(found), [Clash(int(first[slot]), int(other[slot])) for slot in earliest]
