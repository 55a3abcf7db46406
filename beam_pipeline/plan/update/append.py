"""--append: places the rows that a dataset lacks."""

from dataclasses import dataclass, replace

import numpy as np

from beam_pipeline.core import names
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, quoted
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.plan.config import Config, ShardOptions
from beam_pipeline.plan.duplicates import DUPLICATE, drop_duplicates
from beam_pipeline.plan.fetching import fetched_rows
from beam_pipeline.plan.shares import for_more_rows
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.spec import Growth
from beam_pipeline.plan.splitting import Placed, assign_splits
from beam_pipeline.plan.update.base_dataset import BaseDataset, is_labelled
from beam_pipeline.plan.update.name_matching import NEW, paired
from beam_pipeline.plan.update.record_index import RecordIndex
from beam_pipeline.plan.update.row_diff import RowDiff
from beam_pipeline.records.digests import name_digests
from beam_pipeline.records.ledger import section_of
from beam_pipeline.sources.listing.listing import Listing


@dataclass
class Appending:
    listing: Listing
    base_dataset: BaseDataset
    config: Config
    encoder: Encoder

    def __post_init__(self) -> None:
        self._holdings, self._manifest = RecordIndex(self.base_dataset), self.base_dataset.manifest
        self._is_labelled = is_labelled(self.listing.catalog)
        self._options = self._inherited(self.config.shards)
        names_splits = any(self.listing.split_names) and not self._options.has_shares
        self._known = RowDiff(self.listing, self._holdings, names_splits)

    def place(self, chosen: RowNumbers | None) -> Placed:
        self._known.check(self.encoder)
        is_new = self._known.records == NEW
        rows = np.flatnonzero(is_new) if chosen is None else chosen[is_new[chosen]]
        dropped = self._drop_duplicates(rows)
        rows, repaired, refused = self._without_rejected(rows)
        is_dropped = np.isin(rows, dropped)
        if is_dropped.all():
            rows, repaired = rows[:0], []
        if len(rows) and not self.config.append:
            cause = f"that lacks {counted(len(rows), 'row')} of the source"
            raise self.base_dataset.refusal(cause, "Add them with --append")
        splits = self._split(rows, rows[is_dropped].tolist()) if len(rows) else {}
        ids = np.append(self._holdings.row_digests["id"], 0)[self._known.records].astype(np.int64)
        ids[rows] = self._holdings.next_id + np.arange(len(rows))
        rebuilt, lost = self._known.damaged()
        self._keep_learned()
        growth = Growth(self.base_dataset.checksum, (*repaired,), (*lost,), not self._is_labelled)
        excused = int(is_dropped.sum()) - len(np.setdiff1d(refused, dropped))
        return Placed(
            splits, excused, [self._reading(int((~is_dropped).sum()))], rebuilt, ids, growth
        )

    def _inherited(self, options: ShardOptions) -> ShardOptions:
        """The dataset's shares hold on, unless the command or the source names splits."""
        if options.has_shares or any(self.listing.split_names):
            return options
        settings = self._manifest.settings
        spec = settings.get("split")
        return replace(options, split=spec and for_more_rows(spec), folds=settings.get("folds"))

    def _drop_duplicates(self, rows: RowNumbers) -> list[int]:
        reasons = (row["reason"] for some in self.base_dataset.rejected.values() for row in some)
        has_dropped = any(reason.startswith(DUPLICATE) for reason in reasons)
        is_asked = self.config.drop_duplicates or self._manifest.settings.get("drop_duplicates")
        if not (len(rows) and (is_asked or has_dropped)):
            return []
        return drop_duplicates(
            self.listing, rows, set(self._holdings.row_digests["picture"].tolist())
        )

    def _without_rejected(self, rows: RowNumbers) -> tuple[RowNumbers, list[int], list[int]]:
        """Less those that were rejected before, and still are. Then the repaired ids, and those."""
        before = [row for some in self.base_dataset.rejected.values() for row in some]
        names = name_digests(self.listing.parts.take(rows.tolist()).filenames)
        found = paired(names, name_digests([row["filename"] for row in before]))
        repaired, refused = [], []
        files = fetched_rows(self.listing, rows[found != NEW])
        for row, at in zip(files, found[found != NEW].tolist(), strict=True):
            if self.encoder.encode_one(row)[1].records:
                repaired.append(before[at]["id"])
            else:
                refused.append(row[0].id)
        return np.setdiff1d(rows, np.array(refused, rows.dtype)), repaired, refused

    def _split(self, rows: RowNumbers, dropped: list[int]) -> dict[str, RowNumbers]:
        manifest, column = self._manifest, self._manifest.settings.get("group_column")
        if column and self._is_labelled and self.listing.groups is None:
            cause = f"whose splits keep the groups of {quoted(column)} together"
            raise self.base_dataset.refusal(cause, "Give --group-column")
        splits = assign_splits(self.listing, rows, self._options, dropped, self._known.held())
        for name in splits.keys() & manifest.splits.keys():
            if manifest.splits[name].is_unlabelled == self._is_labelled:
                has, lacks = ("no labels", "some") if self._is_labelled else ("labels", "none")
                raise UsageError(
                    f"The split {quoted(name)} of {self.base_dataset.shown} has {has}, "
                    "and the new rows "
                    f"have {lacks}. Give them a split of their own, as in --split "
                    f"{'extra' if self._is_labelled else 'unlabelled'}=100%."
                )
        return splits

    def _keep_learned(self) -> None:
        holdings = self._holdings
        learned = {
            holdings.shards[at].file: section_of(holdings.row_digests[holdings.span(at)].tobytes())
            for at in holdings.unlisted
        }
        self.listing.parts.scratch.put(names.LEDGER, learned)

    def _reading(self, new: int) -> str:
        known = int(np.count_nonzero(self._known.records != NEW))
        line = f"{self.base_dataset.shown} has {known:,} of the source's rows, and gains {new:,}."
        others = len(self._holdings.row_digests) - known
        return line + f" It keeps {counted(others, 'other record')}." * bool(others)
