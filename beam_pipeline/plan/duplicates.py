"""--drop-duplicates: digests every image before the rows are placed, and rejects the repeats."""

import hashlib
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, log, printable
from beam_pipeline.plan.fetching import fetched_rows
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.records.digests import file_digest
from beam_pipeline.sources.listing.listing import Listing

DUPLICATE = "it is identical to "  # starts the reason of a row that --max-bad does not count
CHUNK_ROWS = 2000  # for one worker to digest at a time


class ImageDigest(NamedTuple):
    row: int
    filename: str
    sha256: bytes  # its first half
    as_in_ledger: int


def count_chunks(rows: RowNumbers) -> int:
    return -(-len(rows) // CHUNK_ROWS)


def save_digests(listing: Listing, rows: RowNumbers, chunk: int) -> None:
    """Digests one chunk of the rising `rows`, on a worker. A refusal is saved in their place."""
    result: list[ImageDigest] | UsageError
    try:
        result = list(_digest_images(listing, rows[chunk * CHUNK_ROWS : (chunk + 1) * CHUNK_ROWS]))
    except UsageError as refusal:
        result = refusal
    listing.partitions.scratch.put(f"digests-{chunk}", result)


def saved_digests(listing: Listing, rows: RowNumbers) -> Iterator[ImageDigest]:
    """Yields what `save_digests` has saved for all chunks, or raises the first refusal."""
    for chunk in range(count_chunks(rows)):
        result = listing.partitions.scratch.get(f"digests-{chunk}")
        if isinstance(result, UsageError):
            raise result
        yield from result


def drop_duplicates(
    listing: Listing,
    rows: RowNumbers,
    stored: Container[int] = (),
    digests: Iterable[ImageDigest] | None = None,
) -> list[int]:
    """Rejects and returns those of the rising `rows` whose image an earlier one has.

    `stored` has the ledger's digests of a dataset's images, which count as earlier ones. Without
    the rows' `digests`, this process reads their images.
    """
    firsts: dict[bytes, str] = {}
    reasons = {}
    for image in _digest_images(listing, rows) if digests is None else digests:
        if image.as_in_ledger in stored:
            reasons[image.row] = f"{DUPLICATE}a picture that the dataset has"
        elif image.sha256 in firsts:
            reasons[image.row] = DUPLICATE + printable(firsts[image.sha256])
        else:
            firsts[image.sha256] = image.filename
    listing.reject(reasons)
    log.info(f"--drop-duplicates leaves out {counted(len(reasons), 'picture')}.")
    return list(reasons)


def _digest_images(listing: Listing, rows: RowNumbers) -> Iterator[ImageDigest]:
    """Yields a digest for each row that can be read."""
    for row, files, rejection in fetched_rows(listing, rows):
        if not rejection:
            data = files[0].data
            sha256 = hashlib.sha256(data).digest()[:16]
            yield ImageDigest(row.id, row.filename, sha256, file_digest(data))
