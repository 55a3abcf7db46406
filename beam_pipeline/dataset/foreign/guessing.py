"""Guesses what each feature of another tool's record means: the image, the label, and so on.

This module has the usual keys, such as those of ImageNet, the Object Detection API and TensorFlow
Datasets (TFDS). Every command and reader that opens records without a manifest asks it, so that
`inspect` and `preview` show what `convert` would store. Each function looks at one record or one
key, and keeps no state. Where several features fit, it returns them all and the caller decides.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from beam_pipeline.core.vocabulary import IMAGE_NAMES, LABEL_NAMES, fold, is_mask_feature
from beam_pipeline.dataset.foreign import raw_pixels
from beam_pipeline.images.formats import image_format
from beam_pipeline.records.example import Feature, Parsed

Features = Mapping[str, Feature]

# The keys of the image's file name, the likeliest first.
FILE_NAME_KEYS = ("filename", "image/filename", "file_name", "image_name", "image/file_name")
IMAGENET_LABEL_KEY = "image/class/label"
TFDS_BOX_LABEL_KEY = "objects/label"

_ENCODED_IMAGE_KEY = "image/encoded"
_IMAGENET_TEXT_KEYS = ("image/class/synset", "image/class/text")


# The endings of the keys that state the size of raw pixels.
_SHAPE_ENDING = "shape"
_HEIGHT_ENDINGS = ("height", "rows")
_WIDTH_ENDINGS = ("width", "cols", "columns")

# Each may follow "image/" or "image_".
_DERIVED_KEYS = {
    *("height", "width", "channels", "format", "colorspace", "key/sha256"),
    *("segmentation/class/format", "object/keypoint/num"),
}


class _Annotation(NamedTuple):
    content: str  # what the feature holds, in the words of our manifest
    kind: str  # the kind of list that it must be


_ANNOTATIONS = {
    "image/object/bbox/xmin": _Annotation("box_xmin", "float"),
    "image/object/bbox/xmax": _Annotation("box_xmax", "float"),
    "image/object/bbox/ymin": _Annotation("box_ymin", "float"),
    "image/object/bbox/ymax": _Annotation("box_ymax", "float"),
    "image/object/class/label": _Annotation("box_label", "int64"),
    "image/object/class/text": _Annotation("box_name", "bytes"),
    "image/object/area": _Annotation("box_field:area", "float"),
    "image/object/is_crowd": _Annotation("box_field:is_crowd", "int64"),
    "image/object/difficult": _Annotation("box_field:difficult", "int64"),
    "image/object/truncated": _Annotation("box_field:truncated", "int64"),
    "image/object/group_of": _Annotation("box_field:group_of", "int64"),
    "image/object/mask": _Annotation("instance_masks", "bytes"),
    "image/object/keypoint/x": _Annotation("keypoint_x", "float"),
    "image/object/keypoint/y": _Annotation("keypoint_y", "float"),
    "image/object/keypoint/visibility": _Annotation("keypoint_visibility", "int64"),
    "image/object/keypoint/text": _Annotation("keypoint_text", "bytes"),
    "image/caption": _Annotation("captions", "bytes"),
    "caption": _Annotation("captions", "bytes"),
    "image/source_id": _Annotation("source_id", "bytes"),
    "image/segmentation/class/encoded": _Annotation("mask", "bytes"),
    "objects/bbox": _Annotation("tfds_boxes", "float"),
    TFDS_BOX_LABEL_KEY: _Annotation("box_label", "int64"),
}
# TFDS stores all boxes in one list, with each box's sides in this order.
_TFDS_SIDES = ("box_ymin", "box_xmin", "box_ymax", "box_xmax")


class RawImage(NamedTuple):
    """An image that a record holds as bare pixel values, and not as an image file."""

    key: str
    values: Any  # an array of height × width × channels, in the type that the record has
    is_size_guessed: bool  # whether no feature states its size, so that it was taken for a square


def is_image_file(feature: Feature) -> bool:
    """Returns whether a feature holds exactly one value, which starts like an image file."""
    kind, values = feature
    return kind == "bytes" and len(values) == 1 and image_format(values[0]) is not None


def main_image_keys(features: Features, mask_key: str | None = None) -> list[str]:
    """Returns the keys that are equally likely to hold the record's main image, as a file.

    Masks are left out, be they named like one or given as `mask_key`. If some of the remaining
    image files have a usual key, only those count.
    """
    keys = [
        key
        for key in sorted(features)
        if is_image_file(features[key]) and key != mask_key and not is_mask_feature(key)
    ]
    usual_keys = [key for key in keys if key == _ENCODED_IMAGE_KEY or fold(key) in IMAGE_NAMES]
    return usual_keys or keys


def image_files(parsed: Parsed) -> list[tuple[str, list[bytes]]]:
    """Returns the key and the files of every feature and feature list that holds image files.

    The main image comes first, and masks come last.
    """
    single_steps = [(key, [feature]) for key, feature in parsed.features.items()]
    found = []
    for key, steps in [*single_steps, *parsed.feature_lists.items()]:
        files = [value for kind, values in steps if kind == "bytes" for value in values if value]
        # Raw frames can start like an image file by chance, but not most of them.
        if files and 2 * sum(image_format(file) is not None for file in files) >= len(files):
            found.append((key, files))

    main_keys = main_image_keys(parsed.features)

    def rank(key_and_files: tuple[str, list[bytes]]) -> tuple[bool, bool, bool, str]:
        key, _ = key_and_files
        return key not in main_keys, is_mask_feature(key), "image" not in key, key

    return sorted(found, key=rank)


def find_raw_image(features: Features, key: str | None = None) -> RawImage | None:
    """Returns the raw pixels in the feature `key`, or else in the record's largest feature.

    Returns None if that feature's length fits neither the stated size nor a square image.
    """
    candidates = {}
    for name, feature in sorted(features.items()):
        if key in (None, name) and not is_image_file(feature):
            values = raw_pixels.flat_values(feature)
            if values is not None:
                candidates[name] = values
    if not candidates:
        return None
    largest = max(candidates, key=lambda name: len(candidates[name]))
    height, width = _stated_size(features)
    image = raw_pixels.as_image(candidates[largest], height, width)
    if image is None:
        return None
    return RawImage(largest, image, is_size_guessed=not (height and width))


def _stated_size(features: Features) -> tuple[int, int]:
    """Returns the height and the width that a record states, with 0 for one that it does not."""
    integers = {key.lower(): values for key, (kind, values) in features.items() if kind == "int64"}
    for key, values in integers.items():
        if key.endswith(_SHAPE_ENDING) and len(values) in (2, 3):
            return values[0], values[1]

    def side(endings: tuple[str, ...]) -> int:
        stated = (values[0] for key, values in integers.items() if key.endswith(endings) and values)
        return next(stated, 0)

    return side(_HEIGHT_ENDINGS), side(_WIDTH_ENDINGS)


def file_name_key(features: Features) -> str | None:
    """Returns the key of the feature that holds the image's file name, if there is one."""
    return _first_of_bytes(features, FILE_NAME_KEYS)


def label_keys(features: Features) -> list[str]:
    """Returns the keys that are equally likely to hold the image's label."""
    for key in (IMAGENET_LABEL_KEY, *_IMAGENET_TEXT_KEYS):
        if key in features:
            return [key]
    return [key for key in sorted(features) if fold(key) in LABEL_NAMES]


def class_text_key(features: Features, label_key: str | None) -> str | None:
    """Returns the key of the feature that names the class whose number is under `label_key`."""
    if label_key != IMAGENET_LABEL_KEY:
        return None
    return _first_of_bytes(features, _IMAGENET_TEXT_KEYS)


def may_hold_labels(key: str) -> bool:
    """Returns whether a feature's values are worth showing as labels, of images or of objects.

    That is so for all that `label_keys` can return, and for keys such as `coarse_label`.
    """
    lower = key.lower()
    return "label" in lower or "class" in lower or fold(key) in LABEL_NAMES


def may_hold_image_labels(key: str) -> bool:
    """Returns whether a feature may hold labels of the whole image, and not of its objects."""
    return may_hold_labels(key) and "object" not in key


def pop_annotations(features: dict[str, Feature]) -> dict[str, Sequence[Any]]:
    """Removes the boxes, masks, keypoints and captions from `features`, and returns their values.

    The result is keyed by content, such as "box_xmin" or "mask". A feature with a usual key but
    another kind of value stays in `features`.
    """
    values_by_content = {}
    for key, annotation in _ANNOTATIONS.items():
        if key in features:
            kind, values = features[key]
            if kind in (annotation.kind, None):
                values_by_content[annotation.content] = values
                del features[key]
    if "tfds_boxes" in values_by_content:
        boxes = values_by_content.pop("tfds_boxes")
        for position, side in enumerate(_TFDS_SIDES):
            values_by_content[side] = boxes[position::4]
    return values_by_content


def is_derived(key: str) -> bool:
    """Returns whether a feature only restates what the encoder works out anew, such as `height`."""
    return re.sub("^image[/_]", "", key) in _DERIVED_KEYS


def _first_of_bytes(features: Features, keys: Sequence[str]) -> str | None:
    """Returns the first of `keys` under which the record has a list of bytes."""
    for key in keys:
        if key in features:
            kind, _ = features[key]
            if kind == "bytes":
                return key
    return None
