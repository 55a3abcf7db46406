"""Chooses the rows that a job may write: those that no option leaves out, and of them --limit's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, log, printable, quoted
from beam_pipeline.fields.filtering import NO_BOX, ONLY_CLASSES_ADVICE, no_row_left
from beam_pipeline.fields.numbering import is_unknown_class
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.exclusions import (
    ExcludedName,
    Exclusions,
    Flags,
    RowNames,
    resolve_exclusions,
)
from beam_pipeline.plan.regions.expansion import Expansion
from beam_pipeline.plan.shuffling import RowNumbers, numbers_below, shuffle
from beam_pipeline.sources.listing.listing import Listing

_EXAMINED_PROBLEMS = 100


class Selection(NamedTuple):
    """The rows that a job may write."""

    rows: RowNumbers | None  # in rising order; None for all, which spares an array
    row_count: int  # of the source's own rows, however many tiles or crops they give
    bad_rows_allowed: int
    exclusions: Exclusions
    filtered: dict[str, int]  # how many of the source's rows are filtered out, by cause
    source_summary: list[str]

    def numbers(self) -> RowNumbers:
        """Returns the rising numbers of the rows, also if they are all."""
        return numbers_below(self.row_count) if self.rows is None else self.rows


def select_anew(
    listing: Listing, config: Config, exclude: Sequence[ExcludedName] | None
) -> Selection:
    """Selects the rows of a first conversion."""
    if not exclude:
        return select_rows(listing, config, Exclusions({}), None)
    names = RowNames(listing)
    stored = np.empty(0, np.uint64)
    exclusions = resolve_exclusions(
        exclude, listing, names, stored, Exclusions({}), config.image.cuts
    )
    is_excluded = exclusions.covers_rows(listing, names, not config.shards.has_shares)
    if is_excluded.all():
        raise UsageError("--exclude leaves no row.")
    return select_rows(listing, config, exclusions, is_excluded)


def select_rows(
    listing: Listing, config: Config, exclusions: Exclusions, is_excluded: Flags | None
) -> Selection:
    """Applies --limit to the rows that are left. Refuses them if too many are bad."""
    options, summary = config.shards, []
    rows: RowNumbers | None = None
    count = len(listing)
    if listing.filtered:
        rows = np.flatnonzero(~listing.is_filtered)
        count = len(rows)
    if is_excluded is not None and is_excluded.any():
        rows = np.flatnonzero(~is_excluded) if rows is None else rows[~is_excluded[rows]]
        origin = "The dataset's --exclude list" if config.exclude is None else "--exclude"
        summary.append(f"{origin} leaves out {counted(count - len(rows), 'row')}.")
        count = len(rows)
    if not count and listing.filtered:
        raise no_row_left(listing.filtered_counts)
    if options.limit is not None and options.limit < count:
        how = "a seeded sample of" if options.shuffle else "the first"
        summary.append(f"--limit takes {how} {options.limit:,} among {count:,} rows.")
        order = numbers_below(count)
        if options.shuffle:
            shuffle(order, f"{options.seed}/limit")
        sample = np.sort(order[: options.limit])
        rows, count = sample if rows is None else rows[sample], options.limit
    allowed = _check_problems(listing, rows, config)
    return Selection(rows, count, allowed, exclusions, listing.filtered_counts, summary)


def select_regions(selection: Selection, expansion: Expansion, is_excluded: Flags) -> Selection:
    """Returns a selection of a source's rows as one of the rows that they were cut into.

    `is_excluded` has a flag for each of the latter.
    """
    listing, source_rows = expansion.listing, expansion.source_rows
    assert source_rows is not None
    is_chosen = np.isin(source_rows, selection.numbers())
    is_left = is_chosen & ~listing.is_filtered
    filtered, summary = dict(selection.filtered), selection.source_summary
    if without_records := int(np.count_nonzero(is_chosen & ~is_left)):
        filtered[NO_BOX] = filtered.get(NO_BOX, 0) + without_records
    if not is_left.any() and filtered:
        raise no_row_left(filtered)
    if count := int(np.count_nonzero(is_left & is_excluded)):
        summary = [*summary, f"--exclude leaves out {count:,} of the tiles or crops."]
    return selection._replace(
        rows=np.flatnonzero(is_left & ~is_excluded),
        row_count=selection.row_count - without_records,
        filtered=filtered,
        source_summary=summary,
    )


def _check_problems(listing: Listing, chosen: RowNumbers | None, config: Config) -> int:
    """Refuses a source with too many bad rows. Returns how many may be rejected."""
    is_rejected = listing.is_rejected if chosen is None else listing.is_rejected[chosen]
    allowed = config.bad_rows_allowed(len(is_rejected))
    if (count := int(np.count_nonzero(is_rejected))) > allowed:
        first = int(is_rejected.argmax())
        filename, reason = listing.problem(first if chosen is None else int(chosen[first]))
        advice = f" {ONLY_CLASSES_ADVICE}" if _has_unknown_class(listing, chosen) else ""
        raise UsageError(
            f"{count:,} of {counted(len(is_rejected), 'row')} cannot be used, but --max-bad allows "
            f"{allowed:,}. The first is {quoted(filename)}: {printable(reason)}. "
            f"Fix them, or raise --max-bad to skip them.{advice}"
        )
    if count and _has_unknown_class(listing, chosen):
        log.warning(
            "An image is rejected, with all its labels, if it has a class that --classes lacks. "
            + ONLY_CLASSES_ADVICE
        )
    return allowed


def _has_unknown_class(listing: Listing, chosen: RowNumbers | None) -> bool:
    """Returns whether one of the first rejected rows has a class that --classes lacks."""
    rows = numbers_below(len(listing)) if chosen is None else chosen
    problems = listing.take(rows[listing.is_rejected[rows]][:_EXAMINED_PROBLEMS].tolist()).problems
    return any(map(is_unknown_class, problems.values()))
