"""The number of the person in an image."""

from typing import Any, Self

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.fields.base import Stationary
from beam_pipeline.fields.batches import Column, EncodeBatch
from beam_pipeline.fields.rows import Annotations, SourceInfo
from beam_pipeline.fields.stored import StoredDataset, StoredRecord
from beam_pipeline.fields.values import json_value


class Identity(Stationary, frozen=True):
    """An integer that all images of one person share, as in CelebA."""

    contents = ("identity",)

    @classmethod
    def declared(cls, info: SourceInfo) -> Self | None:
        return cls() if info.identity else None

    def validate(self, annotations: Annotations) -> Annotations:
        if annotations.identity is None:
            raise ValueError("an identity")
        return annotations

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        return {"identity": FeatureSpec("int64")}

    def encode(self, content: str, batch: EncodeBatch) -> Column:
        return [row.annotations.identity for row in batch.rows]

    @classmethod
    def describe_source(cls, dataset: StoredDataset) -> dict[str, Any] | None:
        return {"identity": True} if "identity" in dataset.specs else None

    @classmethod
    def decode(cls, record: StoredRecord) -> dict[str, Any]:
        return {"identity": json_value(record.values["identity"][0])}
