"""Fetched rows to framed records.

Each stage runs over a whole batch, so that its code and tables stay in the processor's caches.
"""

import base64
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from beam_pipeline.core.errors import JobError, Rejected
from beam_pipeline.core.features import IMAGE_CONTENTS
from beam_pipeline.core.geometry import TURNS, Frame, frame_for
from beam_pipeline.core.messages import printable
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.encode.decode_guard import DecodeGuard
from beam_pipeline.encode.fetch import FetchedRow, content_checksum
from beam_pipeline.encode.row_digests import row_digests_of
from beam_pipeline.encode.subprocess_pool import SubprocessPool, TransientDecodeError
from beam_pipeline.encode.tally import STAND_IN, Tally, sum_by_row
from beam_pipeline.fields.base import Batch, Subject
from beam_pipeline.fields.catalog import CheckedRow, Schema
from beam_pipeline.fields.record_format import RecordFormat
from beam_pipeline.fields.rows import Annotations
from beam_pipeline.images.convert import StoredImage
from beam_pipeline.images.decode import Route
from beam_pipeline.records.framing import Records
from beam_pipeline.records.wire import FeatureWriter, example_start

_BATCH_BYTES = 4 << 20  # of files, decoded pixels and stored images together
_BATCH_ROWS = 64
_NO_ANNOTATIONS = Annotations()

Surveyed: TypeAlias = tuple[FetchedRow, Route | Rejected]
Sound: TypeAlias = tuple[FetchedRow, StoredImage, Frame, Sequence[Any]]  # with what was rendered


def _undecided(row: CheckedRow, cause: TransientDecodeError) -> JobError:
    return JobError(printable(f"Cannot convert {row.path}, which may well be sound: {cause}."))


class Encoder:
    """Safe to use from several threads. For `children` and `trusts`, see `DecodeGuard`."""

    def __init__(
        self,
        record: RecordFormat,
        schema: Schema,
        children: SubprocessPool | None = None,
        trusts: bool = True,
        for_ledger: bool = False,
    ) -> None:
        self._record, self._fields = record, schema.fields
        self._fractions, self._for_ledger = schema.fractions, for_ledger
        self._rendering = [field for field in schema.fields if field.renders]
        self._converter = DecodeGuard(record.image, children, trusts)
        owners = {c: i for i, field in enumerate(schema.fields) for c in field.specs(record.image)}
        self._features = [
            (str(spec.content), owners[str(spec.content)], FeatureWriter(key, spec.kind))
            for key, spec in record.features.items()
        ]
        self._image_at = [c in IMAGE_CONTENTS for c, _, _ in self._features].index(True)
        content, _, self._image_writer = self._features.pop(self._image_at)
        self._as_floats = content == "float_image"

    def batches(self, rows: Iterable[FetchedRow]) -> Iterator[list[Surveyed]]:
        """Cut by the memory that the images will take, which their headers tell."""
        batch: list[Surveyed] = []
        weight, survey, scale = 0, self._converter.survey, 3 if self._as_floats else 1
        for fetched in rows:
            for file in fetched.files:
                weight += len(file.data)
            try:
                if fetched.rejection:
                    raise fetched.rejection
                route = survey(fetched.files[0].data)
                batch.append((fetched, route))
                weight += scale * route.weight
            except Rejected as reason:
                batch.append((fetched, reason.with_traceback(None)))
            except TransientDecodeError as cause:
                raise _undecided(fetched.row, cause) from None
            if weight >= _BATCH_BYTES or len(batch) == _BATCH_ROWS:
                yield batch
                batch, weight = [], 0
        if batch:
            yield batch

    def encode_one(self, row: FetchedRow) -> tuple[Records, Tally]:
        return self.encode(next(self.batches([row])))

    def encode(self, rows: Sequence[Surveyed]) -> tuple[Records, Tally]:
        """The records of the sound rows, in order."""
        tally = Tally(
            signatures=sum_by_row([(one.row.id, one.signature) for one, _ in rows]),
            contents=sum_by_row([(one.row.id, content_checksum(one)) for one, _ in rows]),
        )
        if not (sound := self._decode(rows, tally)):
            return Records.of([]), tally
        fetched, pictures, frames, rendered = zip(*sound, strict=True)
        if self._for_ledger:
            tally.row_digests = [base64.b64encode(row_digests_of(fetched).tobytes()).decode()]
        columns = zip(*[one.row for one in fetched], strict=True)
        ids, filenames, labels, names, _, _, found, box_names, *_ = columns
        batch = Batch(
            ids=ids,
            filenames=filenames,
            labels=labels,
            class_names=names,
            annotations=[one or _NO_ANNOTATIONS for one in found],
            box_names=box_names,
            formats=[picture.format for picture in pictures],
            frames=frames,
            image=self._record.image,
            first_class=self._record.first_class,
            rendered=dict(
                zip(map(type, self._rendering), zip(*rendered, strict=True), strict=True)
            ),
        )
        sizes = [canvas[::-1] for canvas in {picture.placement.canvas for picture in pictures}]
        tally.records, tally.sizes = len(sound), [list(min(sizes)), list(max(sizes))]
        return self._write(self._encode_fields(batch, tally), pictures), tally

    def _decode(self, rows: Sequence[Surveyed], tally: Tally) -> list[Sound]:
        sound: list[Sound] = []
        convert = self._converter.convert
        for fetched, route in rows:
            entry = fetched.row
            try:
                if isinstance(route, Rejected):
                    raise route
                picture = convert(fetched.files[0].data, route)
                declared = entry.annotations.size if entry.annotations else None
                frame = frame_for(declared, picture.placement, picture.orientation)
                if self._fractions:
                    width, height = picture.placement.source
                    unit = (height, width) if TURNS[frame.turn][0] else (width, height)
                    frame = frame._replace(unit=unit)
                rendered = self._render(fetched, picture, frame) if self._rendering else ()
            except Rejected as reason:
                row = {"filename": entry.filename, "reason": str(reason)}
                tally.rejected.append(row | {"id": entry.id, "split": entry.split})
                reason.__traceback__ = None  # it would hold this batch until a collection
                continue
            except TransientDecodeError as cause:
                raise _undecided(entry, cause) from None
            sound.append((fetched, picture, frame, rendered))
            path = fetched.files[0].path
            if not path.endswith(entry.filename[-4:]) and looks_like_image(entry.filename):
                tally.note(STAND_IN, [entry.filename])
            if picture.repaired:
                tally.repaired.append([entry.filename, picture.repaired])
            for words in picture.notes:
                tally.note(words, [entry.filename])
        return sound

    def _render(self, fetched: FetchedRow, picture: StoredImage, frame: Frame) -> list[Any]:
        entry, mask = fetched.row, None
        for field, file in zip(entry.schema.media_fields[1:], fetched.files[1:], strict=True):
            try:
                mask = self._converter.read_mask(file.data)
            except Rejected as reason:
                raise field.rejection(file.path, reason) from None
        subject = Subject(entry.annotations or _NO_ANNOTATIONS, frame, picture.orientation, mask)
        return [field.render(subject) for field in self._rendering]

    def _encode_fields(self, batch: Batch, tally: Tally) -> list[list[bytes]]:
        """A column of serialized features for every key but the image's."""
        columns = [field.column(batch) for field in self._fields]
        for field, column in zip(self._fields, columns, strict=True):
            tally.counts |= field.count(column)
            for words, rows in field.notes(column).items():
                tally.note(words, [batch.filenames[row] for row in rows])
        return [
            writer.column(self._fields[owner].encode(content, columns[owner], batch))
            for content, owner, writer in self._features
        ]

    def _write(self, features: list[list[bytes]], pictures: Sequence[StoredImage]) -> Records:
        """Lays the records out around room for their images, which are then made in place."""
        sizes = [picture.num_bytes * (4 if self._as_floats else 1) for picture in pictures]
        before = [*features[: self._image_at], list(map(self._image_writer.start, sizes))]
        after = [*features[self._image_at :], [b""] * len(sizes)]
        heads, tails = (list(map(b"".join, zip(*side, strict=True))) for side in (before, after))
        heads = [
            example_start(len(head) + size + len(tail)) + head
            for head, size, tail in zip(heads, sizes, tails, strict=True)
        ]
        records, rooms = Records.around(heads, sizes, tails)
        for picture, room in zip(pictures, rooms, strict=True):
            if self._as_floats:
                self._converter.fill(picture, pixels := np.empty(picture.num_bytes, np.uint8))
                np.divide(pixels, np.float32(255), out=room.view("<f4"))
            else:
                self._converter.fill(picture, room)
        records.seal()
        return records
