"""Finds the rows whose image or labels are no longer those of their record."""

from collections.abc import Iterator
from enum import IntEnum
from itertools import islice

import numpy as np

from beam_pipeline.core.errors import DatasetError, Rejected, UsageError
from beam_pipeline.core.features import IMAGE_CONTENTS
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import counted, log
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.core.resources import usable_cores
from beam_pipeline.dataset.ledger import records_of
from beam_pipeline.dataset.samples import stored_values
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.encode.fetch import FetchedRow
from beam_pipeline.encode.row_digests import labels_digest, row_digests_of
from beam_pipeline.fields.catalog import CheckedRow
from beam_pipeline.plan.fetching import checked_rows_of, fetch_all, fetched_rows
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.update.changed_files import FileChangeDetector
from beam_pipeline.plan.update.record_index import RecordIndex
from beam_pipeline.records.example import parse_example
from beam_pipeline.sources.listing.listing import Listing

_BATCH_ROWS = 64


class Change(IntEnum):
    """How a row differs from its record. Where several apply, the greatest counts."""

    NONE = 0
    UNREADABLE = 1  # its files cannot be read, so nothing can be said of them
    LABELS = 2  # a mask counts as a label
    IMAGE = 3


def find_row_changes(
    listing: Listing, index: RecordIndex, rows: RowNumbers, records: RowNumbers, encoder: Encoder
) -> RowNumbers:
    """Returns a `Change` for each of the ascending `rows`, against its entry in `records`.

    A record whose digests are in the ledger is compared by those. Any other is encoded again, and
    if it comes out the same, `index` learns its digests.
    """
    return _RowComparison(listing, index, rows, records).run(encoder)


class _RowComparison:
    """Compares rows with their records. Its methods take `pairs`: positions in those two arrays."""

    def __init__(
        self, listing: Listing, index: RecordIndex, rows: RowNumbers, records: RowNumbers
    ) -> None:
        self._listing = listing
        self._index = index
        self._rows = rows
        self._records = records
        self._stored = index.row_digests[records]
        self._shard_numbers = index.shard_of(records)
        self._has_digests = self._stored["picture"] != 0
        self._changes = np.zeros(len(rows), np.uint8)

    def run(self, encoder: Encoder) -> RowNumbers:
        self._compare_digests(np.flatnonzero(self._has_digests))
        without_digests = np.flatnonzero(~self._has_digests)
        if len(without_digests):
            count = counted(len(without_digests), "known row")
            log.info(f"Encoding {count} again, to compare them.")
        shard_numbers = self._shard_numbers[without_digests]
        for number in np.unique(shard_numbers).tolist():
            self._compare_records(number, without_digests[shard_numbers == number], encoder)
        return self._changes

    def _checked_rows(self, pairs: RowNumbers) -> Iterator[CheckedRow]:
        return checked_rows_of(self._listing, self._rows[pairs])

    def _compare_digests(self, pairs: RowNumbers) -> None:
        """Compares the labels of all these pairs, and the files of those that may have changed."""
        shard_names = [shard.file for shard in self._index.shards]
        shard_numbers = self._shard_numbers[pairs].tolist()
        ids = self._stored["id"][pairs].tolist()
        detector = FileChangeDetector()
        labels = []
        for row, number, row_id in zip(self._checked_rows(pairs), shard_numbers, ids, strict=True):
            labels.append(labels_digest(row))
            detector.add_row(shard_names[number], row_id, row)
        self._changes[pairs[self._stored["labels"][pairs] != labels]] = Change.LABELS

        # A receipt counts the files of rejected rows too, so shards with those are always read.
        recorded = {name: self._index.base_dataset.signatures.get(name) for name in shard_names}
        for batch, changes in detector.find_changes(recorded, self._compare_files):
            self._changes[batch] = np.maximum(self._changes[batch], changes)

    def _compare_files(self, shard_names: list[str]) -> Iterator[tuple[RowNumbers, RowNumbers]]:
        """Reads the files of these shards' rows. Yields batches of pairs, with their changes."""
        wanted = set(shard_names)
        is_wanted = np.array([shard.file in wanted for shard in self._index.shards])
        pairs = np.flatnonzero(self._has_digests & is_wanted[self._shard_numbers])
        fetched = fetched_rows(self._listing, self._rows[pairs])
        for start in range(0, len(pairs), _BATCH_ROWS):
            batch = pairs[start : start + _BATCH_ROWS]
            old = self._stored[batch]
            now = row_digests_of(list(islice(fetched, _BATCH_ROWS)))
            changes = np.select(
                [now["picture"] == 0, now["picture"] != old["picture"], now["mask"] != old["mask"]],
                [Change.UNREADABLE, Change.IMAGE, Change.LABELS],
            )
            yield batch, changes

    def _compare_records(self, shard_number: int, pairs: RowNumbers, encoder: Encoder) -> None:
        """Encodes rows of one shard again, and compares them with the stored records."""
        index, dataset = self._index, self._index.base_dataset
        shard = index.shards[shard_number]
        if shard.file in dataset.damaged:
            return  # it is made again, and must then come out with the manifest's checksum

        # The rows get their records' ids and order, so that one pass over the shard will do.
        ids = self._stored["id"][pairs].tolist()
        rows = [
            row._replace(id=row_id)
            for row, row_id in zip(self._checked_rows(pairs), ids, strict=True)
        ]
        positions = self._records[pairs] - index.shard_starts[shard_number]
        pair_at = dict(zip(positions.tolist(), pairs.tolist(), strict=True))
        in_shard_order = (rows[number] for number in np.argsort(positions).tolist())

        def encode(fetched: FetchedRow) -> tuple[FetchedRow, bytes | None]:
            records, _ = encoder.encode_one(fetched)
            return fetched, next(iter(records), None)

        files = fetch_all(in_shard_order, self._listing.catalog.images)
        encoded = ordered_map(encode, files, usable_cores())
        try:
            for position, old in enumerate(records_of(dataset.folder, dataset.manifest, shard)):
                pair = pair_at.get(position)
                if pair is None:
                    continue
                fetched, new = next(encoded)
                change = _change_between(old, new, fetched, dataset.manifest)
                self._changes[pair] = change
                if change == Change.NONE:
                    (digests,) = row_digests_of([fetched])
                    index.learn(shard_number, int(self._records[pair]), digests)
        except (DatasetError, Rejected) as error:
            raise UsageError(f"{str(error).rstrip('.')}. Add --repair.") from None


def _change_between(
    old: bytes, new: bytes | None, fetched: FetchedRow, manifest: Manifest
) -> Change:
    """Returns how a stored record differs from the one that its row gives now, if it gives one."""
    if old == new:
        return Change.NONE
    if fetched.rejection:
        return Change.LABELS if fetched.row.problem else Change.UNREADABLE
    if new is None:  # the file was read, but no longer decodes
        return Change.IMAGE
    stored_values(old, manifest)  # which raises if the stored record does not fit the manifest
    key = next(key for key, spec in manifest.features.items() if spec.content in IMAGE_CONTENTS)
    return Change.LABELS if _values_of(old, key) == _values_of(new, key) else Change.IMAGE


def _values_of(record: bytes, key: str) -> list[object]:
    _kind, values = (parse_example(record) or {})[key]
    return list(values)
