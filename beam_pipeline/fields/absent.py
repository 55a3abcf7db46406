"""Fills the features of a labelled dataset in the records of a split that has no labels."""

import math
from typing import Any

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.geometry import Size
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.fields.base import Stationary
from beam_pipeline.fields.batches import Column, EncodeBatch
from beam_pipeline.fields.columns import KeptColumns
from beam_pipeline.fields.label import NO_LABEL
from beam_pipeline.fields.rows import Annotations
from beam_pipeline.fields.stored import StoredDataset, StoredRecord
from beam_pipeline.fields.values import packed


class Absent(Stationary, frozen=True):
    """Placeholders: integers are -1, floats NaN, texts and lists empty, and a mask all ignored."""

    in_every_row = False

    features: tuple[FeatureSpec, ...]

    def validate(self, annotations: Annotations) -> Annotations:
        return annotations

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        return {str(spec.content): spec for spec in self.features}

    def encode(self, content: str, batch: EncodeBatch) -> Column:
        spec = self.specs(batch.image)[content]
        if content == "mask":
            return [_ignored_mask(row.frame.placement.canvas, spec.dtype) for row in batch.rows]
        return [b"png" if content == "mask_format" else _placeholder(spec)] * len(batch.rows)

    @classmethod
    def describe_source(cls, dataset: StoredDataset) -> None:
        return None  # each content is decoded by the kind that it stands in for

    @classmethod
    def decode(cls, record: StoredRecord) -> dict[str, Any]:
        return {}


def _placeholder(spec: FeatureSpec) -> Any:
    size = spec.size or 0
    if spec.encoding == "raw":
        import numpy as np

        return np.full(size, math.nan, spec.dtype).tobytes()
    if spec.kind == "float":
        return packed([math.nan] * size)
    if spec.kind == "bytes":
        return [b""] * size
    return [KeptColumns.padding(spec) or NO_LABEL] * size


def _ignored_mask(size: Size, dtype: str) -> bytes:
    """Returns a PNG in which every pixel has the ignored value."""
    import imagecodecs
    import numpy as np

    return bytes(imagecodecs.png_encode(np.full(size[::-1], np.iinfo(dtype).max, dtype)))
