"""Finds the rows from which a dataset's damaged or missing shards can be made again."""

from collections.abc import Sequence

import numpy as np

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed
from beam_pipeline.plan.splitting import ShardRows
from beam_pipeline.plan.update.dataset_diff import DatasetDiff
from beam_pipeline.plan.update.name_matching import NO_MATCH
from beam_pipeline.plan.update.record_index import RecordIndex


def plan_damaged_shards(
    diff: DatasetDiff, index: RecordIndex, source_has_labels: bool
) -> tuple[dict[str, ShardRows], list[str]]:
    """Returns the damaged shards that this source can give again, and the names of the others.

    Raises UsageError if some are damaged and the source can give none of them.
    """
    dataset = index.base_dataset
    known = diff.known
    row_of_record = np.full(len(index), NO_MATCH)
    row_of_record[diff.record_of[known]] = known
    splits = dataset.manifest.splits
    split_of = {shard.file: name for name, split in splits.items() for shard in split.shards}

    rebuilt, lost = {}, []
    for number, shard in enumerate(index.shards):
        if shard.file not in dataset.damaged:
            continue
        split = split_of[shard.file]
        split_has_labels = not splits[split].is_unlabelled
        rows = row_of_record[index.records_in(number)]
        if split_has_labels == source_has_labels and NO_MATCH not in rows:
            rebuilt[shard.file] = ShardRows(split, rows, shard.checksum)
        else:
            lost.append(shard.file)
    if lost and not rebuilt:
        raise UsageError(lost_shards_message(lost))
    return rebuilt, lost


def lost_shards_message(shards: Sequence[str]) -> str:
    """Returns the message for damaged shards that this source cannot give again."""
    return (
        f"Damaged or missing: {listed(shards, 3)}. This source lacks their rows, so run the "
        "command that added them, with --repair."
    )
