"""Fills splits towards their shares, a whole group of rows at a time, keeping classes balanced."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from beam_pipeline.plan.shares import apportion
from beam_pipeline.plan.shuffling import RowNumbers, numbers_below, shuffle

_ROUNDS = 3
_MOST_MOVED_GROUPS = 20_000  # more groups are small, and the first round leaves nothing to gain

Group = Sequence[tuple[int, int]]  # each of its classes, with the number of rows


class _Scales:
    """What the splits hold. The sum of held² / due is least where all is as it is due."""

    def __init__(
        self, sizes: Sequence[int], held: Sequence[Counter[int]], new: Counter[int]
    ) -> None:
        self._sizes, self._held = sizes, [Counter(one) for one in held]
        self.totals = [one.total() for one in held]
        everything = sum(held, new)
        self._weights = {label: everything.total() / n for label, n in everything.items()}

    def cost(self, split: int, group: Group) -> float:
        held, rows = self._held[split], sum(count for _, count in group)
        by_class = sum(n * (held[label] + n / 2) * self._weights[label] for label, n in group)
        return (by_class + 2 * rows * (self.totals[split] + rows / 2)) / self._sizes[split]

    def add(self, split: int, group: Group, sign: int = 1) -> None:
        for label, count in group:
            self._held[split][label] += sign * count
            self.totals[split] += sign * count


def fill(
    sizes: Mapping[str, int],
    held: Mapping[str, Counter[int]],
    classes: RowNumbers,
    groups: RowNumbers | None,
    seed: int | None,
) -> dict[str, RowNumbers]:
    """The positions of the rows that each split takes. `sizes` count what is `held` too.

    `groups` are numbers from 0. Without a seed, the splits take their rows in order.
    """
    names = [name for name, size in sizes.items() if size]
    due, old = [sizes[name] for name in names], [held.get(name, Counter()) for name in names]
    lacking = [max(0, size - one.total()) for size, one in zip(due, old, strict=True)]
    room = apportion(len(classes), lacking if any(lacking) else due)
    own = numbers_below(len(classes)) if groups is None else groups
    if seed is None:
        chosen = _in_order(own, room)
    else:
        scales = _Scales(due, old, Counter(classes.tolist()))
        listed = _listed(own, classes)
        order = numbers_below(len(listed))
        shuffle(order, f"{seed}/split")
        order = order[np.argsort(-np.bincount(own)[order], kind="stable")]
        ordered = [listed[number] for number in order]
        chosen = np.empty(len(listed), int)
        chosen[order] = (
            _place_rows(scales, ordered, room) if groups is None else _place_groups(scales, ordered)
        )
    taken = {name: np.flatnonzero(chosen[own] == at) for at, name in enumerate(names)}
    return {name: taken.get(name, numbers_below(0)) for name in sizes}


def _in_order(groups: RowNumbers, room: Sequence[int]) -> RowNumbers:
    """A group goes to the split that its middle falls into."""
    _, firsts, counts = np.unique(groups, return_index=True, return_counts=True)
    order, chosen = np.argsort(firsts), np.empty(len(counts), int)
    middles = np.cumsum(counts[order]) - counts[order] / 2
    chosen[order] = np.searchsorted(np.cumsum(room), middles)
    return chosen


def _listed(groups: RowNumbers, classes: RowNumbers) -> list[list[tuple[int, int]]]:
    width = int(classes.max(initial=0)) + 2
    pairs, counts = np.unique(groups.astype(np.int64) * width + classes + 1, return_counts=True)
    listed: list[list[tuple[int, int]]] = [[] for _ in range(int(groups.max(initial=-1)) + 1)]
    for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
        listed[pair // width].append((pair % width - 1, count))
    return listed


def _place_rows(scales: _Scales, rows: Sequence[Group], room: list[int]) -> list[int]:
    chosen = []
    for row in rows:
        _, split = min((scales.cost(at, row), at) for at, left in enumerate(room) if left)
        scales.add(split, row)
        room[split] -= 1
        chosen.append(split)
    return chosen


def _place_groups(scales: _Scales, groups: Sequence[Group]) -> list[int]:
    """The largest come first. Later rounds move each to where it then fits best."""
    splits, chosen = range(len(scales.totals)), [-1] * len(groups)
    for _ in range(_ROUNDS if len(groups) <= _MOST_MOVED_GROUPS else 1):
        for number, group in enumerate(groups):
            if chosen[number] >= 0:
                scales.add(chosen[number], group, -1)
            _, chosen[number] = min((scales.cost(at, group), at) for at in splits)
            scales.add(chosen[number], group)
    for empty in (at for at in splits if not scales.totals[at]):
        members = Counter(chosen)
        if spare := [number for number, at in enumerate(chosen) if members[at] > 1]:
            chosen[spare[-1]] = empty
    return chosen
