"""Reads the files that rows refer to: one for each media field of their schema."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import Any, NamedTuple

import google_crc32c

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.fields.batches import once
from beam_pipeline.fields.catalog import CheckedRow
from beam_pipeline.fields.media import NO_FILE, MediaField, MediaFile, MediaRef
from beam_pipeline.fields.regions import region_of
from beam_pipeline.storage.archives.fetching import ReadResult, read_locations
from beam_pipeline.storage.image_files import FileSignatures, read_listed_file


class FetchedRow(NamedTuple):
    """A row with its files, or with the reason why it has none."""

    row: CheckedRow
    files: Sequence[MediaFile]  # the main image first; empty for a rejected row
    rejection: Rejected | None = None
    # What has been worked out from the files, if other tiles or crops of the image have them too.
    shared: dict[Any, Any] | None = None

    @property
    def signature(self) -> int:
        """The joint signature of its files."""
        return joint_signature([file.signature for file in self.files])


def fetch(row: CheckedRow, results: Sequence[ReadResult | None] = ()) -> FetchedRow:
    """Reads a row's files. `results` has those that `read_locations` has read already, if any."""
    if row.problem:
        return FetchedRow(row, (), Rejected(row.problem))
    files = []
    for number, field in enumerate(row.schema.media_fields):
        ref = row.media[number]
        if ref is None:
            files.append(NO_FILE)
            continue
        try:
            files.append(field.unwrap(_read(field, ref, results[number] if results else None)))
        except Rejected as cause:
            return FetchedRow(row, (), field.rejection(ref.path, cause).with_traceback(None))
    return FetchedRow(row, files)


def sharing_files(fetched: FetchedRow, rows: Iterable[CheckedRow]) -> Iterator[FetchedRow]:
    """Yields the rows of one image, each with the files that were fetched for one of them."""
    shared: dict[Any, Any] = {}
    for row in rows:
        yield FetchedRow(row, fetched.files, fetched.rejection, shared)


def fetch_in_order(rows: Iterable[CheckedRow], threads: int = 1) -> Iterator[FetchedRow]:
    """Fetches rows, and reads an image only once for neighbouring rows that are regions of it."""
    by_image = (list(own) for _, own in groupby(rows, _image_of_region))
    for fetched, own in ordered_map(lambda own: (fetch(own[0]), own), by_image, threads):
        yield from sharing_files(fetched, own) if len(own) > 1 else [fetched]


def _image_of_region(row: CheckedRow) -> object:
    """Returns what is equal for the regions of one image, and for no other rows."""
    return row.media if region_of(row.annotations) and not row.problem else object()


def _read(field: MediaField, ref: MediaRef, result: ReadResult | None) -> MediaFile:
    if result is None and ref.location is not None:
        (result,) = read_locations([ref.location])
    if result is None:
        return MediaFile(*read_listed_file(ref.path, field.may_substitute))
    if isinstance(result, Rejected):
        raise result
    substitute, data, signature = result
    return MediaFile(substitute or ref.path, data, signature)


def fetch_located(rows: Sequence[CheckedRow], threads: int) -> Iterator[FetchedRow]:
    """Fetches rows whose references have locations, so that neighbours share a request.

    `threads` are for those of their files that lie in no container.
    """
    results = read_locations([ref and ref.location for row in rows for ref in row.media])
    has_loose_files = any(
        ref and ref.location is None for row in rows if not row.problem for ref in row.media
    )
    pairs = ((row, list(islice(results, len(row.media)))) for row in rows)
    return ordered_map(lambda pair: fetch(*pair), pairs, threads if has_loose_files else 1)


def joint_signature(signatures: Iterable[int]) -> int:
    """Combines the signatures of a row's files. Receipts store sums of these."""
    joint, weight = 0, 1
    for signature in signatures:
        joint += weight * signature
        weight *= 3
    return joint


def signature_of(row: CheckedRow, signatures: FileSignatures, by_md5: bool = False) -> int:
    """Returns the joint signature that a row's files have now, without reading them."""
    return joint_signature(signatures.of(ref.path, by_md5) if ref else 0 for ref in row.media)


def content_checksum(fetched: FetchedRow) -> int:
    """Returns a checksum of a row's files, or of the reason why it has none."""
    if fetched.rejection:
        return google_crc32c.value(str(fetched.rejection).encode(errors="replace"))
    return once(fetched.shared, "checksum", _checksum_of, fetched.files)


def _checksum_of(files: Sequence[MediaFile]) -> int:
    checksum = 0
    for file in files:
        checksum = checksum << 64 | (len(file.data) + 1) << 32 | google_crc32c.value(file.data)
    return checksum
