"""Parses the XML file that annotates one image in Pascal VOC."""

import math
from collections import Counter
from typing import Any

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import quoted
from beam_pipeline.fields.rows import Annotations, Box
from beam_pipeline.sources.annotations.rotated_boxes import upright_box
from beam_pipeline.sources.text.cells import flag, path_text

FLAGS = ("difficult", "truncated")
ROTATED = "rotated"  # the key under which the remarks count rotated boxes
_SIDES = ("xmin", "ymin", "xmax", "ymax")
_OBJECT_TAGS = frozenset(("name", "bndbox", *FLAGS))
# Every tool writes these beside the objects. They say where the image came from, not what it shows.
_ORIGIN_TAGS = frozenset(("folder", "filename", "path", "source", "owner", "segmented"))
_NO_VALUE = ("", "0", "unspecified")


def parse_annotation(data: bytes, remarks: Counter[str]) -> Annotations:
    """Returns the boxes and the declared image size of a file. Raises Rejected if it is invalid.

    `remarks` is updated: it counts the rotated boxes, and each kind of element that is not read,
    under "object TAG" or "file TAG".
    """
    boxes: list[Box] = []
    size = None
    unread_tags = set()
    for element in _parse_xml(data):
        if element.tag == "object":
            try:
                boxes.append(_box(element, remarks))
            except Rejected as reason:
                raise Rejected(f"object {len(boxes) + 1} {reason}") from None
        elif element.tag == "size":
            size = _size(element)
        elif element.tag in ("objects", "outputs") and len(element):
            raise Rejected(f"its objects lie within <{element.tag}>, which is not VOC's form")
        elif element.tag not in _ORIGIN_TAGS and _has_value(element):
            unread_tags.add(element.tag)
    remarks.update(f"file {tag}" for tag in unread_tags)
    return Annotations(boxes, size=size)


def declared_image_name(data: bytes) -> str:
    """Returns a file's `<filename>` without any folders. Raises Rejected if the XML is invalid."""
    text = _parse_xml(data).findtext("filename") or ""
    return path_text(text.strip()).rpartition("/")[2]


def _parse_xml(data: bytes) -> Any:
    """Returns the `<annotation>` element at the root of a file."""
    from lxml import etree

    try:
        # lxml's default parser loads no external entity or DTD, and bounds depth and expansion.
        root = etree.fromstring(data)
    except etree.XMLSyntaxError as error:
        raise Rejected(f"the XML is malformed: {error.msg}") from None
    if root.tag != "annotation":
        raise Rejected(f"its outermost element is {quoted(root.tag)}, not 'annotation'")
    return root


def _size(element: Any) -> tuple[int, int] | None:
    """Returns the width and height in a `<size>`, or None if it has none.

    Labelling tools write 0, or nothing, for a size that they failed to read.
    """
    texts = {child.tag: child.text for child in element}
    try:
        width = round(float(texts.get("width") or ""))
        height = round(float(texts.get("height") or ""))
    except (ValueError, OverflowError):
        return None
    return (width, height) if width and height else None


def _box(element: Any, remarks: Counter[str]) -> Box:
    """Returns the box of an `<object>`.

    Only direct children are looked at, since a `<part>` has a name and a box of its own.
    """
    children = {child.tag: child for child in element}
    name = (children["name"].text or "").strip() if "name" in children else ""
    if not name:
        raise Rejected("has no name")
    if "bndbox" not in children:
        raise Rejected("has no bndbox")
    has_repeated_tag = len(children) < len(element)  # a cheap test that mostly spares `findall`
    if has_repeated_tag and len(element.findall("bndbox")) > 1:
        raise Rejected("has several boxes")
    texts = {child.tag: child.text for child in children["bndbox"]}
    left, top, right, bottom = (_number(side, texts.get(side)) for side in _SIDES)
    for tag in children.keys() - _OBJECT_TAGS:
        if _has_value(children[tag]):
            remarks[f"object {tag}"] += 1
    flags = [_flag(tag, children[tag].text) if tag in children else 0 for tag in FLAGS]
    box = Box(left, top, right, bottom, name, flags)
    for attribute in children.get("attributes", ()):  # CVAT writes a box's rotation here
        if attribute.tag != "attribute" or attribute.findtext("name") != "rotation":
            continue
        degrees = _number("rotation", attribute.findtext("value")) % 180
        if degrees:  # half a turn leaves a box as it was
            box = upright_box(box, degrees)
            remarks[ROTATED] += 1
    return box


def _has_value(element: Any) -> bool:
    """Returns whether an element says anything, as a comment or a tool's default does not."""
    if not isinstance(element.tag, str):
        return False
    return (
        bool(len(element) or element.attrib)
        or (element.text or "").strip().lower() not in _NO_VALUE
    )


def _number(name: str, text: str | None) -> float:
    """Returns a finite number, which may have a decimal comma. `name` is for the message."""
    if not text:
        raise Rejected(f"has no {name}")
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise Rejected(f"has {quoted(text)} as its {name}")
    return value


def _flag(tag: str, text: str | None) -> int:
    """Returns 0 or 1 for the text of an element such as `<difficult>`."""
    if text is None or text == "0" or text.strip().lower() in ("", "unspecified"):
        return 0
    value = flag(text.strip())
    if value not in (0, 1):
        raise Rejected(f"has {quoted(text)} as `{tag}`, which must be 0 or 1")
    return int(value == 1)
