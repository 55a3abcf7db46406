"""Merges the shards that --append has written into the manifest of the dataset that they join."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from beam_pipeline.core import names
from beam_pipeline.core.errors import JobError
from beam_pipeline.core.manifest import Manifest, Split, all_shards, version_for
from beam_pipeline.output.existing_output import read_existing_output, receipt_for_each_shard
from beam_pipeline.output.integrity import manifest_checksum
from beam_pipeline.output.metadata import DatasetMetadata, build_manifest, complete_metadata
from beam_pipeline.output.receipts import Receipt
from beam_pipeline.output.workspace import Workspace
from beam_pipeline.plan.spec import JobSpec


def merge_into_dataset(
    work: Workspace, spec: JobSpec, written: Sequence[Receipt]
) -> tuple[DatasetMetadata, list[Receipt]]:
    """Returns the metadata of the grown dataset, and the receipts of all its shards in order.

    `written` are the receipts of the job's own shards: new ones, and damaged ones made again.
    """
    assert spec.growth
    existing = read_existing_output(work)
    old = existing.manifest_or_copy()
    if old is None or manifest_checksum(old) != spec.growth.onto:
        raise JobError("The dataset was changed while this job was adding to it. Run it again.")

    repaired_ids = set(spec.growth.repaired)
    receipts = {
        receipt.shard: _without_rejected(receipt, repaired_ids)
        for receipt in receipt_for_each_shard(work, old, existing.receipts)
    }
    new = [receipt for receipt in written if receipt.shard not in receipts]
    for receipt in written:
        # A shard that was made again keeps its old receipt, which only learns where the file waits.
        original = receipts.get(receipt.shard, receipt)
        receipts[receipt.shard] = replace(original, file=receipt.file, offsets=receipt.offsets)

    added, sidecars = build_manifest(spec, new)
    manifest = _merged(old, added, spec.growth.is_unlabelled) if new else old
    if not new and added.classes != old.classes:  # the source names classes that no record has
        sidecars = {}
    if names.LABEL_MAP in old.files and names.LABEL_MAP not in sidecars:
        with suppress(FileNotFoundError):
            sidecars[names.LABEL_MAP] = work.store.read(work.final(names.LABEL_MAP))
    ordered = [receipts[shard.file] for shard in all_shards(manifest)]
    manifest = _with_rejected_counts(manifest, ordered)
    return complete_metadata(manifest, ordered, sidecars), ordered


def _without_rejected(receipt: Receipt, ids: set[int]) -> Receipt:
    rejected = [row for row in receipt.tally.rejected if row["id"] not in ids]
    return replace(receipt, tally=replace(receipt.tally, rejected=rejected))


def _with_rejected_counts(manifest: Manifest, receipts: Sequence[Receipt]) -> Manifest:
    counts = Counter(row["split"] for receipt in receipts for row in receipt.tally.rejected)
    splits = {
        name: replace(split, num_rejected=counts[name]) for name, split in manifest.splits.items()
    }
    return replace(manifest, splits=splits, num_rejected=counts.total())


def _merged(old: Manifest, added: Manifest, is_unlabelled: bool) -> Manifest:
    """Returns the manifest of both together. `is_unlabelled` applies to the added records."""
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
            splits[name] = replace(split, is_unlabelled=is_unlabelled)
    return replace(
        old,
        format_version=max(old.format_version, version_for(old.image, is_unlabelled)),
        features=features,
        splits=splits,
        # New classes come after the old ones, so the longer list holds the shorter.
        classes=max(old.classes, added.classes, key=len),
        box_classes=max(old.box_classes, added.box_classes, key=len),
        mask_classes=max(old.mask_classes, added.mask_classes, key=len),
        source_options=old.source_options or added.source_options,
        flip_idx=old.flip_idx or added.flip_idx,
        num_repaired=old.num_repaired + added.num_repaired,
        boxes_clipped=old.boxes_clipped + added.boxes_clipped,
        boxes_dropped=old.boxes_dropped + added.boxes_dropped,
        appends=old.appends + 1,
    )


def _merged_split(old: Split, added: Split) -> Split:
    return replace(
        old,
        num_records=old.num_records + added.num_records,
        num_bytes=old.num_bytes + added.num_bytes,
        label_counts=_sum_by_name(old.label_counts, added.label_counts),
        box_counts=_sum_by_name(old.box_counts, added.box_counts),
        pixel_counts=_sum_by_name(old.pixel_counts, added.pixel_counts),
        shards=(*old.shards, *added.shards),
    )


def _sum_by_name(left: dict[str, int], right: dict[str, int]) -> dict[str, int]:
    return {name: left.get(name, 0) + right.get(name, 0) for name in left | right}
