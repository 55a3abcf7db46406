"""Decides which row goes to which split, shard and position, from counts and the seed alone.

A stratum is the rows of one class, as in stratified sampling.
"""

from itertools import accumulate, pairwise

import numpy as np

from beam_pipeline.plan.shares import apportion
from beam_pipeline.plan.shuffling import RowNumbers, numbers_below, shuffle

_SHARD_BYTES = 150_000_000  # by default, a split gets enough shards to keep each to about this
_BUSY_SHARDS = 64  # enough to keep a large machine busy
_BUSY_SHARD_ROWS = 500  # with fewer rows than this, a file costs more than its parallelism gives
_MOST_SHARD_ROWS = 200_000  # a worker holds one shard's rows
_CHUNK_ROWS = 1 << 20  # rows to work on at once, so that no temporary copy of all is needed


def split_in_order(sizes: dict[str, int]) -> dict[str, RowNumbers]:
    """Returns splits of these sizes, each a consecutive run of rows."""
    rows = numbers_below(sum(sizes.values()))
    bounds = pairwise(accumulate(sizes.values(), initial=0))
    return {name: rows[start:end] for name, (start, end) in zip(sizes, bounds, strict=True)}


def split_at_random(
    sizes: dict[str, int], strata: RowNumbers | None, seed: int
) -> dict[str, RowNumbers]:
    """Returns random splits of exactly these sizes, each with its share of every stratum.

    `strata` has each row's class number, or is None if all rows are alike.
    """
    rows = numbers_below(sum(sizes.values()))
    shuffle(rows, f"{seed}/split")
    remaining = [len(rows)]  # how many rows of each stratum no split has taken yet
    if strata is not None:
        rows, remaining = group_by_stratum(rows, strata)
    starts = list(accumulate(remaining, initial=0))[:-1]
    splits = {}
    for name, size in sizes.items():
        shares = apportion(size, remaining)
        ends = [start + share for start, share in zip(starts, shares, strict=True)]
        taken = [rows[start:end] for start, end in zip(starts, ends, strict=True)]
        splits[name] = np.concatenate(taken)
        starts = ends
        remaining = [count - share for count, share in zip(remaining, shares, strict=True)]
    return splits


def group_by_stratum(rows: RowNumbers, strata: RowNumbers) -> tuple[RowNumbers, list[int]]:
    """Returns the rows with each stratum's together, and the size of each stratum.

    The strata, and the rows within each, keep the order in which they come in `rows`.
    `strata` has a number from -1 on for each row of the source.
    """
    # This is a counting sort, a chunk at a time. The stratum -1 indexes an extra, last slot.
    chunks = [rows[start : start + _CHUNK_ROWS] for start in range(0, len(rows), _CHUNK_ROWS)]
    sizes = np.zeros(int(strata.max()) + 2, np.int64)
    seen = []  # the strata, in the order of their first rows
    for chunk in chunks:
        present, firsts, counts = np.unique(strata[chunk], return_index=True, return_counts=True)
        is_new = sizes[present] == 0
        seen += present[is_new][np.argsort(firsts[is_new])].tolist()
        sizes[present] += counts

    next_slot = np.zeros_like(sizes)
    next_slot[seen] = np.cumsum(sizes[seen]) - sizes[seen]
    grouped = np.empty_like(rows)
    for chunk in chunks:
        chunk_strata = strata[chunk]
        order = np.argsort(chunk_strata, kind="stable")
        present, firsts, counts = np.unique(
            chunk_strata[order], return_index=True, return_counts=True
        )
        # A row goes to its stratum's next free slot, plus its rank in the chunk's rows of that
        # stratum. The rank is its position in the sorted chunk, minus that of the stratum's first.
        slots = np.repeat(next_slot[present] - firsts, counts) + np.arange(len(order))
        grouped[slots] = chunk[order]
        next_slot[present] += counts
    return grouped, sizes[seen].tolist()


def default_shard_count(rows: int, record_bytes: float, most_for_speed: int = _BUSY_SHARDS) -> int:
    """Returns how many shards a split gets if no option says.

    `most_for_speed` limits those that are added only to keep more workers busy.
    """
    by_size = _divide_rounding_up(int(rows * record_bytes), _SHARD_BYTES)
    by_cores = min(_BUSY_SHARDS, most_for_speed, rows // _BUSY_SHARD_ROWS)
    by_memory = _divide_rounding_up(rows, _MOST_SHARD_ROWS)
    return max(by_size, by_cores, by_memory, 1)


def cut_shards(
    rows: RowNumbers, *, seed: str | None, records_per_shard: int | None = None, num_shards: int = 1
) -> list[RowNumbers]:
    """Cuts one split's rows into shards, none of them empty. A seed shuffles `rows` in place."""
    if seed is not None:
        shuffle(rows, seed)
    if records_per_shard:
        return [rows[i : i + records_per_shard] for i in range(0, len(rows), records_per_shard)]
    count = min(num_shards, len(rows))
    return [rows[i * len(rows) // count : (i + 1) * len(rows) // count] for i in range(count)]


def _divide_rounding_up(dividend: int, divisor: int) -> int:
    return (dividend + divisor - 1) // divisor
