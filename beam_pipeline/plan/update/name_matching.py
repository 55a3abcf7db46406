"""Pairs the rows of a source with the records of a dataset, by their file names."""

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.plan.fetching import fetched_rows
from beam_pipeline.plan.shuffling import RowNumbers, numbers_below
from beam_pipeline.plan.update.record_index import RecordIndex
from beam_pipeline.plan.update.spelling_matching import SpellingMatcher
from beam_pipeline.records.digests import file_digest, name_digests, repeated
from beam_pipeline.sources.listing.listing import Listing

NO_MATCH = -1
Keys = NDArray[np.uint64]

_UNREADABLE_IMAGE = 1  # a digest that is not 0, which in the ledger stands for "not known"


def match_rows(
    listing: Listing,
    index: RecordIndex,
    row_splits: RowNumbers,
    record_splits: RowNumbers,
    encoder: Encoder,
    first_row: RowNumbers,
    candidates: RowNumbers,
) -> RowNumbers:
    """Returns each row's record, or NO_MATCH. No record is given to two rows.

    Where a name occurs several times, equal images are paired first, then rows and records with
    equal keys in `row_splits` and `record_splits`, and the rest in the order of their ids.

    A row whose record has another spelling of its name gets that spelling in `listing`, so that
    every later step finds the two alike. `encoder` serves to recognize such a row without a ledger.

    Of an image's tiles or crops, only the row that `first_row` names for them is matched, and only
    to one of the `candidates` among the records.
    """
    firsts = np.flatnonzero(first_row == numbers_below(len(listing)))
    row_names = filename_digests(listing)[firsts]
    by_id = candidates[np.argsort(index.row_digests["id"][candidates], kind="stable")]
    records = index.row_digests[by_id]
    record_names = records["name"]
    matches = np.full(len(row_names), NO_MATCH)  # positions in `records`

    # Digests are combined by XOR, so that one key stands for a name and an image or a split.
    repeated_names = np.concatenate([repeated(row_names), repeated(record_names)])
    ambiguous = np.flatnonzero(np.isin(row_names, np.intersect1d(record_names, repeated_names)))
    if len(ambiguous):
        keys = row_names[ambiguous] ^ _image_digests(listing, firsts[ambiguous])
        matches[ambiguous] = pair_keys(keys, record_names ^ records["image"])
    match_remaining(
        matches,
        row_names ^ row_splits[firsts].astype(np.uint64),
        record_names ^ record_splits[by_id].astype(np.uint64),
    )
    match_remaining(matches, row_names, record_names)
    record_of = np.full(len(listing), NO_MATCH)
    record_of[firsts] = _look_up(by_id, matches)
    rows = firsts[matches == NO_MATCH]
    free_records = np.delete(by_id, matches[matches != NO_MATCH])
    if len(rows) and len(free_records):
        matcher = SpellingMatcher(listing, index, row_splits, record_splits, encoder, first_row)
        for row, record in matcher.match(rows, free_records).items():
            record_of[row] = record
    return record_of


def filename_digests(listing: Listing) -> Keys:
    """Returns the digest of each row's file name, as the ledger has those of the records."""
    return np.concatenate([name_digests(rows.filenames) for rows in listing.partitions])


def is_unmatched(count: int, matches: RowNumbers) -> NDArray[np.bool_]:
    """Returns whether each of `count` records is missing from `matches`."""
    flags = np.ones(count, bool)
    flags[matches[matches != NO_MATCH]] = False
    return flags


def pair_keys(keys: Keys, candidates: Keys) -> RowNumbers:
    """Returns the position of each key among the candidates, or NO_MATCH.

    The nth occurrence of a key is paired with the nth occurrence among the candidates.
    """
    key_order = np.argsort(keys, kind="stable")
    candidate_order = np.argsort(candidates, kind="stable")
    keys, candidates = keys[key_order], candidates[candidate_order]
    occurrence = np.arange(len(keys)) - np.searchsorted(keys, keys)
    positions = np.searchsorted(candidates, keys) + occurrence
    is_found = positions < np.searchsorted(candidates, keys, "right")
    matches = np.full(len(keys), NO_MATCH)
    matches[key_order[is_found]] = candidate_order[positions[is_found]]
    return matches


def _image_digests(listing: Listing, rows: RowNumbers) -> Keys:
    digests = [
        _UNREADABLE_IMAGE if fetched.rejection else file_digest(fetched.files[0].data)
        for fetched in fetched_rows(listing, rows)
    ]
    return np.array(digests, np.uint64)


def match_remaining(matches: RowNumbers, row_keys: Keys, record_keys: Keys) -> None:
    """Pairs the rows and records that have no partner yet, and notes that in `matches`."""
    rows = np.flatnonzero(matches == NO_MATCH)
    is_free = is_unmatched(len(record_keys), matches)
    among_free = pair_keys(row_keys[rows], record_keys[is_free])
    matches[rows] = _look_up(np.flatnonzero(is_free), among_free)


def _look_up(values: RowNumbers, positions: RowNumbers) -> RowNumbers:
    """Returns `values[positions]`, with NO_MATCH wherever the position is NO_MATCH."""
    return np.append(values, NO_MATCH)[positions]  # as an index, -1 picks what was appended
