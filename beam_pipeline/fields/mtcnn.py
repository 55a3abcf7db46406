"""MTCNN's training samples: a class as a code, with 4 box offsets or 10 landmark values."""

from collections.abc import Container, Sequence
from typing import Self

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.geometry import Placement, pairs
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.core.views import ViewOptions
from beam_pipeline.fields.base import Batch, Column, Field, Sketch, Values
from beam_pipeline.fields.classes import Classes
from beam_pipeline.fields.label import instead_of, label_from, label_of
from beam_pipeline.fields.rows import SourceInfo
from beam_pipeline.fields.values import packed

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


class Mtcnn(Field, frozen=True):
    """Any source of two classes can fill these features, with zeros for the coordinates."""

    in_every_row = False
    contents = ("mtcnn_label", *_SIZES)
    elements = label_from(*contents[:2])

    is_listed: bool = False  # whether the source is MTCNN's own, whose classes are fixed

    @classmethod
    def declared(cls, info: SourceInfo) -> Self:
        return cls(info.layout == "mtcnn")

    def refuses_classes(self) -> bool:
        return self.is_listed

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        arrays = {name: FeatureSpec("float32", (size,), "raw") for name, size in _SIZES.items()}
        return arrays | {"mtcnn_label": FeatureSpec("int64")}

    @classmethod
    def unmet(cls, layout: str, wanted: Container[str], fields: Sequence[Field]) -> str | None:
        label = label_of(fields)
        fits = cls(is_listed=True) in fields or (isinstance(label, Classes) and label.size <= 2)
        if fits or not any(content in wanted for content in cls.contents[:2]):
            return None
        return instead_of("an MTCNN list or two classes", fields)

    def encode(self, content: str, column: Column, batch: Batch) -> Column:
        if content == "mtcnn_label":
            return [_CODES[label] for label in batch.labels]
        if content == "mtcnn_one_hot":
            return [packed([label == 0, label == 1]) for label in batch.labels]
        size = _SIZES[content]
        return [
            packed(_moved(found.mtcnn, frame.placement) if len(found.mtcnn) == size else [0] * size)
            for found, frame in zip(batch.annotations, batch.frames, strict=True)
        ]

    @classmethod
    def check_view(cls, manifest: Manifest, options: ViewOptions) -> None:
        contents = {spec.content for spec in manifest.features.values()}
        if manifest.classes == MTCNN_CLASSES and contents & {"mtcnn_roi", "mtcnn_landmarks"}:
            raise UsageError(
                "MTCNN's classes and offsets are of the whole crop, so it can only be stretched."
            )

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        if "mtcnn_label" in values:
            sketch.caption = [manifest.classes[values["mtcnn_label"][0]]]
        if any(roi := values.get("mtcnn_roi", ())):
            sketch.boxes = [(roi[0], roi[1], 1 + roi[2], 1 + roi[3], "")]
        if any(values.get("mtcnn_landmarks", ())):
            sketch.points = values["mtcnn_landmarks"]


def _moved(values: Sequence[float], placement: Placement) -> Sequence[float]:
    """Offsets are measured from two corners of the image, landmarks from its origin."""
    width, height = placement.source
    if placement.crop[2:] == placement.source and placement.target[2:] == placement.canvas:
        return values
    origins = (0, 1) if len(values) == 4 else (0,) * (len(values) // 2)
    return [
        value - origin
        for (x, y), origin in zip(pairs(values), origins, strict=True)
        for value in placement.move((x + origin) * width, (y + origin) * height)
    ]
