"""Gives each row of a listing its split, and warns of what that leaves amiss."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.core.names import split_order
from beam_pipeline.plan import placement
from beam_pipeline.plan.config import ShardOptions
from beam_pipeline.plan.group_splits import fill
from beam_pipeline.plan.shuffling import RowNumbers, numbers_below
from beam_pipeline.plan.spec import Growth
from beam_pipeline.sources.listing.listing import Listing

_SHOWN_LEAKS = 3
_TOLERANCE = 0.05  # of all rows, by which groups may leave a split from its share without a word


class Held(NamedTuple):
    """What the splits of a dataset have already."""

    classes: dict[str, Counter[int]]  # -1 stands for no class
    groups: dict[int, str]


class ShardRows(NamedTuple):
    split: str
    rows: RowNumbers
    checksum: str = ""  # that it had, if it is made again


@dataclass
class Placed:
    splits: dict[str, RowNumbers]
    excused: int  # what --max-bad gains by duplicates, less what earlier rejections have used up
    reading: list[str] = field(default_factory=list)
    # For a dataset that grows:
    rebuilt: dict[str, ShardRows] = field(default_factory=dict)
    ids: RowNumbers | None = None  # to store, for each row of the source
    growth: Growth | None = None


def assign_splits(
    listing: Listing,
    chosen: RowNumbers | None,
    options: ShardOptions,
    dropped: Sequence[int] = (),
    held: Held | None = None,
) -> dict[str, RowNumbers]:
    """Of the `chosen` rows, or else of all. Those that are `dropped` count towards no share."""
    if options.has_shares:
        if dropped:
            chosen = np.setdiff1d(
                numbers_below(len(listing)) if chosen is None else chosen, dropped
            )
        splits = _as_asked(listing, chosen, options, held)
        first = next(iter(splits))
        splits[first] = np.append(splits[first], dropped) if dropped else splits[first]
    else:
        splits = listed_splits(listing)
        if chosen is not None:
            splits = {name: rows[np.isin(rows, chosen)] for name, rows in splits.items()}
            splits = _filled(splits, warns=held is None)
        _warn_of_parted_groups(listing, splits, held)
    if len(splits) > 1 and listing.repeats.images < len(listing) and not dropped:
        _warn_of_leaks(listing, splits)
    return splits


def listed_splits(listing: Listing) -> dict[str, RowNumbers]:
    if not (named := set(filter(None, listing.split_names))):
        return {"train": numbers_below(len(listing))}
    names = sorted(named | {"train"}, key=split_order)
    known = [names.index(name or "train") for name in listing.split_names]
    codes = np.array(known, np.min_scalar_type(len(names)))[listing.split_codes]
    if None in listing.split_names:
        # A row without a split is counted in the first, and rejected there if it has a problem.
        is_unnamed = listing.split_codes == listing.split_names.index(None)
        codes[is_unnamed & listing.is_rejected] = names.index(min(named, key=split_order))
    rows, sizes = placement.pooled(numbers_below(len(listing)), codes)
    pools = sorted(np.split(rows, np.cumsum(sizes[:-1], dtype=int)), key=lambda one: codes[one[0]])
    return {names[codes[pool[0]]]: pool for pool in pools}


def _as_asked(
    listing: Listing, chosen: RowNumbers | None, options: ShardOptions, held: Held | None
) -> dict[str, RowNumbers]:
    if any(listing.split_names):
        log.warning(
            f"{'--folds' if options.folds else '--split'} replaces the source's own splits."
        )
    classes, among = listing.catalog.classes, slice(None) if chosen is None else chosen
    strata = listing.class_numbers[among] if classes and listing.class_numbers is not None else None
    count = len(listing if chosen is None else chosen)
    if listing.groups is not None and not listing.groups.any():
        raise UsageError("--group-column names a column that is empty in every row.")
    if held or listing.groups is not None:
        groups = None if listing.groups is None else listing.groups[among]
        strata = np.full(count, -1) if strata is None else strata
        splits = _towards_shares(options, strata, groups, held or Held({}, {}))
    elif options.shuffle:
        splits = placement.split_at_random(options.sizes(count), strata, options.seed)
    else:
        splits = placement.split_in_order(options.sizes(count))
    splits = splits if chosen is None else {name: chosen[at] for name, at in splits.items()}
    splits = _filled(splits, warns=held is None)
    present = set(listing.classes_present(among) if classes and not held else ())
    for name, rows in splits.items():
        if present and (lacking := present - set(listing.classes_present(rows))):
            cause = "" if options.shuffle else ", since --no-shuffle splits in list order"
            lacks = listed([classes[label] for label in sorted(lacking)], 5)
            log.warning(f"The split {quoted(name)} lacks the classes {lacks}{cause}.")
    return splits


def _towards_shares(
    options: ShardOptions, classes: RowNumbers, keys: RowNumbers | None, held: Held
) -> dict[str, RowNumbers]:
    """A row of a group that the dataset knows joins it, and the others fill the splits."""
    counts = {name: Counter(held.classes.get(name, ())) for name in options.split_names}
    joining: dict[str, list[int]] = {}
    for row, key in enumerate(keys.tolist() if keys is not None and held.groups else ()):
        if split := held.groups.get(key):
            joining.setdefault(split, []).append(row)
            counts.get(split, Counter())[int(classes[row])] += 1
    taken = np.array([row for rows in joining.values() for row in rows], int)
    free = np.setdiff1d(numbers_below(len(classes)), taken, assume_unique=True)
    sizes = options.sizes(len(free) + sum(one.total() for one in counts.values()))
    groups = None if keys is None else _numbered(keys[free])
    filled = fill(sizes, counts, classes[free], groups, options.seed if options.shuffle else None)
    splits = {name: free[rows] for name, rows in filled.items()}
    for name, size in sizes.items() if groups is not None and not held.classes else ():
        if abs(len(splits[name]) - size) > _TOLERANCE * len(classes):
            log.warning(
                f"The groups are large, so the split {quoted(name)} gets "
                f"{counted(len(splits[name]), 'row')} where its share is {size:,}."
            )
    for name, rows in joining.items():
        splits[name] = np.sort(np.append(splits.get(name, taken[:0]), rows))
    return splits


def _numbered(keys: RowNumbers) -> RowNumbers:
    """A row without a group is one by itself."""
    groups = np.empty(len(keys), np.int64)
    distinct, groups[keys != 0] = np.unique(keys[keys != 0], return_inverse=True)
    if lone := int(np.count_nonzero(keys == 0)):
        log.warning(f"--group-column is empty in {counted(lone, 'row')}. Each is split alone.")
        groups[keys == 0] = len(distinct) + np.arange(lone)
    return groups


def _warn_of_parted_groups(
    listing: Listing, splits: dict[str, RowNumbers], held: Held | None
) -> None:
    if listing.groups is None:
        return
    homes, parted = dict(held.groups if held else {}), {}
    for name, rows in splits.items():
        keys, firsts = np.unique(listing.groups[rows], return_index=True)
        for key, row in zip(keys.tolist(), rows[firsts].tolist(), strict=True):
            if key and homes.setdefault(key, name) != name:
                parted[key] = row
    if parted:
        log.warning(
            f"The source's own splits part {counted(len(parted), 'group')}, such as that of "
            f"{quoted(listing.image_name(min(parted.values())))}. --split or --folds keeps each "
            "group together."
        )
    elif len(splits) < 2 and not held:
        log.warning("--group-column does nothing without --split or --folds.")


def _filled(splits: dict[str, RowNumbers], warns: bool) -> dict[str, RowNumbers]:
    for name in (name for name, rows in splits.items() if warns and not len(rows)):
        log.warning(f"The split {quoted(name)} gets no rows, and is left out.")
    return {name: rows for name, rows in splits.items() if len(rows)}


def _warn_of_leaks(listing: Listing, splits: dict[str, RowNumbers]) -> None:
    names, parts = list(splits), listing.parts
    codes = np.full(len(listing), len(names), np.min_scalar_type(len(names)))
    for code, rows in enumerate(splits.values()):
        codes[rows] = code
    count, clashes = listing.repeats.clashes(
        lambda index, rows: codes[parts.span(index)][rows], codes < len(names), _SHOWN_LEAKS
    )
    leaks = []
    for clash in clashes:
        first, other = sorted(codes[list(clash)])
        leaks.append(f"{listing.image_name(clash.first)} ({names[first]} and {names[other]})")
    if leaks:
        more = f" and {count - len(leaks):,} more" * (count > len(leaks))
        log.warning(f"{counted(count, 'image')} in two splits: {listed(leaks)}{more}.")
