"""COCO's instances: one JSON file, or a tree with one for each split."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import msgspec

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.fields.rows import Annotations, Box, Row, Source, SourceInfo
from beam_pipeline.sources.formats.coco_json import (
    Annotation,
    Attributes,
    Faulty,
    box_fault,
    read_categories,
    read_instances,
)
from beam_pipeline.sources.json_kinds import is_json
from beam_pipeline.sources.probe import Evidence, Probe
from beam_pipeline.sources.roots import folders_near
from beam_pipeline.sources.tables.values import path_text
from beam_pipeline.sources.text import TextFile
from beam_pipeline.sources.trees.parts import Member, Part, parts_of, unused, used_by
from beam_pipeline.storage import paths, store_for

OPTIONS = ()
_MOST_SPLIT_FOLDERS = 8


def detect(probe: Probe) -> Evidence | None:
    if not probe.is_folder:
        return Evidence("JSON") if is_json(probe.file) else None
    found = (m for m in probe.once(_members) if m.folder or probe.options.images)
    return next((Evidence(member.name) for member in found), None)


def open_source(probe: Probe) -> Source:
    if not probe.is_folder:
        return CocoSource([Part(probe.file)])
    if not (parts := parts_of(probe, probe.once(_members), _file_names)):
        raise probe.lacks_files()
    if len({part.split for part in parts}) < len(parts):
        names = [part.file.path.removeprefix(f"{probe.path}/") for part in parts]
        raise UsageError(
            f"Several files are for one split: {listed(names)}. Give one of them as SOURCE."
        )
    top = paths.absolute(probe.options.images or probe.path)
    return CocoSource(parts, top, unused(probe, used_by(probe, parts)))


def _members(probe: Probe) -> list[Member]:
    """COCO's `annotations/instances_SPLIT.json`, or `SPLIT/_annotations.coco.json`."""
    top, store, folders = probe.path, store_for(probe.path), probe.children[0]
    members = []
    for name in store.children(paths.join(top, "annotations"))[1]:
        if match := re.fullmatch(r"instances_(.+?)([0-9]{4})?\.json", name):
            whole = match[1] + (match[2] or "")
            places = (whole, f"images/{whole}", f"images/{match[1]}")
            folder = next((p for p in places if store.is_folder(paths.join(top, p))), None)
            if not folder and "images" in folders and not store.children(f"{top}/images")[0]:
                folder = "images"
            members.append(Member(f"annotations/{name}", match[1], (*places, match[1]), folder))
    for folder in folders if len(folders) <= _MOST_SPLIT_FOLDERS else ():
        if store.info(paths.join(top, name := f"{folder}/_annotations.coco.json")):
            members.append(Member(name, folder, (folder,), folder))
    return members


def _file_names(file: TextFile) -> list[str]:
    return [path_text(image.file_name) for image in read_instances(file).images]


class CocoSource:
    def __init__(
        self, parts: Sequence[Part], top: str | None = None, reading: Sequence[str] = ()
    ) -> None:
        self._parts, self._top = parts, top
        self._names: dict[int, str] = {}
        skipped: dict[str, None] = {}
        for part in parts:
            categories, kinds = read_categories(part.file)
            skipped |= dict.fromkeys(kinds)
            for category in categories:
                self._add_category(part.file, category.id, str(category.name))
        own = [f"Only the boxes are read, not the {' or '.join(skipped)}."] if skipped else []
        self._reading = [*own, *reading]
        self._first = 0 if 0 in self._names else 1
        if not self._first:
            log.warning("A category has the id 0, the background's, so every id is raised by 1.")

    def _add_category(self, file: TextFile, number: int, name: str) -> None:
        if not 0 <= number < limits.MAX_CLASSES:
            raise UsageError(
                f"{file.name}: category id {number} is not from 0 to {limits.MAX_CLASSES - 1:,}."
            )
        if self._names.setdefault(number, name) != name:
            raise UsageError(
                f"{file.name}: category {number} is {quoted(name)}, "
                f"but elsewhere {quoted(self._names[number])}."
            )

    def info(self) -> SourceInfo:
        ids = range(self._first, max(self._names, default=0) + 1)
        uses = Counter(self._names.values())
        names = {i: name if uses[name] == 1 else f"{name}_{i}" for i, name in self._names.items()}
        return SourceInfo(
            description="COCO instances",
            images=[self._top] if self._top else folders_near(self._parts[0].file.path),
            boxes=True,
            box_names=[names.get(i, "") for i in ids],
            box_fields=("is_crowd", "area"),
            reading=self._reading,
        )

    def rows(self) -> Iterator[Row]:
        for file, split, folder in self._parts:
            images, listed_boxes = read_instances(file)
            ids = Counter(str(image.id) for image in images if not isinstance(image, Faulty))
            if twice := [image_id for image_id, count in ids.items() if count > 1]:
                raise UsageError(f"{file.name}: two images have the id {quoted(twice[0])}.")
            del ids
            if not listed_boxes:
                log.warning(f"{file.name} has no `annotations`, so its images get no boxes.")
            boxes, faults = self._boxes(file, listed_boxes)
            if images and self._is_spelled_out(folder, path_text(images[0].file_name)):
                folder = ""
            for image in images:
                name = path_text(image.file_name)
                if isinstance(image, Faulty):
                    boxes.pop(str(image.image_id), None)
                    yield Row(name, None, split, image.reason, None, folder)
                    continue
                size = (image.width, image.height) if image.width and image.height else None
                found = Annotations(boxes.pop(key := str(image.id), [])[::-1], (), size, None, key)
                yield Row(name, None, split, faults.pop(key, None), found, folder)
            if orphans := [*boxes, *(key for key in faults if key not in boxes)]:
                count = sum(map(len, boxes.values())) + len(faults)
                log.warning(
                    f"{file.name}: {counted(count, 'box')} left out, for image ids that are "
                    f"missing or not listed: {listed(orphans, 3)}."
                )

    def _is_spelled_out(self, folder: str, name: str) -> bool:
        """Whether a name starts at the tree's top, and not in its split's folder."""
        if not self._top or not name.startswith(f"{folder}/"):
            return False
        return not store_for(self._top).is_folder(f"{self._top}/{folder}/{folder}")

    def _boxes(
        self, file: TextFile, annotations: list[Annotation | Faulty]
    ) -> tuple[dict[str, list[Box]], dict[str, str]]:
        """By image id: the boxes, last first, and the first fault. Each annotation is freed."""
        boxes, faults, turned = defaultdict(list), {}, 0
        while annotations:
            item = annotations.pop()
            try:
                box = self._box(item)
                if degrees := _rotation(item):
                    box, turned = _upright(box, degrees), turned + 1
                boxes[str(item.image_id)].append(box)
            except Rejected as reason:
                faults[str(item.image_id)] = f"annotations[{len(annotations)}]: {reason}"
        if turned:
            log.warning(
                f"{file.name}: {counted(turned, 'box')} with a rotation. Records hold upright "
                "boxes, so the one around each turned box is stored."
            )
        return boxes, faults

    def _box(self, item: Annotation | Faulty) -> Box:
        if isinstance(item, Faulty):
            raise Rejected(item.reason)
        if item.category_id not in self._names:
            raise Rejected(
                f"a box has the category {item.category_id}, which `categories` does not list"
            )
        x, y, width, height = sides = msgspec.structs.astuple(item.bbox)
        if not math.isfinite(x + y + width + height):
            raise Rejected(box_fault("bbox", json.dumps(sides)))
        area = item.area if item.area is not None and math.isfinite(item.area) else width * height
        label = item.category_id - self._first
        return Box(x, y, x + width, y + height, label, (int(item.iscrowd), area))


def _rotation(item: Annotation | Faulty) -> float:
    if isinstance(item, Faulty):
        return 0
    if turn := item.rotation or item.angle:
        raise Rejected(
            f"a box is turned by {quoted(turn)}, in an unknown unit. "
            "Give it in degrees, as `attributes.rotation`"
        )
    if not isinstance(item.attributes, Attributes):
        return 0
    if not math.isfinite(degrees := item.attributes.rotation or 0):
        raise Rejected(box_fault("rotation", json.dumps(degrees)))
    return degrees % 180


def _upright(box: Box, degrees: float) -> Box:
    """The box around one that is turned about its centre."""
    width, height = box.xmax - box.xmin, box.ymax - box.ymin
    if width <= 0 or height <= 0:  # turning must not give it an area
        return box
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    wider = (width * cos + height * sin - width) / 2
    taller = (width * sin + height * cos - height) / 2
    return Box(box.xmin - wider, box.ymin - taller, box.xmax + wider, box.ymax + taller, *box[4:])
