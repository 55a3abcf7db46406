"""The same number of points in every image."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Self

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.geometry import Frame, pairs
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.core.views import Axis, ViewOptions, Views
from beam_pipeline.fields.base import (
    AllRows,
    Batch,
    Column,
    Field,
    Names,
    Sketch,
    ValidationWarning,
    Values,
    ViewBatch,
)
from beam_pipeline.fields.mirroring import mirror_order
from beam_pipeline.fields.rows import Annotations, SourceInfo
from beam_pipeline.fields.values import packed, refuse_fractions


class Landmarks(Field, frozen=True):
    contents = ("landmarks",)

    size: int

    @classmethod
    def declared(cls, info: SourceInfo) -> Self | None:
        return cls(info.landmarks) if info.landmarks else None

    @classmethod
    def lacks(cls, found: Annotations, info: SourceInfo) -> str | None:
        return None if len(found.landmarks) == 2 * info.landmarks else f"{info.landmarks} landmarks"

    def validation_warnings(
        self, rows: AllRows, info: SourceInfo, names: Names, chosen: bool
    ) -> Iterable[ValidationWarning]:
        first = islice(rows.annotations(), 1000)
        refuse_fractions("landmarks", [found.landmarks for found in first])
        return ()

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        return {"landmarks": FeatureSpec("float32", (self.size, 2))}

    def column(self, batch: Batch) -> Column:
        rows = zip(batch.annotations, batch.frames, strict=True)
        return [packed(_moved(found.landmarks, frame)) for found, frame in rows]

    @classmethod
    def check_view(cls, manifest: Manifest, options: ViewOptions) -> None:
        for spec in manifest.features.values():
            if spec.content == "landmarks" and options.flip:
                mirror_order(options.flip, spec.shape[0] or 0, (), "landmarks")

    @classmethod
    def transform_view(cls, batch: ViewBatch) -> None:
        if (given := batch.values.get("landmarks")) is None:
            return
        arrays, flip = batch.views.arrays, batch.options.flip
        x, y = (Axis(*(one[:, None] for one in axis)) for axis in (batch.views.x, batch.views.y))
        views, exact = (
            Views(arrays, x, y, batch.views.mirrored[:, None]),
            arrays.cast(given, "float64"),
        )
        moved = arrays.stack([views.moved(x, exact[..., 0]), views.moved(y, exact[..., 1])], -1)
        if not isinstance(flip, bool):
            swapped = arrays.take(moved, list(flip), axis=1)
            moved = arrays.where(views.mirrored[..., None] > 0, swapped, moved)
        batch.values["landmarks"] = arrays.cast(moved, "float32")

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        sketch.points = [one for one in values.get("landmarks", ()) if one == one]  # NaN is absent


def _moved(values: Sequence[float], frame: Frame) -> list[float]:
    """A landmark names a pixel, so it is that pixel's centre which moves."""
    centres = (frame.upright(x + 0.5, y + 0.5) for x, y in pairs(values))
    return [value for centre in centres for value in frame.placement.move(*centre)]
