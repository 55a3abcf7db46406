"""A mask for each box. It travels as polygons or run lengths, or as the JSON text of those."""

import json
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple, Self

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.geometry import TURNS
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.fields.base import (
    Batch,
    Column,
    Element,
    Field,
    Names,
    Rank,
    Sketch,
    Subject,
    Values,
    ViewBatch,
)
from beam_pipeline.fields.boxes import kept_boxes
from beam_pipeline.fields.image import stored_sides
from beam_pipeline.fields.rows import Annotations, SourceInfo


class _Stored(NamedTuple):
    files: list[bytes]
    has_empty: bool


class InstanceMasks(Field, frozen=True):
    renders, weight = True, 20
    contents = ("instance_masks",)
    elements = ((Element("instance_masks", contents, rank=Rank.MASK),),)

    @classmethod
    def declared(cls, info: SourceInfo) -> Self | None:
        return cls() if info.instance_masks else None

    @classmethod
    def lacks(cls, found: Annotations, info: SourceInfo) -> str | None:
        if info.instance_masks:
            return None if len(found.instance_masks) == len(found.boxes) else "a mask for each box"
        return "no instance masks" if len(found.instance_masks) else None

    def tidy(self, found: Annotations) -> Annotations:
        return found._replace(instance_masks=list(map(_portable, found.instance_masks)))

    def summary(self, names: Names) -> str:
        return "a mask for each box"

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        return {"instance_masks": FeatureSpec("uint8", (None, *stored_sides(image), 1), "image")}

    def keys(self, present: Container[str], prefix: str) -> dict[str, str]:
        return {"image/object/mask": "instance_masks"}

    def render(self, subject: Subject) -> _Stored:
        from beam_pipeline.images.masks import as_png, sampled
        from beam_pipeline.images.shapes import painted

        found, frame = subject.annotations, subject.frame
        width, height = frame.placement.source
        size, files = (height, width) if TURNS[frame.turn][0] else (width, height), []
        has_empty = False
        for at in kept_boxes(found, frame):
            try:
                shape = found.instance_masks[at]
                plane = painted(
                    json.loads(shape) if type(shape) is str else shape, size, frame.unit
                )
            except (Rejected, ValueError, RecursionError) as reason:
                raise Rejected(f"the mask of its object {at + 1} is faulty: {reason}") from None
            files.append(as_png(sampled(plane, frame), frame, 0))
            has_empty = has_empty or not plane.any()
        return _Stored(files, has_empty)

    def encode(self, content: str, column: Sequence[_Stored], batch: Batch) -> Column:
        return [row.files for row in column]

    def notes(self, column: Sequence[_Stored]) -> dict[str, list[int]]:
        rows = [at for at, row in enumerate(column) if row.has_empty]
        return {"with a box whose mask covers no pixel": rows}

    @classmethod
    def transform_view(cls, batch: ViewBatch) -> None:
        if "box_xmin" in batch.kept:
            batch.kept["instance_masks"] = batch.kept["box_xmin"]

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        if "instance_masks" not in values:
            return
        from beam_pipeline.images.masks import stored_mask

        files = values["instance_masks"]
        if len(files) != len(values.get("box_xmin", files)):
            raise Rejected("its masks and its boxes differ in number")
        sketch.instance_masks = [stored_mask(file, sketch.size, "uint8") > 0 for file in files]


def _portable(shape: Any) -> Any:
    """In a form that JSON holds. As lists, an array of pixels would pass for polygons."""
    if getattr(shape, "ndim", 0) == 2:
        from beam_pipeline.images.shapes import run_lengths

        if ((shape != 0) & (shape != shape.max())).any():
            raise ValueError("masks, which hold only 0 and one other value")
        return run_lengths(shape)
    if isinstance(shape, Mapping) and isinstance(shape.get("counts"), bytes):
        return {**shape, "counts": shape["counts"].decode()}
    return shape
