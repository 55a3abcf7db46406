"""Some rows of a listing, and their files, for the steps of planning that must see images."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.parallel import ordered_map
from beam_pipeline.encode.encoder import Fetched, fetch
from beam_pipeline.encode.row_digests import row_digests_of
from beam_pipeline.fields.catalog import Entry
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.records.ledger import RowDigests
from beam_pipeline.sources.listing.listing import Listing
from beam_pipeline.storage import paths

_STORE_THREADS = 16


def entries_of(listing: Listing, rows: RowNumbers) -> Iterator[Entry]:
    """`rows` rise, and are the entries' ids."""
    parts = listing.parts
    for index, some in enumerate(np.split(rows, np.searchsorted(rows, parts.starts[1:-1]))):
        if len(some):
            taken = parts.get(index).take((some - parts.starts[index]).tolist())
            yield from listing.catalog.entries(taken.block(some.tolist()), "")


def fetched(entries: Iterable[Entry], images: str) -> Iterator[Fetched]:
    return ordered_map(fetch, entries, _STORE_THREADS if paths.scheme(images) else 1)


def fetched_rows(listing: Listing, rows: RowNumbers) -> Iterator[Fetched]:
    return fetched(entries_of(listing, rows), listing.catalog.images)


def row_digests_of_fetched(rows: Sequence[Fetched]) -> RowDigests:
    pictures = [None if isinstance(image, Rejected) else image[0] for _, image in rows]
    return row_digests_of([entry for entry, _ in rows], pictures)
