"""A record's labels as JSON holds them, and as the row of a source."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from beam_pipeline.core.errors import Rejected
from beam_pipeline.fields.rows import Annotations, Box, Row, SourceInfo
from beam_pipeline.sources.annotations.selection import take
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.packed.table import warn_of_unlabelled

_TYPES: dict[str, Any] = {"int": int, "float": float, "str": str}
_TYPES |= {f"list[{name}]": list[kind] for name, kind in _TYPES.items()}  # type: ignore[valid-type]


class Line(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """Classes go by name, and coordinates are pixels."""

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


class Outline(msgspec.Struct, omit_defaults=True):
    """What holds for all lines. Each field is that of SourceInfo."""

    label_type: Literal["class", "attributes", "number"] | None = None
    names: list[str] = []
    boxes: bool = False
    box_names: list[str] = []
    box_fields: list[str] = []
    instance_masks: bool = False
    keypoints: list[str] = []
    masks: bool = False
    mask_names: list[str] = []
    mask_values: str | None = None
    captions: bool = False
    landmarks: Annotated[int, msgspec.Meta(ge=0)] = 0
    identity: bool = False
    layout: str | None = None
    columns: dict[str, str] = {}
    unlabelled: list[str] = []  # splits; SourceInfo has no such field


class Recovered(NamedTuple):
    line: Line
    picture: bytes  # an image file
    mask: bytes | None


@dataclass
class LineSource:
    """`lines` gives each with its folder, or with the reason why it is rejected."""

    lines: Callable[[], Iterable[tuple[Line, str, str | None]]]
    outline: Outline
    options: LabelOptions
    description: str
    top: str
    reading: list[str]

    def __post_init__(self) -> None:
        self._narrow()
        self._left_out: set[str | None] = {*self.outline.unlabelled}
        if (kind := self._needed()) is not None:
            splits, labelled = set(), set()
            for line, _, problem in self.lines():
                splits.add(line.split)
                if problem or getattr(line, kind) is not None:
                    labelled.add(line.split)
            self._left_out |= splits - labelled if labelled else set()
        warn_of_unlabelled(sorted(self._left_out, key=str))

    def _needed(self) -> str | None:
        return "label" if self.outline.label_type else "mask" if self.outline.masks else None

    def _narrow(self) -> None:
        """By --annotations."""
        old = self.outline
        has = {"boxes": old.boxes, "masks": old.masks or old.instance_masks}
        has |= {"keypoints": bool(old.keypoints), "captions": old.captions}
        present = [kind for kind in has if has[kind]]
        kinds, reading = take(self.options, present, present)
        self.reading += reading
        instances = old.instance_masks and "masks" in kinds
        new = self.outline = msgspec.structs.replace(
            old,
            boxes=old.boxes and (instances or bool(kinds & {"boxes", "keypoints"})),
            instance_masks=instances,
            keypoints=old.keypoints if "keypoints" in kinds else [],
            masks=old.masks and "masks" in kinds,
            captions="captions" in kinds,
        )
        if (old.layout, new.boxes) == ("detection", False):
            new.layout = None
        if (old.layout, new.masks) == ("segmentation", False):
            new.layout = None

    def _positions(self, names: list[str]) -> dict[str, int]:
        """Where classes have only numbers, and --classes names them."""
        chosen = self.options.classes
        is_naming = chosen and all(map(str.isdigit, names)) and not set(chosen) & set(names)
        return {name: at for at, name in enumerate(names)} if is_naming else {}

    def info(self) -> SourceInfo:
        given = msgspec.structs.asdict(self.outline)
        del given["unlabelled"]
        given["columns"] = {name: _TYPES.get(kind) for name, kind in self.outline.columns.items()}
        key = "names" if self.outline.label_type == "class" else "box_names"
        if self._positions(given[key]):
            given[key] = self.options.classes
        return SourceInfo(
            description=self.description, images=[self.top], reading=self.reading, **given
        )

    def rows(self) -> Iterator[Row]:
        has_classes = self.outline.label_type == "class"
        names = self._positions(self.outline.names if has_classes else self.outline.box_names)
        for line, folder, problem in self.lines():
            if line.split in self._left_out:
                continue
            label: Any = line.label
            if has_classes and isinstance(label, str):
                label = names.get(label, label)
            try:
                found = None if problem else self._annotations(line, {} if has_classes else names)
            except Rejected as reason:
                found, problem = None, str(reason)
            yield Row(line.file_name, label, line.split, problem, found, folder)

    def _annotations(self, line: Line, names: dict[str, int]) -> Annotations:
        outline, boxes = self.outline, line.boxes if self.outline.boxes else []
        masks = line.instance_masks if outline.instance_masks else []
        points = line.keypoints if outline.keypoints else []
        each = {name: line.box_fields.get(name, []) for name in outline.box_fields if boxes}
        counted: dict[str, list[Any]] = dict(each)
        counted |= {"masks": masks} if outline.instance_masks else {}
        counted |= {"keypoints": points} if outline.keypoints else {}
        for name in (name for name, values in counted.items() if len(values) != len(boxes)):
            raise Rejected(f"its boxes and their {name} differ in number")
        if outline.masks and not line.mask:
            raise Rejected("it has no mask")
        columns = {}
        for name, kind in outline.columns.items():
            value = line.columns.get(name)
            is_bare = kind.startswith("list") and not isinstance(value, list | None)
            columns[name] = [value] if is_bare else value
        return Annotations(
            boxes=[
                Box(*box[:4], names.get(box[4], box[4]), [one[at] for one in each.values()])
                for at, box in enumerate(boxes)
            ],
            landmarks=line.landmarks,
            identity=line.identity,
            source_id=line.source_id,
            mtcnn=line.mtcnn,
            mask=line.mask if outline.masks else None,
            instance_masks=[json.dumps(mask, separators=(",", ":")) for mask in masks],
            keypoints=points,
            captions=line.captions if outline.captions else [],
            columns=columns or None,
        )
