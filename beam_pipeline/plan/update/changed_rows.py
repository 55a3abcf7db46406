"""Finds the known rows whose image or labels are no longer those of their record."""

from collections.abc import Iterator
from enum import IntEnum
from itertools import islice

import numpy as np

from beam_pipeline.core.errors import DatasetError, Rejected, UsageError
from beam_pipeline.core.features import IMAGE_CONTENTS
from beam_pipeline.core.messages import counted, log
from beam_pipeline.core.parallel import ordered_map, usable_cores
from beam_pipeline.dataset.ledger import records_of
from beam_pipeline.dataset.samples import stored_values
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.encode.fetch import FetchedRow, signature_of
from beam_pipeline.encode.row_digests import labels_digest, row_digests_of
from beam_pipeline.encode.tally import sum_by_row
from beam_pipeline.fields.catalog import CheckedRow
from beam_pipeline.plan.fetching import checked_rows_of, fetch_all, fetched_rows
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.update.record_index import RecordIndex
from beam_pipeline.records.example import parse_example
from beam_pipeline.sources.listing.listing import Listing
from beam_pipeline.storage.image_files import FileSignatures

_BATCH = 64


class Change(IntEnum):
    NONE = 0
    UNREADABLE = 1  # so nothing can be said
    LABELS = 2
    PICTURE = 3


class Changes:
    """`rows` rise, and `records` are theirs. What it learns of a record goes into `holdings`."""

    def __init__(
        self, listing: Listing, holdings: RecordIndex, rows: RowNumbers, records: RowNumbers
    ) -> None:
        self._listing, self._holdings, self._rows, self._records = listing, holdings, rows, records
        self._marks, self._shards = holdings.row_digests[records], holdings.shard_of(records)
        self._found = np.zeros(len(rows), np.uint8)

    def find(self, encoder: Encoder) -> RowNumbers:
        is_noted = self._marks["picture"] != 0
        doubted = self._compare_labels_and_signatures(np.flatnonzero(is_noted))
        self._compare_files(np.flatnonzero(is_noted & np.isin(self._shards, doubted)))
        if len(unnoted := np.flatnonzero(~is_noted)):
            log.info(f"Encoding {counted(len(unnoted), 'known row')} again, to compare them.")
        for shard in np.unique(self._shards[unnoted]).tolist():
            self._compare_records(shard, unnoted[self._shards[unnoted] == shard], encoder)
        return self._found

    def _compare_labels_and_signatures(self, some: RowNumbers) -> list[int]:
        """Gives the shards whose files may have changed."""
        signatures, labels, sums = FileSignatures(), [], [0] * len(self._holdings.shards)
        places = zip(self._shards[some].tolist(), self._marks["id"][some].tolist(), strict=True)
        for entry, (shard, number) in zip(self._entries(some), places, strict=True):
            labels.append(labels_digest(entry))
            sums[shard] += (2 * number + 1) * signature_of(entry, signatures)
        self._found[some[self._marks["labels"][some] != labels]] = Change.LABELS
        base_dataset, doubted = self._holdings.base_dataset, []
        for at, shard in enumerate(self._holdings.shards):
            # A receipt counts the files of rejected rows too, so such shards are always read.
            if sum_by_row([(0, sums[at])]) != base_dataset.signatures.get(shard.file):
                doubted.append(at)
        return doubted

    def _entries(self, some: RowNumbers) -> Iterator[CheckedRow]:
        return checked_rows_of(self._listing, self._rows[some])

    def _compare_files(self, some: RowNumbers) -> None:
        files = fetched_rows(self._listing, self._rows[some])
        for start in range(0, len(some), _BATCH):
            own, now = (
                some[start : start + _BATCH],
                row_digests_of(list(islice(files, _BATCH))),
            )
            old = self._marks[own]
            found = np.select(
                [now["picture"] == 0, now["picture"] != old["picture"], now["mask"] != old["mask"]],
                [Change.UNREADABLE, Change.PICTURE, Change.LABELS],
            )
            self._found[own] = np.maximum(self._found[own], found)

    def _compare_records(self, shard: int, some: RowNumbers, encoder: Encoder) -> None:
        """For records that are older than the ledger."""
        holdings, base_dataset = self._holdings, self._holdings.base_dataset
        if holdings.shards[shard].file in base_dataset.damaged:
            return  # it must come out with the manifest's checksum
        ids = self._marks["id"][some].tolist()
        entries = [e._replace(id=n) for e, n in zip(self._entries(some), ids, strict=True)]
        places = (self._records[some] - holdings.starts[shard]).tolist()
        wanted = dict(sorted(zip(places, zip(some.tolist(), entries, strict=True), strict=True)))
        files = fetch_all((entry for _, entry in wanted.values()), self._listing.catalog.images)
        made = ordered_map(lambda row: (row, encoder.encode_one(row)[0]), files, usable_cores())
        try:
            stored = enumerate(
                records_of(base_dataset.folder, base_dataset.manifest, holdings.shards[shard])
            )
            for place, old in ((place, old) for place, old in stored if place in wanted):
                (row, records), at = next(made), wanted[place][0]
                self._found[at] = change = self._difference(row, old, next(iter(records), None))
                if change == Change.NONE:
                    holdings.row_digests[self._records[at]] = row_digests_of([row])[0]
                    holdings.unlisted.add(shard)
        except (DatasetError, Rejected) as error:
            raise UsageError(f"{str(error).rstrip('.')}. Add --repair.") from None

    def _difference(self, row: FetchedRow, old: bytes, new: bytes | None) -> Change:
        if old == new:
            return Change.NONE
        if row.rejection:
            return Change.LABELS if row.row.problem else Change.UNREADABLE
        if new is None:
            return Change.PICTURE
        manifest = self._holdings.base_dataset.manifest
        stored_values(old, manifest)  # which refuses a record that does not fit
        before, now = parse_example(old) or {}, parse_example(new) or {}
        key = next(k for k, spec in manifest.features.items() if spec.content in IMAGE_CONTENTS)
        return Change.LABELS if [*before[key][1]] == [*now[key][1]] else Change.PICTURE
