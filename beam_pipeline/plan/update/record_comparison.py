"""Says how a stored record differs from the one that its row gives now."""

from dataclasses import replace
from enum import IntEnum
from typing import Any

import numpy as np

from beam_pipeline.core.features import IMAGE_CONTENTS, MASK_CONTENTS, FeatureSpec
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.dataset.samples import stored_pixels, stored_values
from beam_pipeline.fields.stored import Values
from beam_pipeline.records.digests import file_digest
from beam_pipeline.records.example import parse_example

# A row has been matched with its record already, so these say nothing more.
_IDENTIFYING = ("id", "filename")
# These start the contents that list the same number of values for each box, box after box.
_PER_BOX = ("box_", "instance_masks", "keypoint_")


class Change(IntEnum):
    """How a row differs from its record. Where several apply, the greatest counts."""

    NONE = 0
    UNREADABLE = 1  # its files cannot be read, so nothing can be said of them
    SOURCE_ID = 2  # only the source's id for it, or the order of its boxes, as in a new export
    LABELS = 3  # a mask counts as a label
    IMAGE = 4


def change_between(old: bytes, new: bytes, manifest: Manifest, is_same_file: bool) -> Change:
    """Compares two records by their meaning, since another library may compress pixels otherwise.

    `is_same_file` says that both were made from the same image file. Raises Rejected if the `old`
    record does not fit the manifest.
    """
    if old == new:
        return Change.NONE
    before, now = stored_values(old, manifest), stored_values(new, manifest)
    if not is_same_file and not _have_same_image(before, now, manifest):
        return Change.IMAGE

    specs = {
        str(spec.content): spec
        for spec in manifest.features.values()
        if spec.content not in (*IMAGE_CONTENTS, *_IDENTIFYING)
    }
    differing = {
        content
        for content, spec in specs.items()
        if _comparable(before[content], spec) != _comparable(now[content], spec)
    }
    if not differing:
        return Change.NONE
    per_box = [spec for content, spec in specs.items() if content.startswith(_PER_BOX)]
    if "box_xmin" in specs and _sorted_boxes(before, per_box) == _sorted_boxes(now, per_box):
        differing -= {spec.content for spec in per_box}
    return Change.LABELS if differing - {"source_id"} else Change.SOURCE_ID


def stored_image_digest(record: bytes, manifest: Manifest) -> int:
    """Returns the digest of a record's image, which is a file, raw pixels or a list of floats."""
    key = next(key for key, spec in manifest.features.items() if spec.content in IMAGE_CONTENTS)
    kind, values = (parse_example(record) or {}).get(key, (None, ()))
    return file_digest(b"".join(values) if kind == "bytes" else np.asarray(values).tobytes())


def _have_same_image(before: Values, now: Values, manifest: Manifest) -> bool:
    if any(list(before[side]) != list(now[side]) for side in ("height", "width") if side in now):
        return False
    spec = next(spec for spec in manifest.features.values() if spec.content in IMAGE_CONTENTS)
    if spec.encoding != "image":
        return np.array_equal(before[spec.content], now[spec.content])
    if before[spec.content][0] == now[spec.content][0]:
        return True
    # The manifest may have a size that the new image lacks.
    features = {key: one.with_sides(None, None) for key, one in manifest.features.items()}
    any_size = replace(manifest, features=features)
    return np.array_equal(stored_pixels(before, any_size), stored_pixels(now, any_size))


def _comparable(values: Any, spec: FeatureSpec) -> list[Any]:
    """Returns a feature's values in a form in which NaN equals NaN, and masks are decoded."""
    if spec.content in MASK_CONTENTS:
        from beam_pipeline.images.masks import read_mask  # which imports Pillow

        return [read_mask(png).values.tobytes() for png in values]
    return list(map(repr, values)) if spec.dtype.startswith("float") else list(values)


def _sorted_boxes(values: Values, specs: list[FeatureSpec]) -> list[list[list[Any]]]:
    """Returns all values of each box, in an order that does not depend on the record's."""
    boxes: list[list[list[Any]]] = [[] for _ in values["box_xmin"]]
    for spec in specs:
        flat = _comparable(values[spec.content], spec)
        for number, box in enumerate(boxes):
            size = len(flat) // len(boxes)
            box.append(flat[number * size : (number + 1) * size])
    return sorted(boxes)
