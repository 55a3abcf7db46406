"""--drop-duplicates: digests every image before the rows are placed, and rejects the repeats."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import counted, listed, log, printable, quoted
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.encode.row_digests import file_digests, labels_digest
from beam_pipeline.encode.user_decode import with_user_decoding
from beam_pipeline.fields.batches import once
from beam_pipeline.fields.declared_size import declared_size
from beam_pipeline.fields.pairs import Pair
from beam_pipeline.plan.fetching import fetched_rows
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.sources.listing.listing import Listing

DUPLICATE = "it is identical to "  # starts the reason of a row that --max-bad does not count
_SHOWN_CONFLICTS = 3

LabelDigests = tuple[int, int]  # as in the ledger: of a row's labels, and of its mask


class ImageDigest(NamedTuple):
    row: int
    filename: str
    sha256: bytes  # its first half
    as_in_ledger: int
    labels: LabelDigests
    declared_size: object  # which can get a row rejected, as its labels can


def drop_duplicates(
    listing: Listing,
    rows: RowNumbers,
    encoder: Encoder,
    stored: Mapping[int, LabelDigests | None] | None = None,
    digests: Iterable[ImageDigest] | None = None,
) -> list[int]:
    """Rejects and returns those of the rising `rows` whose image an earlier, usable one has.

    Args:
        listing: The source's rows.
        rows: Those to look at.
        encoder: Shows whether a copy gives a record.
        stored: The ledger's digests of a dataset's images, which count as earlier ones. Each has
            its record's labels, or None if those cannot be compared with the source's.
        digests: Those of the rows. Without them, this process reads their images.
    """
    firsts: dict[bytes, ImageDigest] = {}
    copies: dict[bytes, list[ImageDigest]] = {}  # all rows of each image that has several
    reasons, conflicts = {}, []
    for image in digest_images(listing, rows) if digests is None else digests:
        if stored and _is_stored(image, stored, listing, encoder):
            reasons[image.row] = f"{DUPLICATE}an image that the dataset has"
            if stored[image.as_in_ledger] not in (None, image.labels):
                conflicts.append(f"{quoted(image.filename)} (the dataset's record is kept)")
        elif image.sha256 in firsts:
            copies.setdefault(image.sha256, [firsts[image.sha256]]).append(image)
        else:
            firsts[image.sha256] = image

    sets = list(copies.values())
    if encoder.decode or listing.catalog.schema.scales:
        sets = [own for one in sets for own in _with_same_pixels(listing, one, encoder)]
    _pass_over_rejected(listing, sets, encoder)
    for kept, *others in sets:
        for image in others:
            reasons[image.row] = DUPLICATE + printable(kept.filename)
            if image.labels != kept.labels:
                conflicts.append(f"{quoted(image.filename)} ({quoted(kept.filename)} is kept)")
    listing.reject(dict(sorted(reasons.items())))
    log.info(f"--drop-duplicates leaves out {counted(len(reasons), 'image')}.")
    if conflicts:
        log.warning(
            f"--drop-duplicates leaves out {counted(len(conflicts), 'image')} with other labels "
            f"than the identical one that it keeps: {listed(conflicts, _SHOWN_CONFLICTS)}. Check "
            "which labels are right. rejected.jsonl names every copy."
        )
    return sorted(reasons)


def _is_stored(
    image: ImageDigest,
    stored: Mapping[int, LabelDigests | None],
    listing: Listing,
    encoder: Encoder,
) -> bool:
    """Returns whether the dataset is known to have this image, with the same paired images.

    The ledger cannot show what a user's `decode` made of a file, which may go by its name.
    """
    if encoder.decode or image.as_in_ledger not in stored:
        return False
    labels = stored[image.as_in_ledger]
    return not listing.catalog.schema.scales or (
        labels is not None and labels[1] == image.labels[1]
    )


def _with_same_pixels(
    listing: Listing, copies: list[ImageDigest], encoder: Encoder
) -> Iterable[list[ImageDigest]]:
    """Divides the rows of one file by what `decode` makes of it, and by their paired images."""
    media_fields = listing.catalog.schema.media_fields
    pairs = [number for number, field in enumerate(media_fields) if isinstance(field, Pair)]
    by_pixels: dict[object, list[ImageDigest]] = {}
    rows = fetched_rows(listing, np.array([image.row for image in copies]))
    for image, fetched in zip(copies, rows, strict=True):
        key: object = image.row  # a row that will be rejected is like no other
        with suppress(Rejected):
            if files := with_user_decoding(fetched, encoder.decode).files:
                key = tuple(hashlib.sha256(files[number].data).digest() for number in (0, *pairs))
        by_pixels.setdefault(key, []).append(image)
    return by_pixels.values()


def _pass_over_rejected(listing: Listing, sets: list[list[ImageDigest]], encoder: Encoder) -> None:
    """Removes from each set of copies the rows before the first that gives a record.

    Those rows are then rejected for their own reason. Copies that are alike in all else share one
    fate, so they are not encoded.
    """
    while sets := [copies for copies in sets if _differ(copies)]:
        by_first_row = {copies[0].row: copies for copies in sets}
        sets = []
        for fetched in fetched_rows(listing, np.array(sorted(by_first_row))):
            _, tally = encoder.encode_one(fetched)
            if not tally.records:
                copies = by_first_row[fetched.row.id]
                del copies[0]
                sets.append(copies)


def _differ(copies: list[ImageDigest]) -> bool:
    return len({(image.labels, image.declared_size) for image in copies}) > 1


def digest_images(listing: Listing, rows: RowNumbers) -> Iterator[ImageDigest]:
    """Yields a digest for each row that can be read."""
    for fetched in fetched_rows(listing, rows):
        row, files, rejection, _ = fetched
        if not rejection:
            sha256 = once(fetched.shared, "sha256", hashlib.sha256, files[0].data).digest()[:16]
            image, mask = file_digests(fetched)
            labels = (labels_digest(row.label, row.annotations), mask)
            size = declared_size(row.annotations) if row.annotations else None
            yield ImageDigest(row.id, row.filename, sha256, image, labels, size)
