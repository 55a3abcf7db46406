"""Warns if --overwrite would move rows to other splits, or give classes other numbers."""

import json
from contextlib import suppress

import numpy as np

from beam_pipeline.core.errors import DatasetError
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import counted, listed, log
from beam_pipeline.dataset.ledger import StoredLedger, scanned_row_digests
from beam_pipeline.output.metadata import planned_manifest
from beam_pipeline.plan.planning import Plan
from beam_pipeline.plan.update.name_matching import NO_MATCH, Keys, pair_keys
from beam_pipeline.records.digests import digests, name_digests

_NamesByShard = list[tuple[str, Keys]]  # each shard's split, and the digests of its file names


def warn_of_overwriting(folder: str, old: Manifest, plan: Plan) -> None:
    """Warns of what replacing the dataset `old` would change for a model trained on it."""
    new = planned_manifest(plan.spec)
    changes = []
    if old.splits.keys() != new.splits.keys() or len(new.splits) > 1:
        with suppress(DatasetError):
            moved, known = _count_moved_rows(folder, old, plan)
            if moved:
                changes.append(f"{moved:,} of {counted(known, 'known row')} change split")
    if renumbered := _renumbered_classes(old, new):
        changes.append(f"these classes change their number: {listed(renumbered, 8)}")
    if changes:
        log.warning(
            f"With --overwrite, {', and '.join(changes)}. That misleads a model that was trained "
            "on the old dataset. In its place, --sync adds and updates rows, and keeps splits and "
            "numbers. With --delete it also removes rows, and --append only adds them."
        )
    if old.excluded and not new.excluded:
        log.warning(
            f"The old dataset excludes {counted(len(old.excluded), 'name')}, and --overwrite "
            "forgets those. If the source still lists them, they come back without --exclude."
        )


def _renumbered_classes(old: Manifest, new: Manifest) -> list[str]:
    """Returns a text such as "cat (0 to 1)" for each class that would get another number."""
    texts = []
    for before, after in (
        (old.classes, new.classes),
        (old.box_classes, new.box_classes),
        (old.mask_classes, new.mask_classes),
    ):
        old_names = set(before)
        for number, name in enumerate(after):
            keeps_number = number < len(before) and before[number] == name
            if name in old_names and not keeps_number:
                texts.append(f"{name} ({before.index(name)} to {number})")
    return list(dict.fromkeys(texts))


def _count_moved_rows(folder: str, old: Manifest, plan: Plan) -> tuple[int, int]:
    """Returns how many rows would change split, and how many both datasets have."""
    before, after = _stored_names(folder, old), _planned_names(plan)
    in_both = _count_pairs(_name_keys(after), _name_keys(before))
    in_same_split = _count_pairs(_name_and_split_keys(after), _name_and_split_keys(before))
    return in_both - in_same_split, in_both


def _stored_names(folder: str, manifest: Manifest) -> _NamesByShard:
    ledger = StoredLedger(folder)
    shards = []
    for name, split in manifest.splits.items():
        for shard in split.shards:
            row_digests = ledger.row_digests(shard)
            if row_digests is None:
                row_digests = scanned_row_digests(folder, manifest, shard)
            shards.append((name, row_digests["name"].copy()))
    return shards


def _planned_names(plan: Plan) -> _NamesByShard:
    shards = []
    for shard in plan.spec.shards:
        filenames = json.loads(plan.rows(shard.name))["filenames"]
        shards.append((shard.split, name_digests(filenames)))
    return shards


def _name_keys(shards: _NamesByShard) -> Keys:
    return np.concatenate([names for _, names in shards])


def _name_and_split_keys(shards: _NamesByShard) -> Keys:
    return np.concatenate([names ^ digests([split]) for split, names in shards])


def _count_pairs(keys: Keys, candidates: Keys) -> int:
    return int(np.count_nonzero(pair_keys(keys, candidates) != NO_MATCH))
