"""Finds the dataset in an output folder that a job is to add to."""

from beam_pipeline.core import names
from beam_pipeline.core.errors import DatasetError
from beam_pipeline.core.manifest import Manifest, Shard, all_shards
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.core.system.resources import usable_cores
from beam_pipeline.output.existing_output import read_existing_output, receipt_for_each_shard
from beam_pipeline.output.integrity import is_intact, manifest_checksum
from beam_pipeline.output.workspace import Workspace
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.update.base_dataset import BaseDataset


def find_base_dataset(work: Workspace, config: Config) -> BaseDataset | None:
    """Returns the dataset to add to, or None if the job is to be planned from its source alone.

    A dataset that has grown is returned even without --append, since no source gives its plan.
    """
    if config.overwrite:
        return None
    try:
        existing = read_existing_output(work)
    except DatasetError:
        return None  # the job is refused later, once the source is read
    manifest = existing.manifest_or_copy()
    if manifest is None or not (config.updates or manifest.appends):
        return None
    receipts = receipt_for_each_shard(work, manifest, existing.receipts)
    return BaseDataset(
        folder=work.output,
        manifest=manifest,
        checksum=manifest_checksum(manifest),
        signatures={receipt.shard: receipt.tally.signatures for receipt in receipts},
        rejected_rows=[row for receipt in receipts for row in receipt.tally.rejected],
        # Without a manifest, a stopped --sync may have left an old shard of the right size.
        damaged=_damaged_shards(work, manifest, read=config.repair or existing.manifest is None),
    )


def _damaged_shards(work: Workspace, manifest: Manifest, read: bool) -> frozenset[str]:
    """Returns the shards that are missing or have another size, or with `read` other bytes."""
    has_index = bool(manifest.settings.get("index"))

    def is_damaged(shard: Shard) -> bool:
        index = work.final(names.index_name(shard.file)) if has_index else None
        return not is_intact(shard, work.final(shard.file), index, read)

    shards = all_shards(manifest)
    verdicts = ordered_map(is_damaged, shards, max(8, usable_cores()))
    return frozenset(shard.file for shard, damaged in zip(shards, verdicts, strict=True) if damaged)
