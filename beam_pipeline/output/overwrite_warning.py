"""Says what --overwrite would do to those who have trained on the dataset that is there."""

import json
from contextlib import suppress

import numpy as np

from beam_pipeline.core.errors import DatasetError
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import counted, listed, log
from beam_pipeline.dataset.ledger import StoredLedger, scanned_row_digests
from beam_pipeline.output.summary import outline
from beam_pipeline.plan.planning import Plan
from beam_pipeline.plan.update.name_matching import NEW, Keys, paired
from beam_pipeline.records.digests import digests, name_digests


def warn_of_overwriting(folder: str, old: Manifest, plan: Plan) -> None:
    changes, new = [], outline(plan.spec)
    with suppress(DatasetError):
        if old.splits.keys() != new.splits.keys() or len(new.splits) > 1:
            moved, known = _moved(folder, old, plan)
            changes += [f"{moved:,} of {counted(known, 'known row')} change split"] * bool(moved)
    renumbered = {
        f"{name} ({before.index(name)} to {number})": None
        for key in ("classes", "box_classes", "mask_classes")
        if (before := getattr(old, key)) != getattr(new, key) and (known_names := set(before))
        for number, name in enumerate(getattr(new, key))
        if name in known_names and before[number : number + 1] != (name,)
    }
    changes += [f"these classes change their number: {listed(renumbered, 8)}"] * bool(renumbered)
    if changes:
        log.warning(
            f"With --overwrite, {', and '.join(changes)}. That misleads a model that was trained "
            "on the old dataset. --append adds rows and keeps splits and numbers."
        )


def _moved(folder: str, old: Manifest, plan: Plan) -> tuple[int, int]:
    """And how many rows are in both datasets."""
    ledger, before, after = StoredLedger(folder), [], []
    for split, part in old.splits.items():
        for shard in part.shards:
            row_digests = ledger.row_digests(shard)
            row_digests = (
                scanned_row_digests(folder, old, shard) if row_digests is None else row_digests
            )
            before.append((split, row_digests["name"].copy()))
    for planned in plan.spec.shards:
        after.append(
            (planned.split, name_digests(json.loads(plan.rows(planned.name))["filenames"]))
        )

    def in_both(by_split: bool) -> int:
        def keys(shards: list[tuple[str, Keys]]) -> Keys:
            return np.concatenate([own ^ digests([split * by_split]) for split, own in shards])

        return int(np.count_nonzero(paired(keys(after), keys(before)) != NEW))

    return (known := in_both(False)) - in_both(True), known
