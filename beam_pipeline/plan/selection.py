"""Chooses the rows that a job may write: those that --exclude leaves, and of them --limit's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, printable, quoted
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.exclusions import (
    ExcludedName,
    Exclusions,
    Flags,
    RowNames,
    resolve_exclusions,
)
from beam_pipeline.plan.shuffling import RowNumbers, numbers_below, shuffle
from beam_pipeline.sources.listing.listing import Listing


class Selection(NamedTuple):
    """The rows that a job may write."""

    rows: RowNumbers | None  # in rising order; None for all, which spares an array
    row_count: int
    bad_rows_allowed: int
    excluded: tuple[str, ...]  # for the manifest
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
    exclusions = resolve_exclusions(exclude, listing, names, np.empty(0, np.uint64), Exclusions({}))
    is_excluded = exclusions.covers_rows(listing, names, not config.shards.has_shares)
    if is_excluded.all():
        raise UsageError("--exclude leaves no row.")
    return select_rows(listing, config, exclusions, is_excluded)


def select_rows(
    listing: Listing, config: Config, exclusions: Exclusions, is_excluded: Flags | None
) -> Selection:
    """Applies --limit to the rows that are not excluded. Refuses them if too many are bad."""
    options, summary = config.shards, []
    rows: RowNumbers | None = None
    count = len(listing)
    if is_excluded is not None and is_excluded.any():
        rows = np.flatnonzero(~is_excluded)
        count = len(rows)
        origin = "The dataset's --exclude list" if config.exclude is None else "--exclude"
        summary.append(f"{origin} leaves out {counted(len(listing) - count, 'row')}.")
    if options.limit is not None and options.limit < count:
        how = "a seeded sample of" if options.shuffle else "the first"
        summary.append(f"--limit takes {how} {options.limit:,} among {count:,} rows.")
        order = numbers_below(count)
        if options.shuffle:
            shuffle(order, f"{options.seed}/limit")
        sample = np.sort(order[: options.limit])
        rows, count = sample if rows is None else rows[sample], options.limit
    allowed = _check_problems(listing, rows, config)
    return Selection(rows, count, allowed, exclusions.for_manifest(), summary)


def _check_problems(listing: Listing, chosen: RowNumbers | None, config: Config) -> int:
    """Refuses a source with too many bad rows. Returns how many may be rejected."""
    is_rejected = listing.is_rejected if chosen is None else listing.is_rejected[chosen]
    allowed = config.bad_rows_allowed(len(is_rejected))
    if (count := int(np.count_nonzero(is_rejected))) > allowed:
        first = int(is_rejected.argmax())
        filename, reason = listing.problem(first if chosen is None else int(chosen[first]))
        raise UsageError(
            f"{count:,} of {counted(len(is_rejected), 'row')} cannot be used, but --max-bad allows "
            f"{allowed:,}. The first is {quoted(filename)}: {printable(reason)}. "
            "Mend them, or raise --max-bad to skip them."
        )
    return allowed
