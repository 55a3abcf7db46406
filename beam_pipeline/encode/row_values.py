"""Moves and serializes all of a row's values but the main image's pixels."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.features import IMAGE_CONTENTS, FeatureSpec
from beam_pipeline.core.geometry import Frame, Placement, frame_for
from beam_pipeline.encode.fetch import FetchedRow
from beam_pipeline.fields.base import Field, Stationary
from beam_pipeline.fields.batches import DecodedRow, EncodeBatch, once
from beam_pipeline.fields.capabilities import HasStatistics
from beam_pipeline.fields.declared_size import declared_size
from beam_pipeline.fields.media import CompanionField, Decoder
from beam_pipeline.fields.record_format import RecordFormat
from beam_pipeline.fields.rows import Annotations
from beam_pipeline.fields.schema import Schema
from beam_pipeline.records.wire import FeatureWriter


class Feature(NamedTuple):
    """One feature of a record, with the field that gives its values."""

    key: str
    content: str
    spec: FeatureSpec
    owner: int  # the position of its field in the schema
    writer: FeatureWriter


class RowValues:
    """Asks the fields of a schema for their values in one record format.

    Attributes:
        features: Those of a record, but for the main image's.
        image_feature: The main image's, whose pixels bypass their field.
        image_position: How many of `features` come before it.
        moving: The fields whose `transform` is called, by their position in the schema.
    """

    def __init__(self, record: RecordFormat, schema: Schema, decoder: Decoder) -> None:
        self._record, self._decoder, self.fields = record, decoder, schema.fields
        self._fractions = schema.fractions
        owners = {
            content: position
            for position, owner in enumerate(schema.fields)
            for content in owner.specs(record.image)
        }
        self.features = []
        for key, spec in record.features.items():
            content, writer = str(spec.content), FeatureWriter(key, spec.kind)
            self.features.append(Feature(key, content, spec, owners[content], writer))
        stored = {feature.owner for feature in self.features}
        main_image = schema.media_fields[0]  # decoding it has already decided where it goes
        self.moving = {
            position: owner
            for position, owner in enumerate(schema.fields)
            if owner is not main_image and _needs_transform(owner, position in stored)
        }
        # For each companion: its position in the schema, and that of its file among a row's files.
        self._companions = [
            (companion, schema.fields.index(companion), file_number)
            for file_number, companion in enumerate(schema.media_fields)
            if isinstance(companion, CompanionField)
        ]
        is_image = [feature.content in IMAGE_CONTENTS for feature in self.features]
        self.image_position = is_image.index(True)
        self.image_feature = self.features.pop(self.image_position)

    def decoded_row(
        self,
        fetched: FetchedRow,
        annotations: Annotations,
        placement: Placement,
        encoding: str,
        orientation: int,
    ) -> DecodedRow:
        """Returns a row as the fields see it. Raises Rejected if it declares another size."""
        size = declared_size(annotations)
        # This is a measured hot path, so the usual row, which declares no size, saves a call.
        frame = Frame(placement) if size is None else frame_for(size, placement, orientation)
        if self._fractions:
            frame = frame.for_fractions()
        return DecodedRow(
            fetched.row, annotations, frame, encoding, orientation, None, fetched.shared
        )

    def load_media(self, fetched: FetchedRow) -> dict[int, Any]:
        """Returns each companion's decoded file, by the companion's position in the schema."""
        media = {}
        for companion, position, file_number in self._companions:
            file = fetched.files[file_number]
            if not file.path:  # the row holds the value itself
                continue
            try:
                media[position] = once(
                    fetched.shared, position, companion.load, file.data, self._decoder
                )
            except Rejected as reason:
                raise companion.rejection(file.path, reason) from None
        return media

    def move(self, row: DecodedRow, media: Mapping[int, Any]) -> list[Any]:
        """Returns the value of each moving field. A companion gets the row with its own file."""
        return [
            owner.transform(
                msgspec.structs.replace(row, media=media[position]) if position in media else row
            )
            for position, owner in self.moving.items()
        ]

    def batches(self, rows: Sequence[DecodedRow], moved: Sequence[list[Any]]) -> list[EncodeBatch]:
        """Returns a batch for each field, given what `move` returned for each row."""
        columns = dict(zip(self.moving, zip(*moved, strict=True), strict=True))
        image, first_class = self._record.image, self._record.first_class
        return [
            EncodeBatch(rows, columns.get(position, ()), image, first_class)
            for position in range(len(self.fields))
        ]

    def serialize(self, feature: Feature, batches: Sequence[EncodeBatch]) -> list[bytes]:
        """Returns one feature of each row, as a record holds it."""
        values = self.fields[feature.owner].encode(feature.content, batches[feature.owner])
        return feature.writer.column(values)


def _needs_transform(owner: Field, is_stored: bool) -> bool:
    """Returns whether a field's moved values matter.

    Even if a layout does not store them, they may be counted, or a file may reject the row.
    """
    if isinstance(owner, Stationary):
        return False
    return is_stored or isinstance(owner, HasStatistics | CompanionField)
