"""The parts of a source with their classes numbered, each loaded when it is needed."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from typing import Any

from beam_pipeline.core.memory import without_collector
from beam_pipeline.fields.catalog import Schema
from beam_pipeline.fields.numbering import Numbering
from beam_pipeline.fields.rows import RowBatch
from beam_pipeline.records.digests import digests
from beam_pipeline.storage.scratch import Scratch


@dataclass
class NumberedPartitions:
    """It is small, and pickles."""

    scratch: Scratch
    starts: list[int]  # the number of each part's first row, and then the count of all
    schema: Schema
    numberings: Sequence[Numbering]
    unrooted: bool = False  # whether file names lose their leading slashes
    with_reasons: frozenset[int] = frozenset()  # the parts with rows that were rejected later
    _loaded: dict[int, RowBatch] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loaded": {}}

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[RowBatch]:
        return map(self.get, range(len(self)))

    def get(self, index: int) -> RowBatch:
        if index not in self._loaded:
            if self.scratch.folder:
                self._loaded.clear()
            with without_collector():
                rows = self.schema.renumbered(self.scratch.get(f"part-{index}"), self.numberings)
            if self.unrooted:
                rows.filenames = [name.lstrip("/") for name in rows.filenames]
            if index in self.with_reasons:
                rows.problems = rows.problems | self.scratch.get(f"reasons-{index}")
            self._loaded[index] = rows
        return self._loaded[index]

    def unroot(self) -> None:
        self.unrooted = True
        self._loaded.clear()
        for index, rows in enumerate(self):
            self.scratch.put(f"names-{index}", digests(rows.filenames))

    def reject(self, reasons: dict[int, str]) -> None:
        """Once, by rising row numbers."""
        for index, rows in groupby(reasons, self._part_of):
            own = {row - self.starts[index]: reasons[row] for row in rows}
            self.scratch.put(f"reasons-{index}", own)
            self.with_reasons |= {index}
        self._loaded.clear()

    def _part_of(self, row: int) -> int:
        return bisect_right(self.starts, row) - 1

    def span(self, index: int) -> slice:
        return slice(self.starts[index], self.starts[index + 1])

    def take(self, ids: Sequence[int]) -> RowBatch:
        """A few rows, by their rising numbers."""
        taken = RowBatch()
        for index, some in groupby(ids, self._part_of):
            taken.extend(self.get(index).take([row - self.starts[index] for row in some]))
        return taken


class Picked(Sequence[str]):
    """What `pick` takes from each part, as one list. `counts` says how much that is."""

    def __init__(
        self,
        parts: NumberedPartitions,
        counts: Sequence[int],
        pick: Callable[[RowBatch], list[str]],
    ) -> None:
        self._parts, self._pick = parts, pick
        self._starts = list(accumulate(counts, initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, at: Any) -> Any:
        index = bisect_right(self._starts, at) - 1
        return self._pick(self._parts.get(index))[at - self._starts[index]]

    def __iter__(self) -> Iterator[str]:
        return (name for rows in self._parts for name in self._pick(rows))
