"""Fills splits towards their shares, a whole group of rows at a time, keeping classes balanced."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from beam_pipeline.plan.shares import apportion
from beam_pipeline.plan.shuffling import RowNumbers, numbers_below, shuffle

_ROUNDS = 3
# Where there are more groups than this, they are small, and one round leaves nothing to gain.
_MOST_MOVED_GROUPS = 20_000
_NOT_PLACED = -1

Group = Sequence[tuple[int, int]]  # each of its classes, with the number of rows


class _Balance:
    """Tracks how many rows of each class the splits hold, and prices adding a group to one.

    The price is the growth of the sum of held² / size over the splits, for each class and for all
    rows together. That sum is least when every split holds its share of everything.
    """

    def __init__(
        self, sizes: Sequence[int], existing: Sequence[Counter[int]], new: Counter[int]
    ) -> None:
        self._sizes = sizes
        self._counts = [Counter(counts) for counts in existing]
        self.totals = [counts.total() for counts in existing]
        overall = sum(existing, new)
        # A rare class matters as much as a common one.
        self._weights = {label: overall.total() / count for label, count in overall.items()}

    def cost(self, split: int, group: Group) -> float:
        """Returns how much adding the group to this split would unbalance the splits."""
        held = self._counts[split]
        rows = sum(count for _, count in group)
        by_class = sum(n * (held[label] + n / 2) * self._weights[label] for label, n in group)
        return (by_class + 2 * rows * (self.totals[split] + rows / 2)) / self._sizes[split]

    def add(self, split: int, group: Group) -> None:
        for label, count in group:
            self._counts[split][label] += count
            self.totals[split] += count

    def remove(self, split: int, group: Group) -> None:
        for label, count in group:
            self._counts[split][label] -= count
            self.totals[split] -= count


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
    lacking = [max(0, size - held.total()) for size, held in zip(targets, counts, strict=True)]
    room = apportion(len(classes), lacking if any(lacking) else targets)
    group_of_row = numbers_below(len(classes)) if groups is None else groups

    if seed is None:
        split_of_group = _place_in_order(group_of_row, room)
    else:
        balance = _Balance(targets, counts, Counter(classes.tolist()))
        contents = _classes_by_group(group_of_row, classes)
        # The largest groups come first, and those of one size in a random order.
        order = numbers_below(len(contents))
        shuffle(order, f"{seed}/split")
        order = order[np.argsort(-np.bincount(group_of_row)[order], kind="stable")]
        ordered = [contents[number] for number in order]
        split_of_group = np.empty(len(contents), int)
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


def _classes_by_group(group_of_row: RowNumbers, classes: RowNumbers) -> list[list[tuple[int, int]]]:
    """Returns each group's classes, with their numbers of rows."""
    # One key holds a row's group and its class, which is raised by one since it can be -1.
    width = int(classes.max(initial=0)) + 2
    keys, counts = np.unique(
        group_of_row.astype(np.int64) * width + classes + 1, return_counts=True
    )
    num_groups = int(group_of_row.max(initial=-1)) + 1
    contents: list[list[tuple[int, int]]] = [[] for _ in range(num_groups)]
    for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
        contents[key // width].append((key % width - 1, count))
    return contents


def _place_rows(balance: _Balance, rows: Sequence[Group], room: list[int]) -> list[int]:
    """Returns each row's split: the cheapest that has room, so that the sizes come out exact."""
    splits = []
    for row in rows:
        _, best = min((balance.cost(split, row), split) for split, left in enumerate(room) if left)
        balance.add(best, row)
        room[best] -= 1
        splits.append(best)
    return splits


def _place_groups(balance: _Balance, groups: Sequence[Group]) -> list[int]:
    """Returns each group's split. The groups must come in descending order of size.

    The first round puts each where it costs least. Later rounds move it to where it then fits best.
    """
    splits = range(len(balance.totals))
    split_of_group = [_NOT_PLACED] * len(groups)
    rounds = _ROUNDS if len(groups) <= _MOST_MOVED_GROUPS else 1
    for _ in range(rounds):
        for number, group in enumerate(groups):
            if split_of_group[number] != _NOT_PLACED:
                balance.remove(split_of_group[number], group)
            _, best = min((balance.cost(split, group), split) for split in splits)
            balance.add(best, group)
            split_of_group[number] = best

    # A split that is left empty gets the smallest group that another split can spare.
    for empty in [split for split in splits if not balance.totals[split]]:
        groups_in = Counter(split_of_group)
        spare = [number for number, split in enumerate(split_of_group) if groups_in[split] > 1]
        if spare:
            split_of_group[spare[-1]] = empty
    return split_of_group
