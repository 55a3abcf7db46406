"""The same number of points in every image, such as the eyes, nose and mouth of a face."""

import math
from collections.abc import Iterable
from itertools import islice
from typing import Any, Self

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.geometry import Size, as_points
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.core.views import Axis, ViewOptions, Views
from beam_pipeline.fields.base import Names
from beam_pipeline.fields.batches import Column, DecodedRow, EncodeBatch, ViewBatch
from beam_pipeline.fields.capabilities import Drawable, HasChecks, HasForeignForm, Replaceable
from beam_pipeline.fields.mirroring import mirror_order
from beam_pipeline.fields.rows import Annotations, SourceInfo
from beam_pipeline.fields.sketch import Sketch
from beam_pipeline.fields.stored import ImageSize, StoredDataset, StoredRecord, Values
from beam_pipeline.fields.validation import AllRows, ValidationWarning, refuse_fractions
from beam_pipeline.fields.values import in_pixels, packed

_CENTRE = 0.5  # a landmark names a pixel, so it is that pixel's centre which moves


class Landmarks(HasChecks, Drawable, HasForeignForm, Replaceable, frozen=True):
    """Points that a row lists as pixels, and that a record stores as fractions of its image."""

    contents = ("landmarks",)

    size: int  # how many points each image has

    @classmethod
    def declared(cls, info: SourceInfo) -> Self | None:
        return cls(info.landmarks) if info.landmarks else None

    @classmethod
    def undeclared(cls, annotations: Annotations, info: SourceInfo) -> str | None:
        return "0 landmarks" if not info.landmarks and len(annotations.landmarks) else None

    def validate(self, annotations: Annotations) -> Annotations:
        if len(annotations.landmarks) != 2 * self.size:
            raise ValueError(f"{self.size} landmarks")
        return annotations

    def validation_warnings(
        self, rows: AllRows, info: SourceInfo, names: Names, chosen: bool
    ) -> Iterable[ValidationWarning]:
        sample = islice(rows.annotations(), 1000)
        refuse_fractions("landmarks", [annotations.landmarks for annotations in sample])
        return ()

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        return {"landmarks": FeatureSpec("float32", (self.size, 2))}

    def transform(self, row: DecodedRow) -> list[float]:
        frame, points = row.frame, as_points(row.annotations.landmarks)
        centres = (frame.upright(x + _CENTRE, y + _CENTRE) for x, y in points)
        return [value for centre in centres for value in frame.placement.move(*centre)]

    def encode(self, content: str, batch: EncodeBatch) -> Column:
        return list(map(packed, batch.values))

    @classmethod
    def describe_source(cls, dataset: StoredDataset) -> dict[str, Any] | None:
        spec = dataset.specs.get("landmarks")
        return {"landmarks": spec.shape[0] or 0} if spec else None

    @classmethod
    def decode(cls, record: StoredRecord) -> dict[str, Any]:
        if any(map(math.isnan, record.values["landmarks"])):  # in an unlabelled split
            return {}
        return cls.decode_geometry(record.values, record.image_size)

    @classmethod
    def decode_geometry(cls, values: Values, image_size: ImageSize) -> dict[str, Any]:
        points = list(values.get("landmarks", ()))
        if not points:
            return {}
        width, height = image_size()
        points[::2] = in_pixels(points[::2], width, _CENTRE)
        points[1::2] = in_pixels(points[1::2], height, _CENTRE)
        return {"landmarks": points}

    def replaced(
        self, annotations: Annotations, values: Values, size: Size, first_class: int
    ) -> Annotations:
        return annotations._replace(**self.decode_geometry(values, lambda: size))

    @classmethod
    def check_view(cls, manifest: Manifest, options: ViewOptions) -> None:
        for spec in manifest.features.values():
            if spec.content == "landmarks" and options.flip:
                mirror_order(options.flip, spec.shape[0] or 0, (), "landmarks")

    @classmethod
    def transform_view(cls, batch: ViewBatch) -> None:
        if "landmarks" not in batch.values:
            return
        arrays, flip = batch.views.arrays, batch.options.flip
        # With a further axis, each image's view is broadcast over its points.
        x = Axis(*(value[:, None] for value in batch.views.x))
        y = Axis(*(value[:, None] for value in batch.views.y))
        views = Views(arrays, x, y, batch.views.mirrored[:, None])
        points = arrays.cast(batch.values["landmarks"], "float64")
        moved = arrays.stack([views.moved(x, points[..., 0]), views.moved(y, points[..., 1])], -1)
        if not isinstance(flip, bool):
            swapped = arrays.take(moved, list(flip), axis=1)
            moved = arrays.where(views.mirrored[..., None] > 0, swapped, moved)
        batch.values["landmarks"] = arrays.cast(moved, "float32")

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        # They are NaN in an unlabelled split.
        sketch.points = [value for value in values.get("landmarks", ()) if not math.isnan(value)]
