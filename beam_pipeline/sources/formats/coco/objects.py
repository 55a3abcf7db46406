"""Turns COCO's annotations into each image's boxes, with their masks and keypoints."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import counted, log, quoted
from beam_pipeline.fields.rows import Box
from beam_pipeline.sources.annotations.rotated_boxes import upright_box
from beam_pipeline.sources.formats.coco.captions_and_keypoints import JoinedPoints, Skeletons
from beam_pipeline.sources.formats.coco.json_file import (
    Annotation,
    Attributes,
    Detailed,
    Faulty,
    box_fault,
)
from beam_pipeline.sources.text.text_file import TextFile

_NO_MASK = ("", "null", "[]", "[[]]", "{}")


@dataclass(frozen=True)
class Objects:
    names: dict[int, str]  # of the categories
    first: int  # the id of the first class
    kinds: frozenset[str]
    skeletons: Skeletons

    def by_image(
        self, file: TextFile, annotations: list[Annotation | Faulty], joined: JoinedPoints | None
    ) -> tuple[dict[str, list[Any]], dict[str, str]]:
        """By image id: the objects, last first, and the first fault. Each annotation is freed.

        An object is a box, or if more is asked for, a box with its mask and its keypoints.
        """
        objects, faults, turned = defaultdict(list), {}, 0
        while annotations:
            item = annotations.pop()
            try:
                box = self._box(item)
                if degrees := _rotation(item):
                    box, turned = upright_box(box, degrees), turned + 1
                whole = (box, *self._details(item, joined)) if isinstance(item, Detailed) else box
                objects[str(item.image_id)].append(whole)
            except Rejected as reason:
                faults[str(item.image_id)] = f"annotations[{len(annotations)}]: {reason}"
        if turned:
            log.warning(
                f"{file.name}: {counted(turned, 'box')} with a rotation. Records hold upright "
                "boxes, so the one around each turned box is stored."
            )
        if joined:
            joined.warn_of_rest()
        return objects, faults

    def apart(self, objects: list[Any]) -> tuple[Sequence[Box], Sequence[str], Sequence[Any]]:
        """An image's boxes, masks and keypoints. As text, a mask takes a fifth of the memory."""
        if not objects or not self.kinds & {"masks", "keypoints"}:
            return objects, (), ()
        boxes, masks, points = zip(*objects, strict=True)
        texts = [_text(mask) for mask in masks if "masks" in self.kinds]
        return boxes, texts, points if "keypoints" in self.kinds else ()

    def _details(self, item: Detailed, joined: JoinedPoints | None) -> tuple[Any, Sequence[float]]:
        """The mask stays within the file's bytes until its row is made."""
        mask = item.segmentation
        if "masks" in self.kinds and len(mask) < 64 and _text(mask) in _NO_MASK:
            raise Rejected("a box has no `segmentation`")
        if "keypoints" not in self.kinds:
            return mask, ()
        text = joined.pop(item) if joined else item.keypoints
        return mask, self.skeletons.points(item.category_id, text)

    def _box(self, item: Annotation | Faulty) -> Box:
        if isinstance(item, Faulty):
            raise Rejected(item.reason)
        if item.category_id not in self.names:
            raise Rejected(
                f"a box has the category {item.category_id}, which `categories` does not list"
            )
        x, y, width, height = sides = msgspec.structs.astuple(item.bbox)
        if not math.isfinite(x + y + width + height):
            raise Rejected(box_fault("bbox", json.dumps(sides)))
        area = item.area if item.area is not None and math.isfinite(item.area) else width * height
        label = item.category_id - self.first
        return Box(x, y, x + width, y + height, label, (int(item.iscrowd), area))


def _text(mask: msgspec.Raw) -> str:
    return bytes(mask).translate(None, b" \t\r\n").decode(errors="replace")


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
