"""Turns fetched rows into framed records.

Each stage runs over a whole batch, so that its code and tables stay in the processor's caches.
"""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from beam_pipeline.core.errors import JobError, Rejected
from beam_pipeline.core.messages import printable
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.core.regions import Region, region_text
from beam_pipeline.encode.decode_guard import DecodeGuard
from beam_pipeline.encode.fetch import FetchedRow, content_checksum
from beam_pipeline.encode.row_digests import row_digests_of
from beam_pipeline.encode.row_values import RowValues
from beam_pipeline.encode.subprocess_pool import SubprocessPool, TransientDecodeError
from beam_pipeline.encode.tally import STAND_IN, Tally, sum_by_row
from beam_pipeline.encode.user_decode import with_user_decoding
from beam_pipeline.encode.user_transform import UserTransform, unresized
from beam_pipeline.fields.batches import DecodedRow, once
from beam_pipeline.fields.capabilities import HasStatistics
from beam_pipeline.fields.catalog import CheckedRow
from beam_pipeline.fields.record_format import RecordFormat
from beam_pipeline.fields.regions import check_measured_size, region_of
from beam_pipeline.fields.rows import Annotations
from beam_pipeline.fields.schema import Schema
from beam_pipeline.records.framing import Records
from beam_pipeline.records.wire import example_start

if TYPE_CHECKING:  # they need OpenCV, which DecodeGuard loads only once it is used
    from beam_pipeline.images.convert import StoredImage
    from beam_pipeline.images.decode import Route

_BATCH_BYTES = 4 << 20  # of the files and the pixels that a batch holds
_BATCH_ROWS = 64
_NO_ANNOTATIONS = Annotations()

# A row; the way to decode its main image, which the header shows, or its rejection; and the row
# with the files to decode, which are others if a user's `decode` has given them.
Surveyed: TypeAlias = tuple[FetchedRow, "Route | Rejected", FetchedRow]


@dataclass
class _ValidRows:
    """The rows of a batch that were not rejected. Each list has an entry for each row."""

    fetched: list[FetchedRow] = field(default_factory=list)
    decoded: list[DecodedRow] = field(default_factory=list)
    images: list[StoredImage] = field(default_factory=list)
    transformed: list[list[Any]] = field(default_factory=list)  # a value for each moving field


class Encoder:
    """Encodes the rows of one schema in one record format. Several threads may share it.

    Args:
        pool: The processes that decode risky files. See DecodeGuard, also for `trusts`.
        for_ledger: Whether each tally should hold the digests of its rows.
    """

    def __init__(
        self,
        record: RecordFormat,
        schema: Schema,
        pool: SubprocessPool | None = None,
        trusts: bool = True,
        for_ledger: bool = False,
    ) -> None:
        self._record, self._fields = record, schema.fields
        self.decode = record.decode  # the caller's own, if there is one
        self._for_ledger = for_ledger
        self._guard = DecodeGuard(record.image, pool, trusts)

        self._values = values = RowValues(record, schema, self._guard)
        # About how many times as much memory a row's paired images take as its main one.
        self._pair_weight = sum(
            max(1, x[0] * y[0] // (x[1] * y[1])) for x, y in schema.scales.values()
        )
        self._user_transform = None
        if record.transform:
            whole_guard = DecodeGuard(unresized(record.image), pool, trusts)
            self._user_transform = UserTransform(record, values, self._guard, whole_guard)
        self._as_floats = values.image_feature.content == "float_image"
        # An image that is just resized is held only in its new size, whatever its header says.
        self._resized_bytes, image = 0, record.image
        is_plain = not (record.transform or record.decode or self._pair_weight)
        if image.height and image.width and is_plain:
            self._resized_bytes = image.height * image.width * image.channels * image.bits // 8

    def batches(self, rows: Iterable[FetchedRow]) -> Iterator[list[Surveyed]]:
        """Yields batches for `encode`, cut by the memory that the images' headers predict."""
        batch: list[Surveyed] = []
        weight = 0
        transform, decode = self._user_transform, self._record.decode
        survey = transform.survey if transform else self._guard.survey
        scale = (3 if self._as_floats else 1) + self._pair_weight
        for fetched in rows:
            if not fetched.shared:  # else an earlier row has counted them
                for file in fetched.files:
                    weight += len(file.data)
            try:
                if fetched.rejection:
                    raise fetched.rejection
                ready = with_user_decoding(fetched, decode) if decode else fetched
                if region := region_of(fetched.row.annotations):
                    route, row_weight = self._survey_region(ready, region)
                else:
                    route = survey(ready.files[0].data)
                    row_weight = self._resized_bytes or route.weight
                batch.append((fetched, route, ready))
                weight += scale * row_weight
            except Rejected as reason:
                batch.append((fetched, reason.with_traceback(None), fetched))
            except TransientDecodeError as cause:
                raise _job_error(fetched.row, cause) from None
            if weight >= _BATCH_BYTES or len(batch) == _BATCH_ROWS:
                yield batch
                batch, weight = [], 0
        if batch:
            yield batch

    def _survey_region(self, fetched: FetchedRow, region: Region) -> tuple[Route, int]:
        """Returns the route of a region's image, and the bytes that the row adds to a batch."""
        is_first = not fetched.shared
        route = once(fetched.shared, "route", self._guard.survey_whole, fetched.files[0].data)
        options, (left, top, right, bottom) = self._record.image, region
        pixels = (options.width or right - left) * (options.height or bottom - top)
        stored_bytes = pixels * options.channels * options.bits // 8
        return route, stored_bytes + (route.weight if is_first else 0)

    def encode_one(self, row: FetchedRow) -> tuple[Records, Tally]:
        """Encodes a single row as a batch of its own."""
        return self.encode(next(self.batches([row])))

    def encode(self, rows: Sequence[Surveyed]) -> tuple[Records, Tally]:
        """Returns the records of a batch's valid rows, in order, and a tally of all its rows."""
        tally = Tally(
            signatures=sum_by_row([(fetched.row.id, fetched.signature) for fetched, _, _ in rows]),
            contents=sum_by_row(
                [(fetched.row.id, content_checksum(fetched)) for fetched, _, _ in rows]
            ),
        )
        valid = self._decode(rows, tally)
        if not valid.images:
            return Records.of([]), tally
        if self._for_ledger:
            digests = row_digests_of(valid.fetched)
            tally.row_digests = [base64.b64encode(digests.tobytes()).decode()]
        canvases = {image.placement.canvas for image in valid.images}
        sizes = [[height, width] for width, height in canvases]
        tally.records, tally.sizes = len(valid.images), [min(sizes), max(sizes)]
        return self._write(self._encode_fields(valid, tally), valid.images), tally

    def _decode(self, rows: Sequence[Surveyed], tally: Tally) -> _ValidRows:
        """Decodes each row's files and transforms its values. Rejections go to the tally."""
        valid = _ValidRows()
        convert, values = self._guard.convert, self._values
        for fetched, route, ready in rows:
            row = fetched.row
            try:
                if isinstance(route, Rejected):
                    raise route
                if self._user_transform:
                    image, decoded, moved = self._user_transform.apply(ready, route)
                else:
                    annotations = row.annotations or _NO_ANNOTATIONS
                    if annotations.values and region_of(annotations):
                        image = self._cut(ready, annotations, route)
                    else:
                        image = convert(ready.files[0].data, route)
                    decoded = values.decoded_row(
                        fetched, annotations, image.placement, image.format, image.orientation
                    )
                    if values.moving:
                        moved = values.move(decoded, values.load_media(ready))
                if values.moving:
                    valid.transformed.append(moved)
            except Rejected as reason:
                tally.rejected.append(_rejection(row, str(reason)))
                reason.__traceback__ = None  # it would hold this batch until a garbage collection
                continue
            except TransientDecodeError as cause:
                raise _job_error(row, cause) from None
            valid.fetched.append(fetched)
            valid.decoded.append(decoded)
            valid.images.append(image)
            if fetched.shared and fetched.shared.setdefault("noted", row) is not row:
                continue  # what follows is said once for an image
            has_listed_ending = fetched.files[0].path.endswith(row.filename[-4:])
            if not has_listed_ending and looks_like_image(row.filename):
                tally.note(STAND_IN, [row.filename])
            if image.repaired:
                tally.repaired.append([row.filename, image.repaired])
            for words in image.notes:
                tally.note(words, [row.filename])
        return valid

    def _cut(self, fetched: FetchedRow, annotations: Annotations, route: Route) -> StoredImage:
        """Converts a row's region. The image is decoded once for the rows that share it."""
        whole = once(
            fetched.shared, "pixels", self._guard.decode_whole, fetched.files[0].data, route
        )
        check_measured_size(annotations, whole.size)
        region = region_of(annotations)
        assert region is not None
        return self._guard.cut(whole, region)

    def _encode_fields(self, valid: _ValidRows, tally: Tally) -> list[list[bytes]]:
        """Returns a column of serialized features for every key but the main image's."""
        if any(feature.content == "sha256" for feature in self._values.features):
            for row, image in zip(valid.decoded, valid.images, strict=True):
                row.sha256 = hashlib.sha256(image.content.data).hexdigest().encode()
        batches = self._values.batches(valid.decoded, valid.transformed)
        for owner, batch in zip(self._fields, batches, strict=True):
            if isinstance(owner, HasStatistics):
                tally.counts |= owner.count(batch)
                for words, positions in owner.notes(batch).items():
                    tally.note(words, [batch.rows[i].listed.filename for i in positions])
        return [self._values.serialize(feature, batches) for feature in self._values.features]

    def _write(self, features: list[list[bytes]], images: Sequence[StoredImage]) -> Records:
        """Lays the records out with room for their images, and then copies those into place."""
        bytes_per_value = 4 if self._as_floats else 1
        sizes = [len(image.content) * bytes_per_value for image in images]
        position = self._values.image_position
        image_starts = list(map(self._values.image_feature.writer.start, sizes))
        before = _joined([*features[:position], image_starts])
        tails = _joined([*features[position:], [b""] * len(sizes)])
        heads = [
            example_start(len(head) + size + len(tail)) + head
            for head, size, tail in zip(before, sizes, tails, strict=True)
        ]
        records, rooms = Records.around(heads, sizes, tails)
        for image, room in zip(images, rooms, strict=True):
            if self._as_floats:
                np.divide(image.content, np.float32(255), out=room.view("<f4"))
            else:
                room[:] = image.content
        records.seal()
        return records


def _rejection(row: CheckedRow, reason: str) -> dict[str, Any]:
    """Returns a row's entry in a tally. See `Tally.rejections` for that of a region."""
    entry: dict[str, Any] = {"filename": row.filename, "reason": reason}
    entry |= {"id": row.id, "split": row.split}
    if (region := region_of(row.annotations)) and not row.problem:
        entry["regions"] = [region_text(region)]
    return entry


def _joined(columns: list[list[bytes]]) -> list[bytes]:
    """Returns each row's bytes from all columns, joined."""
    return list(map(b"".join, zip(*columns, strict=True)))


def _job_error(row: CheckedRow, cause: TransientDecodeError) -> JobError:
    """Returns the error that stops the job, since to reject the row could lose a valid image."""
    return JobError(printable(f"Cannot convert {row.path}, which may well be valid: {cause}."))
