"""What planning needs to know of the images themselves: their sizes, and their digests.

Only --tile, --crop-boxes and --drop-duplicates need either. Where workers plan a job, they read
the images in chunks beforehand, and save what they found.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.user_functions import UserFunction
from beam_pipeline.encode.subprocess_pool import SubprocessPool
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.duplicates import ImageDigest, digest_images
from beam_pipeline.plan.regions.expansion import Expansion, ImageSizes, rows_to_measure
from beam_pipeline.plan.regions.measuring import measure_images
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.sources.listing.listing import Listing

CHUNK_ROWS = 2000  # for one worker to read at a time


class _Chunk(NamedTuple):
    sizes: ImageSizes
    digests: list[ImageDigest]


def count_chunks(rows: RowNumbers) -> int:
    """Returns in how many chunks the images of these rows are read."""
    return -(-len(rows) // CHUNK_ROWS)


def inspect_chunk(
    listing: Listing, rows: RowNumbers, chunk: int, config: Config, digests: bool
) -> None:
    """Reads one chunk of the rising `rows`, on a worker. A refusal is saved in its place."""
    own = rows[chunk * CHUNK_ROWS : (chunk + 1) * CHUNK_ROWS]
    result: _Chunk | UsageError
    try:
        result = _Chunk(
            _sizes(listing, own, None, config.functions["decode"]) if config.image.cuts else {},
            list(digest_images(listing, own)) if digests else [],
        )
    except UsageError as refusal:
        result = refusal
    listing.partitions.scratch.put(f"image-facts-{chunk}", result)


def _sizes(
    listing: Listing, rows: RowNumbers, pool: SubprocessPool | None, decode: UserFunction | None
) -> ImageSizes:
    rows = rows_to_measure(listing, rows)
    return dict(zip(rows.tolist(), measure_images(listing, rows, pool, decode), strict=True))


@dataclass(frozen=True)
class ImageFacts:
    """Gives the facts that workers have saved, or else reads the images in this process.

    Each method takes the rising rows that `inspect_chunk` was given.
    """

    source: Listing
    pool: SubprocessPool
    is_saved: bool
    decode: UserFunction | None

    def sizes(self, rows: RowNumbers) -> ImageSizes:
        """Returns the size of each image that is to be cut."""
        if not self.is_saved:
            return _sizes(self.source, rows, self.pool, self.decode)
        return {row: size for chunk in self._chunks(rows) for row, size in chunk.sizes.items()}

    def digests(
        self, rows: RowNumbers, expansion: Expansion, wanted: RowNumbers
    ) -> Iterator[ImageDigest]:
        """Yields the digests of the `wanted` rows of the expansion, as far as they can be read."""
        if not self.is_saved:
            yield from digest_images(expansion.listing, wanted)
            return
        saved = (digest for chunk in self._chunks(rows) for digest in chunk.digests)
        if not expansion.listing.has_regions:
            yield from saved
            return
        wanted = wanted[~expansion.listing.is_rejected[wanted]]
        in_source = wanted if expansion.source_rows is None else expansion.source_rows[wanted]
        row_of = dict(zip(in_source.tolist(), wanted.tolist(), strict=True))
        yield from (one._replace(row=row_of[one.row]) for one in saved if one.row in row_of)

    def _chunks(self, rows: RowNumbers) -> Iterator[_Chunk]:
        """Yields what the workers have saved, or raises the first refusal."""
        for chunk in range(count_chunks(rows)):
            result = self.source.partitions.scratch.get(f"image-facts-{chunk}")
            if isinstance(result, UsageError):
                raise result
            yield result
