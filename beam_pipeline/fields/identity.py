"""The number of the person in an image."""

from typing import Self

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.fields.base import Batch, Column, Field
from beam_pipeline.fields.rows import Annotations, SourceInfo


class Identity(Field, frozen=True):
    contents = ("identity",)

    @classmethod
    def declared(cls, info: SourceInfo) -> Self | None:
        return cls() if info.identity else None

    @classmethod
    def lacks(cls, found: Annotations, info: SourceInfo) -> str | None:
        return "an identity" if info.identity and found.identity is None else None

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        return {"identity": FeatureSpec("int64")}

    def column(self, batch: Batch) -> Column:
        return [found.identity for found in batch.annotations]
