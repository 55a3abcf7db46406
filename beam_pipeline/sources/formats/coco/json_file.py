"""Parses a COCO file. Polygons, which are most of it, are skipped or kept as text.

A valid file is decoded straight into msgspec structs. Only a file with a bad value is parsed again,
by Python's own parser. That is slower, but it accepts NaN and lets each entry be validated alone.
"""

import codecs
import json
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.sources.formats.coco.unused_keys import SAMPLED_ENTRIES, unused_keys
from beam_pipeline.sources.text.json_kinds import LABELME, other_json
from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage.archives.mounts import input_store

AnnotationT = TypeVar("AnnotationT")

_HEAD_BYTES = 1 << 24
_DECODE_ERRORS = (msgspec.DecodeError, UnicodeError, RecursionError)
# These show which kinds of annotation a file has, without parsing it.
_BOX_PATTERN = re.compile(rb'"bbox"\s*:')
_CAPTION_PATTERN = re.compile(rb'"caption"\s*:')
_MASK_PATTERN = re.compile(rb'"segmentation"\s*:\s*((\[\s*){1,3}[-0-9]|\{)')
_KEYPOINT_PATTERN = re.compile(rb'"keypoints"\s*:\s*\[\s*[-0-9]')
_CATEGORY_ZERO_PATTERN = re.compile(rb'"category_id"\s*:\s*"?0')


class Category(msgspec.Struct):
    """An entry of `categories`."""

    id: int
    name: str | int
    keypoints: Any = None
    supercategory: Any = None


class Image(msgspec.Struct, gc=False):
    """An entry of `images`."""

    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Bbox(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    """A `bbox`, which is an array of exactly four numbers."""

    x: float
    y: float
    width: float
    height: float


class Attributes(msgspec.Struct, gc=False):
    """The `attributes` that CVAT adds to an annotation."""

    rotation: float | None = None  # in degrees, about the box's centre


class Annotation(msgspec.Struct, gc=False):
    """An entry of `annotations`, with only what its box needs."""

    image_id: int | str
    category_id: int
    bbox: _Bbox
    area: float | None = None
    iscrowd: int | bool = 0
    attributes: Attributes | list[Any] | str | float | bool | None = None
    # Other tools write these keys, but do not agree on their unit and centre.
    rotation: Any = None
    angle: Any = None


class DetailedAnnotation(Annotation, gc=False):
    """An entry of `annotations`, with its mask and its keypoints as unparsed JSON."""

    id: int | str | None = None
    segmentation: msgspec.Raw = msgspec.Raw()
    keypoints: msgspec.Raw = msgspec.Raw()


class Caption(msgspec.Struct, gc=False):
    """An entry of `annotations` in a file of captions."""

    image_id: int | str
    caption: str


class InvalidEntry(NamedTuple):
    """An entry of `images` or `annotations` that cannot be used, and so rejects its image."""

    image_id: Any
    reason: str
    file_name: str = ""


class Instances(NamedTuple):
    """The images and the annotations of a file, in the file's order."""

    images: list[Image | InvalidEntry]
    annotations: list[Annotation | InvalidEntry]


class FileSummary(NamedTuple):
    """What a file holds."""

    categories: list[Category]
    kinds: list[str]  # of annotation
    unused_keys: list[str]


class _CategoriesDocument(msgspec.Struct):
    """A whole file, of which only the categories are decoded."""

    categories: list[Category]


class _CaptionsDocument(msgspec.Struct):
    """A whole file, of which only the captions are decoded."""

    annotations: list[Caption]


class _InstancesDocument(msgspec.Struct, Generic[AnnotationT]):
    """A whole file, of which the images and the annotations are decoded."""

    images: list[Image]
    annotations: list[AnnotationT] | None = None


def summarize_file(file: TextFile) -> FileSummary:
    """Returns what a file holds, without decoding its images and annotations."""
    data = _read_utf8(file)
    try:
        sections = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
    except _DECODE_ERRORS:
        sections = {}
    if not _BOX_PATTERN.search(data) and _CAPTION_PATTERN.search(data):
        return FileSummary([], ["captions"], unused_keys(sections))
    kinds = ["boxes"]
    if _MASK_PATTERN.search(data):
        kinds.append("masks")
    if _KEYPOINT_PATTERN.search(data):
        kinds.append("keypoints")
    with suppress(KeyError, *_DECODE_ERRORS):
        categories = msgspec.json.decode(sections["categories"], type=list[Category], strict=False)
        return FileSummary(categories, kinds, unused_keys(sections))

    document = _parse_leniently(file, data, _annotation_dropper())
    try:
        categories = msgspec.convert(document, _CategoriesDocument, strict=False).categories
    except msgspec.ValidationError as error:
        raise _not_instances_error(file, str(error)) from None
    return FileSummary(categories, kinds, unused_keys(document))


def uses_category_zero(file: TextFile) -> bool:
    """Returns whether any annotation of a file has the `category_id` 0."""
    return _CATEGORY_ZERO_PATTERN.search(_read_utf8(file)) is not None


def read_captions(file: TextFile) -> list[Caption]:
    """Returns a file's captions. Raises UsageError if any of them is invalid."""
    try:
        return msgspec.json.decode(_read_utf8(file), type=_CaptionsDocument).annotations
    except _DECODE_ERRORS as error:
        raise UsageError(printable(f"{file.name} has faulty captions: {error}.")) from None


def read_instances(file: TextFile, annotation_type: type[Annotation] | None) -> Instances:
    """Returns a file's images, and its annotations as `annotation_type` unless that is None."""
    data = _read_utf8(file)
    entry_type = annotation_type or msgspec.Raw
    document_type = _InstancesDocument[entry_type]  # type: ignore[valid-type]
    try:
        document: Any = msgspec.json.decode(data, type=document_type, strict=False)
    except _DECODE_ERRORS:
        return _read_instances_leniently(file, data, annotation_type)
    if annotation_type is None:
        return Instances(document.images, [])
    return Instances(document.images, document.annotations or [])


def invalid_box_reason(key: str, value: str) -> str:
    """Returns the reason to reject an image one of whose annotations has `value` under `key`."""
    fault = {"bbox": "has no coordinates", "category_id": "has no class"}.get(key, "is faulty")
    return f"a box {fault}: its `{key}` is {value}"


def _read_instances_leniently(
    file: TextFile, data: memoryview, annotation_type: type[Annotation] | None
) -> Instances:
    """Reads a file that msgspec has refused. Each bad entry becomes an `InvalidEntry`."""
    hook = _keep_details_as_text if annotation_type is DetailedAnnotation else _drop_segmentation
    document = _parse_leniently(file, data, hook)
    images = document.get("images")
    annotations: Any = []
    if annotation_type is not None:
        annotations = document.pop("annotations", None) or []
    if isinstance(annotations, list):
        annotations = [entry or {} for entry in annotations]
    _check_list_of_objects(file, "images", images)
    _check_list_of_objects(file, "annotations", annotations)
    if annotations and not any(entry.get("bbox") for entry in annotations):
        raise _not_instances_error(file, "no annotation has a `bbox`")
    for index, entry in enumerate(annotations):  # in place, so that each dict is freed
        annotations[index] = _validate_annotation(entry, annotation_type or Annotation)
    return Instances([_validate_image(entry) for entry in images], annotations)


def _check_list_of_objects(file: TextFile, key: str, entries: Any) -> None:
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise _not_instances_error(file, f"`{key}` is not a list of objects")


def _not_instances_error(file: TextFile, cause: str) -> UsageError:
    """Returns the error for JSON that is not COCO instances. It names the format, if known."""
    head = input_store(file.path).read(file.path, _HEAD_BYTES).decode(file.encoding, "ignore")
    kind = other_json(head.lstrip("\ufeff"))
    what = f"{kind}, not COCO instances" if kind else f"JSON, but not COCO instances: {cause}"
    if kind == LABELME:
        advice = "Give its folder as SOURCE."
    else:
        advice = (
            "A JSON file must be JSON Lines or Label Studio's export, or have COCO's `images`, "
            "`categories`, and `annotations` with a `bbox` or a `caption`. Other JSON is not "
            "supported, but its labels can be written to a CSV."
        )
    return UsageError(f"{file.name} is {printable(what)}. {advice}")


def _read_utf8(file: TextFile) -> memoryview:
    """Returns a file's content as UTF-8 without a byte order mark, uncopied where possible."""
    data = input_store(file.path).read(file.path)
    if codecs.lookup(file.encoding).name != "utf-8":
        return memoryview(_decode(file, data, file.encoding).lstrip("\ufeff").encode())
    start = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    return memoryview(data)[start:]


def _decode(file: TextFile, data: bytes | memoryview, encoding: str) -> str:
    try:
        return str(data, encoding)
    except UnicodeError:
        raise UsageError(
            f"{file.name} is not {encoding}. Name its encoding with --text-encoding."
        ) from None


def _parse_leniently(
    file: TextFile, data: memoryview, object_hook: Callable[[dict[str, Any]], Any]
) -> Any:
    """Parses with Python's own parser. `object_hook` shrinks each object as soon as it is built."""
    text = _decode(file, data, "utf-8")
    try:
        return json.loads(text, object_hook=object_hook)
    except json.JSONDecodeError as error:
        if other_json(text[:_HEAD_BYTES]):
            raise _not_instances_error(file, error.msg) from None
        cause = f"the JSON is cut short or malformed: {error.msg} (column {error.colno})."
        raise file.error(error.lineno, cause) from None
    except RecursionError:
        raise UsageError(f"{file.name} is JSON that is nested too deeply.") from None
    except ValueError as error:
        raise _not_instances_error(file, str(error)) from None


def _annotation_dropper() -> Callable[[dict[str, Any]], Any]:
    """Returns a hook that keeps only the first annotations, which show what keys there are."""
    seen = count()
    return lambda entry: None if "image_id" in entry and next(seen) >= SAMPLED_ENTRIES else entry


def _drop_segmentation(entry: dict[str, Any]) -> dict[str, Any]:
    entry.pop("segmentation", None)
    return entry


def _keep_details_as_text(entry: dict[str, Any]) -> dict[str, Any]:
    """Turns an annotation's mask and keypoints back into JSON, as `DetailedAnnotation` has them."""
    if "image_id" in entry:
        for key in ("segmentation", "keypoints"):
            entry[key] = msgspec.Raw(json.dumps(entry.get(key)).encode())
    return entry


def _validate_annotation(
    entry: dict[str, Any], annotation_type: type[Annotation]
) -> Annotation | InvalidEntry:
    for key in ("area", "iscrowd"):  # a box is complete without these
        if _is_blank(entry.get(key)):
            entry.pop(key, None)
    try:
        return msgspec.convert(entry, annotation_type, strict=False)
    except msgspec.ValidationError as error:
        key, value = _invalid_field(entry, error)
        return InvalidEntry(_normalize_id(entry.get("image_id")), invalid_box_reason(key, value))


def _validate_image(entry: dict[str, Any]) -> Image | InvalidEntry:
    for key in ("width", "height"):
        if _is_blank(entry.get(key)):
            entry[key] = None
    try:
        return msgspec.convert(entry, Image, strict=False)
    except msgspec.ValidationError as error:
        key, value = _invalid_field(entry, error)
        name = entry.get("file_name")
        return InvalidEntry(
            image_id=_normalize_id(entry.get("id")),
            reason=f"the image's `{key}` is {value}",
            file_name=name if isinstance(name, str) else "",
        )


def _normalize_id(value: Any) -> Any:
    """Returns an id as a valid entry would have it (1 for 1.0), so that the two are matched."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_blank(value: Any) -> bool:
    return str(value).strip().lower() in ("", "[]", "none", "null", "nan", "inf", "-inf")


def _invalid_field(entry: dict[str, Any], error: msgspec.ValidationError) -> tuple[str, str]:
    """Returns the key that msgspec's error is about, and its value as the file spells it."""
    match = re.search(r"at `\$\.(?P<invalid>\w+)|field `(?P<missing>\w+)`", str(error))
    key = (match["invalid"] or match["missing"]) if match else "entry"
    if key not in entry:
        return key, "missing"
    return key, json.dumps(entry[key])[:80]
