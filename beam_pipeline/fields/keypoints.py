"""The same named points for each box: x, y, and 0 unlabelled, 1 hidden or 2 visible."""

import math
from collections.abc import Container, Iterable, Sequence
from itertools import islice
from typing import Any, Self

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.geometry import Frame
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import counted, listed
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.core.views import ViewOptions
from beam_pipeline.fields.base import (
    AllRows,
    Batch,
    Column,
    Counts,
    Element,
    Field,
    Names,
    Rank,
    Sketch,
    ValidationWarning,
    Values,
    ViewBatch,
)
from beam_pipeline.fields.boxes import kept_boxes
from beam_pipeline.fields.mirroring import mirror_order
from beam_pipeline.fields.rows import Annotations, SourceInfo
from beam_pipeline.fields.values import packed, refuse_fractions, stored_text

Point = tuple[float, float, int]
_AXES = ("keypoint_x", "keypoint_y", "keypoint_visibility")
_DTYPES = {"x": "float32", "y": "float32", "visibility": "int64", "num": "int64", "text": "string"}
_ABSENT = (0.0, 0.0, 0)
_SLACK = 1e-3  # of a pixel


def are_points(values: Sequence[float], count: int) -> bool:
    """Whether these are `count` triples, or nothing."""
    try:
        is_sound = math.isfinite(sum(values)) and set(values[2::3]) <= {0, 1, 2}
        return is_sound and len(values) in (0, 3 * count)
    except (TypeError, OverflowError):
        return False


class Keypoints(Field, frozen=True):
    contents = tuple(f"keypoint_{name}" for name in _DTYPES)
    elements = ((Element("keypoints", _AXES, rank=Rank.MASK, each="keypoints"),),)

    names: tuple[str, ...]

    @classmethod
    def declared(cls, info: SourceInfo) -> Self | None:
        return cls(tuple(info.keypoints)) if info.keypoints else None

    @classmethod
    def lacks(cls, found: Annotations, info: SourceInfo) -> str | None:
        if not (count := len(info.keypoints)):
            return "no keypoints" if len(found.keypoints) else None
        fits = len(found.keypoints) == len(found.boxes)
        if fits and all(are_points(values, count) for values in found.keypoints):
            return None
        return f"for each box a flat list of {count} times x, y and a visibility of 0, 1 or 2"

    def tidy(self, found: Annotations) -> Annotations:
        return found._replace(keypoints=list(found.keypoints))

    def validation_warnings(
        self, rows: AllRows, info: SourceInfo, names: Names, chosen: bool
    ) -> Iterable[ValidationWarning]:
        if not info.fractions:
            every = (
                values for found in islice(rows.annotations(), 1000) for values in found.keypoints
            )
            refuse_fractions("keypoints", [[*one[::3], *one[1::3]] for one in every if len(one)])
        return ()

    def fingerprint(self) -> str:
        return repr(self)

    def summary(self, names: Names) -> str:
        return f"{counted(len(self.names), 'keypoint')} ({listed(self.names, 4)})"

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        return {f"keypoint_{name}": FeatureSpec(kind, (None,)) for name, kind in _DTYPES.items()}

    def keys(self, present: Container[str], prefix: str) -> dict[str, str]:
        return {f"image/object/keypoint/{name}": f"keypoint_{name}" for name in _DTYPES}

    def column(self, batch: Batch) -> list[list[list[Point]]]:
        return [
            [self._moved(found.keypoints[at], frame) for at in kept_boxes(found, frame)]
            for found, frame in zip(batch.annotations, batch.frames, strict=True)
        ]

    def _moved(self, values: Sequence[float], frame: Frame) -> list[Point]:
        """A point outside the stored image becomes unlabelled."""
        crop, points = frame.placement.crop, []
        for at in range(0, len(values), 3):
            x, y = frame.upright(values[at], values[at + 1])
            near_x = min(max(x, crop.x), crop.x + crop.width)
            near_y = min(max(y, crop.y), crop.y + crop.height)
            is_there = values[at + 2] and max(abs(x - near_x), abs(y - near_y)) < _SLACK
            point = (*frame.placement.move(near_x, near_y), int(values[at + 2]))
            points.append(point if is_there else _ABSENT)
        return points or [_ABSENT] * len(self.names)

    def encode(self, content: str, column: Sequence[list[list[Point]]], batch: Batch) -> Column:
        if content == "keypoint_text":
            return [list(map(stored_text, self.names)) * len(row) for row in column]
        if content == "keypoint_num":
            return [[sum(seen > 0 for *_, seen in points) for points in row] for row in column]
        axis = _AXES.index(content)
        rows = [[point[axis] for points in row for point in points] for row in column]
        return rows if axis == 2 else list(map(packed, rows))

    def describe(self, names: Names, counts: Counts, first_class: int) -> dict[str, Any]:
        return {"keypoints": self.names}

    @classmethod
    def check_view(cls, manifest: Manifest, options: ViewOptions) -> None:
        present = {spec.content for spec in manifest.features.values()} & {*_AXES}
        if 0 < len(present) < 3:
            raise UsageError("The records lack a part of their keypoints, so those cannot follow.")
        if present and options.flip:
            mirror_order(options.flip, len(manifest.keypoints), manifest.keypoints, "keypoints")

    @classmethod
    def transform_view(cls, batch: ViewBatch) -> None:
        if _AXES[0] not in batch.values:
            return
        views, names = batch.views.of_rows(batch.rows[_AXES[0]]), batch.manifest.keypoints
        arrays, moved, is_there = views.arrays, [], batch.values[_AXES[2]] > 0
        for axis, content in zip((views.x, views.y), _AXES, strict=False):
            near = views.clipped(axis, given := arrays.cast(batch.values[content], "float64"))
            is_there &= abs(near - given) * axis.size < _SLACK
            moved.append(arrays.cast(views.moved(axis, near), "float32"))
        for content, values in zip(_AXES, (*moved, batch.values[_AXES[2]]), strict=True):
            values = values * arrays.cast(is_there, values.dtype)
            if batch.options.flip:
                order = mirror_order(batch.options.flip, len(names), names, "keypoints")
                swapped = arrays.take(arrays.reshape(values, [-1, len(names)]), order, axis=1)
                values = arrays.where(views.mirrored > 0, arrays.reshape(swapped, [-1]), values)
            batch.values[content] = values
        each = arrays.reshape(arrays.cast(is_there, "int64"), [-1, len(names)])
        batch.values["keypoint_num"] = arrays.sum(each, 1)
        if (kept := batch.kept.get("box_xmin")) is not None:
            batch.kept.update(dict.fromkeys(cls.contents, arrays.repeat(kept, len(names))))
            batch.kept["keypoint_num"] = kept

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        if not all(axis in values for axis in _AXES):
            return
        points = list(zip(*(values[axis] for axis in _AXES), strict=True))
        if "box_xmin" in values and len(points) != len(values["box_xmin"]) * len(
            manifest.keypoints
        ):
            raise Rejected("its keypoints do not fit the number of its boxes")
        sketch.keypoints = [point for point in points if point[2]]
