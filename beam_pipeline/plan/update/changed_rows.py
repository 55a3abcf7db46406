"""Finds the rows whose image or labels are no longer those of their record."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.errors import DatasetError, Rejected, UsageError
from beam_pipeline.core.memory import without_collector
from beam_pipeline.core.messages import counted, log
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.core.system.resources import usable_cores
from beam_pipeline.dataset.samples import stored_values
from beam_pipeline.dataset.selected_records import selected_records
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.encode.fetch import FetchedRow
from beam_pipeline.encode.row_digests import (
    file_digests,
    labels_digest,
    labels_digests,
    row_digests_of,
)
from beam_pipeline.fields.capabilities import HasChecks
from beam_pipeline.fields.catalog import CheckedRow
from beam_pipeline.fields.declared_size import is_size_rejection
from beam_pipeline.fields.values import shown_text
from beam_pipeline.plan.fetching import (
    batches_by_partition,
    checked_rows_of,
    fetch_all,
    fetched_rows,
)
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.update.changed_files import FileChangeDetector
from beam_pipeline.plan.update.record_comparison import Change, change_between
from beam_pipeline.plan.update.record_index import RecordIndex
from beam_pipeline.sources.listing.listing import Listing

_BATCH_ROWS = 4096


class RowChanges(NamedTuple):
    """The result of comparing rows with their records. Both arrays have an entry for each row."""

    changes: RowNumbers  # a `Change`
    # The joint signature that its files had before they were compared, reduced as in a receipt.
    signatures: NDArray[np.uint64]


def compare_rows(
    listing: Listing, index: RecordIndex, rows: RowNumbers, records: RowNumbers, encoder: Encoder
) -> RowChanges:
    """Compares each of the ascending `rows` with its entry in `records`.

    A record whose digests are in the ledger is compared by those. Any other is encoded again, and
    if it comes out the same, `index` learns its digests.

    Raises:
        UsageError: If a shard is damaged, or the meaning of the source's labels stays unknown.
    """
    comparison = _RowComparison(listing, index, rows, records, encoder)
    try:
        result = comparison.run()
    except (DatasetError, Rejected) as error:
        raise UsageError(f"{str(error).rstrip('.')}. Add --repair.") from None
    if listing.catalog.is_count_guessed:
        _confirm_count(listing, index, rows[result.changes <= Change.SOURCE_ID])
    return result


def _confirm_count(listing: Listing, index: RecordIndex, unchanged: RowNumbers) -> None:
    """Refuses labels that were taken to count from 1, unless a known row shows that they do."""
    schema = listing.catalog.schema
    batches = batches_by_partition(listing, unchanged)
    if not any(any(schema.class_labels(batch)) for _, batch in batches):
        raise index.base_dataset.refusal(
            "that does not say whether its labels counted from 0 or from 1, and the source's "
            "could do either",
            "Write the classes' names in place of their numbers",
        )


class _RowComparison:
    """Compares rows with their records. Its methods take `pairs`: positions in those two arrays."""

    def __init__(
        self,
        listing: Listing,
        index: RecordIndex,
        rows: RowNumbers,
        records: RowNumbers,
        encoder: Encoder,
    ) -> None:
        self._listing = listing
        self._index = index
        self._rows = rows
        self._records = records
        self._encoder = encoder
        self._manifest = index.base_dataset.manifest
        self._stored = index.row_digests[records]
        self._shard_numbers = index.shard_of(records)
        self._has_digests = self._stored["image"] != 0
        self._changes = np.zeros(len(rows), np.uint8)

    def run(self) -> RowChanges:
        detector = FileChangeDetector()
        with without_collector():
            signatures, has_other_labels, has_source_id = self._look_up_rows(detector)
        self._compare_files(detector)

        # The digest of the labels holds the source's id too, so only the record shows what differs.
        has_problem = self._listing.is_rejected[self._rows]
        has_same_files = self._changes == Change.NONE
        may_be_renumbered = has_other_labels & has_source_id & has_same_files & ~has_problem
        is_relabelled = has_other_labels | has_problem
        self._changes[is_relabelled] = np.maximum(self._changes[is_relabelled], Change.LABELS)

        without_digests = ~self._has_digests & ~has_problem
        if without_digests.any():
            count = counted(int(without_digests.sum()), "known row")
            log.info(f"Encoding {count} again, to compare them.")
        pairs = np.flatnonzero(without_digests | may_be_renumbered)
        shard_numbers = self._shard_numbers[pairs]
        for number in np.unique(shard_numbers).tolist():
            self._compare_records(number, pairs[shard_numbers == number])
        return RowChanges(self._changes, signatures)

    def _look_up_rows(
        self, detector: FileChangeDetector
    ) -> tuple[NDArray[np.uint64], NDArray[np.bool_], NDArray[np.bool_]]:
        """Gives the detector all rows. Returns three arrays, with an entry for each pair.

        They hold its signature, whether the digest of its labels has changed, and whether its
        source gives it an id.
        """
        shard_names = [shard.file for shard in self._index.shards]
        signatures = np.zeros(len(self._rows), np.uint64)
        labels = np.zeros(len(self._rows), np.uint32)
        has_source_id = np.zeros(len(self._rows), bool)
        for span, batch in batches_by_partition(self._listing, self._rows):
            labels[span] = labels_digests(batch)
            with_id = [row for row, given in batch.annotations.items() if given.source_id]
            has_source_id[span][with_id] = True
            signatures[span] = detector.add_rows(
                shard_names,
                self._shard_numbers[span],
                self._stored["id"][span],
                self._listing.catalog.media_paths(batch),
            )
        return signatures, self._has_digests & (labels != self._stored["labels"]), has_source_id

    def _compare_files(self, detector: FileChangeDetector) -> None:
        """Reads the files of the shards whose signatures have changed, and compares their bytes."""
        # A receipt counts the files of rejected rows too, so shards with those are always read.
        receipts = self._index.base_dataset.signatures
        recorded = {shard.file: receipts.get(shard.file) for shard in self._index.shards}
        suspects = set(detector.find_changes(recorded, list))
        is_suspect = np.array([shard.file in suspects for shard in self._index.shards])
        pairs = np.flatnonzero(self._has_digests & is_suspect[self._shard_numbers])
        digests = map(file_digests, fetched_rows(self._listing, self._rows[pairs]))
        for start in range(0, len(pairs), _BATCH_ROWS):
            batch = pairs[start : start + _BATCH_ROWS]
            old = self._stored[batch]
            images, masks = np.array(list(islice(digests, _BATCH_ROWS)), np.uint64).T
            self._changes[batch] = np.select(
                [images == 0, images != old["image"], masks != old["mask"]],
                [Change.UNREADABLE, Change.IMAGE, Change.LABELS],
            )

    def _compare_records(self, shard_number: int, pairs: RowNumbers) -> None:
        """Compares rows of one shard with its stored records, and encodes those that it must."""
        index, dataset = self._index, self._index.base_dataset
        shard = index.shards[shard_number]
        if shard.file in dataset.damaged:
            return  # it is made again, and must then come out with the manifest's checksum

        # The rows get their records' order, so that one pass over the shard will do.
        rows = dict(
            zip(pairs.tolist(), checked_rows_of(self._listing, self._rows[pairs]), strict=True)
        )
        pairs = pairs[np.argsort(self._records[pairs])]

        def records_of(pairs: RowNumbers) -> Iterator[tuple[int, bytes]]:
            positions = (self._records[pairs] - index.shard_starts[shard_number]).tolist()
            records = selected_records(dataset.folder, self._manifest, shard, positions)
            return zip(pairs.tolist(), records, strict=True)

        for pair, old in records_of(pairs[self._has_digests[pairs]]):
            if self._differs_only_in_source_id(pair, rows[pair], old):
                self._changes[pair] = Change.SOURCE_ID
        pairs = pairs[self._changes[pairs] != Change.SOURCE_ID]

        def encode(fetched: FetchedRow) -> tuple[FetchedRow, bytes | str]:
            records, tally = self._encoder.encode_one(fetched)
            return fetched, tally.rejected[0]["reason"] if tally.rejected else next(iter(records))

        with_ids = (
            rows[pair]._replace(id=int(self._stored["id"][pair])) for pair in pairs.tolist()
        )
        files = fetch_all(with_ids, self._listing.catalog.images)
        encoded = ordered_map(encode, files, usable_cores())
        for (pair, old), (fetched, new) in zip(records_of(pairs), encoded, strict=True):
            if isinstance(new, str):
                change = _change_of_rejected(fetched, new)
            else:
                change = change_between(old, new, self._manifest, bool(self._has_digests[pair]))
            self._changes[pair] = change
            if change == Change.NONE:
                (digests,) = row_digests_of([fetched])
                digests["name"] = self._stored["name"][pair]  # the row may spell it otherwise
                if self._has_digests[pair]:
                    digests["group"] = self._stored["group"][pair]
                index.learn(shard_number, int(self._records[pair]), digests)

    def _differs_only_in_source_id(self, pair: int, row: CheckedRow, record: bytes) -> bool:
        """Returns whether the row's labels have the ledger's digest, given the record's id."""
        stored_ids = stored_values(record, self._manifest).get("source_id")
        if not (stored_ids and row.annotations):
            return False
        as_before = row.annotations._replace(source_id=shown_text(stored_ids[0]))
        return bool(labels_digest(row.label, as_before) == self._stored["labels"][pair])


def _change_of_rejected(fetched: FetchedRow, reason: str) -> Change:
    """Returns what has changed in a row that had a record, and is rejected now."""
    if fetched.rejection:
        return Change.UNREADABLE
    is_about_labels = is_size_rejection(reason) or any(
        isinstance(field, HasChecks) and field.is_own_rejection(reason)
        for field in fetched.row.schema.fields
    )
    return Change.LABELS if is_about_labels else Change.IMAGE
