"""Finds which classes and groups a dataset's splits hold, so that new rows can be fitted in."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import log
from beam_pipeline.plan.shuffling import RowNumbers, numbers_below
from beam_pipeline.plan.splitting import NO_CLASS, NO_GROUP, ExistingSplits
from beam_pipeline.plan.update.compatibility import is_labelled
from beam_pipeline.plan.update.dataset_diff import DatasetDiff, named_rows
from beam_pipeline.plan.update.record_index import RecordIndex
from beam_pipeline.sources.listing.listing import Listing


def find_existing_splits(listing: Listing, index: RecordIndex, diff: DatasetDiff) -> ExistingSplits:
    """Returns what the dataset's splits hold, and warns if a group is in several already."""
    class_counts = _class_counts(index.base_dataset.manifest, listing.catalog.classes)
    if listing.groups is None:
        return ExistingSplits(class_counts, {})
    rows = diff.known
    groups, records = listing.groups[rows], diff.record_of[rows]
    split_of_group = _split_of_each_group(index, groups, records, is_labelled(listing.catalog))

    splits = (index.splits[code] for code in index.split_codes[records].tolist())
    is_apart_from_group = [
        split_of_group.get(group, split) != split
        for group, split in zip(groups.tolist(), splits, strict=True)
    ]
    if any(is_apart_from_group):
        log.warning(
            f"The dataset has groups in several splits already, such as those of "
            f"{named_rows(listing, rows[is_apart_from_group])}. Only --overwrite can mend that."
        )
    return ExistingSplits(class_counts, split_of_group)


def _class_counts(manifest: Manifest, classes: Sequence[str]) -> dict[str, Counter[int]]:
    """Counts each split's records by their class's position in `classes`."""
    numbers = {name: number for number, name in enumerate(classes)}
    by_split = {}
    for split_name, split in manifest.splits.items():
        counts = Counter(
            {numbers[name]: count for name, count in split.label_counts.items() if name in numbers}
        )
        by_split[split_name] = counts + Counter({NO_CLASS: split.num_records - counts.total()})
    return by_split


def _split_of_each_group(
    index: RecordIndex, groups: RowNumbers, records: RowNumbers, has_labels: bool
) -> dict[int, str]:
    """Returns the split of each group's first record.

    `groups` are those that the source now gives to `records`. They come first, and then those
    that the ledger has for all records. Only splits that could take the source's rows count.
    """
    groups = np.concatenate([groups, index.row_digests["group"]])
    records = np.concatenate([records, numbers_below(len(index))])
    is_eligible = index.is_labelled[records] == has_labels
    distinct, firsts = np.unique(groups[is_eligible], return_index=True)
    codes = index.split_codes[records[is_eligible][firsts]]
    return {
        group: index.splits[code]
        for group, code in zip(distinct.tolist(), codes.tolist(), strict=True)
        if group != NO_GROUP
    }
