"""Warns of splits that are valid, but likely to be a mistake."""

import numpy as np

from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.plan.attribute_splits import flags_of
from beam_pipeline.plan.config import ShardOptions
from beam_pipeline.plan.group_splits import NO_GROUP
from beam_pipeline.plan.shuffling import RowNumbers, numbers_below
from beam_pipeline.sources.listing.listing import Listing

_SHOWN_LEAKS = 3
# Groups may leave a split this far from its size, as a share of all rows, without a warning.
_SIZE_TOLERANCE = 0.05


def warn_of_missed_sizes(splits: dict[str, RowNumbers], sizes: dict[str, int], rows: int) -> None:
    """Warns of splits that whole groups have left far from the sizes that were asked for."""
    for name, size in sizes.items():
        if abs(len(splits[name]) - size) > _SIZE_TOLERANCE * rows:
            log.warning(
                f"The groups are large, so the split {quoted(name)} gets "
                f"{counted(len(splits[name]), 'row')} where its share is {size:,}."
            )


def warn_of_missing_classes(
    listing: Listing, present: set[int], splits: dict[str, RowNumbers], options: ShardOptions
) -> None:
    """Warns of each split that lacks one of the class numbers in `present`."""
    cause = "" if options.shuffle else ", since --no-shuffle splits in list order"
    for name, rows in splits.items():
        missing = present - set(listing.classes_present(rows))
        if missing:
            classes = listed([listing.catalog.classes[number] for number in sorted(missing)], 5)
            log.warning(f"The split {quoted(name)} lacks the classes {classes}{cause}.")


def warn_of_missing_attributes(
    listing: Listing, splits: dict[str, RowNumbers], options: ShardOptions
) -> None:
    """Warns of tags and attributes that a split lacks, though they have a row for each split."""
    names = listing.catalog.names["attributes"]
    codes = _split_codes(listing, splits)
    placed = numbers_below(len(listing))[codes < len(splits)]
    counts = np.zeros((len(splits), len(names)), int)
    for positions, flags in flags_of(listing, placed):
        own_codes = codes[placed[positions]]
        for code in np.unique(own_codes).tolist():
            counts[code] += np.count_nonzero(flags[own_codes == code], axis=0)
        if counts.all():  # which spares loading the rest of a large source
            return
    is_lacking = (counts == 0) & (counts.sum(axis=0) >= len(splits))
    if is_lacking.any():
        first, *others = np.flatnonzero(is_lacking.any(axis=1)).tolist()
        lacked = listed([names[number] for number in np.flatnonzero(is_lacking[first])], 5)
        more = f", and {counted(len(others), 'other split')} some too" if others else ""
        option = "--balance" if options.shuffle else "--balance, in place of --no-shuffle,"
        limit = "" if listing.groups is None else ", as far as the groups allow"
        log.warning(
            f"The split {quoted(list(splits)[first])} lacks {lacked}{more}. {option} spreads every "
            f"tag and attribute over the splits{limit}."
        )


def warn_of_divided_groups(listing: Listing, splits: dict[str, RowNumbers]) -> None:
    """Warns if the source's own splits put one group in several, or leave groups without effect."""
    if listing.groups is None:
        return
    split_of_group: dict[int, str] = {}
    divided = {}  # by group key, one of its rows
    for name, rows in splits.items():
        keys, firsts = np.unique(listing.groups[rows], return_index=True)
        for key, row in zip(keys.tolist(), rows[firsts].tolist(), strict=True):
            if key != NO_GROUP and split_of_group.setdefault(key, name) != name:
                divided[key] = row
    if divided:
        log.warning(
            f"The source's own splits part {counted(len(divided), 'group')}, such as that of "
            f"{quoted(listing.image_name(min(divided.values())))}. --split or --folds keeps each "
            "group together."
        )
    elif len(splits) < 2:
        log.warning("--group-column does nothing without --split or --folds.")


def warn_of_leaks(listing: Listing, splits: dict[str, RowNumbers]) -> None:
    """Warns of images that the source lists several times, and that end up in two splits."""
    names = list(splits)
    codes = _split_codes(listing, splits)
    count, clashes = listing.repeats.clashes(
        lambda index, rows: codes[listing.partitions.span(index)][rows],
        codes < len(splits),
        _SHOWN_LEAKS,
    )
    leaks = []
    for clash in clashes:
        first, second = sorted(codes[list(clash)])
        leaks.append(f"{listing.image_name(clash.first)} ({names[first]} and {names[second]})")
    if leaks:
        more = f" and {count - len(leaks):,} more" if count > len(leaks) else ""
        log.warning(f"{counted(count, 'image')} in two splits: {listed(leaks)}{more}.")


def _split_codes(listing: Listing, splits: dict[str, RowNumbers]) -> RowNumbers:
    """Returns the position in `splits` of each row's split, or `len(splits)` if it has none."""
    codes = np.full(len(listing), len(splits), np.min_scalar_type(len(splits)))
    for code, rows in enumerate(splits.values()):
        codes[rows] = code
    return codes
