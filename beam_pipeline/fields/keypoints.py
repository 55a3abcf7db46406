"""The same named points for each box: x, y, and 0 for unlabelled, 1 for hidden or 2 for visible."""

import math
from collections.abc import Container, Iterable, Sequence
from itertools import islice
from typing import Any, Self

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.geometry import Frame, Size
from beam_pipeline.core.manifest import Manifest, is_mirror_order
from beam_pipeline.core.messages import counted, listed
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.core.views import ViewOptions
from beam_pipeline.fields.base import Names
from beam_pipeline.fields.batches import Column, DecodedRow, EncodeBatch, ViewBatch
from beam_pipeline.fields.boxes import kept_boxes, stores_boxes
from beam_pipeline.fields.capabilities import (
    Conflict,
    Counts,
    Drawable,
    HasChecks,
    HasForeignForm,
    HasStatistics,
    Replaceable,
)
from beam_pipeline.fields.elements import Element, Rank
from beam_pipeline.fields.mirroring import mirror_order
from beam_pipeline.fields.rows import Annotations, SourceInfo
from beam_pipeline.fields.sketch import Sketch
from beam_pipeline.fields.stored import ImageSize, StoredDataset, StoredRecord, Values
from beam_pipeline.fields.validation import AllRows, ValidationWarning, refuse_fractions
from beam_pipeline.fields.values import in_pixels, packed, stored_text

Point = tuple[float, float, int]
KEYPOINT_AXES = ("keypoint_x", "keypoint_y", "keypoint_visibility")  # in the order of a Point
_X, _Y, _VISIBILITY = KEYPOINT_AXES
_DTYPES = {"x": "float32", "y": "float32", "visibility": "int64", "num": "int64", "text": "string"}
_UNLABELLED = (0.0, 0.0, 0)
_SLACK = 1e-3  # the part of a pixel by which a point may lie outside the image
_MISCOUNTED = "its keypoints do not fit the number of its boxes"


def are_points(values: Sequence[float], count: int) -> bool:
    """Returns whether these are `count` valid triples, or no values at all."""
    try:
        is_valid = math.isfinite(sum(values)) and set(values[2::3]) <= {0, 1, 2}
        return is_valid and len(values) in (0, 3 * count)
    except (TypeError, OverflowError):
        return False


class Keypoints(HasChecks, HasStatistics, Drawable, HasForeignForm, Replaceable, frozen=True):
    """The points of a pose dataset. Each feature lists those of all boxes, box after box."""

    contents = tuple(f"keypoint_{name}" for name in _DTYPES)
    elements = ((Element("keypoints", KEYPOINT_AXES, rank=Rank.MASK, per_box_names="keypoints"),),)

    names: tuple[str, ...]
    flip_idx: tuple[int, ...] = ()  # only for the manifest

    @classmethod
    def declared(cls, info: SourceInfo) -> Self | None:
        if not info.keypoints:
            return None
        if info.flip_idx and not is_mirror_order(info.flip_idx, len(info.keypoints)):
            raise UsageError(
                "The source's flip_idx does not pair each keypoint with its mirror image."
            )
        return cls(tuple(info.keypoints), tuple(info.flip_idx))

    @classmethod
    def undeclared(cls, annotations: Annotations, info: SourceInfo) -> str | None:
        return "no keypoints" if not info.keypoints and len(annotations.keypoints) else None

    def validate(self, annotations: Annotations) -> Annotations:
        count, by_box = len(self.names), annotations.keypoints
        has_one_per_box = len(by_box) == len(annotations.boxes)
        if not (has_one_per_box and all(are_points(values, count) for values in by_box)):
            raise ValueError(
                f"for each box a flat list of {count} times x, y and a visibility of 0, 1 or 2"
            )
        return annotations._replace(keypoints=list(by_box))

    def validation_warnings(
        self, rows: AllRows, info: SourceInfo, names: Names, chosen: bool
    ) -> Iterable[ValidationWarning]:
        if not info.fractions:
            coordinates = [
                [*values[::3], *values[1::3]]
                for annotations in islice(rows.annotations(), 1000)
                for values in annotations.keypoints
                if len(values)
            ]
            refuse_fractions("keypoints", coordinates)
        return ()

    def conflict_with(self, manifest: Manifest) -> Conflict | None:
        if self.names != manifest.keypoints:
            old, new = listed(manifest.keypoints, 4), listed(self.names, 4)
            return Conflict(f"with the keypoints {old}, not {new}", "Give a source with those")
        if manifest.flip_idx and self.flip_idx and self.flip_idx != manifest.flip_idx:
            cause = f"whose flip_idx is {list(manifest.flip_idx)}, not {list(self.flip_idx)}"
            return Conflict(cause, "Give the source that flip_idx")
        return None

    def fingerprint(self) -> str:
        # Receipts hold a digest of this very text. `flip_idx` changes no record, so it is left out.
        return f"Keypoints(names={self.names!r})"

    def summary(self, names: Names) -> str:
        return f"{counted(len(self.names), 'keypoint')} ({listed(self.names, 4)})"

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        return {f"keypoint_{name}": FeatureSpec(kind, (None,)) for name, kind in _DTYPES.items()}

    def keys(self, present: Container[str], prefix: str) -> dict[str, str]:
        return {f"image/object/keypoint/{name}": f"keypoint_{name}" for name in _DTYPES}

    def transform(self, row: DecodedRow) -> list[list[Point]]:
        return [self._moved(row.annotations.keypoints[i], row.frame) for i in kept_boxes(row)]

    def _moved(self, values: Sequence[float], frame: Frame) -> list[Point]:
        """Returns one box's points. One that falls outside the stored image becomes unlabelled."""
        crop, points = frame.placement.crop, []
        for start in range(0, len(values), 3):
            x, y = frame.upright(values[start], values[start + 1])
            visibility = values[start + 2]
            near_x = min(max(x, crop.x), crop.x + crop.width)
            near_y = min(max(y, crop.y), crop.y + crop.height)
            if visibility and max(abs(x - near_x), abs(y - near_y)) < _SLACK:
                points.append((*frame.placement.move(near_x, near_y), int(visibility)))
            else:
                points.append(_UNLABELLED)
        return points or [_UNLABELLED] * len(self.names)

    def encode(self, content: str, batch: EncodeBatch) -> Column:
        moved: Sequence[list[list[Point]]] = batch.values
        if content == "keypoint_text":
            return [list(map(stored_text, self.names)) * len(boxes) for boxes in moved]
        if content == "keypoint_num":
            return [
                [sum(visibility > 0 for _, _, visibility in points) for points in boxes]
                for boxes in moved
            ]
        axis = KEYPOINT_AXES.index(content)
        rows = [[point[axis] for points in boxes for point in points] for boxes in moved]
        return rows if content == _VISIBILITY else list(map(packed, rows))

    def describe(self, names: Names, counts: Counts, first_class: int) -> dict[str, Any]:
        return {"keypoints": self.names, "flip_idx": self.flip_idx}

    @classmethod
    def describe_source(cls, dataset: StoredDataset) -> dict[str, Any] | None:
        stored = [axis in dataset.specs for axis in KEYPOINT_AXES]
        if not stores_boxes(dataset) or not any(stored):
            return None
        if not all(stored):
            return {}
        manifest = dataset.manifest
        return {"keypoints": list(manifest.keypoints), "flip_idx": list(manifest.flip_idx)}

    @classmethod
    def decode(cls, record: StoredRecord) -> dict[str, Any]:
        return cls.decode_geometry(record.values, record.image_size)

    @classmethod
    def decode_geometry(cls, values: Values, image_size: ImageSize) -> dict[str, Any]:
        box_count = len(values.get("box_xmin", ()))
        x, y, visibility = (values.get(axis, ()) for axis in KEYPOINT_AXES)
        if not box_count or not (len(x) or len(y) or len(visibility)):
            return {}
        if not len(x) == len(y) == len(visibility) or len(x) % box_count:
            raise Rejected(_MISCOUNTED)
        width, height = image_size()
        triples = zip(in_pixels(x, width), in_pixels(y, height), visibility, strict=True)
        flat = [value for triple in triples for value in triple]
        per_box = len(flat) // box_count
        return {"keypoints": [flat[i : i + per_box] for i in range(0, len(flat), per_box)]}

    def replaced(
        self, annotations: Annotations, values: Values, size: Size, first_class: int
    ) -> Annotations:
        if _X not in values:  # the layout does not store them
            return annotations._replace(keypoints=[()] * len(annotations.boxes))
        lists = {content: list(values.get(content, ())) for content in (*KEYPOINT_AXES, "box_xmin")}
        decoded = self.decode_geometry(lists, lambda: size)  # type: ignore[arg-type]
        return annotations._replace(keypoints=decoded.get("keypoints", []))

    @classmethod
    def check_view(cls, manifest: Manifest, options: ViewOptions) -> None:
        present = {spec.content for spec in manifest.features.values()} & {*KEYPOINT_AXES}
        if 0 < len(present) < 3:
            raise UsageError("The records lack a part of their keypoints, so those cannot follow.")
        if present and options.flip:
            mirror_order(
                options.flip,
                len(manifest.keypoints),
                manifest.keypoints,
                "keypoints",
                manifest.flip_idx,
            )

    @classmethod
    def transform_view(cls, batch: ViewBatch) -> None:
        if _X not in batch.values:
            return
        views = batch.views.of_rows(batch.rows[_X])
        arrays, names = views.arrays, batch.manifest.keypoints
        moved = {}
        is_labelled = batch.values[_VISIBILITY] > 0
        for axis, content in ((views.x, _X), (views.y, _Y)):
            stored = arrays.cast(batch.values[content], "float64")
            nearest = views.clipped(axis, stored)
            is_labelled &= abs(nearest - stored) * axis.size < _SLACK
            moved[content] = arrays.cast(views.moved(axis, nearest), "float32")
        moved[_VISIBILITY] = batch.values[_VISIBILITY]
        for content, values in moved.items():
            values = values * arrays.cast(is_labelled, values.dtype)  # zeros for the others
            if batch.options.flip:
                order = mirror_order(
                    batch.options.flip, len(names), names, "keypoints", batch.manifest.flip_idx
                )
                swapped = arrays.take(arrays.reshape(values, [-1, len(names)]), order, axis=1)
                values = arrays.where(views.mirrored > 0, arrays.reshape(swapped, [-1]), values)
            batch.values[content] = values
        by_box = arrays.reshape(arrays.cast(is_labelled, "int64"), [-1, len(names)])
        batch.values["keypoint_num"] = arrays.sum(by_box, 1)
        if "box_xmin" in batch.kept:
            kept = batch.kept["box_xmin"]
            batch.kept.update(dict.fromkeys(cls.contents, arrays.repeat(kept, len(names))))
            batch.kept["keypoint_num"] = kept

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        if not all(axis in values for axis in KEYPOINT_AXES):
            return
        points = list(zip(*(values[axis] for axis in KEYPOINT_AXES), strict=True))
        if "box_xmin" in values:
            expected = len(values["box_xmin"]) * len(manifest.keypoints)
            if len(points) != expected:
                raise Rejected(_MISCOUNTED)
        sketch.keypoints = [(x, y, visibility) for x, y, visibility in points if visibility]
