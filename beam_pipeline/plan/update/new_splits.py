"""Gives splits to the rows that join a dataset, by the rules that made its own splits."""

from dataclasses import dataclass, replace

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.plan.config import Config, ShardOptions
from beam_pipeline.plan.shares import counts_as_shares
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.splitting import assign_splits
from beam_pipeline.plan.update.compatibility import is_labelled
from beam_pipeline.plan.update.dataset_diff import DatasetDiff
from beam_pipeline.plan.update.existing_splits import find_existing_splits
from beam_pipeline.plan.update.record_index import RecordIndex
from beam_pipeline.sources.listing.listing import Listing


@dataclass
class NewRowSplitter:
    """Decides the splits of one job's new rows."""

    listing: Listing
    index: RecordIndex
    config: Config

    def __post_init__(self) -> None:
        self.base_dataset = self.index.base_dataset
        self._manifest = self.base_dataset.manifest
        self._has_labels = is_labelled(self.listing.catalog)
        self._options = self._shard_options()

    @property
    def follows_source(self) -> bool:
        """Whether the splits that the source names count."""
        return any(self.listing.split_names) and not self._options.has_shares

    def _shard_options(self) -> ShardOptions:
        """Returns the options with the dataset's shares, unless command or source names splits."""
        options = self.config.shards
        if options.has_shares or any(self.listing.split_names):
            return options
        settings = self._manifest.settings
        spec = settings.get("split")
        return replace(options, split=spec and counts_as_shares(spec), folds=settings.get("folds"))

    def assign(
        self, rows: RowNumbers, duplicates: list[int], diff: DatasetDiff
    ) -> dict[str, RowNumbers]:
        """Returns the new rows by split. No split may mix rows with and without labels."""
        column = self._manifest.settings.get("group_column")
        if column and self._has_labels and self.listing.groups is None:
            cause = f"whose splits keep the groups of {quoted(column)} together"
            raise self.base_dataset.refusal(cause, "Give --group-column")
        existing = find_existing_splits(self.listing, self.index, diff)
        splits = assign_splits(self.listing, rows, self._options, duplicates, existing)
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
        return splits
