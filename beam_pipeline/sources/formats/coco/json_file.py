"""Parses a COCO file. Polygons, which are most of it, are skipped or kept as text.

A sound file goes straight into structs. Only one with a bad value is read again, by Python's own
parser, which is slower but knows NaN and leaves each entry to be judged by itself.
"""

import codecs
import json
import re
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.sources.text.json_kinds import LABELME, other_json
from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage.archives.mounts import input_store

A = TypeVar("A")

_HEAD_BYTES = 1 << 24
_MARKS = {
    "masks": re.compile(rb'"segmentation"\s*:\s*((\[\s*){1,3}[-0-9]|\{)'),
    "keypoints": re.compile(rb'"keypoints"\s*:\s*\[\s*[-0-9]'),
}
_BOXES, _CAPTIONS = re.compile(rb'"bbox"\s*:'), re.compile(rb'"caption"\s*:')


class Category(msgspec.Struct):
    id: int
    name: str | int
    keypoints: Any = None


class Image(msgspec.Struct, gc=False):
    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Bbox(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    x: float
    y: float
    width: float
    height: float


class Attributes(msgspec.Struct, gc=False):
    rotation: float | None = None  # CVAT's: in degrees, about the box's centre


class Annotation(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int
    bbox: _Bbox
    area: float | None = None
    iscrowd: int | bool = 0
    attributes: Attributes | list[Any] | str | float | bool | None = None
    # Other tools' keys, whose unit and centre are not agreed.
    rotation: Any = None
    angle: Any = None


class Detailed(Annotation, gc=False):
    id: int | str | None = None
    segmentation: msgspec.Raw = msgspec.Raw()
    keypoints: msgspec.Raw = msgspec.Raw()


class Caption(msgspec.Struct, gc=False):
    image_id: int | str
    caption: str


class _Captions(msgspec.Struct):
    annotations: list[Caption]


class Faulty(NamedTuple):
    """An entry that cannot be used."""

    image_id: Any
    reason: str
    file_name: str = ""


class _Categories(msgspec.Struct):
    categories: list[Category]


class _Instances(msgspec.Struct, Generic[A]):
    images: list[Image]
    annotations: list[A] | None = None


class Instances(NamedTuple):
    images: list[Image | Faulty]
    annotations: list[Annotation | Faulty]


def read_categories(file: TextFile) -> tuple[list[Category], list[str]]:
    """And the kinds of annotation that the file has."""
    data = _utf8(file)
    if not _BOXES.search(data) and _CAPTIONS.search(data):
        return [], ["captions"]
    kinds = ["boxes", *(kind for kind, mark in _MARKS.items() if mark.search(data))]
    try:
        return msgspec.json.decode(data, type=_Categories, strict=False).categories, kinds
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        document = _loosely(file, data, lambda entry: None if "image_id" in entry else entry)
    try:
        return msgspec.convert(document, _Categories, strict=False).categories, kinds
    except msgspec.ValidationError as error:
        raise not_instances(file, str(error)) from None


def read_captions(file: TextFile) -> list[Caption]:
    try:
        return msgspec.json.decode(_utf8(file), type=_Captions).annotations
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise UsageError(printable(f"{file.name} has faulty captions: {error}.")) from None


def read_instances(file: TextFile, form: type[Annotation] | None = Annotation) -> Instances:
    """Without a `form`, the images alone."""
    data = _utf8(file)
    try:
        wanted = _Instances[form or msgspec.Raw]  # type: ignore[misc, valid-type]
        found: Any = msgspec.json.decode(data, type=wanted, strict=False)
        return Instances([*found.images], [*(found.annotations or ())] if form else [])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        document = _loosely(file, data, _with_texts if form is Detailed else _without_polygons)
    images, annotations = document.get("images"), (form and document.pop("annotations", None)) or []
    if isinstance(annotations, list):
        annotations = [entry or {} for entry in annotations]
    for key, entries in (("images", images), ("annotations", annotations)):
        if not isinstance(entries, list) or not all(isinstance(e, dict) for e in entries):
            raise not_instances(file, f"`{key}` is not a list of objects")
    if annotations and not any(entry.get("bbox") for entry in annotations):
        raise not_instances(file, "no annotation has a `bbox`")
    for at, entry in enumerate(annotations):  # in place, so that each dict is freed
        annotations[at] = _annotation(entry, form or Annotation)
    return Instances(list(map(_image, images)), annotations)


def not_instances(file: TextFile, cause: str) -> UsageError:
    head = input_store(file.path).read(file.path, _HEAD_BYTES).decode(file.encoding, "ignore")
    kind = other_json(head.lstrip("\ufeff"))
    what = f"{kind}, not COCO instances" if kind else f"JSON, but not COCO instances: {cause}"
    cure = (
        "Give its folder as SOURCE."
        if kind == LABELME
        else "A JSON file must be JSON Lines, or have COCO's `images`, `categories`, and "
        "`annotations` with a `bbox` or a `caption`. Other labels can be given as CSV."
    )
    return UsageError(f"{file.name} is {printable(what)}. {cure}")


def _utf8(file: TextFile) -> memoryview:
    data = input_store(file.path).read(file.path)
    if codecs.lookup(file.encoding).name == "utf-8":
        return memoryview(data)[3 * data.startswith(codecs.BOM_UTF8) :]
    return memoryview(_text(file, data, file.encoding).lstrip("\ufeff").encode())


def _text(file: TextFile, data: bytes | memoryview, encoding: str) -> str:
    try:
        return str(data, encoding)
    except UnicodeError:
        raise UsageError(
            f"{file.name} is not {encoding}. Name its encoding with --text-encoding."
        ) from None


def _loosely(file: TextFile, data: memoryview, keep: Callable[[dict[str, Any]], Any]) -> Any:
    text = _text(file, data, "utf-8")
    try:
        return json.loads(text, object_hook=keep)
    except json.JSONDecodeError as error:
        if other_json(text[:_HEAD_BYTES]):
            raise not_instances(file, error.msg) from None
        cause = f"the JSON is cut short or malformed: {error.msg} (column {error.colno})."
        raise file.error(error.lineno, cause) from None
    except RecursionError:
        raise UsageError(f"{file.name} is JSON that is nested too deeply.") from None
    except ValueError as error:
        raise not_instances(file, str(error)) from None


def _without_polygons(entry: dict[str, Any]) -> dict[str, Any]:
    entry.pop("segmentation", None)
    return entry


def _with_texts(entry: dict[str, Any]) -> dict[str, Any]:
    for key in ("segmentation", "keypoints") if "image_id" in entry else ():
        entry[key] = msgspec.Raw(json.dumps(entry.get(key)).encode())
    return entry


def _annotation(entry: dict[str, Any], form: type[Annotation]) -> Annotation | Faulty:
    for key in ("area", "iscrowd"):  # a box is whole without these
        if _is_blank(entry.get(key)):
            entry.pop(key, None)
    try:
        return msgspec.convert(entry, form, strict=False)
    except msgspec.ValidationError as error:
        return Faulty(_id(entry.get("image_id")), box_fault(*_culprit(entry, error)))


def _image(entry: dict[str, Any]) -> Image | Faulty:
    entry |= {side: None for side in ("width", "height") if _is_blank(entry.get(side))}
    try:
        return msgspec.convert(entry, Image, strict=False)
    except msgspec.ValidationError as error:
        key, value = _culprit(entry, error)
        name = entry.get("file_name")
        reason = f"the image's `{key}` is {value}"
        return Faulty(_id(entry.get("id")), reason, name if isinstance(name, str) else "")


def _id(value: Any) -> Any:
    """As a sound entry would have it, so that the two are matched."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_blank(value: Any) -> bool:
    return str(value).strip().lower() in ("", "[]", "none", "null", "nan", "inf", "-inf")


def _culprit(entry: dict[str, Any], error: msgspec.ValidationError) -> tuple[str, str]:
    """The key that the error is about, and its value as the file spells it."""
    found = re.search(r"at `\$\.(\w+)|field `(\w+)`", str(error))
    key = found[1] or found[2] if found else "entry"
    return key, json.dumps(entry[key])[:80] if key in entry else "missing"


def box_fault(key: str, value: str) -> str:
    lacks = {"bbox": "has no coordinates", "category_id": "has no class"}.get(key, "is faulty")
    return f"a box {lacks}: its `{key}` is {value}"
