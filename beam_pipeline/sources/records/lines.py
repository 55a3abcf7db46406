"""A record's labels in a form that JSON can hold, and a source that makes rows of such lines."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.fields.layouts import Layout
from beam_pipeline.fields.rows import Annotations, Box, Row, SourceInfo
from beam_pipeline.fields.schema import AnyField
from beam_pipeline.sources.annotations.selection import select_kinds
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.packed.table import warn_of_unlabelled

# A kept column's type, by the name that an Outline gives it.
_TYPES: dict[str, Any] = {"int": int, "float": float, "str": str}
_TYPES |= {f"list[{name}]": list[kind] for name, kind in _TYPES.items()}  # type: ignore[valid-type]


class Line(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """One image's labels, as a line of `extract`'s labels.jsonl has them.

    Classes go by name, and coordinates are pixels.
    """

    file_name: str = ""
    split: str | None = None
    label: str | list[int | float] | None = None
    boxes: list[tuple[float, float, float, float, str]] = []
    box_fields: dict[str, list[int | float]] = {}
    instance_masks: list[Any] = []
    keypoints: list[list[int | float]] = []
    mask: str | None = None
    captions: list[str] = []
    landmarks: list[float] = []
    identity: int | None = None
    source_id: str | None = None
    mtcnn: list[float] = []
    columns: dict[str, Any] = {}
    values: dict[str, Any] = {}  # of the kinds without a place above, as in Annotations.values

    def update(self, decoded: Mapping[str, Any]) -> None:
        """Takes what fields have decoded. A name that is no attribute goes to `values`."""
        for name, value in decoded.items():
            if name in _OWN_PLACES:
                setattr(self, name, value)
            else:
                self.values[name] = value


_OWN_PLACES = frozenset(Line.__struct_fields__) - {"values"}


class Outline(msgspec.Struct, omit_defaults=True):
    """What holds for all lines. It is SourceInfo, in a form that JSON can hold."""

    label_type: Literal["class", "attributes", "number"] | None = None
    names: list[str] = []
    boxes: bool = False
    box_names: list[str] = []
    box_fields: list[str] = []
    instance_masks: bool = False
    keypoints: list[str] = []
    flip_idx: list[int] = []
    masks: bool = False
    mask_names: list[str] = []
    mask_values: str | None = None
    captions: bool = False
    landmarks: Annotated[int, msgspec.Meta(ge=0)] = 0
    identity: bool = False
    layout: str | None = None
    custom_layout: Layout | None = None
    columns: dict[str, str] = {}
    unlabelled: list[str] = []  # the splits that have no labels; SourceInfo has no such field
    fields: list[dict[str, Any]] = []  # each with its class as "type", and its attributes


class Recovered(NamedTuple):
    """What a record was made from."""

    line: Line
    image: bytes  # an image file
    mask: bytes | None
    pairs: Mapping[str, bytes] = {}  # the files of its paired images, by name
    bands: Any = None  # the image as an array, if it is no gray or RGB one of 8 or 16 bits


@dataclass
class LineSource:
    """A Source of lines. It leaves out the splits that have no labels."""

    # Yields each line with its folder, and with the reason if it is rejected.
    lines: Callable[[], Iterable[tuple[Line, str, str | None]]]
    outline: Outline
    options: LabelOptions
    description: str
    top: str  # the folder in which the lines' folders lie
    reading: list[str]  # the source summary

    def __post_init__(self) -> None:
        self._select_annotations()
        self._left_out = {*self.outline.unlabelled} | self._splits_without_labels()
        warn_of_unlabelled(sorted(self._left_out, key=str))

    def _splits_without_labels(self) -> set[str | None]:
        """Returns the splits in which no line has a label or a mask, if others have some."""
        if not (self.outline.label_type or self.outline.masks):
            return set()
        needed = "label" if self.outline.label_type else "mask"
        splits, labelled = set(), set()
        for line, _, problem in self.lines():
            splits.add(line.split)
            if problem or getattr(line, needed) is not None:
                labelled.add(line.split)
        return splits - labelled if labelled else set()

    def _select_annotations(self) -> None:
        """Narrows the outline to the kinds that --annotations asks for."""
        old = self.outline
        has = {
            "boxes": old.boxes,
            "masks": old.masks or old.instance_masks,
            "keypoints": bool(old.keypoints),
            "captions": old.captions,
        }
        present = [kind for kind in has if has[kind]]
        kinds, summary = select_kinds(self.options, present, present)
        self.reading += summary
        instance_masks = old.instance_masks and "masks" in kinds
        new = msgspec.structs.replace(
            old,
            boxes=old.boxes and (instance_masks or bool(kinds & {"boxes", "keypoints"})),
            instance_masks=instance_masks,
            keypoints=old.keypoints if "keypoints" in kinds else [],
            masks=old.masks and "masks" in kinds,
            captions="captions" in kinds,
        )
        if old.layout == "detection" and not new.boxes:
            new.layout = None
        if old.layout == "segmentation" and not new.masks:
            new.layout = None
        self.outline = new

    def _class_positions(self) -> dict[str, int]:
        """Returns each class's position, if classes have only numbers and --classes names them."""
        outline, chosen = self.outline, self.options.classes
        names = outline.names if outline.label_type == "class" else outline.box_names
        if chosen and all(map(str.isdigit, names)) and set(chosen).isdisjoint(names):
            return {name: position for position, name in enumerate(names)}
        return {}

    def info(self) -> SourceInfo:
        declared = msgspec.structs.asdict(self.outline)
        del declared["unlabelled"]
        declared["columns"] = {name: _TYPES.get(kind) for name, kind in declared["columns"].items()}
        try:
            declared["fields"] = msgspec.convert(declared["fields"], tuple[AnyField, ...])
        except msgspec.ValidationError as error:
            raise UsageError(f"The source has a field of no registered kind: {error}.") from None
        if self._class_positions():
            key = "names" if self.outline.label_type == "class" else "box_names"
            declared[key] = self.options.classes
        return SourceInfo(
            description=self.description, images=[self.top], reading=self.reading, **declared
        )

    def rows(self) -> Iterator[Row]:
        has_classes = self.outline.label_type == "class"
        positions = self._class_positions()
        box_positions = {} if has_classes else positions
        for line, folder, problem in self.lines():
            if line.split in self._left_out:
                continue
            label: Any = line.label
            if has_classes and isinstance(label, str):
                label = positions.get(label, label)
            try:
                annotations = None if problem else self._annotations(line, box_positions)
            except Rejected as reason:
                annotations, problem = None, str(reason)
            yield Row(line.file_name, label, line.split, problem, annotations, folder)

    def _annotations(self, line: Line, box_positions: dict[str, int]) -> Annotations:
        """Returns those of a line's annotations that the outline has. Raises Rejected."""
        outline = self.outline
        boxes = self._boxes(line, box_positions) if outline.boxes else []
        masks, keypoints = [], []
        if outline.instance_masks:
            masks = _one_per_box(line.instance_masks, "masks", len(boxes))
        if outline.keypoints:
            keypoints = _one_per_box(line.keypoints, "keypoints", len(boxes))
        if outline.masks and not line.mask:
            raise Rejected("it has no mask")
        columns = {}
        for name, kind in outline.columns.items():
            value = line.columns.get(name)
            is_bare = kind.startswith("list") and not isinstance(value, list | None)
            columns[name] = [value] if is_bare else value
        return Annotations(
            boxes=boxes,
            landmarks=line.landmarks,
            identity=line.identity,
            source_id=line.source_id,
            mtcnn=line.mtcnn,
            values=line.values if outline.fields else None,
            mask=line.mask if outline.masks else None,
            instance_masks=[json.dumps(mask, separators=(",", ":")) for mask in masks],
            keypoints=keypoints,
            captions=line.captions if outline.captions else [],
            columns=columns or None,
        )

    def _boxes(self, line: Line, positions: dict[str, int]) -> list[Box]:
        if not line.boxes:
            return []
        further = [
            _one_per_box(line.box_fields.get(name, []), name, len(line.boxes))
            for name in self.outline.box_fields
        ]
        return [
            Box(xmin, ymin, xmax, ymax, positions.get(name, name), [field[i] for field in further])
            for i, (xmin, ymin, xmax, ymax, name) in enumerate(line.boxes)
        ]


def _one_per_box(values: list[Any], name: str, box_count: int) -> list[Any]:
    """Returns `values`, or raises Rejected unless there is one for each box."""
    if len(values) != box_count:
        raise Rejected(f"its boxes and their {name} differ in number")
    return values
