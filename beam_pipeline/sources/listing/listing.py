"""Defines the Listing: a source that has been read and checked, as planning sees it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.fields.catalog import Catalog
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import Annotations
from beam_pipeline.sources.listing.numbered_partitions import NumberedPartitions
from beam_pipeline.sources.listing.repeated_images import Repeats


@dataclass
class Listing:
    """All rows of a source, which are numbered from 0 in the source's order.

    It holds only a few bytes for each row, in arrays. The rows themselves are loaded from `parts`
    when they are needed.
    """

    partitions: NumberedPartitions
    is_rejected: NDArray[np.bool_]  # for each row, whether it has a problem
    class_numbers: NDArray[np.integer] | None  # for each row; -1 for one without a class
    split_names: list[str | None]  # as the source names them; None for rows without a split
    split_codes: NDArray[np.integer]  # for each row, a position in `split_names`
    groups: NDArray[np.uint64] | None = None  # for each row, its group's digest, or 0 for none
    catalog: Catalog = field(init=False)  # set by `finalize_listing`, once it finds the images

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the cached `repeats`, which can be computed again."""
        return {name: value for name, value in vars(self).items() if name != "repeats"}

    def __len__(self) -> int:
        return len(self.is_rejected)

    @property
    def usable(self) -> int:
        """Returns how many rows are not rejected."""
        return len(self) - int(np.count_nonzero(self.is_rejected))

    @cached_property
    def repeats(self) -> Repeats:
        """Returns the images that more than one row names."""
        return Repeats(self.partitions)

    def reject(self, reasons: dict[int, str]) -> None:
        """Rejects further rows. Call it only once, with `reasons` by rising row numbers."""
        self.is_rejected[list(reasons)] = True
        self.partitions.reject(reasons)

    def image_name(self, row: int) -> str:
        return self.partitions.take([row]).image_names()[0]

    def classes_present(self, among: Any = slice(None)) -> list[int]:
        """Returns the class numbers that occur, in order. `among` is a NumPy index of rows."""
        assert self.class_numbers is not None
        # One spare slot at the end takes the -1 of the rows without a class.
        is_present = np.zeros(int(self.class_numbers.max()) + 2, bool)
        is_present[self.class_numbers[among]] = True
        present: list[int] = np.flatnonzero(is_present[:-1]).tolist()
        return present

    def annotations(self) -> Iterator[Annotations]:
        """Yields the annotations of each row that has any. It loads every partition."""
        for rows in self.partitions:
            yield from rows.annotations.values()

    def take(self, numbers: Sequence[int]) -> RowBatch:
        """Returns a few rows in the order of their numbers, which become their ids."""
        numbers = sorted(numbers)
        return self.partitions.take(numbers).with_ids(numbers)

    def problem(self, number: int) -> tuple[str, str]:
        """Returns the file name of a rejected row, and the reason."""
        row = self.partitions.take([number])
        return row.filenames[0], row.problems[0]
