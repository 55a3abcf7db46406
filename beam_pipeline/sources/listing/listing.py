"""A source that is read and checked. It holds a few bytes for each row, and not the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.fields.catalog import Catalog
from beam_pipeline.fields.rows import Annotations, RowBatch
from beam_pipeline.sources.listing.numbered_partitions import NumberedPartitions
from beam_pipeline.sources.listing.repeated_images import Repeats


@dataclass
class Listing:
    parts: NumberedPartitions
    is_rejected: NDArray[np.bool_]  # for each row, whether it has a problem
    class_numbers: NDArray[np.integer] | None  # -1 for a row without a class
    split_names: list[str | None]
    split_codes: NDArray[np.integer]
    groups: NDArray[np.uint64] | None = None  # digests; 0 for a row without a group
    catalog: Catalog = field(init=False)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "repeats"}

    def __len__(self) -> int:
        return len(self.is_rejected)

    @property
    def usable(self) -> int:
        return len(self) - int(np.count_nonzero(self.is_rejected))

    @cached_property
    def repeats(self) -> Repeats:
        return Repeats(self.parts)

    def reject(self, reasons: dict[int, str]) -> None:
        self.is_rejected[list(reasons)] = True
        self.parts.reject(reasons)

    def image_name(self, row: int) -> str:
        return self.parts.take([row]).image_names()[0]

    def classes_present(self, among: Any = slice(None)) -> list[int]:
        assert self.class_numbers is not None
        seen = np.zeros(int(self.class_numbers.max()) + 2, bool)
        seen[self.class_numbers[among]] = True
        present: list[int] = np.flatnonzero(seen[:-1]).tolist()
        return present

    def annotations(self) -> Iterator[Annotations]:
        return (found for rows in self.parts for found in rows.annotations.values())

    def take(self, numbers: Sequence[int]) -> RowBatch:
        """Returns a few rows in the order of their numbers, which become their ids."""
        numbers = sorted(numbers)
        return self.parts.take(numbers).with_ids(numbers)

    def problem(self, number: int) -> tuple[str, str]:
        """The file name and the reason of a rejected row."""
        row = self.parts.take([number])
        return row.filenames[0], row.problems[0]
