"""Parses one YOLO label file: boxes, polygons or poses, in fractions of the image."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import counted, quoted
from beam_pipeline.fields.keypoints import are_points
from beam_pipeline.fields.rows import Annotations, Box

REPEATED, POLYGONS = "repeated", "polygons"  # what is counted
_FAR_OUT = 0.5  # a box may stick out of its image, but one in pixels is far beyond this


def label_rows(data: bytes) -> Iterator[tuple[int, list[float]]]:
    """Each with its line's number. Raises Rejected."""
    for number, line in enumerate(data.decode("utf-8-sig", "replace").splitlines(), 1):
        try:
            if values := list(map(float, line.split())):
                yield number, values
        except ValueError:
            raise Rejected(f"line {number} is {quoted(line)}, not a row of numbers") from None


@dataclass(frozen=True)
class LabelParser:
    names: Sequence[str]
    kinds: Collection[str]
    points: int = 0
    point_values: int = 3

    def parse(self, data: bytes, remarks: Counter[str]) -> Annotations:
        boxes, masks, keypoints, seen = [], [], [], set()
        for number, values in label_rows(data):
            if (key := tuple(values)) in seen:
                remarks[REPEATED] += 1
                continue
            seen.add(key)
            try:
                name, values = self._name(values[0]), values[1:]
                if self.points:
                    keypoints.append(self._keypoints(values[4:]))
                    values = values[:4]
                boxes.append(_box(values, name))
                remarks[POLYGONS] += len(values) > 4
                if "masks" in self.kinds and len(values) == 4:
                    raise Rejected("is a box without a polygon (for boxes: --annotations boxes)")
                masks.append([values])
            except Rejected as reason:
                raise Rejected(f"line {number} {reason}") from None
        return Annotations(
            boxes,
            instance_masks=masks if "masks" in self.kinds else (),
            keypoints=keypoints if "keypoints" in self.kinds else (),
        )

    def _name(self, number: float) -> str:
        if number.is_integer() and 0 <= number < len(self.names) and self.names[int(number)]:
            return self.names[int(number)]
        raise Rejected(f"has the class {number:g}, which is not among the {len(self.names)} named")

    def _keypoints(self, values: list[float]) -> list[float]:
        if len(values) != (needed := self.points * self.point_values):
            raise Rejected(f"has {len(values)} values after its box, but kpt_shape needs {needed}")
        points: list[float] = []
        for at in range(0, needed, self.point_values):
            x, y, *given = values[at : at + self.point_values]
            points += (x, y, given[0] if given else 2 * (min(x, y) >= 0 and max(x, y) > 0))
        if not are_points(points, self.points):
            raise Rejected("has a keypoint whose visibility is not 0, 1 or 2")
        _check_fractions(
            [v for at, v in enumerate(points) if at % 3 < 2 and points[at // 3 * 3 + 2]]
        )
        return points


def _box(values: list[float], name: str) -> Box:
    if len(values) < 4 or len(values) % 2:
        raise Rejected(
            f"has {counted(len(values), 'value')} after its class, but a box has 4, a polygon has "
            "pairs, and a pose needs kpt_shape"
        )
    _check_fractions(values)
    if len(values) > 4:
        return Box(min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]), name)
    x, y, width, height = values
    return Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2, name)


def _check_fractions(values: list[float]) -> None:
    for value in values:
        if not -_FAR_OUT <= value <= 1 + _FAR_OUT:
            pose = " (a pose needs kpt_shape in the settings)" * (value == 2)
            raise Rejected(f"has {value:g}, but YOLO's values are fractions from 0 to 1{pose}")
