"""--balance: fills splits towards their shares of every tag or attribute.

This is iterative stratification, for whole groups of rows. Whichever group holds the largest part
of some attribute is placed first, in the split that is furthest below its share of what it holds.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.fields.catalog import Catalog
from beam_pipeline.fields.label import label_of
from beam_pipeline.plan.group_splits import SIZE_WEIGHT, room_for
from beam_pipeline.plan.shuffling import RowNumbers, numbers_below, shuffle
from beam_pipeline.sources.listing.listing import Listing

_CHUNK_FLAGS = 1 << 22  # how many flags are unpacked at once


class _Contents(NamedTuple):
    """What each group holds, as a sparse matrix. Its last column counts the rows themselves."""

    starts: RowNumbers  # of each group's entries, and then their end
    columns: RowNumbers
    counts: RowNumbers


def has_attributes(catalog: Catalog) -> bool:
    """Returns whether the rows are labelled with tags or attributes."""
    label = label_of(catalog.schema.fields)
    return label is not None and label.is_multi_hot


def flags_of(listing: Listing, rows: RowNumbers) -> Iterator[tuple[RowNumbers, NDArray[np.bool_]]]:
    """Yields the usable ones of the rising `rows` in chunks: their positions, and their flags."""
    width = len(listing.catalog.names["attributes"])
    partitions, step = listing.partitions, max(1, _CHUNK_FLAGS // max(1, width))
    usable = np.flatnonzero(~listing.is_rejected[rows])
    bounds = np.searchsorted(rows[usable], partitions.starts).tolist()
    for index, (first, end) in enumerate(pairwise(bounds)):
        for start in range(first, end, step):
            positions = usable[start : min(end, start + step)]
            labels = partitions.get(index).labels
            own = (rows[positions] - partitions.starts[index]).tolist()
            digits = "".join([labels[row] or "0" * width for row in own]).encode()
            yield positions, np.frombuffer(digits, np.uint8).reshape(len(own), width) == ord("1")


def balance_splits(
    listing: Listing,
    rows: RowNumbers,
    groups: RowNumbers | None,
    sizes: Mapping[str, int],
    existing: Mapping[str, Sequence[int]],
    seed: int,
) -> dict[str, RowNumbers]:
    """Returns the positions in the rising `rows` that each split takes.

    Args:
        listing: The source's rows.
        rows: Those to place.
        groups: The group of each, numbered from 0, or None. Without groups, sizes are exact.
        sizes: How many rows each split should end up with, including those that it has.
        existing: For each split, how many of its rows have each attribute, and then their number.
        seed: The seed for the order of groups that are alike.
    """
    names = [name for name, size in sizes.items() if size]
    if not len(rows):
        return dict.fromkeys(sizes, numbers_below(0))
    targets = [sizes[name] for name in names]
    held = np.array([existing[name] for name in names], float).T  # columns by splits

    # Of an attribute that most rows have, it is the rows without it that a split could lack.
    present = held[:-1].sum(axis=1) + sum(flags.sum(axis=0) for _, flags in flags_of(listing, rows))
    is_inverted = present > (held[-1].sum() + len(rows)) / 2
    held[:-1][is_inverted] = np.maximum(0, held[-1] - held[:-1][is_inverted])

    group_of_row = numbers_below(len(rows)) if groups is None else groups
    contents = _contents(listing, rows, group_of_row, is_inverted)
    room = room_for(len(rows), targets, held[-1].astype(int).tolist()) if groups is None else None
    split_of_row = _place(contents, held, np.array(targets, float), room, seed)[group_of_row]
    taken = {name: np.flatnonzero(split_of_row == split) for split, name in enumerate(names)}
    return {name: taken.get(name, numbers_below(0)) for name in sizes}


def _contents(
    listing: Listing, rows: RowNumbers, group_of_row: RowNumbers, is_inverted: NDArray[np.bool_]
) -> _Contents:
    # One key holds a group and a column.
    width = len(is_inverted) + 1
    first_keys = group_of_row.astype(np.int64) * width
    keys = [first_keys + width - 1]
    for positions, flags in flags_of(listing, rows):
        in_chunk, columns = np.nonzero(flags ^ is_inverted)
        keys.append(first_keys[positions[in_chunk]] + columns)
    distinct, counts = np.unique(np.concatenate(keys), return_counts=True)
    starts = np.searchsorted(distinct, np.arange(int(group_of_row.max()) + 2) * width)
    return _Contents(starts, distinct % width, counts)


def _place(
    contents: _Contents,
    held: NDArray[np.float64],
    targets: NDArray[np.float64],
    room: list[int] | None,
    seed: int,
) -> RowNumbers:
    """Returns each group's split. The price is that of `group_splits`, over attributes.

    Where `room` is given, each group is one row, and a split takes exactly that many.
    """
    starts, columns, counts = contents
    totals = held.sum(axis=1) + np.bincount(columns, counts, len(held))
    weights = totals[-1] / np.maximum(totals, 1)  # so a rare attribute matters as much as any
    weights[-1] = SIZE_WEIGHT
    weighted = counts * weights[columns]
    own_prices = np.add.reduceat(weighted * counts / 2, starts[:-1])

    order = numbers_below(len(starts) - 1)
    shuffle(order, f"{seed}/split")
    largest_parts = np.maximum.reduceat(counts / totals[columns], starts[:-1])
    order = order[np.argsort(-largest_parts[order], kind="stable")]

    to_come = np.bincount(columns, minlength=len(held))  # the unplaced groups with each column
    closed = np.where(np.array(room) == 0, np.inf, 0) if room else np.zeros(len(targets))
    is_any_lacking = not held[to_come > 0].all()
    split_of_group = np.empty(len(order), int)
    for group in order.tolist():
        entries = slice(starts[group], starts[group + 1])
        own = columns[entries]
        own_held = held.take(own, axis=0)
        # A matrix product would be faster, but its order of additions depends on the machine.
        prices = (weighted[entries, None] * own_held).sum(axis=0) + own_prices[group]
        prices = prices / targets + closed
        fills_gap = is_any_lacking and not own_held.all()
        if fills_gap:
            # The last groups with an attribute go to the splits that still lack it.
            is_lacking = (own_held == 0) & (closed == 0)
            needs = is_lacking[to_come[own] <= is_lacking.sum(axis=1)].sum(axis=0)
            prices[needs < needs.max()] = np.inf
            to_come[own] -= 1
        best = split_of_group[group] = prices.argmin()
        held[own, best] += counts[entries]
        if fills_gap:
            is_any_lacking = not held[to_come > 0].all()
        if room:
            room[best] -= 1
            if not room[best]:
                closed[best] = np.inf
    return split_of_group
