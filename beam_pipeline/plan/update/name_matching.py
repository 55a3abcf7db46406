"""Tells which rows of a source the dataset has already, by their file names."""

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.plan.fetching import fetched_rows
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.update.record_index import RecordIndex
from beam_pipeline.records.digests import file_digest, name_digests, repeated
from beam_pipeline.sources.listing.listing import Listing

NEW = -1
Keys = NDArray[np.uint64]


def match(
    listing: Listing, holdings: RecordIndex, row_homes: RowNumbers, homes: RowNumbers
) -> RowNumbers:
    """For each row, its record or NEW.

    Among equal names the images decide, then the homes of rows and records, then the order.
    """
    names = np.concatenate([name_digests(rows.filenames) for rows in listing.parts])
    by_id = np.argsort(holdings.row_digests["id"], kind="stable")
    old = holdings.row_digests[by_id]
    found = np.full(len(names), NEW)
    unclear = np.intersect1d(old["name"], np.concatenate([repeated(names), repeated(old["name"])]))
    if len(rows := np.flatnonzero(np.isin(names, unclear))):
        fetched = fetched_rows(listing, rows)
        pictures = [1 if one.rejection else file_digest(one.files[0].data) for one in fetched]
        keys = names[rows] ^ np.array(pictures, np.uint64)
        found[rows] = paired(keys, old["name"] ^ old["picture"])
    at_home = names ^ row_homes.astype(np.uint64), old["name"] ^ homes[by_id].astype(np.uint64)
    for keys, among in (at_home, (names, old["name"])):
        rows, left = np.flatnonzero(found == NEW), np.ones(len(old), bool)
        left[found[found != NEW]] = False
        found[rows] = np.append(np.flatnonzero(left), NEW)[paired(keys[rows], among[left])]
    return np.append(by_id, NEW)[found]


def paired(keys: Keys, among: Keys) -> RowNumbers:
    """For the nth of each key, the position of its nth in `among`, or else NEW."""
    own, other = np.argsort(keys, kind="stable"), np.argsort(among, kind="stable")
    keys, among = keys[own], among[other]
    at = np.searchsorted(among, keys) + np.arange(len(keys)) - np.searchsorted(keys, keys)
    is_found = at < np.searchsorted(among, keys, "right")
    found = np.full(len(keys), NEW)
    found[own[is_found]] = other[at[is_found]]
    return found
