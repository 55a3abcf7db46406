"""Estimates the sizes and the costs of all records from a few images."""

import zlib
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.core.system.resources import usable_cores
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.encode.fetch import FetchedRow, sharing_files
from beam_pipeline.encode.subprocess_pool import SubprocessPool
from beam_pipeline.fields.record_format import RecordFormat
from beam_pipeline.plan.config import ShardOptions
from beam_pipeline.plan.fetching import checked_rows_of, fetch_sample
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.spec import Sizes
from beam_pipeline.records.framing import OVERHEAD
from beam_pipeline.sources.detect.name_samples import evenly_spaced
from beam_pipeline.sources.listing.listing import Listing
from beam_pipeline.storage.image_files import image_size

_SAMPLED_IMAGES = 16
_LEAST_CUT_IMAGES = 3
_SLOW_FILE_BYTES = 1 << 20  # from here on, more processes save more than it costs to start them
_MOST_WEIGHED_SPLITS = 32
_LEAST_COST = 4000  # any image costs as much as this many more bytes of a JPEG


def estimate_sizes(
    listing: Listing,
    record: RecordFormat,
    options: ShardOptions,
    pool: SubprocessPool,
    trusts_images: bool,
) -> Sizes:
    """Encodes a few images, and returns the sizes that they suggest.

    Without `trusts_images` this process decodes nothing, so it outlives any file and hears Ctrl-C.
    """
    encoder = Encoder(record, listing.catalog.schema, pool, trusts=trusts_images)

    def measure(fetched: FetchedRow) -> tuple[int, int, int] | None:
        record = next(iter(encoder.encode_one(fetched)[0]), None)
        if record is None:
            return None
        stored = zlib.compress(record, 1) if options.compression == "gzip" else record
        return len(record) + OVERHEAD, len(stored) + OVERHEAD, len(fetched.files[0].data)

    images = _sample(listing)
    first = next(images)
    is_slow = first[0].files and len(first[0].files[0].data) > _SLOW_FILE_BYTES
    threads = min(4, usable_cores()) if is_slow else 1
    by_image = ordered_map(lambda rows: list(map(measure, rows)), chain([first], images), threads)
    found = list(filter(None, chain.from_iterable(by_image)))
    records, stored, files = zip(*(found or [(100_000,) * 3]), strict=True)
    return Sizes(sum(records) // len(records), sum(stored) // len(stored), max(files))


def _sample(listing: Listing) -> Iterator[list[FetchedRow]]:
    """Yields some rows from all over the listing, those of one image together."""
    numbers: Sequence[int] = evenly_spaced(len(listing), _SAMPLED_IMAGES)
    if listing.filtered or listing.has_regions:
        rows = np.flatnonzero(~listing.is_rejected) if listing.usable else np.arange(1)
        numbers = rows[evenly_spaced(len(rows), _SAMPLED_IMAGES)].tolist()
    if not listing.has_regions:
        yield from ([fetched] for fetched in fetch_sample(listing, numbers))
        return
    # An image with many regions is costly, and gives several samples.
    firsts = listing.one_row_of_each_image(rows)
    count = max(_LEAST_CUT_IMAGES, _SAMPLED_IMAGES * len(firsts) // len(rows))
    firsts = firsts[evenly_spaced(len(firsts), count)]
    for first, fetched in zip(firsts, fetch_sample(listing, firsts.tolist()), strict=True):
        own = rows[listing.image_keys[rows] == listing.image_keys[first]]
        own = own[evenly_spaced(len(own), max(2, _SAMPLED_IMAGES // count))]
        yield list(sharing_files(fetched, checked_rows_of(listing, own)))


def row_costs(listing: Listing, splits: dict[str, RowNumbers]) -> dict[str, int]:
    """Estimates the work for a row of each split. Splits often differ, and their shards do not."""
    if not 1 < len(splits) <= _MOST_WEIGHED_SPLITS:
        return dict.fromkeys(splits, 1)

    def cost(rows: RowNumbers) -> int:
        block = listing.take(rows[evenly_spaced(len(rows), _SAMPLED_IMAGES)].tolist())
        sizes = list(
            ordered_map(image_size, [e.path for e in listing.catalog.checked_rows(block)], 8)
        )
        return _LEAST_COST + sum(filter(None, sizes)) // len(sizes)

    return {name: cost(rows) for name, rows in splits.items()}
