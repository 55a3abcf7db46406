"""Plans --append and --sync: which rows a dataset gains, and which of its records change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from beam_pipeline.core import names
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, log
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.fields.filtering import OTHER_CLASSES
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.exclusions import ExcludedName, Flags, RowNames
from beam_pipeline.plan.fetching import fetched_rows
from beam_pipeline.plan.regions.expansion import Expansion
from beam_pipeline.plan.selection import Selection, select_regions, select_rows
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.spec import Growth
from beam_pipeline.plan.splitting import Placed, ShardRows
from beam_pipeline.plan.update.base_dataset import BaseDataset
from beam_pipeline.plan.update.compatibility import is_labelled
from beam_pipeline.plan.update.damaged_shards import plan_damaged_shards
from beam_pipeline.plan.update.dataset_diff import diff_dataset, named_rows
from beam_pipeline.plan.update.excluded_records import ExcludedRecords
from beam_pipeline.plan.update.name_matching import NO_MATCH
from beam_pipeline.plan.update.new_duplicates import drop_new_duplicates
from beam_pipeline.plan.update.new_splits import NewRowSplitter
from beam_pipeline.plan.update.record_changes import ChangePlanner, RecordChanges
from beam_pipeline.plan.update.record_index import RecordIndex
from beam_pipeline.plan.update.rejected_rows import retry_rejected_rows
from beam_pipeline.plan.update.shard_edits import ShardEdit


@dataclass(frozen=True)
class Update:
    """What a job does to the dataset in its OUTPUT."""

    selection: Selection
    placed: Placed
    edited: dict[str, tuple[ShardRows, ShardEdit]]  # by name, the shards that --sync writes again


@dataclass(frozen=True)
class _NewRows:
    """The rows that go into new shards."""

    rows: RowNumbers
    duplicates: list[int]  # those of `rows` that are only listed there, as rejected
    repaired_ids: list[int]  # the ids under which the dataset lists some of `rows` as rejected
    excused: int  # to add to --max-bad


class UpdatePlanner:
    """Plans a job whose OUTPUT holds a dataset to build on.

    It also plans a rerun or a --repair of a dataset that was updated. Without --append or --sync,
    new rows are refused.
    """

    def __init__(
        self,
        expansion: Expansion,
        base_dataset: BaseDataset,
        config: Config,
        exclude: Sequence[ExcludedName] | None,
        encoder: Encoder,
    ) -> None:
        listing = expansion.listing
        self._expansion, self._listing, self._dataset = expansion, listing, base_dataset
        self._config, self._encoder = config, encoder
        self._index = index = RecordIndex(base_dataset)
        self._splitter = NewRowSplitter(listing, index, config)
        follows_source = self._splitter.follows_source
        self._row_names = RowNames(listing)  # before the diff gives some their records' spelling
        self._diff = diff_dataset(listing, index, encoder, follows_source, config.sync)
        self._excluded = ExcludedRecords(
            listing, index, self._diff, self._row_names, exclude, follows_source
        )
        self._change_planner = ChangePlanner(listing, index, self._diff)

    def plan(self) -> Update:
        """Decides on all changes, and gives the new rows their splits and ids."""
        listing, index, diff = self._listing, self._index, self._diff
        selection = self._selection()
        changes = self._record_changes()
        self._warn_of_kept_records(changes)
        self._warn_of_possibly_moved_records(changes)
        self._splitter.check_known_groups(diff, changes.removed)

        new = self._new_rows(selection, changes)
        placing = np.union1d(new.rows, changes.promoted)
        splits = {}
        if len(placing):
            self._check_can_add(len(placing))
            self._warn_of_other_ids()
            siblings = diff.record_of_image[placing]
            siblings[np.isin(siblings, diff.record_of_image[changes.promoted])] = NO_MATCH
            splits = self._splitter.assign(placing, new.duplicates, changes.removed, siblings)

        edited = self._change_planner.shard_edits(changes)
        has_labels = is_labelled(listing.catalog)
        rebuilt, lost = plan_damaged_shards(diff, index, has_labels)
        learned = index.learned_sections()
        listing.partitions.scratch.put(names.LEDGER, learned)
        outdated_rejections = {*new.repaired_ids, *self._outdated_rejections()}
        uses_up_ids = len(changes.removed) or outdated_rejections - set(new.repaired_ids)
        growth = Growth(
            onto=self._dataset.checksum,
            outdated_rejections=tuple(sorted(outdated_rejections)),
            lost=tuple(lost),
            is_unlabelled=not has_labels,
            added=len(placing) - len(new.duplicates),
            updated=len(changes.updated),
            removed=len(changes.removed),
            labelled_splits=changes.labelled_splits,
            next_id=index.next_id if uses_up_ids else 0,
            renews_ledger=self._renews_ledger(learned),
            base_manifest=replace(self._dataset.manifest, excluded=()) if edited else None,
        )
        summary = self._summary_lines(growth, changes)
        placed = Placed(splits, new.excused, summary, rebuilt, self._ids(new.rows), growth)
        return Update(selection, placed, edited)

    def _selection(self) -> Selection:
        """Selects among the source's own rows, since --limit and --max-bad count those."""
        expansion, excluded = self._expansion, self._excluded
        if expansion.source_rows is None:
            return select_rows(self._listing, self._config, excluded.exclusions, excluded.rows)
        is_excluded = np.ones(len(expansion.source), bool)
        is_excluded[expansion.source_rows[~excluded.rows]] = False
        selection = select_rows(expansion.source, self._config, excluded.exclusions, is_excluded)
        return select_regions(selection, expansion, excluded.rows)

    def _renews_ledger(self, learned: dict[str, bytes]) -> bool:
        """Returns whether ledger.bin is to be written even if nothing else changes.

        An append without new rows writes only changed groups, which later rows must join.
        """
        if self._config.sync:
            return bool(learned)
        return self._config.append and self._index.has_regrouped()

    def _record_changes(self) -> RecordChanges:
        """Returns what --sync does to the records. Any other job refuses to change one."""
        config, diff = self._config, self._diff
        if config.sync:
            has_new_splits = np.full(len(self._listing), config.shards.has_shares)
            has_new_splits[diff.in_other_split] = True
            return self._change_planner.decide(
                self._excluded.records, config.delete, has_new_splits, self._filtered_by_transform()
            )
        if count := int(self._excluded.records.sum()):
            raise UsageError(
                f"--exclude names {counted(count, 'record')} that {self._dataset.shown} has. "
                f"{self._how_to_sync('remove')}."
            )
        if len(diff.changed):
            has_images = len(diff.changed_images)
            what, rows = ("image", diff.changed_images) if has_images else ("label", diff.changed)
            raise UsageError(
                f"The {what} has changed for {counted(len(rows), 'name')} that "
                f"{self._dataset.shown} has: {named_rows(self._listing, rows)}. "
                f"{self._how_to_sync('update')}, or else restore the rows."
            )
        if len(diff.superseded):
            images = self._index.first_of_image[diff.superseded]
            rows = np.flatnonzero(np.isin(diff.record_of_image, images))
            raise UsageError(
                f"{self._dataset.shown} has {counted(len(diff.superseded), 'record')} that the "
                f"source's rows no longer give, for their classes or boxes: "
                f"{named_rows(self._listing, rows)}. {self._how_to_sync('remove')}, or else "
                "restore the rows and the options."
            )
        return RecordChanges.none()

    def _filtered_by_transform(self) -> RowNumbers:
        """Returns the changed rows that the user's function now filters out."""
        changed = self._diff.changed
        files = fetched_rows(self._listing, changed) if self._config.transform else ()
        rows = [one.row.id for one in files if self._encoder.encode_one(one)[1].filtered]
        return np.array(rows, changed.dtype)

    def _how_to_sync(self, verb: str) -> str:
        how = "Give --sync in place of --append" if self._config.append else "Add --sync"
        return f"{how} to {verb} the records"

    def _warn_of_kept_records(self, changes: RecordChanges) -> None:
        diff = self._diff
        for rows, what in (
            (diff.unreadable, "cannot be read now, and keep their records"),
            (diff.in_other_split, "are listed under another split now, and stay where they are"),
        ):
            rows = rows[~np.isin(diff.record_of[rows], changes.removed)]
            if len(rows):
                examples = named_rows(self._listing, rows)
                log.warning(f"Of the known rows, {len(rows):,} {what}: {examples}.")
        if len(diff.filtered_out) and not self._config.delete:
            log.warning(
                f"Of the known rows, {len(diff.filtered_out):,} fail --where, and keep their "
                f"records: {named_rows(self._listing, diff.filtered_out)}. --sync --delete "
                "removes those."
            )

    def _warn_of_possibly_moved_records(self, changes: RecordChanges) -> None:
        """Warns of records whose files may have moved to a class that is left out.

        The files of other classes are never read, so a move into one looks like a deletion.
        """
        kept = np.setdiff1d(self._diff.gone, changes.removed)
        if self._config.sync and len(kept) and OTHER_CLASSES in self._listing.filtered:
            log.warning(
                f"The source has no row for {counted(len(kept), 'record')}. One whose file was "
                "moved to a class that --only-classes leaves out keeps its old label. Add --delete "
                "to remove them."
            )

    def _warn_of_other_ids(self) -> None:
        if len(rows := self._diff.other_ids) and not self._config.sync:
            log.warning(
                f"The source has renumbered or reordered {counted(len(rows), 'known row')}, such "
                f"as {named_rows(self._listing, rows)}. Their records keep their source_id, which "
                "a new record may repeat. --sync gives all records the source's ids."
            )

    def _new_rows(self, selection: Selection, changes: RecordChanges) -> _NewRows:
        diff = self._diff
        rows = diff.new
        if selection.rows is not None:
            rows = selection.rows[diff.record_of[selection.rows] == NO_MATCH]
        leaving = np.setdiff1d(changes.removed, diff.record_of[changes.promoted])
        leaving = np.union1d(leaving, diff.record_of[diff.changed_images])
        duplicates = drop_new_duplicates(
            self._listing,
            rows[diff.record_of_image[rows] == NO_MATCH],
            self._index,
            self._config,
            encoder=self._encoder,
            removed=leaving,
            replacements=diff.changed_images,
        )
        listing = self._listing
        rows = listing.with_only_these_of_their_images(rows, duplicates)
        repaired_ids, still_rejected, still_filtered = retry_rejected_rows(
            listing, rows, self._dataset, self._excluded.rejected_names, self._encoder
        )
        rows = np.setdiff1d(rows, np.array(still_rejected, rows.dtype))
        is_duplicate = np.isin(rows, duplicates)
        if is_duplicate.all():  # no shard is added only to list rejected rows
            rows, is_duplicate, repaired_ids = rows[:0], is_duplicate[:0], []
        # Duplicates do not count against --max-bad, but rows that stay rejected do.
        faulty = np.setdiff1d(still_rejected, [*duplicates, *still_filtered]).astype(rows.dtype)
        excused = int(is_duplicate.sum()) - len(listing.one_row_of_each_image(faulty))
        return _NewRows(rows, rows[is_duplicate].tolist(), repaired_ids, excused)

    def _outdated_rejections(self) -> list[int]:
        """Returns the ids of rejected rows that are excluded or deleted, or now have a record."""
        rejected = self._dataset.rejected_rows
        if not (rejected and self._config.updates):
            return []
        is_outdated: Flags = self._excluded.rejected_rows()
        if self._config.sync:
            row_names, own = self._row_names.stored, self._excluded.rejected_names
            is_outdated |= np.isin(own, row_names[self._diff.renamed])
            if self._config.delete:
                is_outdated |= ~np.isin(own, row_names)
        return [rejected[position]["id"] for position in np.flatnonzero(is_outdated)]

    def _check_can_add(self, count: int) -> None:
        if not self._config.updates:
            cause = f"that lacks {counted(count, 'row')} of the source"
            raise self._dataset.refusal(cause, "Add them with --append")

    def _ids(self, added: RowNumbers) -> RowNumbers:
        """Returns the id to store for each row: its record's, or the next free one if `added`."""
        ids = np.zeros(len(self._listing), np.int64)
        known = self._diff.known
        ids[known] = self._index.row_digests["id"][self._diff.record_of[known]]
        ids[added] = self._index.next_id + np.arange(len(added))
        return ids

    def _summary_lines(self, growth: Growth, changes: RecordChanges) -> list[str]:
        """Returns the lines for the source summary that say what becomes of the dataset."""
        diff, promoted = self._diff, len(changes.promoted)
        lines = [
            f"{self._dataset.shown} has {len(diff.known):,} of the source's rows, and gains "
            f"{growth.added - promoted:,}."
        ]
        if kept := len(np.setdiff1d(diff.gone, changes.removed)):
            lines[0] += f" It keeps {counted(kept, 'other record')}"
            offers_delete = self._config.sync and not self._config.delete
            lines[0] += ", which --delete would remove." if offers_delete else "."
        if self._config.sync:
            renamed = len(np.intersect1d(diff.renamed, changes.updated))
            of_which = f" ({renamed:,} moved or renamed)" if renamed else ""
            lines.append(
                f"--sync updates {counted(growth.updated, 'record')}{of_which}, and removes "
                f"{growth.removed - promoted:,}."
            )
        if promoted:
            lines.append(f"{counted(promoted, 'row')} with first labels will change split.")
        lines += [f"The split {name} gains labels." for name in changes.labelled_splits]
        return lines
