"""Pairs rows with records whose names are spelled differently, once equal names are paired.

Two such names are one row's if their images are equal. If the images differ, they are so only
where the names themselves leave no doubt:

- Names in two Unicode forms are one name.
- `a` is `a.jpg` if the row's file is a JPEG. But nothing shows whether a record named `a` was made
  from `a.jpg` or from `a.png`.
- Names that give a place in a series of files never are, since a series may be sharded anew.
"""

import unicodedata
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress

import numpy as np

from beam_pipeline.core.errors import DatasetError, Rejected
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.core.regions import split_region
from beam_pipeline.dataset.files import records_of
from beam_pipeline.dataset.offsets import name_in, name_key
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.fields.values import shown_text
from beam_pipeline.images.formats import image_file_name
from beam_pipeline.plan.fetching import batches_of_names, fetched_rows
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.update.name_spellings import (
    common_spelling,
    series_of,
    spellings,
    without_extension,
)
from beam_pipeline.plan.update.record_comparison import stored_image_digest
from beam_pipeline.plan.update.record_index import RecordIndex
from beam_pipeline.records.digests import file_digest, name_digests
from beam_pipeline.sources.listing.listing import Listing


@dataclass(slots=True)
class _Row:
    """A row that may have a record under another spelling. A digest of 0 is not known."""

    name: str
    split: int
    path: str
    full_name: str  # with the extension of its file's format, if `name` has none
    image: int  # the digest of its file
    stored_image: int = 0  # the digest of the image that its record would hold


@dataclass(slots=True)
class _Record:
    """A record that may have a row under another spelling. A digest of 0 is not known."""

    name: str | None  # None until it is read, and if it cannot be
    split: int
    image: int  # the digest of the file that it was made from
    stored_image: int = 0  # the digest of the image that it holds


class SpellingMatcher:
    """Finds the records of rows that are named differently, and renames those rows as they are.

    The ledger has only digests of names, so each row's other spellings are looked up there. Images
    are read only for the rows that this finds, and for those that are named by their place. Records
    are read only where the ledger does not suffice.
    """

    def __init__(
        self,
        listing: Listing,
        index: RecordIndex,
        row_splits: RowNumbers,
        record_splits: RowNumbers,
        encoder: Encoder,
        first_row: RowNumbers,
    ) -> None:
        self._first_row = first_row  # for each row, the one that stands for its image
        self._listing, self._index, self._encoder = listing, index, encoder
        self._row_splits, self._record_splits = row_splits, record_splits
        # A pair leaves these two as soon as it is made.
        self._rows: dict[int, _Row] = {}
        self._records: dict[int, _Record] = {}
        self._record_of: dict[int, int] = {}
        self._renamed: dict[int, tuple[str, str]] = {}  # each row's new name, and its image's path

    def match(self, rows: RowNumbers, records: RowNumbers) -> dict[int, int]:
        """Returns the record of each of the rising `rows` that has one among `records`."""
        self._find_candidates(rows, records)
        self._pair_images(lambda row: row.image, lambda record: record.image)
        if self._rows and self._records:
            self._read_records()
            self._pair_images(lambda row: row.image, lambda record: record.image)
            # A file that `extract` wrote is the image that its record holds.
            self._pair_images(lambda row: row.image, lambda record: record.stored_image)
            self._pair_nameless_records()
            self._encode_rows()
            self._pair_images(lambda row: row.stored_image, lambda record: record.stored_image)
        self._pair_names()
        self._warn_of_doubtful_rows()
        self._rename_rows()
        return self._record_of

    def _find_candidates(self, rows: RowNumbers, records: RowNumbers) -> None:
        """Notes the rows and records that could be partners, which are usually none."""
        entries = self._index.row_digests[records]
        stored_names = np.sort(entries["name"])
        name_of_digest: dict[int, str] = {}
        candidates: set[int] = set()
        for numbers, names in batches_of_names(self._listing, rows):
            owners, others = [], []
            for number, name in zip(numbers, names, strict=True):
                if series_of(name) is not None:
                    candidates.add(number)
                for other in spellings(name)[1:]:
                    owners.append(number)
                    others.append(other)
            digests = name_digests(others)
            # The modulo turns a position past the end into 0, where the comparison fails.
            positions = np.searchsorted(stored_names, digests) % len(stored_names)
            is_stored = stored_names[positions] == digests
            candidates.update(compress(owners, is_stored))
            found = zip(digests[is_stored].tolist(), compress(others, is_stored), strict=True)
            name_of_digest.update(found)
        self._read_rows(np.array(sorted(candidates), np.int64))

        is_candidate = np.isin(entries["name"], np.array(list(name_of_digest), np.uint64))
        by_place = [row.image for row in self._rows.values() if series_of(row.name) is not None]
        if by_place:  # a record without a ledger has the image 0, and could be any of them
            is_candidate |= np.isin(entries["image"], np.array([0, *by_place], np.uint64))
        for number, entry in zip(records[is_candidate], entries[is_candidate], strict=True):
            known_name = name_of_digest.get(int(entry["name"]))
            split = int(self._record_splits[number])
            self._records[int(number)] = _Record(known_name, split, int(entry["image"]))

    def _read_rows(self, numbers: RowNumbers) -> None:
        for fetched in fetched_rows(self._listing, numbers):
            row = fetched.row
            data = b"" if fetched.rejection else fetched.files[0].data
            full_name = row.filename
            if not looks_like_image(full_name):
                full_name += image_file_name("_", data).removeprefix("_")
            image = file_digest(data) if data else 0
            split = int(self._row_splits[row.id])
            self._rows[row.id] = _Row(row.filename, split, row.path, full_name, image)

    def _read_records(self) -> None:
        """Learns the names and the stored images of the records that are still unpaired."""
        index, dataset = self._index, self._index.base_dataset
        key = name_key(dataset.manifest)
        for number in np.unique(index.shard_of(np.array(list(self._records)))).tolist():
            stored = records_of(dataset.folder, dataset.manifest, index.shards[number])
            with suppress(DatasetError, Rejected):  # a later step reports or repairs the shard
                for position, data in enumerate(stored, int(index.shard_starts[number])):
                    if record := self._records.get(position):
                        name = shown_text(name_in(data, key))
                        if dataset.manifest.has_regions:
                            name, _ = split_region(name)
                        record.name = name or record.name
                        record.stored_image = stored_image_digest(data, dataset.manifest)

    def _encode_rows(self) -> None:
        """Learns the stored images of those rows whose record may be one that the ledger lacks."""
        manifest = self._index.base_dataset.manifest
        unknown = (record for record in self._records.values() if not record.image)
        wanted = {common_spelling(record.name) for record in unknown if record.name}
        rows = [number for number, row in self._rows.items() if common_spelling(row.name) in wanted]
        for fetched in fetched_rows(self._listing, np.array(rows, np.int64)):
            records, _ = self._encoder.encode_one(fetched)
            for record in records:
                self._rows[fetched.row.id].stored_image = stored_image_digest(record, manifest)

    def _pair_images(
        self, of_row: Callable[[_Row], int], of_record: Callable[[_Record], int]
    ) -> None:
        """Pairs those with like names and equal images, within a split first."""

        def row_key(row: _Row) -> Hashable:
            return (common_spelling(row.name), of_row(row)) if of_row(row) else None

        def record_key(record: _Record) -> Hashable:
            return (common_spelling(record.name), of_record(record)) if record.name else None

        self._pair(row_key, record_key, across_splits=False)
        self._pair(row_key, record_key, across_splits=True)

    def _pair_nameless_records(self) -> None:
        """Pairs the rows that are named by their place with records that show no name.

        Those are of a layout without names, or of a damaged shard.
        """
        self._pair(
            lambda row: row.image if row.image and series_of(row.name) is not None else None,
            lambda record: None if record.name else record.image,
            across_splits=False,
        )

    def _pair_names(self) -> None:
        """Pairs those whose names leave no doubt, whatever their images.

        That holds within a split only, since another may have another image of the same name.
        """

        def record_key(record: _Record) -> Hashable:
            return _composed(record.name) if record.name else None

        self._pair(lambda row: _composed(row.name), record_key, across_splits=False)
        self._pair(lambda row: _composed(row.full_name), record_key, across_splits=False)
        # A row whose file cannot be read is no evidence against its record, and cannot replace it.
        self._pair(
            lambda row: None if row.image else _composed(without_extension(row.name)),
            lambda record: _composed(without_extension(record.name)) if record.name else None,
            across_splits=False,
        )

    def _pair(
        self,
        row_key: Callable[[_Row], Hashable],
        record_key: Callable[[_Record], Hashable],
        across_splits: bool,
    ) -> None:
        """Pairs the rows and records that have equal keys, in order. None is equal to no key."""
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for number, record in self._records.items():
            if (key := record_key(record)) is not None:
                waiting[key, None if across_splits else record.split].append(number)
        for number, row in list(self._rows.items()):
            if partners := waiting.get((row_key(row), None if across_splits else row.split)):
                self._record_of[number] = partners.popleft()
                del self._rows[number]
                if name := self._records.pop(self._record_of[number]).name:
                    self._renamed[number] = name, row.path

    def _warn_of_doubtful_rows(self) -> None:
        """Warns of rows such as `a.jpg` that count as new, beside a record `a` without a row."""
        unpaired = {(_composed(one.name), one.split) for one in self._records.values() if one.name}
        names = [
            row.name
            for row in self._rows.values()
            if (_composed(without_extension(row.name)), row.split) in unpaired
        ]
        if names:
            log.warning(
                f"Taken as new: {listed(names, 3)}. {self._index.base_dataset.shown} has such "
                "names without the extension, but for other images."
            )

    def _rename_rows(self) -> None:
        if not self._renamed:
            return
        first = min(self._renamed)
        (own_name,) = self._listing.partitions.take([first]).filenames
        stored_name, _ = self._renamed[first]
        example = f"{quoted(own_name)} is {quoted(stored_name)}"
        if _composed(own_name) == _composed(stored_name):
            example = f"{quoted(own_name)} has another Unicode form"
        log.info(
            f"The dataset spells the names of {counted(len(self._renamed), 'row')} differently, "
            f"and keeps its spelling: {example} there."
        )
        rows = np.flatnonzero(np.isin(self._first_row, list(self._renamed))).tolist()
        self._listing.partitions.rename({row: self._renamed[self._first_row[row]] for row in rows})


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)
