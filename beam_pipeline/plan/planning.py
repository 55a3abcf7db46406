"""From a Config to a plan, in steps that one process can take, or a pipeline's workers.

open the source ─▶ read partitions ─▶ select, cut and place ─▶ sort partitions ─▶ collect buckets
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import filtered_text, log, quoted
from beam_pipeline.core.names import LEDGER, shard_count_in, shard_name
from beam_pipeline.core.options import image_settings
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.encode.subprocess_pool import SubprocessPool
from beam_pipeline.fields.catalog import CheckedRow
from beam_pipeline.fields.record_format import RecordFormat, record_format
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.plan import placement
from beam_pipeline.plan.config import FUNCTIONS, Config, ShardOptions
from beam_pipeline.plan.duplicates import drop_duplicates
from beam_pipeline.plan.estimates import estimate_sizes, row_costs
from beam_pipeline.plan.exclusions import ExcludedName, RowNames, read_exclude_file
from beam_pipeline.plan.image_facts import ImageFacts
from beam_pipeline.plan.image_types import with_image_types
from beam_pipeline.plan.regions.expansion import Expansion, expand, filter_rows_without_boxes
from beam_pipeline.plan.regions.mixing import deal_regions
from beam_pipeline.plan.selection import Selection, select_anew, select_regions
from beam_pipeline.plan.settings import settings_of, source_options_of
from beam_pipeline.plan.shard_rows import ShardRowsBuilder
from beam_pipeline.plan.shuffling import RowNumbers, numbers_below
from beam_pipeline.plan.source_layout import with_source_layout
from beam_pipeline.plan.spec import JobSpec, PlannedShard, Sizes
from beam_pipeline.plan.splitting import Placed, ShardRows, assign_splits
from beam_pipeline.plan.update.base_dataset import BaseDataset
from beam_pipeline.plan.update.compatibility import fit_to_dataset
from beam_pipeline.plan.update.planner import UpdatePlanner
from beam_pipeline.plan.update.shard_edits import ShardEdit
from beam_pipeline.sources.listing.class_reference import ClassReference
from beam_pipeline.sources.listing.finalize import finalize_listing
from beam_pipeline.sources.listing.listing import Listing
from beam_pipeline.sources.reading import OpenedSource, read_here
from beam_pipeline.storage.archives.location_column import LocationColumn
from beam_pipeline.storage.archives.mounts import archive_of
from beam_pipeline.storage.scratch import Scratch


@dataclass(frozen=True)
class Plan:
    """A job's shards, with the rows of each. The rows lie in the scratch space of `builder`."""

    spec: JobSpec
    builder: ShardRowsBuilder
    first_image: str  # shows which store the images are in
    first_mask: str
    row_costs: dict[str, int]  # the work that a row of each split takes, compared to the others
    listed: int  # the source's rows, of which a dataset that grows may have some

    def rows(self, shard: str) -> bytes:
        """Returns a shard's RowBatch as JSON."""
        return self._get(f"rows-{shard}")

    def checked_rows(self, shard: str) -> Iterator[CheckedRow]:
        return self.spec.catalog.checked_rows(RowBatch.from_json(self.rows(shard)))

    def members(self, shard: str) -> bytes:
        """Returns where a shard's files lie in their containers. No fingerprint holds that."""
        return self._get(f"locations-{shard}")

    def sequential_members(self, shard: str) -> LocationColumn:
        """Returns those of a shard's files that must be spooled."""
        return self._get(f"sequential-{shard}")

    def learned_row_digests(self) -> dict[str, bytes]:
        """Returns the sections that the ledger of a growing dataset lacks, by shard."""
        return self._get(LEDGER) if self.spec.growth else {}

    def edit(self, shard: str) -> ShardEdit:
        """Returns how --sync changes a shard. The shard's rows are those that replace records."""
        return self._get(f"edit-{shard}")

    def with_fingerprints(self) -> "Plan":
        """Returns the finished plan, once every bucket is collected."""
        shards = []
        for shard, fingerprint in zip(self.spec.shards, self.builder.fingerprints(), strict=True):
            if shard.is_edited:
                fingerprint = self.edit(shard.name).fingerprint(fingerprint)
            shards.append(replace(shard, fingerprint=fingerprint))
        return replace(self, spec=replace(self.spec, shards=tuple(shards)))

    def _get(self, name: str) -> Any:
        return self.builder.partitions.scratch.get(name)


def plan_here(
    config: Config,
    opened: OpenedSource,
    scratch: Scratch,
    pool: SubprocessPool,
    base_dataset: BaseDataset | None = None,
) -> Plan:
    """Takes every step in this process."""
    exclude = read_exclude_file(config)
    listing = listing_for(*read_here(opened, scratch), scratch, config, base_dataset)
    plan = place_rows(config, exclude, listing, opened.reference, pool, base_dataset)
    for index in range(len(plan.builder.partitions)):
        plan.builder.sort_partition(index)
    for number in range(plan.builder.buckets):
        plan.builder.collect_bucket(number)
    return plan.with_fingerprints()


def listing_for(
    opened: OpenedSource,
    partitions: int,
    scratch: Scratch,
    config: Config,
    base_dataset: BaseDataset | None,
) -> Listing:
    """Checks a source that has been read. Its classes follow those of the base dataset."""
    if base_dataset:
        info = base_dataset.with_mask_settings(opened.info)
        opened = replace(opened, info=info, base_names=base_dataset.names)
    listing = finalize_listing(opened, partitions, scratch)
    filter_rows_without_boxes(listing, config)
    return listing


def place_rows(
    config: Config,
    exclude: Sequence[ExcludedName] | None,
    source: Listing,
    reference: ClassReference | None,
    pool: SubprocessPool,
    base_dataset: BaseDataset | None,
    trusts_images: bool = False,
    is_inspected: bool = False,
) -> Plan:
    """Gives each row its shard and position. The shards have no fingerprints yet.

    `exclude` and `reference` are what --exclude and --classes-from name. With `trusts_images`, this
    process decodes the plain ones among the sampled images itself. `is_inspected` says that
    workers have saved what planning needs to know of the images.
    """
    options = config.shards
    facts = ImageFacts(source, pool, is_inspected, config.functions["decode"])
    expansion, selection = Expansion(source, source), None
    if config.image.cuts:
        # An update can select only once it has compared every row with the dataset.
        selection = None if base_dataset else select_anew(source, config, exclude)
        to_cut = selection.numbers() if selection else numbers_below(len(source))
        expansion = expand(source, to_cut, facts.sizes(to_cut), config)
    listing = expansion.listing
    config, record = _fit_records(config, listing, pool, base_dataset)
    _check_first_class(reference, record)
    catalog, edited = listing.catalog, {}
    encoder = Encoder(record, catalog.schema, pool)
    if base_dataset:
        update = UpdatePlanner(expansion, base_dataset, config, exclude, encoder).plan()
        selection, placed, edited = update.selection, update.placed, update.edited
    else:
        selection = selection or select_anew(source, config, exclude)
        selection, placed = _placed_anew(expansion, selection, config, encoder, facts)
    summary = (*catalog.source_summary, *placed.source_summary, *selection.source_summary)
    if selection.filtered:
        summary += (f"Filtered out: {filtered_text(selection.filtered)}.",)
    catalog = replace(catalog, source_summary=summary)
    sizes = estimate_sizes(listing, record, options, pool, trusts_images)
    shards = {**placed.rebuilt, **_new_shards(listing, placed.splits, options, sizes, base_dataset)}
    planned = [PlannedShard(name, one.split, len(one.rows), "") for name, one in shards.items()]
    for name, (rows, edit) in edited.items():
        shards[name] = rows
        planned.append(PlannedShard(name, rows.split, edit.num_records, "", is_edited=True))
        listing.partitions.scratch.put(f"edit-{name}", edit)
    first = next(catalog.checked_rows(listing.take([int(listing.is_rejected.argmin())])))
    first_paths = [ref.path for ref in first.media if ref]
    has_members = any(map(archive_of, (*first_paths, *catalog.spread_folders)))
    spec = JobSpec(
        record,
        catalog,
        settings_of(record, config),
        tuple(planned),
        sizes,
        max(0, selection.bad_rows_allowed + placed.excused),
        has_members=has_members,
        expected={name: one.checksum for name, one in placed.rebuilt.items()},
        growth=placed.growth,
        excluded=selection.exclusions.for_manifest(),
        filtered=selection.filtered,
        has_regions=listing.has_regions,
        source_options=source_options_of(config, listing),
    )
    rows_of = {name: one.rows for name, one in shards.items()}
    builder = ShardRowsBuilder.begin(
        listing.partitions,
        rows_of,
        _fingerprint_start(spec),
        placed.ids,
        catalog if has_members else None,
    )
    rebuilt_rows = {one.split: one.rows for one in placed.rebuilt.values() if len(one.rows)}
    return Plan(
        spec,
        builder,
        first_image=first.path,
        first_mask=first_paths[1] if len(first_paths) > 1 else "",
        row_costs=row_costs(listing, rebuilt_rows | placed.splits),
        listed=selection.row_count + sum(selection.filtered.values()),
    )


def _fit_records(
    config: Config, listing: Listing, pool: SubprocessPool, base_dataset: BaseDataset | None
) -> tuple[Config, RecordFormat]:
    """Returns the completed config and the records' format, and fits `listing.catalog` to those."""
    base_manifest = base_dataset.manifest if base_dataset else None
    image, listing.catalog = with_image_types(config, listing, pool, base_manifest)
    config = with_source_layout(replace(config, image=image), listing.catalog)
    if base_dataset:
        record, listing.catalog = fit_to_dataset(base_dataset, config, listing.catalog)
    else:
        record = record_format(config.layout, config.image, listing.catalog.schema)
    return config, replace(record, **config.functions)


def _fingerprint_start(spec: JobSpec) -> bytes:
    """Returns what every shard's fingerprint digests before its rows. It must never change."""
    record = {key: value for key, value in asdict(spec.record).items() if key not in FUNCTIONS}
    record["image"] = image_settings(spec.record.image)
    text = json.dumps([spec.settings, record, spec.catalog.all_names()])
    return (text + spec.catalog.schema.fingerprint).encode()


def _placed_anew(
    expansion: Expansion, selection: Selection, config: Config, encoder: Encoder, facts: ImageFacts
) -> tuple[Selection, Placed]:
    """Returns the selection among the rows that become records, and their splits."""
    listing, of_source = expansion.listing, selection
    if expansion.source_rows is not None:
        is_excluded = np.zeros(len(listing), bool)
        if selection.exclusions:
            follows_source = not config.shards.has_shares
            is_excluded = selection.exclusions.covers_rows(
                listing, RowNames(listing), follows_source
            )
        selection = select_regions(selection, expansion, is_excluded)
        if not len(selection.numbers()):
            raise UsageError("--exclude leaves no row.")
    rows, dropped = selection.rows, []
    if config.drop_duplicates:
        firsts = listing.one_row_of_each_image(selection.numbers())
        digests = facts.digests(of_source.numbers(), expansion, firsts)
        dropped = drop_duplicates(listing, firsts, encoder, digests=digests)
        if listing.has_regions:
            rows = listing.with_only_these_of_their_images(selection.numbers(), dropped)
    return selection, Placed(assign_splits(listing, rows, config.shards, dropped), len(dropped))


def _new_shards(
    listing: Listing,
    splits: dict[str, RowNumbers],
    options: ShardOptions,
    sizes: Sizes,
    base_dataset: BaseDataset | None,
) -> dict[str, ShardRows]:
    """Cuts the splits into shards. Appended ones keep their split's `-of-`, so none is renamed."""
    shards = {}
    for split, rows in splits.items():
        cut = _cut(listing, split, rows, options, sizes)
        old_split = base_dataset.manifest.splits.get(split) if base_dataset else None
        old = old_split.shards if old_split else ()
        count = shard_count_in(old[0].file) if old else len(cut)
        for index, own in enumerate(cut, len(old)):
            shards[shard_name(split, index, count, options.compression)] = ShardRows(split, own)
    return shards


def _check_first_class(other: ClassReference | None, record: RecordFormat) -> None:
    if other and other.first_class != record.first_class:
        raise UsageError(
            f"--classes-from: that dataset counts its classes from {other.first_class}, in the "
            f"layout {other.layout}, but {record.layout} counts from {record.first_class}."
        )


def _cut(
    listing: Listing, split: str, rows: RowNumbers, options: ShardOptions, sizes: Sizes
) -> list[RowNumbers]:
    if (options.num_shards or 0) > len(rows):
        log.warning(f"The split {quoted(split)} has fewer rows than --num-shards: one shard a row.")
    if listing.has_regions:
        return deal_regions(split, rows, listing.image_keys, options, sizes.record)
    return placement.cut_shards(
        rows,
        seed=f"{options.seed}/order/{split}" if options.shuffle else None,
        records_per_shard=options.records_per_shard,
        num_shards=options.num_shards or placement.default_shard_count(len(rows), sizes.record),
    )
