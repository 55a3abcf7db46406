"""Recognizes moved and renamed files: pairs rows with records by their images' content."""

from collections.abc import Iterator

import numpy as np

from beam_pipeline.core.errors import DatasetError, UsageError
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.core.system.resources import usable_cores
from beam_pipeline.dataset.files import records_of
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.encode.fetch import FetchedRow
from beam_pipeline.encode.row_digests import labels_digest
from beam_pipeline.plan.fetching import fetched_rows
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.update.name_matching import NO_MATCH, Keys, pair_keys
from beam_pipeline.plan.update.record_comparison import stored_image_digest
from beam_pipeline.plan.update.record_index import RecordIndex
from beam_pipeline.records.digests import file_digest
from beam_pipeline.sources.listing.listing import Listing

_UNKNOWN = 0  # in place of a digest


def match_by_content(
    listing: Listing, index: RecordIndex, rows: RowNumbers, records: RowNumbers, encoder: Encoder
) -> RowNumbers:
    """Returns, for each of the ascending `rows`, that of `records` with its image, or NO_MATCH.

    Where the ledger lacks a record's digests, the rows are encoded, and the stored images compared.
    So they are with a user's `decode`, whose result may depend on a file's name.
    """
    matches = np.full(len(rows), NO_MATCH)
    stored = index.row_digests[records]
    has_digests = (stored["image"] != _UNKNOWN) & (encoder.decode is None)

    def pair(positions: RowNumbers, keys: Keys, candidates: RowNumbers, their_keys: Keys) -> None:
        is_open = matches[positions] == NO_MATCH
        is_free = ~np.isin(candidates, matches)
        found = pair_keys(keys[is_open], their_keys[is_free])
        is_found = found != NO_MATCH
        matches[positions[is_open][is_found]] = candidates[is_free][found[is_found]]

    if len(rows) and has_digests.any():
        images, labels = _file_and_label_digests(listing, rows)
        readable = np.flatnonzero(images != _UNKNOWN)
        images, labels = images[readable], labels[readable]
        candidates, stored = records[has_digests], stored[has_digests]
        # Among identical images, a row gets the record that has its labels too.
        pair(readable, images ^ labels, candidates, stored["image"] ^ stored["labels"])
        pair(readable, images, candidates, stored["image"])

    left = np.flatnonzero(matches == NO_MATCH)
    if len(left) and not has_digests.all():
        images = _encoded_image_digests(listing, index, rows[left], encoder)
        is_valid, candidates = images != _UNKNOWN, records[~has_digests]
        their_images = np.fromiter(_stored_image_digests(index, candidates), np.uint64)
        pair(left[is_valid], images[is_valid], candidates, their_images)
    return matches


def _file_and_label_digests(listing: Listing, rows: RowNumbers) -> tuple[Keys, Keys]:
    images, labels = [], []
    for row, files, rejection, _ in fetched_rows(listing, rows):
        images.append(_UNKNOWN if rejection else file_digest(files[0].data))
        labels.append(labels_digest(row.label, row.annotations))
    return np.array(images, np.uint64), np.array(labels, np.uint64)


def _encoded_image_digests(
    listing: Listing, index: RecordIndex, rows: RowNumbers, encoder: Encoder
) -> Keys:
    """Returns a digest of the image that each row's record would hold."""
    manifest = index.base_dataset.manifest

    def digest(fetched: FetchedRow) -> int:
        record = next(iter(encoder.encode_one(fetched)[0]), None)
        return _UNKNOWN if record is None else stored_image_digest(record, manifest)

    return np.fromiter(ordered_map(digest, fetched_rows(listing, rows), usable_cores()), np.uint64)


def _stored_image_digests(index: RecordIndex, records: RowNumbers) -> Iterator[int]:
    """Yields a digest of the image in each of the ascending `records`."""
    dataset, shard_numbers = index.base_dataset, index.shard_of(records)
    for number in np.unique(shard_numbers).tolist():
        wanted = set((records[shard_numbers == number] - index.shard_starts[number]).tolist())
        stored = records_of(dataset.folder, dataset.manifest, index.shards[number])
        try:
            for position, record in enumerate(stored):
                if position in wanted:
                    yield stored_image_digest(record, dataset.manifest)
        except DatasetError as error:
            raise UsageError(f"{str(error).rstrip('.')}. Add --repair.") from None
