"""A dataset that grows: what it holds before, and its manifest after."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from beam_pipeline.core import names
from beam_pipeline.core.errors import DatasetError, JobError
from beam_pipeline.core.manifest import (
    Manifest,
    Shard,
    Split,
    all_shards,
    dump_manifest,
    parse_manifest,
    version_for,
)
from beam_pipeline.core.parallel import ordered_map, usable_cores
from beam_pipeline.encode.tally import Tally
from beam_pipeline.output.integrity import checksum_of, is_intact
from beam_pipeline.output.ownership import Previous, find_previous
from beam_pipeline.output.receipts import Receipt, is_rejected_row
from beam_pipeline.output.summary import Described, counted_up, with_files
from beam_pipeline.output.workspace import Workspace
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.spec import JobSpec
from beam_pipeline.plan.update.base_dataset import BaseDataset

_NAMES = ("classes", "box_classes", "mask_classes")


def find_base_dataset(work: Workspace, config: Config) -> BaseDataset | None:
    """The dataset to add to. One that has grown cannot be planned anew from a source."""
    if config.overwrite:
        return None
    try:
        previous = find_previous(work)
    except DatasetError:
        return None  # which is refused once the source is read
    if (manifest := _manifest(previous)) is None or not (config.append or manifest.appends):
        return None
    has_index = bool(manifest.settings.get("index"))

    def is_sound(shard: Shard) -> bool:
        index = work.final(names.index_name(shard.file)) if has_index else None
        return is_intact(shard, work.final(shard.file), index, config.repair)

    shards, receipts = all_shards(manifest), _receipts(work, manifest, previous)
    sound = ordered_map(is_sound, shards, max(8, usable_cores()))
    return BaseDataset(
        work.output,
        manifest,
        checksum_of(dump_manifest(manifest)),
        {receipt.shard: receipt.tally.signatures for receipt in receipts},
        {receipt.shard: receipt.tally.rejected for receipt in receipts},
        frozenset(shard.file for shard, ok in zip(shards, sound, strict=True) if not ok),
    )


def _manifest(previous: Previous) -> Manifest | None:
    """A grown dataset's receipts have a copy."""
    if previous.manifest or not (previous.receipts and previous.receipts[0].manifest):
        return previous.manifest
    with suppress(DatasetError):
        return parse_manifest(previous.receipts[0].manifest.encode(), names.RECEIPTS)
    return None


def _receipts(work: Workspace, manifest: Manifest, previous: Previous) -> list[Receipt]:
    """One for each shard. What a lost one said of rejected rows is in rejected.jsonl too."""
    known = {receipt.listed: receipt for receipt in previous.receipts}
    orphans: list[Any] = []
    if any(shard not in known for shard in all_shards(manifest)):
        ids = {row["id"] for receipt in known.values() for row in receipt.tally.rejected}
        with suppress(FileNotFoundError, ValueError, RecursionError):
            rows = map(json.loads, work.store.read(work.final(names.REJECTED)).splitlines())
            orphans = [row for row in rows if is_rejected_row(row) and row["id"] not in ids]
    receipts = []
    for shard in all_shards(manifest):
        if (receipt := known.get(shard)) is None:
            tally, orphans = Tally(shard.num_records, orphans), []
            stored = (None, shard.num_bytes, shard.checksum)
            receipt = Receipt(shard.file, "", 0, shard.num_records, *stored, tally)
        receipts.append(receipt)
    return receipts


def grown(
    work: Workspace, spec: JobSpec, made: Sequence[Receipt]
) -> tuple[Described, list[Receipt]]:
    """With the receipts of all its shards, in order. `made` are those of the job's own."""
    assert spec.growth
    previous = find_previous(work)
    old = _manifest(previous)
    if old is None or checksum_of(dump_manifest(old)) != spec.growth.onto:
        raise JobError("The dataset was changed while this job was adding to it. Run it again.")
    receipts, repaired = {}, set(spec.growth.repaired)
    for receipt in _receipts(work, old, previous):
        rejected = [row for row in receipt.tally.rejected if row["id"] not in repaired]
        receipts[receipt.shard] = replace(receipt, tally=replace(receipt.tally, rejected=rejected))
    new = [receipt for receipt in made if receipt.shard not in receipts]
    for receipt in made:
        rebuilt = receipts.get(receipt.shard, receipt)
        receipts[receipt.shard] = replace(rebuilt, file=receipt.file, offsets=receipt.offsets)
    added, sidecars = counted_up(spec, new)
    manifest = _joined(old, added, spec.growth.is_unlabelled) if new else old
    if not new:  # the source may name classes that no record has
        sidecars = {name: text for name, text in sidecars.items() if added.classes == old.classes}
    ordered = [receipts[shard.file] for shard in all_shards(manifest)]
    where = Counter(row["split"] for receipt in ordered for row in receipt.tally.rejected)
    splits = {n: replace(s, num_rejected=where[n]) for n, s in manifest.splits.items()}
    manifest = replace(manifest, splits=splits, num_rejected=where.total())
    if names.LABEL_MAP in old.files and names.LABEL_MAP not in sidecars:
        with suppress(FileNotFoundError):
            sidecars[names.LABEL_MAP] = work.store.read(work.final(names.LABEL_MAP))
    return with_files(manifest, ordered, sidecars), ordered


def _joined(old: Manifest, added: Manifest, is_unlabelled: bool) -> Manifest:
    features = dict(old.features)
    for key, spec in added.features.items() if added.num_records else ():
        if spec.shape != features[key].shape:  # images of another size
            features[key] = spec.with_sides(None, None)
    splits = dict(old.splits)
    for name, split in added.splits.items():
        split = replace(split, is_unlabelled=is_unlabelled)
        splits[name] = _sum(splits[name], split) if name in splits else split
    longer: dict[str, Any] = {k: max(getattr(old, k), getattr(added, k), key=len) for k in _NAMES}
    return replace(
        old,
        format_version=max(old.format_version, version_for(old.image, is_unlabelled)),
        features=features,
        splits=splits,
        num_repaired=old.num_repaired + added.num_repaired,
        boxes_clipped=old.boxes_clipped + added.boxes_clipped,
        boxes_dropped=old.boxes_dropped + added.boxes_dropped,
        appends=old.appends + 1,
        **longer,
    )


def _sum(old: Split, added: Split) -> Split:
    def total(left: dict[str, int], right: dict[str, int]) -> dict[str, int]:
        return {name: left.get(name, 0) + right.get(name, 0) for name in left | right}

    return replace(
        old,
        num_records=old.num_records + added.num_records,
        num_bytes=old.num_bytes + added.num_bytes,
        label_counts=total(old.label_counts, added.label_counts),
        box_counts=total(old.box_counts, added.box_counts),
        pixel_counts=total(old.pixel_counts, added.pixel_counts),
        shards=(*old.shards, *added.shards),
    )
