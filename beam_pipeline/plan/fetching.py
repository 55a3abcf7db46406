"""Loads some rows of a listing with their files, for the steps of planning that need images."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from beam_pipeline.encode.fetch import FetchedRow, fetch_in_order, fetch_located
from beam_pipeline.fields.catalog import CheckedRow
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.sources.listing.listing import Listing
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import archive_of

_STORE_THREADS = 16
_NAMES_IN_A_BATCH = 10_000  # whose other spellings are in memory together


def batches_by_partition(listing: Listing, rows: RowNumbers) -> Iterator[tuple[slice, RowBatch]]:
    """Yields the rising `rows` of each partition, after their positions in `rows`."""
    partitions = listing.partitions
    bounds = np.searchsorted(rows, partitions.starts).tolist()
    for index, (start, end) in enumerate(pairwise(bounds)):
        if start == end:
            continue
        batch = partitions.get(index)
        if end - start < len(batch):
            batch = batch.take((rows[start:end] - partitions.starts[index]).tolist())
        yield slice(start, end), batch


def batches_of_names(listing: Listing, rows: RowNumbers) -> Iterator[tuple[list[int], list[str]]]:
    """Yields the rising `rows` in batches: their numbers, and their file names."""
    for start in range(0, len(rows), _NAMES_IN_A_BATCH):
        numbers = rows[start : start + _NAMES_IN_A_BATCH].tolist()
        yield numbers, listing.partitions.take(numbers).filenames


def checked_rows_of(listing: Listing, numbers: RowNumbers) -> Iterator[CheckedRow]:
    """Yields the rows with these rising numbers, which become their ids."""
    for span, batch in batches_by_partition(listing, numbers):
        yield from listing.catalog.checked_rows(batch.with_ids(numbers[span].tolist()))


def fetch_all(rows: Iterable[CheckedRow], images: str) -> Iterator[FetchedRow]:
    """Fetches rows in order. `images` is their folder, or any path in the same store."""
    return fetch_in_order(rows, reader_threads(images))


def reader_threads(path: str) -> int:
    """Returns how many threads should read the files of the store or the container of `path`."""
    # Threads would only disturb the order in which a container is read.
    return _STORE_THREADS if paths.scheme(path) and not _is_sequential(path) else 1


def fetched_rows(listing: Listing, numbers: RowNumbers) -> Iterator[FetchedRow]:
    """Yields the rows with these rising numbers, each with its files."""
    if not len(numbers):
        return iter(())
    first = next(checked_rows_of(listing, numbers[:1]))
    return fetch_all(checked_rows_of(listing, numbers), first.path)


def fetch_sample(listing: Listing, numbers: Sequence[int]) -> Iterator[FetchedRow]:
    """Fetches a few rows, and takes at most one pass over any sequential container for them."""
    batch, catalog = listing.take(numbers), listing.catalog
    locations = [column.to_list() for column in catalog.locate(batch)]
    return fetch_located(list(catalog.checked_rows(batch, locations)), threads=4)


def _is_sequential(path: str) -> bool:
    archive = archive_of(path)
    return archive is not None and archive.index.is_sequential
