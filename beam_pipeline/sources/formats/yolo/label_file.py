"""Parses one YOLO label file, whose coordinates are fractions of the image.

Each line is one object: a class number, and then a box (its centre, width and height), or a
polygon (three or more x y pairs), or a pose (a box and its keypoints).
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import counted, quoted
from beam_pipeline.fields.rows import Annotations, Box
from beam_pipeline.sources.annotations.exports.model import VISIBLE

# The keys under which the remarks count lines.
REPEATED = "repeated"
POLYGONS = "polygons"
CONFIDENCES = "confidences"

_BOX_VALUES = 4
_VISIBILITIES = {0, 1, 2}  # COCO's codes for unlabelled, hidden and visible
_MAX_OVERHANG = 0.5  # a box may stick out of its image, but one in pixels is far beyond this


def label_rows(data: bytes) -> Iterator[tuple[int, list[float]]]:
    """Yields the line number and the values of each row. Raises Rejected for any other text."""
    for line_number, line in enumerate(data.decode("utf-8-sig", "replace").splitlines(), 1):
        try:
            values = list(map(float, line.split()))
        except ValueError:
            raise Rejected(f"line {line_number} is {quoted(line)}, not a row of numbers") from None
        if values:
            yield line_number, values


@dataclass(frozen=True)
class LabelParser:
    """Parses the label files of one dataset."""

    class_names: Sequence[str]
    kinds: Collection[str]  # of annotation that are stored
    keypoint_count: int
    values_per_keypoint: int

    def parse(self, data: bytes, remarks: Counter[str]) -> Annotations:
        """Returns a file's objects, without repeated lines. Raises Rejected if one is invalid."""
        boxes, masks, keypoints = [], [], []
        seen_rows = set()
        for line_number, row in label_rows(data):
            key = tuple(row)
            if key in seen_rows:
                remarks[REPEATED] += 1
                continue
            seen_rows.add(key)
            try:
                name = self._class_name(row[0])
                coordinates = row[1:]
                if self.keypoint_count:
                    keypoints.append(self._keypoints(coordinates[_BOX_VALUES:], remarks))
                    coordinates = coordinates[:_BOX_VALUES]
                boxes.append(_box(coordinates, name))
                if len(coordinates) > _BOX_VALUES:
                    remarks[POLYGONS] += 1
                    masks.append([coordinates])
                elif "masks" in self.kinds:
                    raise Rejected("is a box without a polygon (for boxes: --annotations boxes)")
            except Rejected as reason:
                raise Rejected(f"line {line_number} {reason}") from None
        return Annotations(
            boxes,
            instance_masks=masks if "masks" in self.kinds else (),
            keypoints=keypoints if "keypoints" in self.kinds else (),
        )

    def _class_name(self, number: float) -> str:
        names = self.class_names
        if number.is_integer() and 0 <= number < len(names) and names[int(number)]:
            return names[int(number)]
        raise Rejected(f"has the class {number:g}, which is not among the {len(names)} named")

    def _keypoints(self, values: list[float], remarks: Counter[str]) -> list[float]:
        """Returns x, y and visibility for each keypoint, from the values after a box."""
        needed = self.keypoint_count * self.values_per_keypoint
        if len(values) != needed:
            raise Rejected(f"has {len(values)} values after its box, but kpt_shape needs {needed}")
        keypoints = values if self.values_per_keypoint == 3 else _add_visibility(values)
        if not (math.isfinite(sum(keypoints)) and min(keypoints[2::3]) >= 0):
            raise Rejected("has a keypoint that is not finite, or whose visibility is negative")
        if not _VISIBILITIES.issuperset(keypoints[2::3]):
            keypoints = _without_confidences(keypoints)
            remarks[CONFIDENCES] += 1
        labelled: list[float] = []
        for x, y, visibility in zip(keypoints[::3], keypoints[1::3], keypoints[2::3], strict=True):
            if visibility:
                labelled += (x, y)
        _check_fractions(labelled)
        return keypoints


def _add_visibility(pairs: list[float]) -> list[float]:
    """Adds a visibility to each x y pair. A negative point, or one at 0 0, is not labelled."""
    keypoints: list[float] = []
    for x, y in zip(pairs[::2], pairs[1::2], strict=True):
        is_labelled = min(x, y) >= 0 and max(x, y) > 0
        keypoints += (x, y, VISIBLE if is_labelled else 0)
    return keypoints


def _without_confidences(triples: list[float]) -> list[float]:
    """Gives the points of a predicted pose visibilities in place of their confidences.

    Ultralytics takes any value but 0 for a labelled point. It saves one that it doubts at 0 0.
    """
    keypoints: list[float] = []
    for x, y, confidence in zip(triples[::3], triples[1::3], triples[2::3], strict=True):
        is_labelled = confidence > 0 and (x, y) != (0, 0)
        keypoints += (x, y, VISIBLE if is_labelled else 0)
    return keypoints


def _box(coordinates: list[float], name: str) -> Box:
    """Returns the box that four values describe, or the box around a polygon."""
    if len(coordinates) < _BOX_VALUES or len(coordinates) % 2:
        raise Rejected(
            f"has {counted(len(coordinates), 'value')} after its class, but a box has 4, "
            "a polygon has pairs, and a pose needs kpt_shape"
        )
    _check_fractions(coordinates)
    if len(coordinates) > _BOX_VALUES:
        xs, ys = coordinates[::2], coordinates[1::2]
        return Box(min(xs), min(ys), max(xs), max(ys), name)
    x, y, width, height = coordinates
    return Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2, name)


def _check_fractions(values: list[float]) -> None:
    """Raises Rejected for a value that is too far outside the image to be a fraction of it."""
    for value in values:
        if not -_MAX_OVERHANG <= value <= 1 + _MAX_OVERHANG:
            reason = f"has {value:g}, but YOLO's values are fractions from 0 to 1"
            if value == 2:  # probably a keypoint's visibility
                reason += " (a pose needs kpt_shape in the settings)"
            raise Rejected(reason)
