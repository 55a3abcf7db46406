"""Which row goes to which split, shard and position. A pure function of counts and the seed."""

from itertools import accumulate, pairwise

import numpy as np

from beam_pipeline.plan.shares import apportion
from beam_pipeline.plan.shuffling import RowNumbers, numbers_below, shuffle

_SHARD_BYTES = 150_000_000
_BUSY_SHARDS = 64  # enough to keep a large machine busy
_BUSY_SHARD_ROWS = 500  # with fewer rows than this, a file costs more than its parallelism gives
_MOST_SHARD_ROWS = 200_000  # a worker holds one shard's rows
_STRETCH = 1 << 20  # rows to work on at once, so that no copy of all is needed


def split_in_order(sizes: dict[str, int]) -> dict[str, RowNumbers]:
    rows, bounds = (
        numbers_below(sum(sizes.values())),
        pairwise(accumulate(sizes.values(), initial=0)),
    )
    return {name: rows[start:end] for name, (start, end) in zip(sizes, bounds, strict=True)}


def split_at_random(
    sizes: dict[str, int], strata: RowNumbers | None, seed: int
) -> dict[str, RowNumbers]:
    """Splits of exactly these sizes, each taking its share of every stratum."""
    order = numbers_below(sum(sizes.values()))
    shuffle(order, f"{seed}/split")
    order, left = (order, [len(order)]) if strata is None else pooled(order, strata)
    starts = list(accumulate(left, initial=0))[:-1]
    splits = {}
    for name, size in sizes.items():
        shares = apportion(size, left)
        taken = [order[at : at + share] for at, share in zip(starts, shares, strict=True)]
        splits[name] = np.concatenate(taken)
        starts = [at + share for at, share in zip(starts, shares, strict=True)]
        left = [count - share for count, share in zip(left, shares, strict=True)]
    return splits


def pooled(rows: RowNumbers, strata: RowNumbers) -> tuple[RowNumbers, list[int]]:
    """The rows by stratum, and the size of each. Rows and strata keep the order they come in.

    `strata` has a number from -1 on for each row of the source.
    """
    stretches = [rows[at : at + _STRETCH] for at in range(0, len(rows), _STRETCH)]
    counts, seen = np.zeros(int(strata.max()) + 2, np.int64), []
    for stretch in stretches:
        found, first, more = np.unique(strata[stretch], return_index=True, return_counts=True)
        is_new = counts[found] == 0
        seen += found[is_new][np.argsort(first[is_new])].tolist()
        counts[found] += more
    places, result = np.zeros_like(counts), np.empty_like(rows)
    places[seen] = np.cumsum(counts[seen]) - counts[seen]
    for stretch in stretches:
        order = np.argsort(own := strata[stretch], kind="stable")
        found, first, more = np.unique(own[order], return_index=True, return_counts=True)
        result[np.repeat(places[found] - first, more) + np.arange(len(order))] = stretch[order]
        places[found] += more
    return result, counts[seen].tolist()


def default_shard_count(rows: int, record_bytes: float) -> int:
    by_size = -(-int(rows * record_bytes) // _SHARD_BYTES)
    by_cores = min(_BUSY_SHARDS, rows // _BUSY_SHARD_ROWS)
    return max(by_size, by_cores, -(-rows // _MOST_SHARD_ROWS), 1)


def cut_shards(
    rows: RowNumbers, *, seed: str | None, records_per_shard: int | None = None, num_shards: int = 1
) -> list[RowNumbers]:
    """One split's rows as shards, none of them empty. A seed shuffles them, in place."""
    if seed is not None:
        shuffle(rows, seed)
    if records_per_shard:
        return [rows[i : i + records_per_shard] for i in range(0, len(rows), records_per_shard)]
    count = min(num_shards, len(rows))
    return [rows[i * len(rows) // count : (i + 1) * len(rows) // count] for i in range(count)]
