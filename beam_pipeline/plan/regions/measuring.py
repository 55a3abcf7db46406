"""Reads the size of each image that is to be cut, since its regions depend on that."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from beam_pipeline.core.errors import JobError, Rejected, StorageError
from beam_pipeline.core.messages import printable
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.core.user_functions import UserFunction
from beam_pipeline.encode.decode_guard import DecodeGuard
from beam_pipeline.encode.fetch import fetch
from beam_pipeline.encode.subprocess_pool import SubprocessPool, TransientDecodeError
from beam_pipeline.encode.user_decode import with_user_decoding
from beam_pipeline.fields.catalog import CheckedRow
from beam_pipeline.images.formats import JPEG_START
from beam_pipeline.images.measure import Measured, measure
from beam_pipeline.plan.fetching import checked_rows_of, reader_threads
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.sources.listing.listing import Listing
from beam_pipeline.storage import store_for
from beam_pipeline.storage.archives.mounts import archive_of

_JPEG_HEAD_BYTES = 1 << 17  # EXIF data takes half of this at most


class Unmeasured(NamedTuple):
    """Why an image has no size."""

    reason: str
    is_unreadable: bool  # whether its file could not be read, as opposed to being no image


def measure_images(
    listing: Listing, rows: RowNumbers, pool: SubprocessPool | None, decode: UserFunction | None
) -> Iterator[Measured | Unmeasured]:
    """Yields the size of the image of each of the rising `rows`."""
    if not len(rows):
        return iter(())
    guard = DecodeGuard(ImageOptions(), pool, trusts=True)
    threads = reader_threads(next(checked_rows_of(listing, rows[:1])).path)
    return ordered_map(
        lambda row: _measure(row, guard, decode), checked_rows_of(listing, rows), threads
    )


def _measure(
    row: CheckedRow, guard: DecodeGuard, decode: UserFunction | None
) -> Measured | Unmeasured:
    if not decode and (measured := _measure_jpeg_by_its_start(row.path)):
        return measured
    image, *companions = row.media
    fetched = fetch(row._replace(media=(image, *[None] * len(companions))))
    if fetched.rejection:
        return Unmeasured(str(fetched.rejection), is_unreadable=True)
    try:
        return guard.measure(with_user_decoding(fetched, decode).files[0].data)
    except Rejected as reason:
        return Unmeasured(str(reason), is_unreadable=False)
    except TransientDecodeError as cause:
        raise JobError(printable(f"Cannot measure {row.path}: {cause}.")) from None


def _measure_jpeg_by_its_start(path: str) -> Measured | None:
    """Returns None for any other file, and on any fault, which a whole read will then name."""
    if not path.lower().endswith((".jpg", ".jpeg")) or archive_of(path):
        return None
    store = store_for(path)
    with suppress(OSError, ValueError, StorageError, Rejected):
        if store.remote or os.path.isfile(path):
            head = store.read(path, _JPEG_HEAD_BYTES)
            return measure(head) if head.startswith(JPEG_START) else None
    return None
