"""Defines the Listing: a source that has been read and checked, as planning sees it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.regions import original_name
from beam_pipeline.fields.catalog import Catalog
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import Annotations
from beam_pipeline.records.digests import digests
from beam_pipeline.sources.listing.numbered_partitions import NumberedPartitions
from beam_pipeline.sources.listing.repeated_images import Repeats


@dataclass
class Listing:
    """All rows of a source, which are numbered from 0 in the source's order.

    It holds only a few bytes for each row, in arrays. The rows themselves are loaded from
    `partitions` when they are needed.
    """

    partitions: NumberedPartitions
    is_rejected: NDArray[np.bool_]  # for each row, whether it has a problem
    class_numbers: NDArray[np.integer] | None  # for each row; -1 for one without a class
    split_names: list[str | None]  # as the source names them; None for rows without a split
    split_codes: NDArray[np.integer]  # for each row, a position in `split_names`
    groups: NDArray[np.uint64] | None = None  # for each row, its group's digest, or 0 for none
    # By cause, the rows that are filtered out. They have a problem, but no shard lists them.
    filtered: dict[str, NDArray[np.intp]] = field(default_factory=dict)
    has_regions: bool = False  # whether rows stand for tiles or crops, so that some share an image
    has_region_names: bool = False  # whether rows are whole files that were cut from one image
    # The rows whose problem is that planning could not read their file, to measure it.
    unreadable: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    catalog: Catalog = field(init=False)  # set by `finalize_listing`, once it finds the images

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the cached values, which can be computed again."""
        cached = ("repeats", "image_keys")
        return {name: value for name, value in vars(self).items() if name not in cached}

    def __len__(self) -> int:
        return len(self.is_rejected)

    @property
    def usable(self) -> int:
        """How many rows are not rejected."""
        return len(self) - int(np.count_nonzero(self.is_rejected))

    @property
    def is_filtered(self) -> NDArray[np.bool_]:
        """Whether each row is filtered out."""
        flags = np.zeros(len(self), bool)
        for rows in self.filtered.values():
            flags[rows] = True
        return flags

    @property
    def filtered_counts(self) -> dict[str, int]:
        """How many rows are filtered out, by cause."""
        return {cause: len(rows) for cause, rows in self.filtered.items()}

    @cached_property
    def repeats(self) -> Repeats:
        """The images that more than one row names."""
        return Repeats(self.partitions)

    @cached_property
    def image_keys(self) -> NDArray[np.uint64]:
        """For each row, a digest that is equal for the rows of one image file."""
        return np.concatenate([*map(self.partitions.name_digests, range(len(self.partitions)))])

    def original_keys(self) -> NDArray[np.uint64] | None:
        """Returns a digest for each row, equal for all that were ever cut from one image.

        The result is None if no row was.
        """
        if not self.has_region_names:
            return self.image_keys if self.has_regions else None
        names = [name for rows in self.partitions for name in rows.filenames]
        originals = list(map(original_name, names))
        is_cut = np.fromiter(map(str.__ne__, names, originals), bool, len(names))
        return np.where(is_cut, digests(originals), self.image_keys)

    def one_row_of_each_image(self, rows: NDArray[np.integer]) -> NDArray[np.integer]:
        """Returns the first of the rising `rows` of each image that has tiles or crops."""
        if not self.has_regions:
            return rows
        return np.sort(rows[np.unique(self.image_keys[rows], return_index=True)[1]])

    def with_only_these_of_their_images(
        self, rows: NDArray[np.integer], kept: Sequence[int]
    ) -> NDArray[np.integer]:
        """Returns `rows` without the other tiles or crops of the images of the `kept` ones."""
        if not (self.has_regions and len(kept)):
            return rows
        is_of_those = np.isin(self.image_keys[rows], self.image_keys[list(kept)])
        return rows[~is_of_those | np.isin(rows, kept)]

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
