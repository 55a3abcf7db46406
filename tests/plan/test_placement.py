import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline import UsageError
from beam_pipeline.plan import placement as plan
from beam_pipeline.plan.shares import split_sizes


@given(
    st.lists(st.integers(0, 4), min_size=1, max_size=300),
    st.integers(0, 100),
    st.integers(0, 5),
    st.one_of(st.none(), st.integers(1, 50)),
    st.integers(1, 20),
    st.booleans(),
)
def test_every_row_lands_exactly_once(labels, percent, seed, per_shard, count, shuffled):
    sizes = split_sizes(f"train={percent}%,test=rest", len(labels))
    splits = (
        plan.split_at_random(sizes, np.array(labels), seed)
        if shuffled
        else plan.split_in_order(sizes)
    )
    landed = []
    for name, rows in splits.items():
        assert len(rows) == sizes[name]
        order = str(seed) if shuffled else None
        shards = plan.cut_shards(rows, seed=order, records_per_shard=per_shard, num_shards=count)
        assert all(0 < len(shard) <= (per_shard or len(labels)) for shard in shards)
        landed += [row for shard in shards for row in shard]
    assert (sorted(landed) if shuffled else landed) == list(range(len(labels)))
    if shuffled:
        taken = Counter(labels[row] for row in splits["train"])
        for label, total in Counter(labels).items():
            assert abs(taken[label] - total * sizes["train"] / len(labels)) < 1


@pytest.mark.parametrize(
    ("spec", "rows", "sizes"),
    [
        ("train=200000,test=rest", 202599, {"train": 200000, "test": 2599}),
        ("TRAIN=80%, val=10%, test=10%", 11, {"train": 9, "validation": 1, "test": 1}),
        ("a=rest,b=12.5%", 16, {"a": 14, "b": 2}),
    ],
)
def test_split_sizes(spec, rows, sizes):
    assert split_sizes(spec, rows) == sizes


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("train=0.8", "NAME=PERCENT%"),
        ("train=11,test=rest", "takes 11 rows, but the source lists 10"),
        ("train=50%,test=20%", "the size 'rest'"),
        ("a=rest,b=rest", "one split only"),
        ("val=1,valid=rest", "twice"),
        ("../up=rest", "cannot name a split"),
    ],
)
def test_bad_split(spec, message):
    with pytest.raises(UsageError, match=message):
        split_sizes(spec, 10)


@pytest.mark.parametrize(
    ("rows", "record_bytes", "shards"),
    [(1_281_167, 110_000, 940), (202_599, 7_000, 64), (4_000, 20_000, 8), (6, 1_000, 1)],
)
def test_default_shard_count(rows, record_bytes, shards):
    assert plan.default_shard_count(rows, record_bytes) == shards


def test_the_shuffle_never_changes():
    """Another order would make every finished dataset look like another one."""
    items = np.arange(10)
    plan.shuffle(items, "0/order/train")
    assert items.tolist() == [9, 7, 2, 8, 5, 4, 6, 3, 0, 1]


@pytest.mark.parametrize("count", [0, 1, 2, 65, 9000, 150_000])
def test_the_shuffle_is_fisher_yates_on_pythons_own_stream(count):
    expected, draw = list(range(count)), random.Random("7/split").random
    for i in range(count - 1, 0, -1):
        j = int(draw() * (i + 1))
        expected[i], expected[j] = expected[j], expected[i]
    plan.shuffle(items := np.arange(count, dtype=np.int32), "7/split")
    assert items.tolist() == expected


def test_strata_and_their_rows_keep_the_order_they_come_in(monkeypatch):
    monkeypatch.setattr(plan, "_CHUNK_ROWS", 7)
    chance = np.random.default_rng(0)
    rows, strata = chance.permutation(200), chance.integers(-1, 30, 200, np.int8)
    pools = {}
    for row in rows:
        pools.setdefault(strata[row], []).append(row)
    found, sizes = plan.group_by_stratum(rows, strata)
    assert found.tolist() == [row for pool in pools.values() for row in pool]
    assert sizes == list(map(len, pools.values()))
