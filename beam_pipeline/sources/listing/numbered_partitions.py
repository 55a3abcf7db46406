"""Loads a source's partitions from scratch space on demand, with their classes numbered.

A partition is saved before the source's classes are known, and is never rewritten. Whatever is
decided later is applied each time it is loaded. Partition N has these values in scratch space:

- `part-N`: its rows, as `sources/reading.py` saved them.
- `names-N`: a digest of each row's image name.
- `found-N`: what a search for its images found, if there was one: paths, and reasons to reject.
- `reasons-N`: why some of its rows were rejected later, if any were.
- `renamed-N`: the names under which some of its rows are stored, with their images' paths.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.memory import without_collector
from beam_pipeline.fields.numbering import Numbering
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.schema import Schema
from beam_pipeline.records.digests import digests
from beam_pipeline.storage.scratch import Scratch


@dataclass
class NumberedPartitions:
    """A handle on a source's partitions. It is small, so it can be pickled and sent to workers."""

    scratch: Scratch
    starts: list[int]  # the number of each partition's first row, and then the count of all rows
    schema: Schema
    numberings: Sequence[Numbering]  # for each field of the schema; none if the rows are numbered
    prefix: str = ""  # of its names in scratch space, where a job has a second listing
    strips_slashes: bool = False  # whether file names lose their leading slashes
    has_found_paths: bool = False  # whether the images were searched for
    with_reasons: frozenset[int] = frozenset()  # the partitions with rows that were rejected later
    with_new_names: frozenset[int] = frozenset()  # the partitions with rows that were renamed
    _loaded: dict[int, RowBatch] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loaded": {}}

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[RowBatch]:
        return map(self.get, range(len(self)))

    def get(self, index: int) -> RowBatch:
        """Returns the rows of one partition."""
        if index not in self._loaded:
            if self.scratch.folder:  # the source may not fit in memory, so cache one partition
                self._loaded.clear()
            self._loaded[index] = self._load(index)
        return self._loaded[index]

    def _load(self, index: int) -> RowBatch:
        with without_collector():
            rows: RowBatch = replace(self.scratch.get(self._key("part", index)))
            if self.numberings:
                rows = self.schema.renumbered(rows, self.numberings)
        if self.strips_slashes:
            rows.filenames = [name.lstrip("/") for name in rows.filenames]
        if self.has_found_paths:
            rows.found_paths, reasons = self.scratch.get(self._key("found", index))
            rows.problems = reasons | rows.problems
        if index in self.with_reasons:
            rows.problems = rows.problems | self.scratch.get(self._key("reasons", index))
        if index in self.with_new_names:
            rows.filenames, rows.found_paths = list(rows.filenames), dict(rows.found_paths)
            for row, (name, path) in self.scratch.get(self._key("renamed", index)).items():
                rows.filenames[row], rows.found_paths[row] = name, path
        return rows

    def _key(self, kind: str, index: int) -> str:
        return f"{self.prefix}{kind}-{index}"

    def name_digests(self, index: int) -> NDArray[np.uint64]:
        """Returns a digest of the image name of each row of a partition."""
        return self.scratch.get(self._key("names", index))

    def strip_leading_slashes(self) -> None:
        """Makes file names such as `/cat/1.jpg` relative from now on, and renews their digests."""
        self.strips_slashes = True
        self._loaded.clear()
        for index, rows in enumerate(self):
            self.scratch.put(self._key("names", index), digests(rows.filenames))

    def relocate(self, paths: Mapping[str, str], reasons: Mapping[str, str]) -> list[int]:
        """Gives rows the paths of their images, or rejects them. Both dicts are by image name.

        Returns the numbers of the rows with one of the `reasons`.
        """
        rejected = []
        for index, rows in enumerate(self):
            names = list(enumerate(rows.image_names()))
            own_paths = {row: paths[name] for row, name in names if name in paths}
            own_reasons = {row: reasons[name] for row, name in names if name in reasons}
            self.scratch.put(self._key("found", index), (own_paths, own_reasons))
            rejected += [self.starts[index] + row for row in own_reasons]
        self.has_found_paths = True
        self._loaded.clear()
        return rejected

    def reject(self, reasons: dict[int, str]) -> None:
        """Rejects further rows. Call it only once, with `reasons` by rising row numbers."""
        for index, rows in groupby(reasons, self._partition_of):
            reasons_by_position = {row - self.starts[index]: reasons[row] for row in rows}
            self.scratch.put(self._key("reasons", index), reasons_by_position)
            self.with_reasons |= {index}
        self._loaded.clear()

    def rename(self, names_and_paths: Mapping[int, tuple[str, str]]) -> None:
        """Gives some rows another name to store. Each comes with the path of the row's image."""
        for index, rows in groupby(sorted(names_and_paths), self._partition_of):
            key = self._key("renamed", index)
            saved = self.scratch.get(key) if index in self.with_new_names else {}
            by_position = {row - self.starts[index]: names_and_paths[row] for row in rows}
            self.scratch.put(key, saved | by_position)
            self.with_new_names |= {index}
        self._loaded.clear()

    def span(self, index: int) -> slice:
        """Returns the numbers that a partition's rows have in the whole source."""
        return slice(self.starts[index], self.starts[index + 1])

    def take(self, ids: Sequence[int]) -> RowBatch:
        """Returns a few rows, given their numbers in rising order."""
        taken = RowBatch()
        for index, rows in groupby(ids, self._partition_of):
            positions = [row - self.starts[index] for row in rows]
            taken.extend(self.get(index).take(positions))
        return taken

    def _partition_of(self, row: int) -> int:
        return bisect_right(self.starts, row) - 1


class LazyNames(Sequence[str]):
    """Some names from every partition, as one sequence that loads a partition only when needed.

    Args:
        partitions: The source's partitions.
        counts: How many names `select` returns for each partition.
        select: Returns the wanted names among a partition's rows.
    """

    def __init__(
        self,
        partitions: NumberedPartitions,
        counts: Sequence[int],
        select: Callable[[RowBatch], list[str]],
    ) -> None:
        self._partitions = partitions
        self._select = select
        self._starts = list(accumulate(counts, initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, position: Any) -> Any:
        index = bisect_right(self._starts, position) - 1
        names = self._select(self._partitions.get(index))
        return names[position - self._starts[index]]

    def __iter__(self) -> Iterator[str]:
        for rows in self._partitions:
            yield from self._select(rows)
