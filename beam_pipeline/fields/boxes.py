"""Any number of rectangles in an image, each with a class and perhaps further numbers."""

import math
import operator
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.geometry import Frame, Size
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import counted, listed
from beam_pipeline.core.names import LABEL_MAP
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.core.views import ViewOptions
from beam_pipeline.fields.base import Field, Names
from beam_pipeline.fields.batches import Column, DecodedRow, EncodeBatch, ViewBatch
from beam_pipeline.fields.capabilities import (
    Adaptable,
    Adapted,
    CountKeys,
    Counts,
    Drawable,
    HasChecks,
    HasForeignForm,
    HasNames,
    HasStatistics,
    Replaceable,
)
from beam_pipeline.fields.elements import Element, Rank
from beam_pipeline.fields.filtering import OTHER_CLASSES, filtered
from beam_pipeline.fields.numbering import (
    Numbering,
    box_names_by_number,
    names_by_label,
    number_classes,
)
from beam_pipeline.fields.regions import region_of
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import Annotations, Box, SourceInfo, with_boxes
from beam_pipeline.fields.sketch import Sketch
from beam_pipeline.fields.stored import ImageSize, StoredDataset, StoredRecord, Values
from beam_pipeline.fields.validation import AllRows, ValidationWarning, refuse_fractions
from beam_pipeline.fields.values import in_pixels, json_value, packed, stored_text

# The Object Detection API's keys, each with its content.
BOX_KEYS = {
    **{f"image/object/bbox/{side}": f"box_{side}" for side in ("xmin", "xmax", "ymin", "ymax")},
    "image/object/class/label": "box_label",
    "image/object/class/text": "box_name",
}
BOX_SIDES = ("box_xmin", "box_ymin", "box_xmax", "box_ymax")  # in the order of a Box
_FIELD = "box_field:"  # starts the content of a further number, such as box_field:area
_FLOAT_FIELDS = ("area", "score")  # all others are integers
_NEUTRAL = {"score": 1}  # for a source that lacks a further number; all others are 0
MIN_SIDE = 1e-3  # in pixels; a narrower box has no area
_MAX_SAMPLE = 2000  # boxes that are looked at to see whether they are fractions


class _MovedBoxes(NamedTuple):
    """The boxes that have an area in the stored image, as fractions of it."""

    boxes: list[Box]
    kept: list[int]  # their positions among the listed boxes
    area_scales: list[float]  # stored area over listed area
    areas: list[float]  # of the boxes themselves, in stored pixels
    clipped: int
    dropped: int


class Boxes(
    HasNames,
    HasChecks,
    HasStatistics,
    Drawable,
    HasForeignForm,
    Adaptable,
    Replaceable,
    frozen=True,
):
    """The objects of a detection dataset. Each side, class and further number is a list feature."""

    noun = "box class"
    names_key = "box_classes"
    takes_classes = True
    counted = CountKeys("boxes", "box_counts", "Boxes")
    counted_from = ("box_label", "box_name")
    class_content = "box_label"
    in_every_row = False
    contents = (*BOX_KEYS.values(), _FIELD)
    elements = (
        (
            Element("boxes", ("box_ymin", "box_xmin", "box_ymax", "box_xmax"), rank=Rank.BOXES),
            Element("classes", ("box_label",), padding=-1, rank=Rank.BOXES),
        ),
    )

    further: tuple[str, ...] = ()  # the names of a Box's `fields`
    # The further numbers to store, if a dataset that has other ones is added to.
    stored_further: tuple[str, ...] | None = None

    def summary(self, names: Names) -> str:
        """Also says if the numbers have gaps, since a model then needs more outputs."""
        gaps = names.count("")
        note = f", with {counted(gaps, 'unused number')} among their ids" if gaps else ""
        return HasNames.summary(self, names) + note

    @property
    def _stored(self) -> tuple[str, ...]:
        return self.further if self.stored_further is None else self.stored_further

    def adapted_to(self, manifest: Manifest) -> Adapted:
        """Returns the field that stores the dataset's further numbers, such as `difficult`."""
        if not manifest.box_classes:
            return Adapted(self)
        contents = dict.fromkeys(str(spec.content) for spec in manifest.features.values())
        stored = tuple(
            content.removeprefix(_FIELD) for content in contents if content.startswith(_FIELD)
        )
        dropped = filled = None
        if extra := [name for name in self.further if name not in stored]:
            dropped = (
                f"Not stored for the source's boxes, since the dataset's lack it: {listed(extra)}."
            )
        if missing := [name for name in stored if name not in self.further]:
            filled = f"Filled in for the source's boxes, which lack it: {listed(missing)}."
        return Adapted(type(self)(self.further, stored), dropped, filled)

    @classmethod
    def declared(cls, info: SourceInfo) -> Self | None:
        return cls(tuple(info.box_fields)) if info.boxes else None

    @classmethod
    def undeclared(cls, annotations: Annotations, info: SourceInfo) -> str | None:
        if info.boxes or not len(annotations.boxes):
            return None
        return _fault(annotations.boxes, len(info.box_fields)) or "no boxes"

    def validate(self, annotations: Annotations) -> Annotations:
        if fault := _fault(annotations.boxes, len(self.further)):
            raise ValueError(fault)
        return annotations

    def class_labels(self, rows: RowBatch) -> set[Any]:
        return {box.label for annotations in rows.annotations.values() for box in annotations.boxes}

    def integer_labels(self, labels: set[Any], info: SourceInfo) -> Mapping[Any, int]:
        if info.box_names:
            return {}
        return {label: label for label in labels if isinstance(label, int)}

    def numbered(
        self, labels: set[Any], info: SourceInfo, chosen: Sequence[str] | None
    ) -> tuple[Self, Names, Numbering]:
        table = number_classes(labels, info.box_names, chosen, first=1)
        return self, tuple(table.names), table.numbering(labels, info.box_names)

    def renumber(self, rows: RowBatch, numbering: Numbering) -> None:
        numbers, reasons = numbering.numbers, numbering.reasons
        if numbering.is_narrowed:
            _drop_other_classes(rows, numbering)
        if not reasons and all(label == number for label, number in numbers.items()):
            return
        original = rows.annotations
        rows.annotations = {}
        rows.problems = dict(rows.problems)
        for i, annotations in original.items():
            if unknown := [box.label for box in annotations.boxes if box.label in reasons]:
                rows.problems[i] = reasons[unknown[0]]
            else:  # built by position, since `_replace` is slow for every box of a source
                boxes = [Box(*box[:4], numbers[box.label], box.fields) for box in annotations.boxes]
                rows.annotations[i] = Annotations(boxes, *annotations[1:])

    def validation_warnings(
        self, rows: AllRows, info: SourceInfo, names: Names, chosen: bool
    ) -> Iterable[ValidationWarning]:
        count = inverted = 0
        first_inverted = None
        sample: list[Sequence[float]] = []  # evenly spread over all boxes
        stride = 1
        for box in (box for annotations in rows.annotations() for box in annotations.boxes):
            if count % stride == 0:
                sample.append(box[:4])
                if len(sample) == _MAX_SAMPLE:
                    sample, stride = sample[::2], 2 * stride
            if box.xmax <= box.xmin or box.ymax <= box.ymin:
                first_inverted = first_inverted or box
                inverted += 1
            count += 1
        if not info.fractions:
            refuse_fractions("boxes", sample)
        if first_inverted and 3 * inverted > count and inverted > 1:
            yield ValidationWarning(
                f"{inverted:,} of {count:,} boxes end before they start, as "
                f"{list(first_inverted[:4])} does. "
                "If the last two numbers are a size, head the columns x, y, width and height.",
                is_likely_wrong=2 * inverted > count,
            )

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        dtypes = dict.fromkeys(BOX_SIDES, "float32") | {"box_label": "int64", "box_name": "string"}
        for name in self._stored:
            dtypes[_FIELD + name] = "float32" if name in _FLOAT_FIELDS else "int64"
        return {content: FeatureSpec(dtype, (None,)) for content, dtype in dtypes.items()}

    def keys(self, present: Container[str], prefix: str) -> dict[str, str]:
        further = {f"image/object/{name}": _FIELD + name for name in self._stored}
        return further if "box_label" in present else BOX_KEYS | further

    @classmethod
    def unmet_need(cls, layout: str, wanted: Container[str], fields: Sequence[Field]) -> str | None:
        wants_boxes = any(side in wanted for side in BOX_SIDES)
        if wants_boxes and not any(isinstance(field, cls) for field in fields):
            return "boxes, but the source has none"
        return None

    def transform(self, row: DecodedRow) -> _MovedBoxes:
        return _move(row.annotations.boxes, row.frame)

    def encode(self, content: str, batch: EncodeBatch) -> Column:
        moved = batch.values
        if content in BOX_SIDES:
            side = BOX_SIDES.index(content)
            return [packed([box[side] for box in row.boxes]) for row in moved]
        if content == "box_label":
            return [[int(box.label) + batch.first_class for box in row.boxes] for row in moved]
        if content == "box_name":
            all_names = (row.listed.box_names for row in batch.rows)
            named = zip(moved, all_names, strict=True)
            return [[stored_text(names[i]) for i in row.kept] for row, names in named]
        return self._encode_field(content.removeprefix(_FIELD), moved)

    def _encode_field(self, name: str, moved: Sequence[_MovedBoxes]) -> Column:
        values = (self._field_values(name, row) for row in moved)
        return [packed(row) if name in _FLOAT_FIELDS else list(map(int, row)) for row in values]

    def _field_values(self, name: str, row: _MovedBoxes) -> list[float]:
        """Returns a further number of each box, which is filled in if the source lacks it."""
        if name not in self.further:
            return row.areas if name == "area" else [_NEUTRAL.get(name, 0)] * len(row.boxes)
        position = self.further.index(name)
        values = [box.fields[position] for box in row.boxes]
        return list(map(operator.mul, values, row.area_scales)) if name == "area" else values

    def count(self, batch: EncodeBatch) -> Counts:
        return {
            "boxes": Counter(int(box.label) for row in batch.values for box in row.boxes),
            "boxes_clipped": sum(row.clipped for row in batch.values),
            "boxes_dropped": sum(row.dropped for row in batch.values),
        }

    @classmethod
    def count_stored(cls, values: Values, manifest: Manifest) -> Counter[str]:
        if "box_label" in values:
            return Counter(manifest.box_classes[label] for label in values["box_label"])
        return Counter(map(json_value, values["box_name"]))

    def notes(self, batch: EncodeBatch) -> dict[str, list[int]]:
        dropping = (i for i, row in enumerate(batch.values) if row.dropped)
        # A region is meant to leave out the rest of its image.
        rows = [i for i in dropping if not region_of(batch.rows[i].annotations)]
        return {"with a box that was dropped, for having no area in the image": rows}

    def describe(self, names: Names, counts: Counts, first_class: int) -> dict[str, Any]:
        classes = names_by_label(names, first_class)
        return {
            "classes": classes,  # unless the images have classes of their own
            "box_classes": classes,
            "boxes_clipped": counts.get("boxes_clipped", 0),
            "boxes_dropped": counts.get("boxes_dropped", 0),
        }

    def files(self, names: Names, first_class: int) -> dict[str, bytes]:
        """Returns the Object Detection API's label map, whose ids start at 1."""
        if not (names and first_class):
            return {}
        items = (
            f"item {{\n  id: {number}\n  name: '{_escaped(name)}'\n}}\n"
            for number, name in enumerate(names, 1)
            if name
        )
        return {LABEL_MAP: stored_text("".join(items))}

    @classmethod
    def report(cls, manifest: Manifest) -> list[str]:
        if not manifest.box_classes:
            return []
        kept = sum(sum(split.box_counts.values()) for split in manifest.splits.values())
        return [
            f"Boxes: {kept:,} stored, of which {manifest.boxes_clipped:,} clipped; "
            f"{manifest.boxes_dropped:,} dropped for having no area in the image."
        ]

    @classmethod
    def describe_source(cls, dataset: StoredDataset) -> dict[str, Any] | None:
        if not stores_boxes(dataset):
            return None
        further = [content for content in dataset.specs if content.startswith(_FIELD)]
        return {
            "boxes": True,
            "box_names": list(box_names_by_number(dataset.manifest, dataset.first_class)),
            "box_fields": [content.removeprefix(_FIELD) for content in further],
        }

    @classmethod
    def decode(cls, record: StoredRecord) -> dict[str, Any]:
        values, classes = record.values, record.dataset.manifest.box_classes
        if names := [classes[label] for label in values.get("box_label", ())]:
            values = {**values, "box_name": names}
        return cls.decode_geometry(values, record.image_size)

    @classmethod
    def decode_geometry(cls, values: Values, image_size: ImageSize) -> dict[str, Any]:
        names = list(map(json_value, values.get("box_name", ())))
        sides = [values.get(side, ()) for side in BOX_SIDES]
        if not names and not any(map(len, sides)):
            return {}
        width, height = image_size()
        if any(len(side) != len(names) for side in sides):
            raise Rejected("the sides and the classes of its boxes differ in number")
        corners = map(in_pixels, sides, (width, height, width, height))
        further = {
            content.removeprefix(_FIELD): list(map(json_value, stored))
            for content, stored in values.items()
            if content and content.startswith(_FIELD)
        }
        return {"boxes": list(zip(*corners, names, strict=True)), "box_fields": further}

    def replaced(
        self, annotations: Annotations, values: Values, size: Size, first_class: int
    ) -> Annotations:
        if not all(content in values for content in (*BOX_SIDES, "box_label")):
            return annotations._replace(boxes=[])  # the layout does not store them
        labels = (values["box_label"] - first_class).tolist()
        further = [values.get(_FIELD + name, [0] * len(labels)) for name in self.further]
        for name, numbers in zip(self.further, further, strict=True):
            if len(numbers) != len(labels):
                raise Rejected(f"its boxes and their 'image/object/{name}' differ in number")
        sides = [in_pixels(values[side], size[at % 2]) for at, side in enumerate(BOX_SIDES)]
        if len(sides[0]) != len(labels):
            raise Rejected("its boxes and their classes differ in number")
        rows = zip(*sides, labels, *further, strict=True)
        return annotations._replace(boxes=[Box(*row[:5], row[5:]) for row in rows])  # type: ignore[call-arg]

    @classmethod
    def check_view(cls, manifest: Manifest, options: ViewOptions) -> None:
        sides = {spec.content for spec in manifest.features.values()} & {*BOX_SIDES}
        if 0 < len(sides) < 4:
            raise UsageError("The records lack some sides of their boxes, so those cannot follow.")

    @classmethod
    def transform_view(cls, batch: ViewBatch) -> None:
        if "box_xmin" not in batch.values:
            return
        values, views = batch.values, batch.views.of_rows(batch.rows["box_xmin"])
        arrays = views.arrays
        has_extent = []
        for axis, low, high in ((views.x, *BOX_SIDES[0::2]), (views.y, *BOX_SIDES[1::2])):
            start = views.clipped(axis, arrays.cast(values[low], "float64"))
            end = views.clipped(axis, arrays.cast(values[high], "float64"))
            has_extent.append((end - start) * axis.size > MIN_SIDE)
            moved = [arrays.cast(views.moved(axis, side), "float32") for side in (start, end)]
            # A flip swaps the two sides.
            values[low], values[high] = arrays.minimum(*moved), arrays.maximum(*moved)
        if batch.options.crops:
            box_contents = (content for content in values if str(content).startswith("box_"))
            batch.kept.update(dict.fromkeys(box_contents, has_extent[0] & has_extent[1]))

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        names = [manifest.box_classes[label] for label in values.get("box_label", ())]
        sides = [values.get(side, ()) for side in BOX_SIDES]
        names += [""] * len(sides[0])  # for a layout that stores no labels
        sketch.boxes = list(zip(*sides, names, strict=False))


def stores_boxes(dataset: StoredDataset) -> bool:
    """Returns whether the records hold whole boxes: all four sides, and a class."""
    has_class = "box_label" in dataset.specs or "box_name" in dataset.specs
    return has_class and all(side in dataset.specs for side in BOX_SIDES)


def kept_boxes(row: DecodedRow) -> list[int]:
    """Returns the positions of the boxes that are stored, for kinds with a value for each box."""
    return _move(row.annotations.boxes, row.frame).kept


def _drop_other_classes(rows: RowBatch, numbering: Numbering) -> None:
    """Takes the boxes of other classes out of the rows, and filters out those left empty."""
    original, rows.annotations = rows.annotations, {}
    for i, annotations in original.items():
        boxes = enumerate(annotations.boxes)
        kept = [position for position, box in boxes if not numbering.is_dropped(box.label)]
        rows.annotations[i] = with_boxes(annotations, kept)
    if numbering.drops_empty:
        has_boxes = {i for i, annotations in rows.annotations.items() if annotations.boxes}
        empty = (i for i in range(len(rows)) if i not in has_boxes)
        rows.problems = dict.fromkeys(empty, filtered(OTHER_CLASSES)) | rows.problems


def _fault(boxes: Sequence[Box], field_count: int) -> str | None:
    """Returns what a row's boxes should be, unless they are that."""
    if not all(map(_is_box, boxes)):
        return "Box objects, whose corners are numbers and not NaN"
    if any(len(box.fields) != field_count for box in boxes):
        return f"{field_count} fields for each box"
    return None


def _is_box(box: Box) -> bool:
    try:
        return not any(map(math.isnan, (box.xmin, box.ymin, box.xmax, box.ymax)))
    except (AttributeError, TypeError):
        return False


def _move(source_boxes: Sequence[Box], frame: Frame) -> _MovedBoxes:
    """Clips the boxes to the stored part of the image, and drops those that are left no area."""
    placement = frame.placement
    crop, target = placement.crop, placement.target
    zoom = target.width * target.height / (crop.width * crop.height)
    slack = 1e-9 if frame.unit == (1, 1) else 1e-3  # fractions are written with few digits
    boxes, kept, scales, areas, clipped = [], [], [], [], 0
    for position, box in enumerate(source_boxes):
        x0, y0 = frame.upright(box.xmin, box.ymin)
        x1, y1 = frame.upright(box.xmax, box.ymax)
        left, right = max(min(x0, x1), crop.x), min(max(x0, x1), crop.x + crop.width)
        top, bottom = max(min(y0, y1), crop.y), min(max(y0, y1), crop.y + crop.height)
        is_inverted = box.xmax <= box.xmin or box.ymax <= box.ymin
        if is_inverted or min(right - left, bottom - top) < MIN_SIDE:
            continue
        visible = (right - left) * (bottom - top) / abs((x1 - x0) * (y1 - y0))
        if visible < 1 - slack:
            clipped += 1
        corners = (*placement.move(left, top), *placement.move(right, bottom))
        boxes.append(Box(*corners, box.label, box.fields))
        kept.append(position)
        scales.append(visible * zoom)
        areas.append((right - left) * (bottom - top) * zoom)
    return _MovedBoxes(boxes, kept, scales, areas, clipped, len(source_boxes) - len(boxes))


def _escaped(name: str) -> str:
    """Returns a name as protobuf's text format needs it between single quotes."""
    return "".join(f"\\{ord(c):03o}" if c < " " or c in "'\\" else c for c in name)
