"""Any number of rectangles in an image, each with a class and perhaps further numbers."""

import math
import operator
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.geometry import Frame
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.names import LABEL_MAP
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
from beam_pipeline.fields.numbering import Numbering, by_label, number_classes
from beam_pipeline.fields.rows import Annotations, Box, RowBatch, SourceInfo
from beam_pipeline.fields.values import packed, refuse_fractions, shown_text, stored_text

BOX_KEYS = {
    **{f"image/object/bbox/{side}": f"box_{side}" for side in ("xmin", "xmax", "ymin", "ymax")},
    "image/object/class/label": "box_label",
    "image/object/class/text": "box_name",
}
_SIDES = ("box_xmin", "box_ymin", "box_xmax", "box_ymax")  # as in a Box
_FIELD = "box_field:"
_FLOAT_FIELDS = ("area", "score")


class _Moved(NamedTuple):
    """The boxes that have an area in the stored image, as fractions of it."""

    boxes: list[Box]
    kept: list[int]  # their places among the listed ones
    area_scales: list[float]  # stored area over listed area
    clipped: int
    dropped: int


def _is_box(box: Box) -> bool:
    try:
        return not any(map(math.isnan, (box.xmin, box.ymin, box.xmax, box.ymax)))
    except (AttributeError, TypeError):
        return False


class Boxes(Field, frozen=True):
    noun, names_key = "box class", "box_classes"
    takes_classes = True
    counted, class_content = ("boxes", "box_counts", "Boxes"), "box_label"
    in_every_row = False
    contents = (*BOX_KEYS.values(), _FIELD)
    elements = (
        (
            Element("boxes", ("box_ymin", "box_xmin", "box_ymax", "box_xmax"), rank=Rank.BOXES),
            Element("classes", ("box_label",), padding=-1, rank=Rank.BOXES),
        ),
    )

    further: tuple[str, ...] = ()  # the names of a Box's `fields`

    @classmethod
    def declared(cls, info: SourceInfo) -> Self | None:
        return cls(tuple(info.box_fields)) if info.boxes else None

    @classmethod
    def lacks(cls, found: Annotations, info: SourceInfo) -> str | None:
        if not all(map(_is_box, found.boxes)):
            return "Box objects, whose corners are numbers and not NaN"
        if any(len(box.fields) != len(info.box_fields) for box in found.boxes):
            return f"{len(info.box_fields)} fields for each box"
        return "no boxes" if found.boxes and not info.boxes else None

    def class_labels(self, rows: RowBatch) -> set[Any]:
        return {box.label for found in rows.annotations.values() for box in found.boxes}

    def numbered(
        self, labels: set[Any], info: SourceInfo, chosen: Sequence[str] | None
    ) -> tuple[Self, Names, Numbering]:
        table = number_classes(labels, info.box_names, chosen, first=1)
        return self, tuple(table.names), table.numbering(labels, info.box_names)

    def renumber(self, rows: RowBatch, numbering: Numbering) -> None:
        numbers, reasons = numbering
        if not reasons and all(label == number for label, number in numbers.items()):
            return
        listed, rows.annotations, rows.problems = rows.annotations, {}, dict(rows.problems)
        for i, found in listed.items():
            if unknown := [box.label for box in found.boxes if box.label in reasons]:
                rows.problems[i] = reasons[unknown[0]]
            else:
                boxes = [Box(*box[:4], numbers[box.label], box.fields) for box in found.boxes]
                rows.annotations[i] = Annotations(boxes, *found[1:])

    def validation_warnings(
        self, rows: AllRows, info: SourceInfo, names: Names, chosen: bool
    ) -> Iterable[ValidationWarning]:
        count, flat, first = 0, 0, None
        some, stride = list[Sequence[float]](), 1  # evenly spread, and at most 2,000
        for box in (box for found in rows.annotations() for box in found.boxes):
            if count % stride == 0:
                some.append(box[:4])
                some, stride = (some[::2], 2 * stride) if len(some) == 2000 else (some, stride)
            if box.xmax <= box.xmin or box.ymax <= box.ymin:
                first, flat = first or box, flat + 1
            count += 1
        if not info.fractions:
            refuse_fractions("boxes", some)
        if first and 3 * flat > count and flat > 1:
            yield ValidationWarning(
                f"{flat:,} of {count:,} boxes end before they start, as {list(first[:4])} does. "
                "If the last two numbers are a size, head the columns x, y, width and height.",
                is_likely_wrong=2 * flat > count,
            )

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        dtypes = dict.fromkeys(_SIDES, "float32") | {"box_label": "int64", "box_name": "string"}
        dtypes |= {_FIELD + n: "float32" if n in _FLOAT_FIELDS else "int64" for n in self.further}
        return {content: FeatureSpec(dtype, (None,)) for content, dtype in dtypes.items()}

    def keys(self, present: Container[str], prefix: str) -> dict[str, str]:
        further = {f"image/object/{name}": _FIELD + name for name in self.further}
        return further if "box_label" in present else BOX_KEYS | further

    @classmethod
    def unmet(cls, layout: str, wanted: Container[str], fields: Sequence[Field]) -> str | None:
        if any(side in wanted for side in _SIDES) and not any(isinstance(f, cls) for f in fields):
            return "boxes, but the source has none"
        return None

    def column(self, batch: Batch) -> Column:
        return list(map(_move, batch.annotations, batch.frames))

    def encode(self, content: str, column: Sequence[_Moved], batch: Batch) -> Column:
        if content in _SIDES:
            at = _SIDES.index(content)
            return [packed([box[at] for box in row.boxes]) for row in column]  # type: ignore[misc]
        if content == "box_label":
            return [[int(box.label) + batch.first_class for box in row.boxes] for row in column]
        if content == "box_name":
            named = zip(column, batch.box_names, strict=True)
            return [[stored_text(names[at]) for at in row.kept] for row, names in named]
        at = self.further.index(name := content.removeprefix(_FIELD))
        values = [[box.fields[at] for box in row.boxes] for row in column]
        if name == "area":
            rows = zip(values, column, strict=True)
            values = [list(map(operator.mul, areas, row.area_scales)) for areas, row in rows]
        return [packed(row) if name in _FLOAT_FIELDS else list(map(int, row)) for row in values]

    def count(self, column: Sequence[_Moved]) -> Counts:
        return {
            "boxes": Counter(int(box.label) for row in column for box in row.boxes),
            "boxes_clipped": sum(row.clipped for row in column),
            "boxes_dropped": sum(row.dropped for row in column),
        }

    def notes(self, column: Sequence[_Moved]) -> dict[str, list[int]]:
        rows = [at for at, row in enumerate(column) if row.dropped]
        return {"with a box that was dropped, for having no area in the picture": rows}

    def describe(self, names: Names, counts: Counts, first_class: int) -> dict[str, Any]:
        changed = {name: counts.get(name, 0) for name in ("boxes_clipped", "boxes_dropped")}
        return dict.fromkeys(("classes", "box_classes"), by_label(names, first_class)) | changed

    def files(self, names: Names, first_class: int) -> dict[str, bytes]:
        """The Object Detection API's label map, whose ids start at 1."""
        items = (
            f"item {{\n  id: {number}\n  name: '{_escaped(name)}'\n}}\n"
            for number, name in enumerate(names, 1)
            if name
        )
        return {LABEL_MAP: stored_text("".join(items))} if names and first_class else {}

    @classmethod
    def report(cls, manifest: Manifest) -> list[str]:
        kept = sum(sum(split.box_counts.values()) for split in manifest.splits.values())
        return [
            f"Boxes: {kept:,} stored, of which {manifest.boxes_clipped:,} clipped; "
            f"{manifest.boxes_dropped:,} dropped for having no area in the picture."
        ] * bool(manifest.box_classes)

    @classmethod
    def check_view(cls, manifest: Manifest, options: ViewOptions) -> None:
        if 0 < len({spec.content for spec in manifest.features.values()} & {*_SIDES}) < 4:
            raise UsageError("The records lack some sides of their boxes, so those cannot follow.")

    @classmethod
    def transform_view(cls, batch: ViewBatch) -> None:
        if _SIDES[0] not in batch.values:
            return
        views, wide = batch.views.of_rows(batch.rows[_SIDES[0]]), []
        arrays = views.arrays
        for axis, sides in ((views.x, _SIDES[0::2]), (views.y, _SIDES[1::2])):
            low, high = (
                views.clipped(axis, arrays.cast(batch.values[s], "float64")) for s in sides
            )
            ends = [arrays.cast(views.moved(axis, end), "float32") for end in (low, high)]
            batch.values.update(
                zip(sides, (arrays.minimum(*ends), arrays.maximum(*ends)), strict=True)
            )
            wide.append((high - low) * axis.size > 1e-3)
        if batch.options.resize in ("crop", "random-crop"):
            own = (content for content in batch.values if str(content).startswith("box_"))
            batch.kept.update(dict.fromkeys(own, wide[0] & wide[1]))

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        names = [manifest.box_classes[label] for label in values.get("box_label", ())]
        sketch.boxes = _outlines(values, names)

    @classmethod
    def draw_foreign(cls, by_key: Mapping[str, Any], sketch: Sketch) -> None:
        values: Values = {content: by_key.get(key, ()) for key, content in BOX_KEYS.items()}
        names = values["box_name"] or values["box_label"]
        sketch.boxes = _outlines(values, list(map(shown_text, names)))


def _outlines(values: Values, names: list[str]) -> list[tuple[float, float, float, float, str]]:
    sides = [values.get(side, ()) for side in _SIDES]
    return list(zip(*sides, names + [""] * len(sides[0]), strict=False))


def kept_boxes(listed: Annotations, frame: Frame) -> list[int]:
    """For the kinds that have a value for each box."""
    return _move(listed, frame).kept


def _move(listed: Annotations, frame: Frame) -> _Moved:
    placement = frame.placement
    crop, target = placement.crop, placement.target
    zoom = target.width * target.height / (crop.width * crop.height)
    slack = 1e-9 if frame.unit == (1, 1) else 1e-3  # fractions are written with few digits
    boxes, kept, scales, clipped = [], [], [], 0
    for at, box in enumerate(listed.boxes):
        (x0, y0), (x1, y1) = frame.upright(box.xmin, box.ymin), frame.upright(box.xmax, box.ymax)
        left, right = max(min(x0, x1), crop.x), min(max(x0, x1), crop.x + crop.width)
        top, bottom = max(min(y0, y1), crop.y), min(max(y0, y1), crop.y + crop.height)
        if box.xmax <= box.xmin or box.ymax <= box.ymin or min(right - left, bottom - top) < 1e-3:
            continue
        visible = (right - left) * (bottom - top) / abs((x1 - x0) * (y1 - y0))
        clipped += visible < 1 - slack
        corners = (*placement.move(left, top), *placement.move(right, bottom))
        boxes.append(Box(*corners, box.label, box.fields))
        kept.append(at)
        scales.append(visible * zoom)
    return _Moved(boxes, kept, scales, clipped, len(listed.boxes) - len(boxes))


def _escaped(name: str) -> str:
    return "".join(f"\\{ord(c):03o}" if c < " " or c in "'\\" else c for c in name)
