"""Named numeric targets for each image. In a checked row, they are a list of floats."""

import math
from typing import Any

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.fields.batches import Column, EncodeBatch
from beam_pipeline.fields.label import Label, stores_labels
from beam_pipeline.fields.sketch import Sketch
from beam_pipeline.fields.stored import StoredRecord, Values
from beam_pipeline.fields.values import packed, shortest_float


class Numbers(Label, frozen=True):
    """The label of a regression dataset, stored as a float32 for each name."""

    label_type = "number"
    noun = "numeric target"
    contents = ("label",)

    def validate_label(self, label: Any) -> list[float]:
        if len(label) != self.size:
            raise ValueError
        values = [float(value) for value in label]
        try:
            packed(values)
        except OverflowError:
            raise ValueError from None
        return values

    def needs(self) -> str:
        return f"{self.size} numbers that fit a float32, in a list"

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        return {"label": FeatureSpec("float32", (self.size,))}

    def encode(self, content: str, batch: EncodeBatch) -> Column:
        return [packed(row.listed.label) for row in batch.rows]

    @classmethod
    def decode(cls, record: StoredRecord) -> dict[str, Any]:
        """Returns the targets, or no label in an unlabelled split, where all are NaN."""
        if not stores_labels(record.dataset) or all(map(math.isnan, record.values["label"])):
            return {}
        return {"label": list(map(shortest_float, record.values["label"]))}

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        if cls.names_in(manifest) and "label" in values:
            pairs = zip(manifest.attributes, values["label"], strict=True)
            sketch.caption = [f"{name} {value:g}" for name, value in pairs]
