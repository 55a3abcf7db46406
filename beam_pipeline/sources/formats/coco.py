"""COCO's instances JSON. Polygons, which are most of the file, are skipped without being built."""

import codecs
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import msgspec

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.core.names import split_name
from beam_pipeline.fields.rows import Annotations, Box, Row, Source, SourceInfo
from beam_pipeline.sources.probe import Evidence, Probe
from beam_pipeline.sources.roots import folders_near
from beam_pipeline.sources.tables.values import path_text
from beam_pipeline.sources.text import TextFile
from beam_pipeline.storage import paths, store_for

T = TypeVar("T")
OPTIONS = ()


class _Category(msgspec.Struct):
    id: int
    name: str


class _Image(msgspec.Struct, gc=False):
    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Bbox(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    x: float
    y: float
    width: float
    height: float


class _Annotation(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int
    bbox: _Bbox
    area: float | None = None
    iscrowd: int | bool = 0


class _Categories(msgspec.Struct):
    categories: list[_Category]


class _Instances(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation] = []


class Part(NamedTuple):
    file: TextFile
    split: str | None = None
    folder: str = ""


def detect(probe: Probe) -> Evidence | None:
    if not probe.is_folder:
        return Evidence("JSON") if is_json(probe.file) else None
    parts = probe.once(_parts)
    return Evidence(paths.basename(parts[0].file.path)) if parts else None


def open_source(probe: Probe) -> Source:
    if not probe.is_folder:
        return CocoSource([Part(probe.file)])
    if not (parts := probe.once(_parts)):
        raise probe.lacks_files()
    return CocoSource(parts, probe.path)


def _parts(probe: Probe) -> list[Part]:
    return tree_parts(probe.path, probe.children[0], probe.open_text)


def is_json(file: TextFile) -> bool:
    head = store_for(file.path).read(file.path, 256).decode(file.encoding, "replace")
    return re.match(r'\ufeff?\s*(\{\s*["}]|\[\s*[\[{"\]])', head) is not None


def tree_parts(
    top: str, folders: Sequence[str], open_text: Callable[[str], TextFile]
) -> list[Part]:
    """COCO's `annotations/instances_SPLIT.json`, or `SPLIT/_annotations.coco.json`."""
    store = store_for(top)
    found = []
    for name in store.children(paths.join(top, "annotations"))[1]:
        if match := re.fullmatch(r"instances_(.+?)([0-9]{4})?\.json", name):
            whole = match[1] + (match[2] or "")
            places = (whole, f"images/{whole}", f"images/{match[1]}", "images")
            folder = next((p for p in places if store.is_folder(paths.join(top, p))), None)
            if folder and not (folder == "images" and store.children(paths.join(top, folder))[0]):
                found.append((f"annotations/{name}", match[1], folder))
            else:
                log.warning(
                    f"{quoted(name)} is left out, since there is no folder {quoted(whole)}."
                )
    for folder in folders if len(folders) <= 8 else ():
        if store.info(paths.join(top, name := f"{folder}/_annotations.coco.json")):
            found.append((name, folder, folder))
    parts = [Part(open_text(paths.join(top, n)), split_name(s, n), f) for n, s, f in found]
    if len({part.split for part in parts}) < len(parts):
        raise UsageError(
            f"Several files are for one split: {listed([name for name, _, _ in found])}. "
            "Give one of them as SOURCE."
        )
    return parts


def _load(file: TextFile, kind: type[T]) -> T:
    data = store_for(file.path).read(file.path)
    text = memoryview(data)[3 * data.startswith(codecs.BOM_UTF8) :]
    try:
        if codecs.lookup(file.encoding).name != "utf-8":
            return msgspec.json.decode(str(text, file.encoding), type=kind, strict=False)
        return msgspec.json.decode(text, type=kind, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"{file.name} is JSON, but not COCO instances: {error}.") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        at = re.search(r"\(byte ([0-9]+)\)", str(error))
        line = 1 + data.count(b"\n", 0, int(at[1]) if at else len(data))
        raise file.error(line, f"the JSON is cut short or malformed: {error}.") from None


class CocoSource:
    def __init__(self, parts: Sequence[Part], top: str | None = None) -> None:
        self._parts, self._top = parts, top
        self._names: dict[int, str] = {}
        for part in parts:
            for category in _load(part.file, _Categories).categories:
                if not 0 <= category.id < limits.MAX_CLASSES:
                    raise UsageError(
                        f"{part.file.name}: category id {category.id} is not from 0 to "
                        f"{limits.MAX_CLASSES - 1:,}."
                    )
                if self._names.setdefault(category.id, category.name) != category.name:
                    raise UsageError(
                        f"{part.file.name}: category {category.id} is {quoted(category.name)}, "
                        f"but elsewhere {quoted(self._names[category.id])}."
                    )
        self._first = 0 if 0 in self._names else 1

    def info(self) -> SourceInfo:
        if not self._first:
            log.warning("A category has the id 0, the background's, so every id is raised by 1.")
        ids = range(self._first, max(self._names, default=0) + 1)
        uses = Counter(self._names.values())
        names = {i: name if uses[name] == 1 else f"{name}_{i}" for i, name in self._names.items()}
        return SourceInfo(
            description="COCO instances",
            images=[self._top] if self._top else folders_near(self._parts[0].file.path),
            boxes=True,
            box_names=[names.get(i, "") for i in ids],
            box_fields=("is_crowd", "area"),
        )

    def rows(self) -> Iterator[Row]:
        for file, split, folder in self._parts:
            instances = _load(file, _Instances)
            if len({str(image.id) for image in instances.images}) < len(instances.images):
                twice = Counter(str(image.id) for image in instances.images).most_common(1)[0][0]
                raise UsageError(f"{file.name}: two images have the id {quoted(twice)}.")
            boxes = self._boxes(file, instances.annotations)
            for image in instances.images:
                size = (image.width, image.height) if image.width and image.height else None
                found = boxes.pop(str(image.id), [])[::-1]
                annotations = Annotations(found, size=size, source_id=str(image.id))
                yield Row(path_text(image.file_name), None, split, None, annotations, folder)
            if boxes:
                log.warning(
                    f"{file.name}: {counted(sum(map(len, boxes.values())), 'box')} left out, "
                    f"for image ids that are not listed: {listed(boxes, 3)}."
                )

    def _boxes(self, file: TextFile, annotations: list[_Annotation]) -> dict[str, list[Box]]:
        """By image id, last first. Each annotation is freed as its box is made."""
        boxes = defaultdict(list)
        while annotations:
            item = annotations.pop()
            if item.category_id not in self._names:
                raise UsageError(
                    f"{file.name}: annotations[{len(annotations)}] has the category "
                    f"{item.category_id}, which `categories` does not list."
                )
            x, y, width, height = msgspec.structs.astuple(item.bbox)
            fields = (int(item.iscrowd), width * height if item.area is None else item.area)
            label = item.category_id - self._first
            boxes[str(item.image_id)].append(Box(x, y, x + width, y + height, label, fields))
        return boxes
