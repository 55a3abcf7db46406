"""Gives splits to the rows that join a dataset, by the rules that made its own splits."""

from dataclasses import dataclass, replace

import numpy as np

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.core.vocabulary import fold
from beam_pipeline.plan.attribute_splits import has_attributes
from beam_pipeline.plan.config import Config, ShardOptions
from beam_pipeline.plan.group_splits import NO_GROUP
from beam_pipeline.plan.shares import parse_split_spec
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.splitting import NO_ROWS, assign_splits
from beam_pipeline.plan.update.compatibility import is_labelled
from beam_pipeline.plan.update.dataset_diff import DatasetDiff
from beam_pipeline.plan.update.existing_splits import (
    find_existing_splits,
    replaced_source_splits,
    split_as_shares,
)
from beam_pipeline.plan.update.known_groups import KnownGroups
from beam_pipeline.plan.update.name_matching import NO_MATCH
from beam_pipeline.plan.update.record_index import UNKNOWN_GROUP, RecordIndex
from beam_pipeline.sources.listing.listing import Listing

_NO_KNOWN_GROUP = np.array([NO_GROUP, UNKNOWN_GROUP], np.uint64)


@dataclass
class NewRowSplitter:
    """Decides the splits of one job's new rows, and sees to it that the job parts no group."""

    listing: Listing
    index: RecordIndex
    config: Config

    def __post_init__(self) -> None:
        self.base_dataset = self.index.base_dataset
        self._manifest = self.base_dataset.manifest
        self._has_labels = is_labelled(self.listing.catalog)
        self._group_column = self._manifest.settings.get("group_column")
        self._options = self._with_balance(self._with_shares(self.config.shards))
        self._groups: KnownGroups | None = None

    @property
    def follows_source(self) -> bool:
        """Whether the splits that the source names count."""
        return any(self.listing.split_names) and not self._options.has_shares

    def _with_shares(self, options: ShardOptions) -> ShardOptions:
        """Returns the options with the dataset's shares, unless command or source has others."""
        settings = self._manifest.settings
        inherited = replace(
            options, split=split_as_shares(self._manifest), folds=settings.get("folds")
        )
        if options.has_shares:
            given, stored = options.split, settings.get("split")
            is_repeated = given and stored and parse_split_spec(given) == parse_split_spec(stored)
            return inherited if is_repeated else options
        if not any(self.listing.split_names):
            return inherited
        if not inherited.has_shares:
            return options
        names = inherited.split_names
        splits = [split for name, split in self._manifest.splits.items() if name in names]
        fits = all(split.is_unlabelled != self._has_labels for split in splits)
        is_replaced = fits and replaced_source_splits(self.listing, self.index, names)
        return inherited if is_replaced else options

    def _with_balance(self, options: ShardOptions) -> ShardOptions:
        """Returns the options with the dataset's --balance, wherever these rows allow of it."""
        if not self._manifest.settings.get("balance"):
            return options
        applies = options.has_shares and options.shuffle and has_attributes(self.listing.catalog)
        return replace(options, balance=applies)

    def check_known_groups(self, diff: DatasetDiff, removed: RowNumbers) -> None:
        """Refuses a job after which known rows would part a group. Else the index learns them.

        `removed` has the records that the job deletes.
        """
        if self.listing.groups is None:
            if len(diff.changed):  # their new ledger entries would lack their groups
                self._require_groups()
            if self._group_column:
                records = diff.record_of[diff.known]
                self.index.learn_groups(records, self.index.stored_groups[records])
            return
        self._check_same_column(diff)
        self._groups = KnownGroups(self.listing, self.index, diff, removed)
        if self.config.updates:
            self._groups.check()
        else:
            self._groups.learn()

    def _require_groups(self) -> None:
        """Refuses a source without groups, if the splits that it is for have them."""
        if not self._has_labels:
            return
        column = self._group_column
        if column or not np.isin(self.index.stored_groups, _NO_KNOWN_GROUP).all():
            groups = f"the groups of {quoted(column)}" if column else "groups"
            cause = f"whose splits keep {groups} together"
            advice = "Add that column to the source" if column else "Give --group-column"
            raise self.base_dataset.refusal(cause, advice)

    def _check_same_column(self, diff: DatasetDiff) -> None:
        """Refuses another --group-column than the dataset's, unless known rows show it renamed."""
        given = self.config.labels.group_column  # None if it is taken from the dataset
        if not (given and self._group_column):
            return
        recorded = self._manifest.source_options.get("group_column", self._group_column)
        resolved = dict(self.listing.catalog.resolved_options).get("group_column", given)
        if fold(resolved) in (fold(self._group_column), fold(recorded)):
            return
        assert self.listing.groups is not None
        stored = self.index.stored_groups[diff.record_of[diff.known]]
        is_comparable = ~np.isin(stored, _NO_KNOWN_GROUP)
        is_same = (stored == self.listing.groups[diff.known])[is_comparable]
        if not (len(is_same) and is_same.all()):
            raise self.base_dataset.refusal(
                f"whose splits keep the groups of {quoted(recorded)} together, and not those of "
                f"{quoted(given)}",
                "Give the source a column of the first name and leave out --group-column",
            )

    def assign(
        self, rows: RowNumbers, duplicates: list[int], removed: RowNumbers, siblings: RowNumbers
    ) -> dict[str, RowNumbers]:
        """Returns the new rows by split. It follows `check_known_groups`.

        The `removed` records count for no group and no share. `siblings` has, for each row, a
        record of its image whose split it must join, or else NO_MATCH.
        """
        existing = find_existing_splits(self.listing.catalog, self.index, removed)
        if self._groups:
            keys, split_of_group = self._groups.keys_and_splits(rows)
            existing = replace(existing, group_keys=keys, split_of_group=split_of_group)
        else:
            self._require_groups()
        free, joining = rows[siblings == NO_MATCH], rows[siblings != NO_MATCH]
        splits = {}
        if len(free):
            splits = assign_splits(self.listing, free, self._options, duplicates, existing)
        codes = self.index.split_codes[siblings[siblings != NO_MATCH]]
        for code in np.unique(codes).tolist():
            name = self.index.splits[code]
            splits[name] = np.union1d(splits.get(name, NO_ROWS), joining[codes == code])
        self._check_labels_fit(splits)
        if self._groups:
            usable = {name: own[~self.listing.is_rejected[own]] for name, own in splits.items()}
            advice = f"List them under that split, let them join it with {self._shares_option()}"
            self._groups.check_placed(usable, advice)
        return splits

    def _shares_option(self) -> str:
        """Returns an option that shares new rows out as the dataset's records are."""
        settings = self._manifest.settings
        if settings.get("folds"):
            return f"--folds {settings['folds']}"
        if settings.get("split"):
            return f"--split {settings['split']}"
        sizes = {
            name: split.num_records
            for name, split in self._manifest.splits.items()
            if split.is_unlabelled != self._has_labels
        }
        total, largest = max(1, sum(sizes.values())), max(sizes, key=sizes.__getitem__, default="")
        shares = {name: f"{100 * size // total}%" for name, size in sizes.items()}
        shares[largest or "extra"] = "rest"
        return "--split " + ",".join(f"{name}={share}" for name, share in shares.items())

    def _check_labels_fit(self, splits: dict[str, RowNumbers]) -> None:
        """Refuses to mix rows with and without labels in one split."""
        for name in splits.keys() & self._manifest.splits.keys():
            split_has_labels = not self._manifest.splits[name].is_unlabelled
            if split_has_labels == self._has_labels:
                continue
            if self._has_labels:
                split_has, rows_have, example = "no labels", "some", "extra"
            else:
                split_has, rows_have, example = "labels", "none", "unlabelled"
            raise UsageError(
                f"The split {quoted(name)} of {self.base_dataset.shown} has {split_has}, and the "
                f"new rows have {rows_have}. Give them a split of their own, as in --split "
                f"{example}=100%."
            )
