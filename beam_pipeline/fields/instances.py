"""A mask for each box. A row holds it as polygons or run lengths, or as the JSON text of those.

The modules that need NumPy are imported where they are used, so that `--help` starts quickly.
"""

import json
from collections.abc import Container, Mapping
from typing import Any, NamedTuple, Self

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.geometry import Size
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.fields.base import Names
from beam_pipeline.fields.batches import Column, DecodedRow, EncodeBatch, ViewBatch
from beam_pipeline.fields.boxes import kept_boxes, stores_boxes
from beam_pipeline.fields.capabilities import (
    Drawable,
    HasForeignForm,
    HasPixels,
    HasStatistics,
    Raster,
    Replaceable,
)
from beam_pipeline.fields.elements import Element, Rank
from beam_pipeline.fields.image import stored_sides
from beam_pipeline.fields.regions import region_of
from beam_pipeline.fields.rows import Annotations, SourceInfo
from beam_pipeline.fields.sketch import Sketch
from beam_pipeline.fields.stored import ImageSize, StoredDataset, StoredRecord, Values


class _PaintedMasks(NamedTuple):
    pngs: list[bytes]  # one for each stored box
    has_empty: bool
    size: Size


class InstanceMasks(HasPixels, HasStatistics, Drawable, HasForeignForm, Replaceable, frozen=True):
    """The masks of an instance segmentation dataset, each stored as a PNG of the image's size."""

    weight = 20
    contents = ("instance_masks",)
    elements = ((Element("instance_masks", contents, rank=Rank.MASK),),)

    @classmethod
    def declared(cls, info: SourceInfo) -> Self | None:
        return cls() if info.instance_masks else None

    @classmethod
    def undeclared(cls, annotations: Annotations, info: SourceInfo) -> str | None:
        is_undeclared = not info.instance_masks and len(annotations.instance_masks)
        return "no instance masks" if is_undeclared else None

    def validate(self, annotations: Annotations) -> Annotations:
        if len(annotations.instance_masks) != len(annotations.boxes):
            raise ValueError("a mask for each box")
        return annotations._replace(instance_masks=list(map(_for_json, annotations.instance_masks)))

    def summary(self, names: Names) -> str:
        return "a mask for each box"

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        return {"instance_masks": FeatureSpec("uint8", (None, *stored_sides(image), 1), "image")}

    def keys(self, present: Container[str], prefix: str) -> dict[str, str]:
        return {"image/object/mask": "instance_masks"}

    def transform(self, row: DecodedRow) -> _PaintedMasks:
        from beam_pipeline.images.coco_masks import rasterize
        from beam_pipeline.images.masks import as_png, resize_mask

        frame = row.frame
        is_region, crop = bool(region_of(row.annotations)), frame.placement.crop
        # Painting all of a large image for each object of each tile would take most of the time.
        paints_a_part = is_region and frame.orientation == 1
        columns = range(crop.x, crop.x + crop.width) if paints_a_part else None
        pngs, has_empty = [], False
        for position in kept_boxes(row):
            shape = row.annotations.instance_masks[position]
            try:
                if type(shape) is str:
                    shape = json.loads(shape)
                plane = rasterize(shape, frame.listed_size, frame.unit, columns)
            except (Rejected, ValueError, RecursionError) as reason:
                raise Rejected(
                    f"the mask of its object {position + 1} is faulty: {reason}"
                ) from None
            stored = resize_mask(plane, frame)
            pngs.append(as_png(stored, frame, 0))
            has_empty = has_empty or not (stored if is_region else plane).any()
        return _PaintedMasks(pngs, has_empty, frame.placement.canvas)

    def pixels_of(self, value: _PaintedMasks) -> Any:
        import numpy as np

        from beam_pipeline.images.masks import read_mask

        planes = [read_mask(png).values for png in value.pngs]
        return np.array(planes, np.uint8).reshape(-1, *value.size[::-1])

    def replaced(
        self, annotations: Annotations, values: Values, size: Size, first_class: int
    ) -> Annotations:
        if "instance_masks" not in values:  # the layout does not store them
            return annotations._replace(instance_masks=[[]] * len(annotations.boxes))
        planes = values["instance_masks"]
        if len(planes) and planes.shape[:0:-1] != size:
            raise Rejected("its instance masks do not have the image's size")
        return annotations._replace(instance_masks=list(planes))

    def encode(self, content: str, batch: EncodeBatch) -> Column:
        return [masks.pngs for masks in batch.values]

    def notes(self, batch: EncodeBatch) -> dict[str, list[int]]:
        rows = [i for i, masks in enumerate(batch.values) if masks.has_empty]
        return {"with a box whose mask covers no pixel": rows}

    @classmethod
    def describe_source(cls, dataset: StoredDataset) -> dict[str, Any] | None:
        if not stores_boxes(dataset) or "instance_masks" not in dataset.specs:
            return None
        return {"instance_masks": True}

    @classmethod
    def decode(cls, record: StoredRecord) -> dict[str, Any]:
        return cls.decode_geometry(record.values, record.image_size)

    @classmethod
    def decode_geometry(cls, values: Values, image_size: ImageSize) -> dict[str, Any]:
        if "instance_masks" not in values or not len(values.get("box_xmin", ())):
            return {}
        from beam_pipeline.images.coco_masks import run_lengths
        from beam_pipeline.images.masks import read_mask

        files = values["instance_masks"]
        return {"instance_masks": [run_lengths(read_mask(file).values) for file in files]}

    @classmethod
    def rasters(cls, manifest: Manifest) -> list[Raster]:
        return [Raster("instance_masks", is_mask=True)]

    @classmethod
    def transform_view(cls, batch: ViewBatch) -> None:
        """Drops the masks of the boxes that a crop drops."""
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


def _for_json(shape: Any) -> Any:
    """Returns a mask in a form that JSON can hold.

    An array of pixels becomes run lengths, since as lists it would be taken for polygons.
    """
    if getattr(shape, "ndim", 0) == 2:
        from beam_pipeline.images.coco_masks import run_lengths

        if ((shape != 0) & (shape != shape.max())).any():
            raise ValueError("masks, which hold only 0 and one other value")
        return run_lengths(shape)
    if isinstance(shape, Mapping) and isinstance(shape.get("counts"), bytes):
        return {**shape, "counts": shape["counts"].decode()}
    return shape
