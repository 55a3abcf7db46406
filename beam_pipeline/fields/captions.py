"""Any number of texts about an image."""

from collections.abc import Container
from typing import Any, Self

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.fields.base import Names, Stationary
from beam_pipeline.fields.batches import Column, EncodeBatch
from beam_pipeline.fields.capabilities import Drawable, HasStatistics
from beam_pipeline.fields.elements import Element, Rank
from beam_pipeline.fields.rows import Annotations, SourceInfo
from beam_pipeline.fields.sketch import Sketch
from beam_pipeline.fields.stored import StoredDataset, StoredRecord, Values
from beam_pipeline.fields.values import json_value, shown_text, stored_text


class Captions(Stationary, HasStatistics, Drawable, frozen=True):
    """A list of strings for each image, which may be empty."""

    contents = ("captions",)
    elements = ((Element("captions", contents, rank=Rank.TEXT),),)

    @classmethod
    def declared(cls, info: SourceInfo) -> Self | None:
        return cls() if info.captions else None

    @classmethod
    def undeclared(cls, annotations: Annotations, info: SourceInfo) -> str | None:
        if info.captions:
            return None
        return _fault(annotations.captions) or ("no captions" if annotations.captions else None)

    def validate(self, annotations: Annotations) -> Annotations:
        if fault := _fault(annotations.captions):
            raise ValueError(fault)
        return annotations

    def summary(self, names: Names) -> str:
        return "captions"

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        return {"captions": FeatureSpec("string", (None,))}

    def keys(self, present: Container[str], prefix: str) -> dict[str, str]:
        return {f"{prefix}caption": "captions"}

    def encode(self, content: str, batch: EncodeBatch) -> Column:
        return [list(map(stored_text, row.annotations.captions)) for row in batch.rows]

    def notes(self, batch: EncodeBatch) -> dict[str, list[int]]:
        rows = [i for i, row in enumerate(batch.rows) if not row.annotations.captions]
        return {"without a caption": rows}

    @classmethod
    def describe_source(cls, dataset: StoredDataset) -> dict[str, Any] | None:
        return {"captions": True} if "captions" in dataset.specs else None

    @classmethod
    def decode(cls, record: StoredRecord) -> dict[str, Any]:
        return {"captions": list(map(json_value, record.values["captions"]))}

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        sketch.texts = list(map(shown_text, values.get("captions", ())))


def _fault(captions: Any) -> str | None:
    """Returns what a row's captions should be, unless they are that."""
    if isinstance(captions, list | tuple) and all(isinstance(text, str) for text in captions):
        return None
    return "captions in a list of strings"
