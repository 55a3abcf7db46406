"""The features that say which row of its source a record comes from."""

from typing import Any

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.core.regions import with_region
from beam_pipeline.fields.base import Stationary
from beam_pipeline.fields.batches import Column, DecodedRow, EncodeBatch
from beam_pipeline.fields.capabilities import Drawable
from beam_pipeline.fields.regions import region_of
from beam_pipeline.fields.rows import Annotations
from beam_pipeline.fields.sketch import Sketch
from beam_pipeline.fields.stored import StoredDataset, StoredRecord, Values
from beam_pipeline.fields.values import json_value, shown_text, stored_text


class Origin(Stationary, Drawable, frozen=True):
    """A row's number, its file name, and the id that its source gives it."""

    contents = ("id", "filename", "source_id")
    in_every_source = True
    in_every_row = False

    def validate(self, annotations: Annotations) -> Annotations:
        return annotations  # the source's id is optional

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        return dict.fromkeys(self.contents, FeatureSpec("string")) | {"id": FeatureSpec("int64")}

    def encode(self, content: str, batch: EncodeBatch) -> Column:
        if content == "id":
            return [row.listed.id for row in batch.rows]
        if content == "filename":
            return [stored_text(_record_name(row)) for row in batch.rows]
        return [stored_text(row.annotations.source_id or str(row.listed.id)) for row in batch.rows]

    @classmethod
    def describe_source(cls, dataset: StoredDataset) -> dict[str, Any]:
        return {}

    @classmethod
    def decode(cls, record: StoredRecord) -> dict[str, Any]:
        decoded = {}
        if "filename" in record.values:
            decoded["file_name"] = json_value(record.values["filename"][0]) or ""
        if "source_id" in record.values:
            decoded["source_id"] = json_value(record.values["source_id"][0])
        return decoded

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        names = map(shown_text, values.get("filename", ()))
        sketch.caption = [name.rpartition("/")[2] for name in names]


def _record_name(row: DecodedRow) -> str:
    if not row.annotations.values:  # as for most rows, which this spares two calls
        return row.listed.filename
    return with_region(row.listed.filename, region_of(row.annotations))
