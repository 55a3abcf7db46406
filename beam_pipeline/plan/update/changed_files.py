"""Detects whether the source files of a shard have changed since the shard was written.

A shard's receipt holds a sum of its files' signatures, which come from their metadata and so are
cheap to check. A file that was only copied or touched has another signature, though. So where the
sums differ, and only there, the files are read and their bytes decide.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.encode.fetch import joint_signature, signature_of
from beam_pipeline.encode.tally import SUM_MODULUS
from beam_pipeline.fields.catalog import CheckedRow
from beam_pipeline.storage import paths
from beam_pipeline.storage.image_files import FileSignatures

T = TypeVar("T")


@dataclass(slots=True)
class _SignatureSums:
    """The running sums of one shard's file signatures."""

    is_remote: bool = False
    current: int = 0
    by_md5: int = 0  # what older receipts hold for files in an object store


class FileChangeDetector:
    """Compares the source files of shards, as they are now, with what their receipts recorded.

    Add each row of the shards in question, in any order, and then call `find_changes`.
    """

    def __init__(self) -> None:
        self._signatures = FileSignatures()
        self._sums: dict[str, _SignatureSums] = {}

    def has_rows(self, shard: str) -> bool:
        """Returns whether any row of the shard has been added."""
        return shard in self._sums

    def add_row(self, shard: str, row_id: int, row: CheckedRow) -> None:
        """Looks up the signatures of a row's files. `row_id` is the id that its record has."""
        sums = self._sums.get(shard)
        if sums is None:
            is_remote = any(paths.scheme(ref.path) for ref in row.media if ref)
            sums = self._sums[shard] = _SignatureSums(is_remote)
        weight = 2 * row_id + 1  # as in `sum_by_row`, which is too slow to call for each row
        sums.current += weight * signature_of(row, self._signatures)
        if sums.is_remote:  # there the folder's listing is cached, so a second look is cheap
            sums.by_md5 += weight * signature_of(row, self._signatures, by_md5=True)

    def add_rows(
        self,
        shards: Sequence[str],
        shard_numbers: NDArray[np.integer],
        row_ids: NDArray[np.integer],
        media_paths: Sequence[Sequence[str | None]],
    ) -> list[int]:
        """Does what `add_row` does for many rows, and returns their signatures as in a receipt.

        Args:
            shards: The names of the shards.
            shard_numbers: For each row, the position of its shard in `shards`.
            row_ids: For each row, the id that its record has.
            media_paths: For each media field, the path of each row's file.
        """
        is_remote = any(paths.scheme(column[0] or "") for column in media_paths)
        current = self._joint_signatures(media_paths, by_md5=False)
        by_md5 = self._joint_signatures(media_paths, by_md5=True) if is_remote else None
        weights = (2 * row_ids.astype(np.int64) + 1).astype(object)
        order = np.argsort(shard_numbers, kind="stable")
        numbers, starts = np.unique(shard_numbers[order], return_index=True)
        for number, rows in zip(numbers.tolist(), np.split(order, starts[1:]), strict=True):
            sums = self._sums.setdefault(shards[number], _SignatureSums(is_remote))
            sums.current += weights[rows].dot(current[rows])
            if by_md5 is not None:
                sums.by_md5 += weights[rows].dot(by_md5[rows])
        return list(current % SUM_MODULUS)

    def _joint_signatures(
        self, media_paths: Sequence[Sequence[str | None]], by_md5: bool
    ) -> NDArray[np.object_]:
        """Returns each row's joint signature. They are Python's integers, which cannot overflow."""
        columns = [np.array(self._signatures.of_all(one, by_md5), object) for one in media_paths]
        return np.asarray(joint_signature(cast(list[int], columns)))

    def signature_sum(self, shard: str) -> int:
        """Returns the sum that the shard's receipt would hold if it were written now."""
        return self._sums.get(shard, _SignatureSums()).current % SUM_MODULUS

    def find_changes(
        self, recorded: Mapping[str, int | None], compare_bytes: Callable[[list[str]], Iterable[T]]
    ) -> Iterable[T]:
        """Returns the changes that `compare_bytes` finds in the shards whose signatures differ.

        Args:
            recorded: For each shard to check, the sum in its receipt, or None if that is lost.
            compare_bytes: Reads the files of the given shards, and returns what has changed. It is
                called at most once, so that it can read an archive in one pass.
        """
        suspects = [shard for shard, total in recorded.items() if not self._matches(shard, total)]
        return compare_bytes(suspects) if suspects else ()

    def _matches(self, shard: str, recorded: int | None) -> bool:
        if recorded == self.signature_sum(shard):
            return True
        sums = self._sums.get(shard, _SignatureSums())
        return sums.is_remote and recorded == sums.by_md5 % SUM_MODULUS
