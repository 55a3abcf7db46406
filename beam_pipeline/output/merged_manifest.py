"""Merges the shards that --append or --sync has written into the manifest of their dataset."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from beam_pipeline.core import names
from beam_pipeline.core.errors import JobError
from beam_pipeline.core.manifest import Manifest, Split, all_shards, version_for
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.output.existing_output import read_existing_output, receipt_for_each_shard
from beam_pipeline.output.integrity import manifest_checksum
from beam_pipeline.output.merged_receipts import merge_receipts
from beam_pipeline.output.metadata import (
    DatasetMetadata,
    build_manifest,
    complete_metadata,
    filtered_counts,
    total_tally,
)
from beam_pipeline.output.receipts import Receipt
from beam_pipeline.output.workspace import STORE_THREADS, Workspace
from beam_pipeline.plan.spec import Growth, JobSpec
from beam_pipeline.plan.update.shard_edits import ShardEdit


def merge_into_dataset(
    work: Workspace, spec: JobSpec, written: Sequence[Receipt]
) -> tuple[DatasetMetadata, list[Receipt]]:
    """Returns the metadata of the updated dataset, and the receipts of all its shards in order.

    `written` are the receipts of the job's own shards: new, edited, and damaged ones made again.
    """
    assert spec.growth
    existing = read_existing_output(work)
    old = existing.manifest_or_copy()
    if old is None or manifest_checksum(old) != spec.growth.onto:
        raise JobError("The dataset was changed while this job was updating it. Run it again.")

    old_receipts = receipt_for_each_shard(work, old, existing.receipts)
    edited = [receipt.shard for receipt in written if spec.by_name[receipt.shard].is_edited]
    edits = dict(zip(edited, ordered_map(work.edit, edited, STORE_THREADS), strict=True))
    receipts = merge_receipts(old_receipts, written, edits, spec.growth.outdated_rejections)
    old_shards = {receipt.shard for receipt in old_receipts}
    new = [receipt for receipt in written if receipt.shard not in old_shards]
    encoded = new + [
        _encoded_part(receipt, edits[receipt.shard])
        for receipt in written
        if receipt.shard in edits
    ]

    added, sidecars = build_manifest(spec, encoded)
    manifest = _merged(old, added, spec.growth) if encoded else old
    if encoded or spec.excluded != old.excluded or spec.growth.outdated_rejections:
        manifest = replace(
            manifest,
            appends=old.appends + 1,
            excluded=spec.excluded,
            filtered=filtered_counts(spec, total_tally(new)),
            next_id=max(old.next_id, spec.growth.next_id),
        )
    manifest = _without_removed_counts(manifest, spec, written)
    if not encoded and added.classes != old.classes:  # the source names classes that no record has
        sidecars = {}
    if names.LABEL_MAP in old.files and names.LABEL_MAP not in sidecars:
        with suppress(FileNotFoundError):
            sidecars[names.LABEL_MAP] = work.store.read(work.final(names.LABEL_MAP))
    ordered = [receipts[shard.file] for shard in all_shards(manifest)]
    manifest = _with_totals(manifest, ordered)
    repaired = len(total_tally(ordered).repaired) - len(total_tally(old_receipts).repaired)
    manifest = replace(manifest, num_repaired=old.num_repaired + repaired)
    return complete_metadata(manifest, ordered, sidecars), ordered


def _encoded_part(receipt: Receipt, edit: ShardEdit) -> Receipt:
    """Returns an edited shard's receipt without the copied records, which it has not counted."""
    # A record does not show whether its boxes were clipped, so such totals cannot be corrected.
    by_class = {key: one for key, one in receipt.tally.counts.items() if isinstance(one, dict)}
    tally = replace(receipt.tally, records=len(edit.replaced), counts=dict(by_class))
    return replace(receipt, tally=tally)


def _without_removed_counts(
    manifest: Manifest, spec: JobSpec, written: Sequence[Receipt]
) -> Manifest:
    """Subtracts what the records that were replaced or removed had counted."""
    splits = dict(manifest.splits)
    for receipt in written:
        name = spec.by_name[receipt.shard].split
        for key, removed in receipt.tally.removed.items():
            counts = dict(getattr(splits[name], key))
            for label in counts.keys() & removed.keys():
                counts[label] -= removed[label]
                # As after a first conversion, only attributes are listed with a count of 0.
                if not counts[label] and label not in manifest.attributes:
                    del counts[label]
            changes: dict[str, Any] = {key: counts}
            splits[name] = replace(splits[name], **changes)
    return replace(manifest, splits=splits)


def _with_totals(manifest: Manifest, receipts: Sequence[Receipt]) -> Manifest:
    """Takes the shards, their sums and the numbers of rejected rows from the receipts."""
    listed = {receipt.shard: receipt.listed for receipt in receipts}
    rejected = Counter(row["split"] for row in total_tally(receipts).rejections())
    splits = {}
    for name, split in manifest.splits.items():
        shards = tuple(listed[shard.file] for shard in split.shards)
        splits[name] = replace(
            split,
            num_records=sum(shard.num_records for shard in shards),
            num_bytes=sum(shard.num_bytes for shard in shards),
            num_rejected=rejected[name],
            shards=shards,
        )
    return replace(manifest, splits=splits, num_rejected=rejected.total())


def _merged(old: Manifest, added: Manifest, growth: Growth) -> Manifest:
    """Returns the manifest of both together, but for what `_with_totals` gives."""
    features = dict(old.features)
    if added.num_records:
        for key, spec in added.features.items():
            if spec.shape != features[key].shape:  # the new images have another size
                features[key] = spec.with_sides(None, None)
    splits = dict(old.splits)
    for name, split in added.splits.items():
        if name in splits:
            splits[name] = _merged_split(splits[name], split)
        else:
            splits[name] = replace(split, is_unlabelled=growth.is_unlabelled)
    for name in growth.labelled_splits:
        splits[name] = replace(splits[name], is_unlabelled=False)
    has_unlabelled = any(split.is_unlabelled for split in splits.values())
    return replace(
        old,
        format_version=max(old.format_version, version_for(old.image, has_unlabelled)),
        features=features,
        splits=splits,
        # New classes come after the old ones, so the longer list holds the shorter.
        classes=max(old.classes, added.classes, key=len),
        box_classes=max(old.box_classes, added.box_classes, key=len),
        mask_classes=max(old.mask_classes, added.mask_classes, key=len),
        source_options=old.source_options or added.source_options,
        flip_idx=old.flip_idx or added.flip_idx,
        has_regions=old.has_regions or added.has_regions,
        boxes_clipped=old.boxes_clipped + added.boxes_clipped,
        boxes_dropped=old.boxes_dropped + added.boxes_dropped,
    )


def _merged_split(old: Split, added: Split) -> Split:
    known = {shard.file for shard in old.shards}
    return replace(
        old,
        label_counts=_sum_by_name(old.label_counts, added.label_counts),
        box_counts=_sum_by_name(old.box_counts, added.box_counts),
        pixel_counts=_sum_by_name(old.pixel_counts, added.pixel_counts),
        shards=(*old.shards, *(shard for shard in added.shards if shard.file not in known)),
    )


def _sum_by_name(left: dict[str, int], right: dict[str, int]) -> dict[str, int]:
    return {name: left.get(name, 0) + right.get(name, 0) for name in left | right}
