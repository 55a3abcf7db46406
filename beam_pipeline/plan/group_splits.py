"""Fills splits towards their shares, a whole group of rows at a time, keeping classes balanced."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from beam_pipeline.plan.shares import apportion
from beam_pipeline.plan.shuffling import RowNumbers, numbers_below, shuffle

NO_GROUP = 0  # the group key of a row whose --group-column is empty

_ROUNDS = 3
# Where there are more groups than this, they are small, and one round leaves nothing to gain.
_MOST_MOVED_GROUPS = 20_000
_CHUNK_GROUPS = 10_000  # how many are turned into Python objects at once
SIZE_WEIGHT = 2  # how much a split's size matters, against one class

Group = Sequence[tuple[int, int]]  # each of its classes, with the number of rows


class _Balance:
    """Tracks how many rows of each class the splits hold, and prices adding a group to one.

    The price is the growth of the sum of held² / size over the splits, for each class and for all
    rows together. That sum is least when every split holds its share of everything.

    This is a measured hot path. The order of its arithmetic decides ties, and so must not change.
    """

    def __init__(
        self, sizes: Sequence[int], existing: Sequence[Counter[int]], new: Counter[int]
    ) -> None:
        self._sizes = list(map(float, sizes))
        self.totals = [float(counts.total()) for counts in existing]
        overall = sum(existing, new)
        # For each class, its rows in each split.
        self._held = {label: [float(counts[label]) for counts in existing] for label in overall}
        # A rare class matters as much as a common one.
        rows = overall.total()
        self._weights = {label: rows / count for label, count in overall.items()}

    def add_to_cheapest(self, group: Group, splits: Sequence[int]) -> int:
        """Adds the group to the one of `splits` that it unbalances least, and returns that."""
        totals, sizes = self.totals, self._sizes
        best, lowest = splits[0], float("inf")
        if len(group) == 1:
            ((label, count),) = group
            held, weight = self._held[label], self._weights[label]
            rows = float(count)
            half, size_weight = rows / 2, SIZE_WEIGHT * rows
            for split in splits:
                by_class = rows * (held[split] + half) * weight
                price = (by_class + size_weight * (totals[split] + half)) / sizes[split]
                if price < lowest:
                    best, lowest = split, price
            held[best] += rows
            totals[best] += rows
            return best

        parts = [(float(n), self._held[label], n / 2, self._weights[label]) for label, n in group]
        rows = sum([part[0] for part in parts])
        half, size_weight = rows / 2, SIZE_WEIGHT * rows
        for split in splits:
            by_class = sum([n * (held[split] + mid) * weight for n, held, mid, weight in parts])
            price = (by_class + size_weight * (totals[split] + half)) / sizes[split]
            if price < lowest:
                best, lowest = split, price
        for n, held, _, _ in parts:
            held[best] += n
        totals[best] += rows
        return best

    def remove(self, split: int, group: Group) -> None:
        for label, count in group:
            self._held[label][split] -= count
            self.totals[split] -= count


class _OrderedGroups:
    """Yields the classes of each group in a given order, without holding them all as objects."""

    def __init__(self, group_of_row: RowNumbers, classes: RowNumbers, order: RowNumbers) -> None:
        ranks = np.empty(len(order), np.int64)
        ranks[order] = np.arange(len(order))
        # One key holds a row's group and its class, which is raised by one since it can be -1.
        width = int(classes.max(initial=0)) + 2
        keys, self._counts = np.unique(
            ranks[group_of_row] * width + classes + 1, return_counts=True
        )
        self._labels = keys % width - 1
        self._starts = np.searchsorted(keys, np.arange(len(order) + 1) * width)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __iter__(self) -> Iterator[Group]:
        for first in range(0, len(self), _CHUNK_GROUPS):
            starts = self._starts[first : first + _CHUNK_GROUPS + 1]
            span = slice(starts[0], starts[-1])
            pairs = list(zip(self._labels[span].tolist(), self._counts[span].tolist(), strict=True))
            for start, end in pairwise((starts - starts[0]).tolist()):
                yield pairs[start:end]


def room_for(rows: int, targets: Sequence[int], held: Sequence[int]) -> list[int]:
    """Returns how many of `rows` each split takes, to get from what it holds towards its target."""
    lacking = [max(0, target - count) for target, count in zip(targets, held, strict=True)]
    return apportion(rows, lacking if any(lacking) else targets)


def fill_splits(
    sizes: Mapping[str, int],
    existing: Mapping[str, Counter[int]],
    classes: RowNumbers,
    groups: RowNumbers | None,
    seed: int | None,
) -> dict[str, RowNumbers]:
    """Returns the positions of the rows that each split takes.

    Args:
        sizes: How many rows each split should end up with, including those that it has.
        existing: For each split, the rows of each class that it has already.
        classes: Each new row's class number, or -1.
        groups: Each new row's group, numbered from 0, or None if rows are placed one by one.
        seed: The seed for the order of placing, or None for the splits to take rows in order.
    """
    names = [name for name, size in sizes.items() if size]
    targets = [sizes[name] for name in names]
    counts = [existing.get(name, Counter()) for name in names]
    room = room_for(len(classes), targets, [held.total() for held in counts])
    group_of_row = numbers_below(len(classes)) if groups is None else groups

    if seed is None:
        split_of_group = _place_in_order(group_of_row, room)
    else:
        balance = _Balance(targets, counts, Counter(classes.tolist()))
        # The largest groups come first, and those of one size in a random order.
        group_sizes = np.bincount(group_of_row)
        order = numbers_below(len(group_sizes))
        shuffle(order, f"{seed}/split")
        order = order[np.argsort(-group_sizes[order], kind="stable")]
        ordered = _OrderedGroups(group_of_row, classes, order)
        split_of_group = np.empty(len(order), int)
        if groups is None:
            split_of_group[order] = _place_rows(balance, ordered, room)
        else:
            split_of_group[order] = _place_groups(balance, ordered)

    split_of_row = split_of_group[group_of_row]
    taken = {name: np.flatnonzero(split_of_row == split) for split, name in enumerate(names)}
    return {name: taken.get(name, numbers_below(0)) for name in sizes}


def _place_in_order(group_of_row: RowNumbers, room: Sequence[int]) -> RowNumbers:
    """Returns each group's split: with the groups lined up, the one that its middle falls into."""
    _, first_rows, counts = np.unique(group_of_row, return_index=True, return_counts=True)
    order = np.argsort(first_rows)
    middles = np.cumsum(counts[order]) - counts[order] / 2
    split_of_group = np.empty(len(counts), int)
    split_of_group[order] = np.searchsorted(np.cumsum(room), middles)
    return split_of_group


def _place_rows(balance: _Balance, rows: Iterable[Group], room: list[int]) -> list[int]:
    """Returns each row's split: the cheapest that has room, so that the sizes come out exact."""
    splits = []
    with_room = [split for split, left in enumerate(room) if left]
    for row in rows:
        best = balance.add_to_cheapest(row, with_room)
        room[best] -= 1
        if not room[best]:
            with_room.remove(best)
        splits.append(best)
    return splits


def _place_groups(balance: _Balance, groups: _OrderedGroups) -> list[int]:
    """Returns each group's split. The groups must come in descending order of size.

    The first round puts each where it costs least. Later rounds move it to where it then fits best.
    """
    splits = list(range(len(balance.totals)))
    split_of_group = [balance.add_to_cheapest(group, splits) for group in groups]
    for _ in range(_ROUNDS - 1 if len(groups) <= _MOST_MOVED_GROUPS else 0):
        for number, group in enumerate(groups):
            balance.remove(split_of_group[number], group)
            split_of_group[number] = balance.add_to_cheapest(group, splits)

    # A split that is left empty gets the smallest group that another split can spare.
    for empty in [split for split in splits if not balance.totals[split]]:
        groups_in = Counter(split_of_group)
        spare = [number for number, split in enumerate(split_of_group) if groups_in[split] > 1]
        if spare:
            split_of_group[spare[-1]] = empty
    return split_of_group
