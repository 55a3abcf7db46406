"""Gives each row of a listing its split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, log, quoted
from beam_pipeline.core.names import split_order
from beam_pipeline.plan import placement, split_warnings
from beam_pipeline.plan.attribute_splits import balance_splits, flags_of, has_attributes
from beam_pipeline.plan.config import ShardOptions
from beam_pipeline.plan.group_splits import NO_GROUP, fill_splits
from beam_pipeline.plan.shuffling import RowNumbers, numbers_below
from beam_pipeline.plan.spec import Growth
from beam_pipeline.sources.listing.listing import Listing

NO_CLASS = -1  # the class number of a row that has none
NO_ROWS = numbers_below(0)


@dataclass(frozen=True)
class ExistingSplits:
    """What the splits of a dataset hold before rows are added to it."""

    class_counts: dict[str, Counter[int]]  # by split, the records of each class number
    attribute_counts: dict[str, list[int]]  # by split, the records that have each attribute
    split_of_group: dict[int, str] = field(default_factory=dict)  # by group key
    group_keys: RowNumbers | None = None  # for each row of the source, in place of its own


class ShardRows(NamedTuple):
    """The rows of one shard, in the order of its records."""

    split: str
    rows: RowNumbers
    checksum: str = ""  # for a damaged shard that is made again: the checksum that it must have


@dataclass
class Placed:
    """The rows that a job is to write, by split."""

    splits: dict[str, RowNumbers]
    # This is added to --max-bad: the dropped duplicates, less what earlier rejections have used up.
    excused: int
    source_summary: list[str] = field(default_factory=list)  # further lines for the source summary
    # The rest is only for a dataset that grows.
    rebuilt: dict[str, ShardRows] = field(default_factory=dict)  # damaged shards, by name
    ids: RowNumbers | None = None  # the id to store, for each row of the source
    growth: Growth | None = None


def assign_splits(
    listing: Listing,
    chosen: RowNumbers | None,
    options: ShardOptions,
    dropped: Sequence[int] = (),
    existing: ExistingSplits | None = None,
) -> dict[str, RowNumbers]:
    """Returns the rows of each split: by --split or --folds if given, and else as the source says.

    Args:
        listing: The source's rows.
        chosen: The rows to place, or None for all.
        options: The shares, the seed, and whether to shuffle.
        dropped: Duplicates, which count towards no share. They still get a split, so that a shard
            lists them as rejected.
        existing: What the splits hold already, if the rows are added to a dataset.
    """
    if options.balance:
        _check_can_balance(listing, options)
    if options.has_shares:
        if dropped:
            all_rows = numbers_below(len(listing)) if chosen is None else chosen
            chosen = np.setdiff1d(all_rows, dropped)
        splits = _split_by_shares(listing, chosen, options, existing)
        first = next(iter(splits))
        if dropped:
            splits[first] = np.append(splits[first], dropped)
    else:
        splits = listed_splits(listing)
        if chosen is not None:
            splits = {name: rows[np.isin(rows, chosen)] for name, rows in splits.items()}
            splits = _without_empty(splits, warn=existing is None)
        if not existing:
            split_warnings.warn_of_divided_groups(listing, splits)
    if len(splits) > 1 and listing.repeats.images < len(listing) and not dropped:
        split_warnings.warn_of_leaks(listing, splits)
    return splits


def _check_can_balance(listing: Listing, options: ShardOptions) -> None:
    """Refuses --balance where it could have no effect."""
    if not options.has_shares:
        raise UsageError("--balance needs --split or --folds, whose splits it balances.")
    if not options.shuffle:
        raise UsageError("Give --balance or --no-shuffle, which splits in list order, not both.")
    if not has_attributes(listing.catalog):
        remark = " Classes are balanced without it." if listing.catalog.classes else ""
        raise UsageError(
            f"--balance is for tags and attributes, but the source has none. Leave it out.{remark}"
        )


def listed_splits(listing: Listing) -> dict[str, RowNumbers]:
    """Returns the rows of each split that the source names. Rows without a split go to train."""
    named = set(filter(None, listing.split_names))
    if not named:
        return {"train": numbers_below(len(listing))}
    names = sorted(named | {"train"}, key=split_order)
    positions = [names.index(name or "train") for name in listing.split_names]
    codes = np.array(positions, np.min_scalar_type(len(names)))[listing.split_codes]
    if None in listing.split_names:
        # A rejected row without a split is counted in the first one, and creates no train split.
        is_unnamed = listing.split_codes == listing.split_names.index(None)
        codes[is_unnamed & listing.is_rejected] = names.index(min(named, key=split_order))
    rows, sizes = placement.group_by_stratum(numbers_below(len(listing)), codes)
    by_code = {codes[part[0]]: part for part in np.split(rows, np.cumsum(sizes[:-1], dtype=int))}
    return {names[code]: by_code[code] for code in sorted(by_code)}


def _split_by_shares(
    listing: Listing,
    chosen: RowNumbers | None,
    options: ShardOptions,
    existing: ExistingSplits | None,
) -> dict[str, RowNumbers]:
    """Splits the rows as --split or --folds asks, with each class in proportion if shuffling."""
    if any(listing.split_names):
        option = "--folds" if options.folds else "--split"
        log.warning(f"{option} replaces the source's own splits.")
    if listing.groups is not None and not listing.groups.any() and not existing:
        raise UsageError("--group-column names a column that is empty in every row.")
    selection = slice(None) if chosen is None else chosen
    if (keys := listing.original_keys()) is None:
        splits = _share_out(listing, chosen, options, existing)
    else:
        # The first tile or crop of each image is placed, and the others follow it.
        rows = numbers_below(len(listing))[selection]
        firsts = np.sort(rows[np.unique(keys[rows], return_index=True)[1]])
        placed = _share_out(listing, firsts, options, existing)
        splits = {name: rows[np.isin(keys[rows], keys[own])] for name, own in placed.items()}
    splits = _without_empty(splits, warn=existing is None)
    if listing.catalog.classes and not existing:
        present = set(listing.classes_present(selection))
        split_warnings.warn_of_missing_classes(listing, present, splits, options)
    if has_attributes(listing.catalog) and not (existing or options.balance) and len(splits) > 1:
        split_warnings.warn_of_missing_attributes(listing, splits, options)
    return splits


def _share_out(
    listing: Listing,
    chosen: RowNumbers | None,
    options: ShardOptions,
    existing: ExistingSplits | None,
) -> dict[str, RowNumbers]:
    selection = slice(None) if chosen is None else chosen
    count = len(listing if chosen is None else chosen)
    classes = None
    if listing.catalog.classes and listing.class_numbers is not None:
        classes = listing.class_numbers[selection]

    # Each of these gives positions in the selection.
    if existing or listing.groups is not None or options.balance:
        rows = numbers_below(count) if chosen is None else chosen
        classes = np.full(count, NO_CLASS, np.int8) if classes is None else classes
        existing_or_none = existing or ExistingSplits({}, {})
        splits = _fill_towards_shares(listing, rows, classes, options, existing_or_none)
    elif options.shuffle:
        splits = placement.split_at_random(options.sizes(count), classes, options.seed)
    else:
        splits = placement.split_in_order(options.sizes(count))
    if chosen is not None:
        splits = {name: chosen[positions] for name, positions in splits.items()}
    return splits


def _fill_towards_shares(
    listing: Listing,
    rows: RowNumbers,
    classes: RowNumbers,
    options: ShardOptions,
    existing: ExistingSplits,
) -> dict[str, RowNumbers]:
    """Returns the positions in `rows`, which have these `classes`, that each split takes.

    A row whose group the dataset has already joins that group's split. The other rows bring the
    splits as near to their shares as they can.
    """
    all_keys = listing.groups if existing.group_keys is None else existing.group_keys
    keys = None if all_keys is None else all_keys[rows]
    counts = {name: Counter(existing.class_counts.get(name, ())) for name in options.split_names}
    joining: dict[str, list[int]] = {}
    is_free = np.ones(len(rows), bool)
    if keys is not None and existing.split_of_group:
        for position, key in enumerate(keys.tolist()):
            if split := existing.split_of_group.get(key):
                joining.setdefault(split, []).append(position)
                is_free[position] = False
                if split in counts:
                    counts[split][int(classes[position])] += 1
    free = numbers_below(len(rows))[is_free]

    sizes = options.sizes(len(free) + sum(by_class.total() for by_class in counts.values()))
    groups = None if keys is None else _group_numbers(keys[free])
    if options.balance:
        held = {
            name: [*_attribute_counts(listing, rows[joining.get(name, [])], existing, name), total]
            for name, total in zip(counts, map(Counter.total, counts.values()), strict=True)
        }
        filled = balance_splits(listing, rows[free], groups, sizes, held, options.seed)
    else:
        seed = options.seed if options.shuffle else None
        filled = fill_splits(sizes, counts, classes[free], groups, seed)
    splits = {name: free[positions] for name, positions in filled.items()}
    if groups is not None and not existing.class_counts:
        split_warnings.warn_of_missed_sizes(splits, sizes, len(rows))
    for name, positions in joining.items():
        splits[name] = np.sort(np.append(splits.get(name, NO_ROWS), positions))
    return splits


def _attribute_counts(
    listing: Listing, joining: RowNumbers, existing: ExistingSplits, split: str
) -> list[int]:
    """Counts each attribute in a split's records, and in the rows that are `joining` it."""
    counts = np.zeros(len(listing.catalog.names["attributes"]), int)
    counts += existing.attribute_counts.get(split) or 0
    for _, flags in flags_of(listing, joining):
        counts += flags.sum(axis=0)
    return list(map(int, counts))


def _group_numbers(keys: RowNumbers) -> RowNumbers:
    """Numbers the rows' groups from 0. A row without a group becomes a group by itself."""
    has_group = keys != NO_GROUP
    numbers = np.empty(len(keys), np.int64)
    distinct, numbers[has_group] = np.unique(keys[has_group], return_inverse=True)
    ungrouped = int(np.count_nonzero(~has_group))
    if ungrouped:
        log.warning(f"--group-column is empty in {counted(ungrouped, 'row')}. Each is split alone.")
        numbers[~has_group] = len(distinct) + np.arange(ungrouped)
    return numbers


def _without_empty(splits: dict[str, RowNumbers], warn: bool) -> dict[str, RowNumbers]:
    filled = {}
    for name, rows in splits.items():
        if len(rows):
            filled[name] = rows
        elif warn:
            log.warning(f"The split {quoted(name)} gets no rows, and is left out.")
    return filled
