"""Encodes the rows that an earlier job rejected, to see whether they have been repaired."""

from typing import NamedTuple

import numpy as np

from beam_pipeline.core.regions import region_text
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.fields.regions import region_of
from beam_pipeline.plan.exclusions import Digests
from beam_pipeline.plan.fetching import fetched_rows
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.update.base_dataset import BaseDataset
from beam_pipeline.plan.update.name_matching import NO_MATCH, pair_keys
from beam_pipeline.records.digests import name_digests
from beam_pipeline.sources.listing.listing import Listing


class Retried(NamedTuple):
    """What became of the rows that a dataset lists as rejected."""

    repaired_ids: list[int]  # under which it lists those that now give a record
    still_rejected: list[int]  # rows of the source
    still_filtered: list[int]  # those of them that a transform filters out, which is no fault


def retry_rejected_rows(
    listing: Listing, rows: RowNumbers, dataset: BaseDataset, names: Digests, encoder: Encoder
) -> Retried:
    """Tries those of the rising `rows` that have one of the `names` of the rejected rows."""
    row_names = name_digests(listing.partitions.take(rows.tolist()).filenames)
    if listing.has_regions:
        return _retry_regions(listing, rows[np.isin(row_names, names)], dataset, encoder)
    matches = pair_keys(row_names, names)
    was_rejected = matches != NO_MATCH
    files = fetched_rows(listing, rows[was_rejected])
    retried = Retried([], [], [])
    for fetched, position in zip(files, matches[was_rejected].tolist(), strict=True):
        _, tally = encoder.encode_one(fetched)
        if tally.records:
            retried.repaired_ids.append(dataset.rejected_rows[position]["id"])
        else:
            retried.still_rejected.append(fetched.row.id)
            retried.still_filtered.extend([fetched.row.id] * tally.filtered)
    return retried


def _retry_regions(
    listing: Listing, rows: RowNumbers, dataset: BaseDataset, encoder: Encoder
) -> Retried:
    """Tries rows that are tiles or crops.

    An image stays listed as rejected while any of its regions is, even if those have changed.
    """
    retried = Retried([], [], [])
    passing: dict[str, set[str]] = {}  # by each image's name, the regions that give a record
    failing = set()
    for fetched in fetched_rows(listing, rows):
        row = fetched.row
        _, tally = encoder.encode_one(fetched)
        if tally.records:
            region = region_text(region_of(row.annotations) or ())
            passing.setdefault(row.filename, set()).add(region)
        else:
            failing.add(row.filename)
            retried.still_rejected.append(row.id)
            retried.still_filtered.extend([row.id] * tally.filtered)

    repaired, staying = [], set()
    for entry in dataset.rejected_rows:
        name = entry["filename"]
        if name not in passing:
            continue
        if name not in failing or passing[name].issuperset(entry.get("regions", [""])):
            repaired.append(entry)
        else:
            staying.add(name)
    unlisted = failing - staying
    retried.repaired_ids.extend(
        entry["id"] for entry in repaired if entry["filename"] not in unlisted
    )
    return retried
