"""Lists the rows that a job would add to a dataset, update and remove, for --dry-run."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from beam_pipeline.core.messages import printable
from beam_pipeline.core.regions import with_region
from beam_pipeline.dataset.record_names import record_names
from beam_pipeline.fields.catalog import CheckedRow
from beam_pipeline.fields.regions import region_of
from beam_pipeline.plan.planning import Plan

MOST_LISTED = 1000  # of each kind


class _Kind(NamedTuple):
    verb: str
    row_count: int
    rows: Iterator[tuple[str, str]]  # the split and the name of each


def change_lines(output: str, plan: Plan) -> Iterator[str]:
    """Yields a line for each change, with the split and the file name."""
    growth = plan.spec.growth
    assert growth
    kinds = (
        _Kind("add", growth.added, _added(plan)),
        _Kind("update", growth.updated, _updated(output, plan)),
        _Kind("remove", growth.removed, _removed(output, plan)),
    )
    for verb, count, rows in kinds:
        for split, name in islice(rows, MOST_LISTED):
            yield f"{verb:6}  {split}  {printable(name)}"
        if count > MOST_LISTED:
            yield f"{verb:6}  and {count - MOST_LISTED:,} more"


def _added(plan: Plan) -> Iterator[tuple[str, str]]:
    for shard in plan.spec.shards:
        if shard.name not in plan.spec.expected and not shard.is_edited:
            rows = plan.checked_rows(shard.name)
            yield from ((shard.split, _name(row)) for row in rows if not row.problem)


def _updated(output: str, plan: Plan) -> Iterator[tuple[str, str]]:
    for shard in plan.spec.edited_shards:
        old_names = _old_names(output, plan, shard.name, plan.edit(shard.name).replaced)
        for old, row in zip(old_names, plan.checked_rows(shard.name), strict=False):
            yield shard.split, old if old == _name(row) else f"{old} -> {_name(row)}"


def _removed(output: str, plan: Plan) -> Iterator[tuple[str, str]]:
    for shard in plan.spec.edited_shards:
        for name in _old_names(output, plan, shard.name, plan.edit(shard.name).removed):
            yield shard.split, name


def _name(row: CheckedRow) -> str:
    return with_region(row.filename, region_of(row.annotations))


def _old_names(output: str, plan: Plan, shard: str, positions: list[int]) -> list[str]:
    assert plan.spec.growth and plan.spec.growth.base_manifest
    manifest = plan.spec.growth.base_manifest
    return record_names(output, manifest, plan.edit(shard).old, positions[:MOST_LISTED])
