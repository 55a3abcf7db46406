"""MTCNN's training samples: a class as a code, with 4 box offsets or 10 landmark values."""

from collections.abc import Container, Sequence
from typing import Any, Self

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.geometry import as_points
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.core.views import ViewOptions
from beam_pipeline.fields.base import Field
from beam_pipeline.fields.batches import Column, DecodedRow, EncodeBatch, ViewBatch
from beam_pipeline.fields.capabilities import Drawable, HasChecks
from beam_pipeline.fields.classes import Classes
from beam_pipeline.fields.label import instead_of, label_from, label_of
from beam_pipeline.fields.rows import Annotations, SourceInfo
from beam_pipeline.fields.sketch import Sketch
from beam_pipeline.fields.stored import StoredDataset, StoredRecord, Values
from beam_pipeline.fields.values import packed, shortest_float

MTCNN_CLASSES = ("negative", "positive", "landmark", "part")  # so the codes -2 and -1 index it
MTCNN_KEYS = {
    "image_raw": "raw_image",
    "label_raw": "mtcnn_one_hot",
    "label": "mtcnn_label",
    "roi_raw": "mtcnn_roi",
    "landmark_raw": "mtcnn_landmarks",
}
_CODES = (0, 1, -2, -1)
_SIZES = {"mtcnn_one_hot": 2, "mtcnn_roi": 4, "mtcnn_landmarks": 10}
_LABEL_CONTENTS = ("mtcnn_label", "mtcnn_one_hot")
_COORDINATE_CONTENTS = ("mtcnn_roi", "mtcnn_landmarks")
# By the number of a row's values: the corner of the image from which each point is measured.
# Offsets start at the top left (0) and the bottom right (1), and landmarks all at the top left.
_ORIGINS = {4: (0, 1), 10: (0, 0, 0, 0, 0)}


class Mtcnn(HasChecks, Drawable, frozen=True):
    """The features of the mtcnn layout. Any source of two classes can fill them, with zeros."""

    in_every_row = False
    contents = ("mtcnn_label", *_SIZES)
    elements = label_from(*_LABEL_CONTENTS)

    is_listed: bool = False  # whether the source is MTCNN's own list, whose classes are fixed

    @classmethod
    def declared(cls, info: SourceInfo) -> Self:
        return cls(info.layout == "mtcnn")

    def validate(self, annotations: Annotations) -> Annotations:
        return annotations  # any number of values but 4 and 10 is stored as zeros

    def refuses_classes(self) -> bool:
        return self.is_listed

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        arrays = {name: FeatureSpec("float32", (size,), "raw") for name, size in _SIZES.items()}
        return arrays | {"mtcnn_label": FeatureSpec("int64")}

    @classmethod
    def unmet_need(cls, layout: str, wanted: Container[str], fields: Sequence[Field]) -> str | None:
        label = label_of(fields)
        fits = cls(is_listed=True) in fields or (isinstance(label, Classes) and label.size <= 2)
        if fits or not any(content in wanted for content in _LABEL_CONTENTS):
            return None
        return instead_of("an MTCNN list or two classes", fields)

    def transform(self, row: DecodedRow) -> Sequence[float]:
        values, placement = row.annotations.mtcnn, row.frame.placement
        if len(values) not in _ORIGINS:
            return ()
        if placement.crop[2:] == placement.source and placement.target[2:] == placement.canvas:
            return values  # stretching changes no fraction
        width, height = placement.source
        return [
            value - origin
            for (x, y), origin in zip(as_points(values), _ORIGINS[len(values)], strict=True)
            for value in placement.move((x + origin) * width, (y + origin) * height)
        ]

    def encode(self, content: str, batch: EncodeBatch) -> Column:
        if content == "mtcnn_label":
            return [_CODES[row.listed.label] for row in batch.rows]
        if content == "mtcnn_one_hot":
            return [packed([row.listed.label == 0, row.listed.label == 1]) for row in batch.rows]
        size = _SIZES[content]
        return [packed(values if len(values) == size else [0] * size) for values in batch.values]

    @classmethod
    def describe_source(cls, dataset: StoredDataset) -> dict[str, Any] | None:
        return {} if dataset.manifest.classes == MTCNN_CLASSES else None

    @classmethod
    def decode(cls, record: StoredRecord) -> dict[str, Any]:
        for content in _COORDINATE_CONTENTS:
            values = record.values.get(content, ())
            if any(values):
                return {"mtcnn": list(map(shortest_float, values))}
        return {}

    @classmethod
    def check_view(cls, manifest: Manifest, options: ViewOptions) -> None:
        stored = {spec.content for spec in manifest.features.values()}
        if manifest.classes == MTCNN_CLASSES and not stored.isdisjoint(_COORDINATE_CONTENTS):
            raise UsageError(
                "MTCNN's classes and offsets are of the whole crop, so it can only be stretched."
            )

    @classmethod
    def transform_view(cls, batch: ViewBatch) -> None:
        return None  # `check_view` refuses every dataset whose coordinates would have to move

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        if "mtcnn_label" in values:
            sketch.caption = [manifest.classes[values["mtcnn_label"][0]]]
        offsets = values.get("mtcnn_roi", ())
        if any(offsets):
            sketch.boxes = [(offsets[0], offsets[1], 1 + offsets[2], 1 + offsets[3], "")]
        if any(values.get("mtcnn_landmarks", ())):
            sketch.points = values["mtcnn_landmarks"]
