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
from beam_pipeline.sources.formats.coco.json_file import (
    Annotation,
    Attributes,
    DetailedAnnotation,
    InvalidEntry,
    invalid_box_reason,
)
from beam_pipeline.sources.formats.coco.keypoints import KeypointFile, Skeletons
from beam_pipeline.sources.text.text_file import TextFile

_EMPTY_MASKS = ("", "null", "[]", "[[]]", "{}")
_MAX_EMPTY_MASK_BYTES = 64  # a longer text is not copied just to see whether it is empty


@dataclass(frozen=True)
class ObjectBuilder:
    """Builds objects from the annotations of a file.

    An object is a `Box`. If masks or keypoints are stored, it is a tuple of the box, its mask and
    its keypoints.
    """

    category_names: dict[int, str]
    first_category_id: int  # the id that becomes class 0
    kinds: frozenset[str]  # of annotation that are stored
    skeletons: Skeletons

    def group_by_image(
        self,
        file: TextFile,
        annotations: list[Annotation | InvalidEntry],
        keypoint_file: KeypointFile | None,
    ) -> tuple[dict[str, list[Any]], dict[str, str]]:
        """Returns two dicts by image id: the objects in reverse order, and the first problem.

        It empties `annotations` from the end, so that each is freed once its object is built.
        """
        objects: dict[str, list[Any]] = defaultdict(list)
        problems: dict[str, str] = {}
        rotated_count = 0
        while annotations:
            annotation = annotations.pop()
            image_id = str(annotation.image_id)
            try:
                if isinstance(annotation, InvalidEntry):
                    raise Rejected(annotation.reason)
                box = self._box(annotation)
                if degrees := _rotation(annotation):
                    box = upright_box(box, degrees)
                    rotated_count += 1
                if isinstance(annotation, DetailedAnnotation):
                    mask, keypoints = self._mask_and_keypoints(annotation, keypoint_file)
                    objects[image_id].append((box, mask, keypoints))
                else:
                    objects[image_id].append(box)
            except Rejected as reason:
                problems[image_id] = f"annotations[{len(annotations)}]: {reason}"
        if rotated_count:
            log.warning(
                f"{file.name}: {counted(rotated_count, 'box')} with a rotation. Records hold "
                "upright boxes, so the one around each rotated box is stored."
            )
        if keypoint_file:
            keypoint_file.warn_of_unjoined()
        return objects, problems

    def unzip(self, objects: list[Any]) -> tuple[Sequence[Box], Sequence[str], Sequence[Any]]:
        """Returns the boxes, the masks and the keypoints of an image's objects.

        The masks stay JSON text, which takes a fifth of the memory of parsed polygons.
        """
        if not objects or not self.kinds & {"masks", "keypoints"}:
            return objects, (), ()
        boxes, masks, keypoints = zip(*objects, strict=True)
        mask_texts = [_compact_text(mask) for mask in masks] if "masks" in self.kinds else []
        return boxes, mask_texts, keypoints if "keypoints" in self.kinds else ()

    def _mask_and_keypoints(
        self, annotation: DetailedAnnotation, keypoint_file: KeypointFile | None
    ) -> tuple[msgspec.Raw, Sequence[float]]:
        """Returns the mask, still as a view of the file's bytes, and the parsed keypoints."""
        mask = annotation.segmentation
        may_be_empty = "masks" in self.kinds and len(mask) < _MAX_EMPTY_MASK_BYTES
        if may_be_empty and _compact_text(mask) in _EMPTY_MASKS:
            raise Rejected("a box has no `segmentation`")
        if "keypoints" not in self.kinds:
            return mask, ()
        text = keypoint_file.pop(annotation) if keypoint_file else annotation.keypoints
        return mask, self.skeletons.parse(annotation.category_id, text)

    def _box(self, annotation: Annotation) -> Box:
        """Returns an annotation's box, before any rotation. Raises Rejected if it is invalid."""
        if annotation.category_id not in self.category_names:
            raise Rejected(
                f"a box has the category {annotation.category_id}, which `categories` does not list"
            )
        x, y, width, height = msgspec.structs.astuple(annotation.bbox)
        if not math.isfinite(x + y + width + height):
            raise Rejected(invalid_box_reason("bbox", json.dumps([x, y, width, height])))
        area = annotation.area
        if area is None or not math.isfinite(area):
            area = width * height
        label = annotation.category_id - self.first_category_id
        return Box(x, y, x + width, y + height, label, (int(annotation.iscrowd), area))


def _compact_text(mask: msgspec.Raw) -> str:
    """Returns the JSON text of a mask without its white space."""
    return bytes(mask).translate(None, b" \t\r\n").decode(errors="replace")


def _rotation(annotation: Annotation) -> float:
    """Returns CVAT's rotation of a box, from 0 to 180 degrees. Raises Rejected for any other."""
    if angle := annotation.rotation or annotation.angle:
        raise Rejected(
            f"a box is rotated by {quoted(angle)}, in an unknown unit. "
            "Give it in degrees, as `attributes.rotation`"
        )
    if not isinstance(annotation.attributes, Attributes):
        return 0
    degrees = annotation.attributes.rotation or 0
    if not math.isfinite(degrees):
        raise Rejected(invalid_box_reason("rotation", json.dumps(degrees)))
    return degrees % 180
