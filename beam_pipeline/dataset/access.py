"""Reads single records by their number or their file name."""

import operator
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core import names
from beam_pipeline.core.errors import DatasetError, UsageError
from beam_pipeline.core.manifest import Shard
from beam_pipeline.core.messages import log, printable, quoted
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.dataset.files import RecordFile
from beam_pipeline.dataset.folder import REPAIR_HINT
from beam_pipeline.dataset.offsets import StoredOffsets, name_in, scanned_section
from beam_pipeline.dataset.opened_shards import OpenedShards
from beam_pipeline.fields.values import stored_text
from beam_pipeline.records.framing import OVERHEAD, record_sizes, unframed
from beam_pipeline.records.offsets import columns_of, name_hash
from beam_pipeline.storage import store_for

_THREADS = 8


@dataclass
class _IndexedFile:
    """A record file, with what has been learned so far of where its records lie."""

    file: RecordFile
    shard: Shard | None = None
    starts: NDArray[np.integer] | None = field(default=None, repr=False)  # then the file's end
    hashes: NDArray[np.uint32] | None = field(default=None, repr=False)  # of the file names
    version: str | None = None  # of the file, when it was last read


class IndexedRecords:
    """The records of several uncompressed files, numbered in one sequence.

    It holds no open file, so it can be pickled and used after a fork.

    Args:
        files: Each with its entry in the manifest. A file without one is scanned at once, in order
            to count its records.
        name_key: The feature that holds each record's file name.
        opened: The shards among the files, to notice that one of them is replaced.
        offsets: The dataset's index, which spares scanning the files.
    """

    def __init__(
        self,
        files: Sequence[tuple[RecordFile, Shard | None]],
        name_key: str | None,
        opened: OpenedShards | None = None,
        offsets: StoredOffsets | None = None,
    ) -> None:
        for file, _ in files:
            if file.compression != "none":
                raise UsageError(
                    f"{file.name} is compressed with {file.compression}, so its records cannot be "
                    "reached by number. Convert without --compression, or unpack the files."
                )
        self._files = [_IndexedFile(*pair) for pair in files]
        self._name_key, self._opened, self._offsets = name_key, opened, offsets
        counts = ordered_map(self._count, self._files, 1 if opened else _THREADS)
        # The number of each file's first record, and then the total.
        self._firsts = list(accumulate(counts, initial=0))

    def __len__(self) -> int:
        return self._firsts[-1]

    def _count(self, indexed: _IndexedFile) -> int:
        return indexed.shard.num_records if indexed.shard else len(self._starts(indexed)) - 1

    def _section(self, indexed: _IndexedFile) -> bytes | None:
        """Returns a file's part of offsets.bin, unless that is missing or damaged."""
        offsets = self._offsets  # another thread may give it up
        if not (offsets and indexed.shard):
            return None
        if (section := offsets.section(indexed.shard)) is None:
            self._check_in_place()
            log.warning(f"{names.OFFSETS} is missing or damaged, so opening is slow. {REPAIR_HINT}")
            self._offsets = None
        return section

    def _starts(self, indexed: _IndexedFile) -> NDArray[np.integer]:
        """Returns where a file's records start. It needs no lock: all threads find the same."""
        if indexed.starts is None:
            if (section := self._section(indexed)) is not None:
                sizes: Any = columns_of(section)[0]
            else:
                path = indexed.file.path
                with self._scanning(indexed), store_for(path).open(path) as file:
                    sizes = np.fromiter(record_sizes(file, indexed.file.name), np.int64)
            if indexed.shard and len(sizes) != indexed.shard.num_records:
                raise DatasetError(
                    f"{indexed.file.name} is not as the manifest says. {REPAIR_HINT}"
                )
            starts = np.concatenate([[0], np.cumsum(sizes + OVERHEAD, dtype=np.int64)])
            indexed.starts = starts.astype(np.min_scalar_type(starts[-1]))
        return indexed.starts

    def number_of(self, index: Any) -> int:
        """Returns the record number for an index, which may count from the end."""
        try:
            number = operator.index(index)
        except TypeError:
            raise UsageError(
                f"The index is {quoted(repr(index))}, not a whole number. For a file name, use "
                "source[source.index(name)]."
            ) from None
        if not -len(self) <= number < len(self):
            raise IndexError(f"There is no record {number:,} among {len(self):,}.")
        return number % len(self)

    def where(self, number: int) -> str:
        """Returns a record's file and its number there, for messages."""
        indexed, position = self._locate(number)
        return f"{indexed.file.name}: record {position}"

    def _locate(self, number: int) -> tuple[_IndexedFile, int]:
        file_number = bisect_right(self._firsts, number) - 1
        return self._files[file_number], number - self._firsts[file_number]

    def read(self, number: int) -> bytes:
        """Returns a record, once its checksum is verified. Raises DatasetError."""
        indexed, position = self._locate(number)
        try:
            start, end = self._starts(indexed)[position : position + 2].tolist()
            frame, version = store_for(indexed.file.path).read_range(indexed.file.path, start, end)
        except FileNotFoundError:
            self._check_in_place()
            raise DatasetError(f"{indexed.file.name} is missing.") from None
        if version != indexed.version:  # records of one size would pass every other check
            self._check_in_place()
            indexed.version = version
        try:
            return unframed(frame)
        except EOFError as error:
            raise DatasetError(f"{self.where(number)} is damaged: {error}.") from None

    def _check_in_place(self) -> None:
        if self._opened:
            self._opened.check()

    @contextmanager
    def _scanning(self, indexed: _IndexedFile) -> Iterator[None]:
        """Surrounds a scan of a file, so that nothing is learned from one that was replaced."""
        try:
            yield
        except FileNotFoundError:
            raise DatasetError(f"{indexed.file.name} is missing.") from None
        finally:
            self._check_in_place()

    def find(self, name: str) -> int:
        """Returns the number of the first record with this file name. Raises DatasetError."""
        if not isinstance(name, str | bytes):
            raise UsageError(f"index takes a file name, not {quoted(repr(name))}.")
        if self._name_key is None:
            raise DatasetError("The records hold no file names.")
        number = next(self.named(name), None)
        if number is not None:
            return number
        example = name_in(self.read(0), self._name_key).decode(errors="replace") if self else ""
        raise DatasetError(
            printable(f"No record is named {quoted(name)}. The first is {quoted(example)}.")
        )

    def named(self, name: str | bytes) -> Iterator[int]:
        """Yields the numbers of all records with this file name."""
        wanted = name if isinstance(name, bytes) else stored_text(name)
        for number in self._with_hash(name_hash(wanted)):
            if name_in(self.read(number), self._name_key) == wanted:
                yield number

    def _with_hash(self, wanted: int) -> Iterator[int]:
        for indexed, first in zip(self._files, self._firsts, strict=False):
            if indexed.hashes is None:
                section = self._section(indexed)
                if section is None:
                    with self._scanning(indexed):
                        section = scanned_section(indexed.file, self._name_key)
                indexed.hashes = columns_of(section)[1].copy()
            yield from (first + np.flatnonzero(indexed.hashes == wanted)).tolist()
