"""Deals the tiles and crops of one split to its shards.

A worker decodes an image once for each shard that has any of its regions. So an image's regions
stay together, unless its shard would then hold too few images to be a fair sample. Within a
shard, the order is fully random.
"""

import math

import numpy as np

from beam_pipeline.core.messages import log, quoted
from beam_pipeline.plan import placement
from beam_pipeline.plan.config import ShardOptions
from beam_pipeline.plan.shuffling import RowNumbers, numbers_below, shuffle

_IMAGES_IN_A_SHARD = 16  # about the fewest, where sizes allow
_MOST_PARTS = 4  # into which the regions of one image are divided for that


def deal_regions(
    split: str, rows: RowNumbers, image_keys: RowNumbers, options: ShardOptions, record_bytes: int
) -> list[RowNumbers]:
    """Returns the rows of each shard, in order. `image_keys` says which image each row is of."""
    _, images = np.unique(image_keys[rows], return_inverse=True)
    image_count = int(images.max()) + 1
    count = options.num_shards or min(
        placement.default_shard_count(len(rows), record_bytes, image_count // _IMAGES_IN_A_SHARD),
        _MOST_PARTS * image_count,
    )
    seed = f"{options.seed}/order/{split}"
    order = numbers_below(len(rows))
    if options.shuffle:
        shard_rows = options.records_per_shard or math.ceil(len(rows) / count)
        order = _in_shuffled_parts(rows, images, shard_rows, seed)
    shards = placement.cut_shards(
        order, seed=None, records_per_shard=options.records_per_shard, num_shards=count
    )
    if options.shuffle:
        for number, shard in enumerate(shards):
            shuffle(shard, f"{seed}/{number}")

    decodes = sum(len(np.unique(images[shard])) for shard in shards) / image_count
    if decodes > 2 * _MOST_PARTS:
        log.warning(
            f"The shards of {quoted(split)} are so small that each image is decoded about "
            f"{decodes:.0f} times. Fewer, larger shards would be faster."
        )
    return [rows[shard] for shard in shards]


def _in_shuffled_parts(
    rows: RowNumbers, images: RowNumbers, shard_rows: int, seed: str
) -> RowNumbers:
    """Returns the positions in `rows`, with each part of an image together, in a random order."""
    order = numbers_below(len(rows))
    shuffle(order, seed)
    order = order[np.argsort(images[order], kind="stable")]
    sorted_images, sizes = images[order], np.bincount(images)
    rank_in_image = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[sorted_images]

    part_counts = np.rint(sizes * _IMAGES_IN_A_SHARD / shard_rows).astype(np.int64)
    part_counts = np.clip(part_counts, 1, _MOST_PARTS)
    first_parts = np.cumsum(part_counts) - part_counts
    parts = first_parts[sorted_images] + rank_in_image % part_counts[sorted_images]
    place_of_part = numbers_below(int(part_counts.sum()))
    shuffle(place_of_part, f"{seed}/parts")
    return order[np.argsort(place_of_part[parts], kind="stable")]
