"""Which row goes to which split, shard and position. A pure function of counts and the seed."""

import random
import re
from array import array
from collections import defaultdict
from collections.abc import Hashable, MutableSequence, Sequence
from fractions import Fraction
from itertools import accumulate, pairwise

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.core.names import split_name

_SHARD_BYTES = 150_000_000
_BUSY_SHARDS = 64  # enough to keep a large machine busy
_BUSY_SHARD_ROWS = 500  # with fewer rows than this, a file costs more than its parallelism gives
_MOST_SHARD_ROWS = 200_000  # a worker holds one shard's rows


def shuffle(items: MutableSequence[int], seed: str) -> None:
    """Fisher-Yates on `random()`, the one stream that Python promises never to change."""
    draw = random.Random(seed).random
    for i in range(len(items) - 1, 0, -1):
        j = int(draw() * (i + 1))
        items[i], items[j] = items[j], items[i]


def parse_split_spec(spec: str) -> dict[str, int | Fraction | None]:
    """Each split's size: a count, a share, or None for the rest."""
    sizes: dict[str, int | Fraction | None] = {}
    for part in spec.split(","):
        match = re.fullmatch(r"([^=]+)=\s*(rest|[0-9]+|[0-9]*\.?[0-9]+%)\s*", part)
        if not match:
            raise UsageError(
                f"--split has {quoted(part)}, but each part must be NAME=COUNT, NAME=PERCENT% or "
                "NAME=rest, as in train=80%,test=rest."
            )
        name, size = split_name(match[1], "--split"), match[2]
        if name in sizes:
            raise UsageError(f"--split names {quoted(name)} twice.")
        if size == "rest" and None in sizes.values():
            raise UsageError("--split can give the rest to one split only.")
        if size.endswith("%"):
            sizes[name] = Fraction(size[:-1]) / 100
        else:
            sizes[name] = None if size == "rest" else int(size)
    return sizes


def split_sizes(spec: str, rows: int) -> dict[str, int]:
    parts = parse_split_spec(spec)
    exact = {
        name: size * rows if isinstance(size, Fraction) else Fraction(size or 0)
        for name, size in parts.items()
    }
    left = rows - sum(exact.values())
    rest = next((name for name, size in parts.items() if size is None), None)
    if left < 0 or (left and rest is None):
        cure = "Lower a size." if left < 0 else "Give one split the size 'rest'."
        raise UsageError(
            f"--split {spec} takes {round(rows - left):,} rows, but the source lists {rows:,}. "
            + cure
        )
    if rest:
        exact[rest] = Fraction(left)
    weights = [int(size * 10**9) for size in exact.values()]
    return dict(zip(exact, _apportion(rows, weights), strict=True))


def _apportion(total: int, weights: Sequence[int]) -> list[int]:
    """Whole shares of `total`, by largest remainder."""
    whole = sum(weights) or 1
    shares = [total * weight // whole for weight in weights]
    by_remainder = sorted(range(len(weights)), key=lambda i: -(total * weights[i] % whole))
    for i in by_remainder[: total - sum(shares)]:
        shares[i] += 1
    return shares


def split_in_order(sizes: dict[str, int]) -> dict[str, Sequence[int]]:
    bounds = pairwise(accumulate(sizes.values(), initial=0))
    return {name: range(*bound) for name, bound in zip(sizes, bounds, strict=True)}


def split_at_random(
    sizes: dict[str, int], strata: Sequence[Hashable] | None, seed: int
) -> dict[str, Sequence[int]]:
    """Splits of exactly these sizes, each taking its share of every stratum."""
    order = array("q", range(sum(sizes.values())))
    shuffle(order, f"{seed}/split")
    pools: dict[Hashable, array[int]] = defaultdict(lambda: array("q"))
    for row in order:
        pools[strata[row] if strata else None].append(row)
    splits: dict[str, Sequence[int]] = {}
    for name, size in sizes.items():
        taken = array("q")
        shares = _apportion(size, [len(pool) for pool in pools.values()])
        for pool, share in zip(pools.values(), shares, strict=True):
            taken += pool[:share]
            del pool[:share]
        splits[name] = taken
    return splits


def default_shard_count(rows: int, record_bytes: float) -> int:
    by_size = -(-int(rows * record_bytes) // _SHARD_BYTES)
    by_cores = min(_BUSY_SHARDS, rows // _BUSY_SHARD_ROWS)
    return max(by_size, by_cores, -(-rows // _MOST_SHARD_ROWS), 1)


def cut_shards(
    rows: Sequence[int],
    *,
    seed: str | None,
    records_per_shard: int | None = None,
    num_shards: int = 1,
) -> list[Sequence[int]]:
    """One split's rows as shards, none of them empty. A seed of None keeps their order."""
    if seed is not None:
        rows = array("q", rows)
        shuffle(rows, seed)
    if records_per_shard:
        return [rows[i : i + records_per_shard] for i in range(0, len(rows), records_per_shard)]
    count = min(num_shards, len(rows))
    return [rows[i * len(rows) // count : (i + 1) * len(rows) // count] for i in range(count)]
