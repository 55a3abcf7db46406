"""Finds the images that a source lists more than once, from the digests of their names.

It works on NumPy arrays of digests, since a set of millions of names would not fit in memory.
The "slot" of a repeated image is its index in the sorted array of the repeated names' digests.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.records.digests import digests
from beam_pipeline.sources.listing.numbered_partitions import NumberedPartitions

_NO_ROW = -1


class Clash(NamedTuple):
    """The numbers of two rows that name one image, and disagree."""

    first: int
    other: int


class Repeats:
    """The images that several rows of a source name.

    Attributes:
        images: How many different images the source names, repeated or not.
    """

    def __init__(self, partitions: NumberedPartitions) -> None:
        self._partitions = partitions
        names = np.empty(partitions.starts[-1], np.uint64)
        for index in range(len(partitions)):
            names[partitions.span(index)] = self._partitions.name_digests(index)
        names.sort()
        is_repeat = names[1:] == names[:-1]
        self.images = len(names) - int(np.count_nonzero(is_repeat))
        is_repeat[1:] &= ~is_repeat[:-1]  # keeps only the first repeat of each name
        repeated = names[1:][is_repeat]
        empty_name = digests([""])[0]  # rows without a name do not share an image
        self._repeated = repeated[repeated != empty_name]  # sorted

    def clashes(
        self,
        values_of: Callable[[int, NDArray[np.intp]], NDArray[Any]],
        among: NDArray[np.bool_] | None = None,
        most: int = 1,
    ) -> tuple[int, list[Clash]]:
        """Returns how many images have rows with different values, and a Clash for the first few.

        Args:
            values_of: Returns an integer for each of some rows, such as its class. It is given a
                partition's index and the rows' positions in that partition.
            among: Whether each row of the source counts. By default all do.
            most: How many clashes to return at most.
        """
        if not len(self._repeated):
            return 0, []
        # These arrays have one slot for each repeated image.
        first_row = np.full(len(self._repeated), _NO_ROW)
        first_value = np.zeros(len(self._repeated), np.uint64)
        differing_row = np.full(len(self._repeated), _NO_ROW)

        for index in range(len(self._partitions)):
            positions, slots = self._find_repeated(index, among)
            if not len(positions):
                continue
            rows = self._partitions.starts[index] + positions
            values = values_of(index, positions).astype(np.uint64)

            # Note the first row of each image that no earlier partition has.
            unique_slots, first_indices = np.unique(slots, return_index=True)
            new = first_indices[first_row[unique_slots] == _NO_ROW]
            first_row[slots[new]] = rows[new]
            first_value[slots[new]] = values[new]

            differs = values != first_value[slots]
            differing_row[slots[differs]] = rows[differs]

        clashing = np.flatnonzero(differing_row != _NO_ROW)
        earliest = clashing[np.argsort(first_row[clashing])[:most]]
        examples = [Clash(int(first_row[slot]), int(differing_row[slot])) for slot in earliest]
        return len(clashing), examples

    def _find_repeated(
        self, index: int, among: NDArray[np.bool_] | None
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Returns the positions of a partition's rows of repeated images, and each one's slot."""
        names = self._partitions.name_digests(index)
        # For a digest above all the repeated ones, searchsorted points past the end. The modulo
        # turns that into slot 0, where the comparison below fails as it should.
        slots = np.searchsorted(self._repeated, names) % len(self._repeated)
        is_wanted = self._repeated[slots] == names
        if among is not None:
            is_wanted &= among[self._partitions.span(index)]
        positions = np.flatnonzero(is_wanted)
        return positions, slots[positions]
