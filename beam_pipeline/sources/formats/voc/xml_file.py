"""Parses one Pascal VOC annotation."""

import math
from collections import Counter
from typing import Any

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import quoted
from beam_pipeline.fields.rows import Annotations, Box
from beam_pipeline.sources.annotations.rotated_boxes import upright_box
from beam_pipeline.sources.formats.table.cells import flag, path_text

FLAGS = ("difficult", "truncated")
TURNED = "turned"  # among the remarks
_SIDES = ("xmin", "ymin", "xmax", "ymax")
_UNREAD = ("part", "actions", "attributes", "polygon", "point")


def _root(data: bytes) -> Any:
    from lxml import etree

    try:
        # Its default parser loads no external entity or DTD, and bounds depth and expansion.
        root = etree.fromstring(data)
    except etree.XMLSyntaxError as error:
        raise Rejected(f"the XML is malformed: {error.msg}") from None
    if root.tag != "annotation":
        raise Rejected(f"its outermost element is {quoted(root.tag)}, not 'annotation'")
    return root


def named_image(data: bytes) -> str:
    """The last part of its `filename`. Raises Rejected."""
    return path_text((_root(data).findtext("filename") or "").strip()).rpartition("/")[2]


def parse_annotation(data: bytes, remarks: Counter[str]) -> Annotations:
    """Raises Rejected. `remarks` counts the elements that are not read."""
    boxes: list[Box] = []
    size = None
    for element in _root(data):
        if element.tag == "object":
            try:
                boxes.append(_box(element, remarks))
            except Rejected as reason:
                raise Rejected(f"object {len(boxes) + 1} {reason}") from None
        elif element.tag == "size":
            size = _size({child.tag: child.text for child in element})
        elif element.tag in ("objects", "outputs") and len(element):
            raise Rejected(f"its objects lie within <{element.tag}>, which is not VOC's form")
    return Annotations(boxes, size=size)


def _size(texts: dict[str, str | None]) -> tuple[int, int] | None:
    """Labelling tools write 0, or nothing, for a size that they failed to read."""
    try:
        width, height = (round(float(texts.get(side) or "")) for side in ("width", "height"))
    except (ValueError, OverflowError):
        return None
    return (width, height) if width and height else None


def _box(element: Any, remarks: Counter[str]) -> Box:
    """Direct children only, since a `part` has a name and a box of its own."""
    children = {child.tag: child for child in element}
    if "name" not in children or not (name := (children["name"].text or "").strip()):
        raise Rejected("has no name")
    if "bndbox" not in children:
        raise Rejected("has no bndbox")
    if len(children) < len(element) and len(element.findall("bndbox")) > 1:
        raise Rejected("has several boxes")
    texts = {child.tag: child.text for child in children["bndbox"]}
    left, top, right, bottom = (_coordinate(side, texts.get(side)) for side in _SIDES)
    for tag in _UNREAD:
        if tag in children:
            remarks[tag] += 1
    flags = [_flag(tag, children[tag].text) if tag in children else 0 for tag in FLAGS]
    box = Box(left, top, right, bottom, name, flags)
    for one in children.get("attributes", ()):
        is_turn = one.tag == "attribute" and one.findtext("name") == "rotation"
        if is_turn and (degrees := _coordinate("rotation", one.findtext("value")) % 180):
            box = upright_box(box, degrees)
            remarks[TURNED] += 1
    return box


def _coordinate(side: str, text: str | None) -> float:
    try:
        if math.isfinite(value := float((text or "").replace(",", "."))):
            return value
    except ValueError:
        pass
    raise Rejected(f"has {quoted(text)} as its {side}" if text else f"has no {side}")


def _flag(tag: str, text: str | None) -> int:
    if text == "0" or (text or "").strip().lower() in ("", "unspecified"):
        return 0
    if (value := flag(str(text).strip())) not in (0, 1):
        raise Rejected(f"has {quoted(text)} as `{tag}`, which must be 0 or 1")
    return int(value == 1)
