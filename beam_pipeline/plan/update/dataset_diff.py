"""Compares a source with a dataset: which rows are the same, new or changed, and which are gone.

A row is its position in the source's `Listing`, and a record its position in the `RecordIndex`.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.messages import listed
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.fields.filtering import NO_BOX, OTHER_CLASSES
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.splitting import listed_splits
from beam_pipeline.plan.update.changed_rows import compare_rows
from beam_pipeline.plan.update.compatibility import is_labelled
from beam_pipeline.plan.update.image_pairing import ImagePairing
from beam_pipeline.plan.update.moved_files import match_by_content
from beam_pipeline.plan.update.name_matching import NO_MATCH, is_unmatched, match_rows
from beam_pipeline.plan.update.record_comparison import Change
from beam_pipeline.plan.update.record_index import RecordIndex
from beam_pipeline.sources.listing.listing import Listing

_NAMED_ROWS = 3


@dataclass(frozen=True)
class DatasetDiff:
    """How a source differs from a dataset. It holds facts only: the caller decides what to do.

    Each row is in exactly one of `same`, `new` and `changed`. All sets are in ascending order.
    """

    same: RowNumbers  # rows whose record is still right, as far as can be known
    new: RowNumbers  # rows that have no record
    changed: RowNumbers  # rows whose image or labels are not those of their record
    gone: RowNumbers  # records that have no row, or whose row fails --where
    # Records that their image's rows no longer give: a tile, a crop, or one of another class.
    superseded: RowNumbers
    filtered_out: RowNumbers  # the rows that fail --where, and whose image has a record
    record_of: RowNumbers  # for each row, its record or NO_MATCH
    record_of_image: RowNumbers  # for each row, any record of its image, or NO_MATCH
    changed_images: RowNumbers  # those of `changed` that have another image, not just other labels
    unreadable: RowNumbers  # those of `same` whose files cannot be read now
    other_ids: RowNumbers  # those of `same` to which the source now gives another id of its own
    renamed: RowNumbers  # those of `changed` that were paired by content, and not by name
    in_other_split: RowNumbers  # rows that the source lists under another split than their record's
    signatures: NDArray[np.uint64]  # for each row, that of its files if they were found unchanged

    @property
    def known(self) -> RowNumbers:
        """The rows that have a record: `same` and `changed` together."""
        return np.flatnonzero(self.record_of != NO_MATCH)


def diff_dataset(
    listing: Listing,
    index: RecordIndex,
    encoder: Encoder,
    compare_splits: bool,
    finds_moves: bool = False,
) -> DatasetDiff:
    """Compares a source's rows with a dataset's records, reading as few images as it can.

    Args:
        listing: The source's rows.
        index: The dataset's records. Where its ledger lacks a record's digests and the record
            proves unchanged, the index learns them.
        encoder: Makes records as the dataset's were made, to compare those that lack digests.
        compare_splits: Whether the splits that the source names count. They do not if it names
            none, or if --split or --folds replaces them.
        finds_moves: Whether a row whose name has no record with its image is paired by content.
    """
    has_labels = is_labelled(listing.catalog)
    row_splits, record_splits = _split_keys(listing, index, compare_splits)
    pairing = ImagePairing(listing, index)
    first_row = pairing.first_row
    # For the row that stands for each image, this has the record that stands for its match.
    matches = match_rows(
        listing, index, row_splits, record_splits, encoder, first_row, pairing.records
    )
    record_of = pairing.pair(matches)

    rows = np.flatnonzero(record_of != NO_MATCH)
    changes, signatures = np.zeros(len(listing), np.uint8), np.zeros(len(listing), np.uint64)
    changes[rows], signatures[rows] = compare_rows(listing, index, rows, record_of[rows], encoder)
    changes[np.intersect1d(listing.unreadable, rows)] = Change.UNREADABLE
    signatures[(changes != Change.NONE) & (changes != Change.SOURCE_ID)] = 0

    # Another split may well have another image of the same name, as Kaggle's test sets do.
    images = np.flatnonzero(matches != NO_MATCH)
    may_differ = listing.is_filtered
    may_differ[first_row[np.isin(changes, (Change.IMAGE, Change.UNREADABLE))]] = True
    is_in_other_split = row_splits[images] != record_splits[matches[images]]
    matches_by_name = matches.copy()
    matches[images[is_in_other_split & may_differ[images]]] = NO_MATCH
    moved: RowNumbers = rows[:0]
    if finds_moves:
        moved = _match_moved_files(listing, index, encoder, pairing, matches, changes)
    is_rematched = (matches != matches_by_name)[first_row] | np.isin(first_row, moved)
    if is_rematched.any():
        record_of = pairing.pair(matches)
        changes[is_rematched] = Change.NONE
    renamed = np.flatnonzero(np.isin(first_row, moved) & (record_of != NO_MATCH))
    changes[renamed] = Change.LABELS
    superseded, filtered_out = _without_a_row(listing, index, pairing, matches, record_of)

    rows = np.flatnonzero(record_of != NO_MATCH)
    records = record_of[rows]
    record_has_labels = index.is_labelled[records]
    if not has_labels:  # then the source says nothing against a record's labels
        changes[rows[record_has_labels]] = Change.NONE
    is_changed = np.isin(changes[rows], (Change.IMAGE, Change.LABELS))
    # The keys' lowest bit only says who has labels.
    in_other_split = row_splits[rows] >> 1 != record_splits[records] >> 1
    return DatasetDiff(
        same=rows[~is_changed],
        new=np.flatnonzero(record_of == NO_MATCH),
        changed=rows[is_changed],
        gone=_gone(pairing, matches, filtered_out),
        superseded=superseded,
        filtered_out=filtered_out,
        record_of=record_of,
        record_of_image=matches[first_row],
        changed_images=np.flatnonzero(changes == Change.IMAGE),
        unreadable=np.flatnonzero(changes == Change.UNREADABLE),
        other_ids=np.flatnonzero(changes == Change.SOURCE_ID),
        renamed=renamed,
        in_other_split=rows[in_other_split & (has_labels | ~record_has_labels)],
        signatures=signatures,
    )


def _match_moved_files(
    listing: Listing,
    index: RecordIndex,
    encoder: Encoder,
    pairing: ImagePairing,
    matches: RowNumbers,
    changes: NDArray[np.uint8],
) -> RowNumbers:
    """Gives rows the records that have their images, in `matches`. Returns those rows.

    An image keeps its record, and so its split, even if another file has taken over its name.
    """
    has_other_image = np.zeros(len(listing), bool)
    has_other_image[pairing.first_row[changes == Change.IMAGE]] = True
    has_other_image &= matches != NO_MATCH
    rows = pairing.rows
    rows = rows[(matches[rows] == NO_MATCH) | has_other_image[rows]]
    is_free = is_unmatched(len(index), matches)
    is_free[matches[has_other_image]] = True
    records = pairing.records[is_free[pairing.records]]
    if not is_labelled(listing.catalog):  # its rows would wipe out the records' labels
        records = records[~index.is_labelled[records]]
    found = match_by_content(listing, index, rows, records, encoder)
    moved, taken = rows[found != NO_MATCH], found[found != NO_MATCH]
    matches[rows[np.isin(matches[rows], taken)]] = NO_MATCH
    matches[moved] = taken
    return moved


def _without_a_row(
    listing: Listing,
    index: RecordIndex,
    pairing: ImagePairing,
    matches: RowNumbers,
    record_of: RowNumbers,
) -> tuple[RowNumbers, RowNumbers]:
    """Returns the `superseded` and the `filtered_out` of a DatasetDiff."""
    images = np.flatnonzero(matches != NO_MATCH)
    fails_where = np.zeros(len(listing), bool)
    for cause, rows in listing.filtered.items():
        fails_where[rows] = cause not in (OTHER_CLASSES, NO_BOX)
    # An image that fails --where, or cannot be read, says nothing of what its records should be.
    speaking = np.setdiff1d(images[~fails_where[images]], listing.unreadable, assume_unique=True)
    is_superseded = ~is_unmatched(len(index), matches[speaking])[pairing.first_record]
    is_superseded &= is_unmatched(len(index), record_of)
    if not is_labelled(listing.catalog):
        is_superseded &= ~index.is_labelled
    return np.flatnonzero(is_superseded), images[fails_where[images]]


def _gone(pairing: ImagePairing, matches: RowNumbers, filtered_out: RowNumbers) -> RowNumbers:
    is_gone = is_unmatched(len(pairing.first_record), matches)
    is_gone[matches[filtered_out]] = True
    return np.flatnonzero(is_gone[pairing.first_record])


def named_rows(listing: Listing, rows: RowNumbers) -> str:
    """Returns the file names of the first few rows, and the number of others, for a message."""
    rows = listing.one_row_of_each_image(rows)
    filenames = listing.partitions.take(rows[:_NAMED_ROWS].tolist()).filenames
    placeholders = [""] * (len(rows) - len(filenames))  # which `listed` only counts
    return listed([*filenames, *placeholders], _NAMED_ROWS)


def _split_keys(
    listing: Listing, index: RecordIndex, compare_splits: bool
) -> tuple[RowNumbers, RowNumbers]:
    """Returns a key for each row and for each record, equal where they belong in the same split.

    The lowest bit says whether it has labels, since no split mixes rows with and without them.
    With `compare_splits`, the higher bits are the split's position among the dataset's splits.
    """
    row_codes = np.zeros(len(listing), np.int64)
    record_codes: RowNumbers = np.zeros(len(index), np.int32)
    if compare_splits:
        record_codes = index.split_codes
        for name, rows in listed_splits(listing).items():
            is_in_dataset = name in index.splits
            row_codes[rows] = index.splits.index(name) if is_in_dataset else len(index.splits)
    return row_codes << 1 | is_labelled(listing.catalog), record_codes << 1 | index.is_labelled
