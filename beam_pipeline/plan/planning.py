"""From a Config to a plan. Reads the labels and a few images, and writes nothing."""

import hashlib
import json
import zlib
from array import array
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from itertools import chain

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import counted, listed, log, printable, quoted
from beam_pipeline.core.names import shard_name, split_order
from beam_pipeline.core.options import image_settings
from beam_pipeline.core.parallel import ordered_map, usable_cores
from beam_pipeline.encode.encoder import Encoder, Fetched, fetch
from beam_pipeline.encode.isolation import Children
from beam_pipeline.fields.layouts import Layout
from beam_pipeline.fields.record_format import RecordFormat, record_format
from beam_pipeline.plan import placement
from beam_pipeline.plan.config import Config, ShardOptions
from beam_pipeline.plan.spec import JobSpec, PlannedShard, Sizes, settings_of
from beam_pipeline.records.framing import OVERHEAD
from beam_pipeline.sources.listing import Listing, read_listing
from beam_pipeline.sources.probe import Context
from beam_pipeline.sources.roots import spread
from beam_pipeline.storage.image_files import image_size

_SAMPLED_IMAGES = 16
_SLOW_FILE_BYTES = 1 << 20  # from here on, more processes save more than it costs to start them
_MOST_WEIGHED_SPLITS = 32
_LEAST_COST = 4000  # any image costs as much as this many more bytes of a JPEG
# A source of the caller's own may give NumPy's numbers and arrays.
_BLOCK_JSON = json.JSONEncoder(separators=(",", ":"), default=lambda value: value.tolist())


@dataclass(frozen=True)
class Plan:
    spec: JobSpec
    row_lists: dict[str, bytes]  # each shard's Block, as JSON
    first_image: str  # shows which store the images are in
    row_costs: dict[str, int]  # the work that a row of each split takes, compared to the others


def make_plan(config: Config, output: str) -> Plan:
    with closing(Children()) as children:
        children.warm_up()  # while the labels are read
        return _make_plan(config, output, children)


def _make_plan(config: Config, output: str, children: Children) -> Plan:
    layout = config.layout.name if isinstance(config.layout, Layout) else config.layout
    context = Context(output, layout, wants_splits=config.shards.split is None)
    listing = read_listing(config.source, config.labels, context)
    record = record_format(config.layout, config.image, listing.catalog.schema)
    _check_first_class(listing, record)
    allowed = config.bad_rows_allowed(len(listing))
    _check_problems(listing, allowed)
    splits = _assign_splits(listing, config.shards)
    _warn_of_leaks(listing, splits)
    sizes = _estimate(listing, record, config.shards, children)

    catalog, settings = listing.catalog, settings_of(record, config.shards)
    described = asdict(record) | {"image": image_settings(record.image)}
    common = json.dumps([settings, described, catalog.all_names()]).encode()
    digest = hashlib.sha256(common + catalog.schema.further.encode())
    shards, row_lists = [], {}
    for split, rows in splits.items():
        parts = _cut(split, rows, config.shards, sizes)
        for index, part in enumerate(parts):
            name = shard_name(split, index, len(parts), config.shards.compression)
            row_lists[name] = _BLOCK_JSON.encode(listing.block(part)).encode()
            recipe = digest.copy()
            recipe.update(row_lists[name])
            shards.append(PlannedShard(name, split, len(part), recipe.hexdigest()[:32]))
    spec = JobSpec(record, catalog, settings, tuple(shards), sizes, allowed)
    first_image = next(catalog.entries(listing.block([0]), "")).path
    return Plan(spec, row_lists, first_image, _row_costs(listing, splits))


def _check_first_class(listing: Listing, record: RecordFormat) -> None:
    if (other := listing.reference) and other.first_class != record.first_class:
        raise UsageError(
            f"--classes-from: that dataset counts its classes from {other.first_class}, in the "
            f"layout {other.layout}, but {record.layout} counts from {record.first_class}."
        )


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
    sizes = placement.split_sizes(options.split, len(listing))
    classes = listing.catalog.classes
    if options.shuffle:
        splits = placement.split_at_random(sizes, listing.labels if classes else None, options.seed)
    else:
        splits = placement.split_in_order(sizes)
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


def _estimate(
    listing: Listing, record: RecordFormat, options: ShardOptions, children: Children
) -> Sizes:
    """The launcher decodes nothing itself, so it outlives any file, and hears Ctrl-C."""
    encoder = Encoder(record, listing.catalog.schema, children, trusts=False)

    def measure(fetched: Fetched) -> tuple[int, int, int] | None:
        _, image = fetched
        record = next(iter(encoder.encode_one(fetched)[0]), None)
        if record is None or isinstance(image, Rejected):
            return None
        stored = zlib.compress(record, 1) if options.compression == "gzip" else record
        return len(record) + OVERHEAD, len(stored) + OVERHEAD, len(image[0])

    entries = listing.catalog.entries(listing.block(spread(len(listing), _SAMPLED_IMAGES)), "")
    files = ordered_map(fetch, entries, 4)
    _, image = first = next(files)
    is_slow = not isinstance(image, Rejected) and len(image[0]) > _SLOW_FILE_BYTES
    threads = min(4, usable_cores()) if is_slow else 1
    found = list(filter(None, ordered_map(measure, chain([first], files), threads)))
    records, stored, images = zip(*(found or [(100_000,) * 3]), strict=True)
    return Sizes(sum(records) // len(records), sum(stored) // len(stored), max(images))


def _row_costs(listing: Listing, splits: dict[str, Sequence[int]]) -> dict[str, int]:
    """By the sizes of a few files. Splits often differ, while one split's shards are alike."""
    if not 1 < len(splits) <= _MOST_WEIGHED_SPLITS:
        return dict.fromkeys(splits, 1)

    def cost(rows: Sequence[int]) -> int:
        block = listing.block([rows[i] for i in spread(len(rows), _SAMPLED_IMAGES)])
        sizes = list(
            ordered_map(image_size, [e.path for e in listing.catalog.entries(block, "")], 8)
        )
        return _LEAST_COST + sum(filter(None, sizes)) // len(sizes)

    return {name: cost(rows) for name, rows in splits.items()}


def _cut(
    split: str, rows: Sequence[int], options: ShardOptions, sizes: Sizes
) -> list[Sequence[int]]:
    if (options.num_shards or 0) > len(rows):
        log.warning(f"The split {quoted(split)} has fewer rows than --num-shards: one shard a row.")
    return placement.cut_shards(
        rows,
        seed=f"{options.seed}/order/{split}" if options.shuffle else None,
        records_per_shard=options.records_per_shard,
        num_shards=options.num_shards or placement.default_shard_count(len(rows), sizes.record),
    )
