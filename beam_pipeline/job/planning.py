"""From a Config to a plan. Reads the labels and a few images, and writes nothing."""

import hashlib
import json
import zlib
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from beam_pipeline.core import plan
from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.layouts import Layout
from beam_pipeline.core.messages import counted, listed, log, printable, quoted
from beam_pipeline.core.names import shard_name, split_order
from beam_pipeline.core.options import Config, ShardOptions
from beam_pipeline.core.parallel import ordered_map, usable_cores
from beam_pipeline.core.record_format import RecordFormat, record_format
from beam_pipeline.core.rows import Entry
from beam_pipeline.job.encoder import Encoder, fetch
from beam_pipeline.job.spec import JobSpec, PlannedShard, Sizes, settings_of
from beam_pipeline.records.framing import OVERHEAD
from beam_pipeline.sources.detect import Context
from beam_pipeline.sources.listing import Listing, read_listing
from beam_pipeline.sources.roots import spread

_SAMPLED_IMAGES = 16
# A source of the caller's own may give NumPy's numbers and arrays.
_BLOCK_JSON = json.JSONEncoder(separators=(",", ":"), default=lambda value: value.tolist())


@dataclass(frozen=True)
class Plan:
    spec: JobSpec
    row_lists: dict[str, bytes]  # each shard's Block, as JSON
    first_image: str  # shows which store the images are in


def make_plan(config: Config, output: str) -> Plan:
    layout = config.layout.name if isinstance(config.layout, Layout) else config.layout
    context = Context(output, layout, wants_splits=config.shards.split is None)
    listing = read_listing(config.source, config.labels, context)
    record = record_format(config.layout, config.image, listing.catalog.schema)
    allowed = config.bad_rows_allowed(len(listing))
    _check_problems(listing, allowed)
    splits = _assign_splits(listing, config.shards)
    _warn_of_leaks(listing, splits)
    sizes = _estimate(listing, record, config.shards)

    catalog = listing.catalog
    names = (catalog.classes, catalog.box_classes, catalog.attributes)
    common = json.dumps([settings_of(record, config.shards), asdict(record), names]).encode()
    digest = hashlib.sha256(common)
    shards, row_lists = [], {}
    for split, rows in splits.items():
        parts = _cut(split, rows, config.shards, sizes)
        for index, part in enumerate(parts):
            name = shard_name(split, index, len(parts), config.shards.compression)
            row_lists[name] = _BLOCK_JSON.encode(listing.block(part)).encode()
            recipe = digest.copy()
            recipe.update(row_lists[name])
            shards.append(PlannedShard(name, split, len(part), recipe.hexdigest()[:32]))
    spec = JobSpec(record, catalog, config.shards, tuple(shards), sizes, allowed)
    return Plan(spec, row_lists, next(catalog.entries(listing.block([0]), "")).path)


def _check_problems(listing: Listing, allowed: int) -> None:
    if len(listing.problems) > allowed:
        first = min(listing.problems)
        raise UsageError(
            f"{len(listing.problems):,} of {counted(len(listing), 'row')} cannot be used, but "
            f"--max-bad allows {allowed:,}. The first is {quoted(listing.filenames[first])}: "
            f"{printable(listing.problems[first])}. Mend them, or raise --max-bad to skip them."
        )


def _assign_splits(listing: Listing, options: ShardOptions) -> dict[str, Sequence[int]]:
    if options.split is None:
        named = set(listing.splits) - {None}
        if not named:
            return {"train": range(len(listing))}
        # A row without a split is counted in the first, and rejected there if it has a problem.
        unnamed = min(filter(None, named), key=split_order)
        own: dict[str, array[int]] = defaultdict(lambda: array("q"))
        for row, name in enumerate(listing.splits):
            own[name or (unnamed if row in listing.problems else "train")].append(row)
        return {name: own[name] for name in sorted(own, key=split_order)}
    if any(listing.splits):
        log.warning("--split replaces the source's own splits.")
    sizes = plan.split_sizes(options.split, len(listing))
    classes = listing.catalog.classes
    if options.shuffle:
        splits = plan.split_at_random(sizes, listing.labels if classes else None, options.seed)
    else:
        splits = plan.split_in_order(sizes)
    present = set(listing.labels) - {None} if classes else set()
    for name, rows in splits.items():
        if not rows:
            log.warning(f"The split {quoted(name)} gets no rows, and is left out.")
        elif present and (lacking := present - {listing.labels[row] for row in rows}):
            cause = "" if options.shuffle else ", since --no-shuffle splits in list order"
            lacks = listed([classes[label] for label in sorted(lacking)], 5)
            log.warning(f"The split {quoted(name)} lacks the classes {lacks}{cause}.")
    return {name: rows for name, rows in splits.items() if rows}


def _warn_of_leaks(listing: Listing, splits: dict[str, Sequence[int]]) -> None:
    names = listing.image_names()
    if len(splits) < 2 or len(set(names)) == len(names):
        return
    first_split: dict[str, str] = {}
    leaks = {}
    for split, rows in splits.items():
        for row in rows:
            if names[row] and first_split.setdefault(names[row], split) != split:
                leaks[names[row]] = f"{names[row]} ({first_split[names[row]]} and {split})"
    if leaks:
        log.warning(f"{counted(len(leaks), 'image')} in two splits: {listed(leaks.values(), 3)}.")


def _estimate(listing: Listing, record: RecordFormat, options: ShardOptions) -> Sizes:
    encoder = Encoder(record, listing.catalog.schema)

    def measure(entry: Entry) -> tuple[int, int, int] | None:
        _, image = fetched = fetch(entry)
        records, _ = encoder.encode([fetched])
        if not records or isinstance(image, Rejected):
            return None
        stored = zlib.compress(records[0], 1) if options.compression == "gzip" else records[0]
        return len(records[0]) + OVERHEAD, len(stored) + OVERHEAD, len(image[0])

    entries = listing.catalog.entries(listing.block(spread(len(listing), _SAMPLED_IMAGES)), "")
    found = list(filter(None, ordered_map(measure, entries, min(4, usable_cores()))))
    records, stored, images = zip(*(found or [(100_000,) * 3]), strict=True)
    return Sizes(
        sum(records) // len(records), sum(stored) // len(stored), max(records), max(images)
    )


def _cut(
    split: str, rows: Sequence[int], options: ShardOptions, sizes: Sizes
) -> list[Sequence[int]]:
    if (options.num_shards or 0) > len(rows):
        log.warning(f"The split {quoted(split)} has fewer rows than --num-shards: one shard a row.")
    return plan.cut_shards(
        rows,
        seed=f"{options.seed}/order/{split}" if options.shuffle else None,
        records_per_shard=options.records_per_shard,
        num_shards=options.num_shards or plan.default_shard_count(len(rows), sizes.record),
    )
