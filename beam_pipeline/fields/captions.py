"""Any number of texts about an image."""

from collections.abc import Container
from typing import Self

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.fields.base import Batch, Column, Element, Field, Names, Rank, Sketch, Values
from beam_pipeline.fields.rows import Annotations, SourceInfo
from beam_pipeline.fields.values import shown_text, stored_text


class Captions(Field, frozen=True):
    contents = ("captions",)
    elements = ((Element("captions", contents, rank=Rank.TEXT),),)

    @classmethod
    def declared(cls, info: SourceInfo) -> Self | None:
        return cls() if info.captions else None

    @classmethod
    def lacks(cls, found: Annotations, info: SourceInfo) -> str | None:
        texts = found.captions
        if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
            return "captions in a list of strings"
        return "no captions" if texts and not info.captions else None

    def summary(self, names: Names) -> str:
        return "captions"

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        return {"captions": FeatureSpec("string", (None,))}

    def keys(self, present: Container[str], prefix: str) -> dict[str, str]:
        return {f"{prefix}caption": "captions"}

    def column(self, batch: Batch) -> Column:
        return [list(map(stored_text, found.captions)) for found in batch.annotations]

    def notes(self, column: Column) -> dict[str, list[int]]:
        return {"without a caption": [at for at, texts in enumerate(column) if not texts]}

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        sketch.texts = list(map(shown_text, values.get("captions", ())))
