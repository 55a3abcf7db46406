"""Defines the layouts, which say what features a record has and what each one holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.features import IMAGE_CONTENTS
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import listed, quoted, suggestion
from beam_pipeline.fields.boxes import BOX_KEYS, BOX_SIDES
from beam_pipeline.fields.keypoints import KEYPOINT_AXES
from beam_pipeline.fields.masks import MASK_KEYS
from beam_pipeline.fields.mtcnn import MTCNN_KEYS
from beam_pipeline.fields.numbering import BACKGROUNDS
from beam_pipeline.fields.registry import CONTENTS

CUSTOM = "custom"  # the name of the layout of --features


@dataclass(frozen=True)
class Feature:
    """The feature `key` of each record holds `content`, one of CONTENTS."""

    key: str
    content: str

    def __post_init__(self) -> None:
        family, colon, _ = self.content.partition(":")  # CONTENTS has "column:" for "column:age"
        if family + colon not in CONTENTS:
            raise UsageError(
                f"Feature {quoted(self.key)} holds {quoted(self.content)}, but must hold one of "
                f"{listed(CONTENTS, len(CONTENTS))}.{suggestion(self.content, CONTENTS)}"
            )


@dataclass(frozen=True)
class Layout:
    """The features of a record. With `first_class=1`, class 0 is the background."""

    name: str
    features: Sequence[Feature]
    first_class: int = 0

    def __post_init__(self) -> None:
        if len({feature.key for feature in self.features}) < len(self.features):
            raise UsageError(f"Layout {quoted(self.name)} uses a key twice.")
        if sum(feature.content in IMAGE_CONTENTS for feature in self.features) != 1:
            raise UsageError(
                f"Layout {quoted(self.name)} needs exactly one of {listed(IMAGE_CONTENTS)}."
            )
        if self.first_class not in (0, 1):
            raise UsageError(f"Layout {quoted(self.name)}: first_class must be 0 or 1.")

    def has(self, *contents: str) -> bool:
        """Returns whether some feature holds any of these contents."""
        return any(feature.content in contents for feature in self.features)


def _features(contents: dict[str, str]) -> tuple[Feature, ...]:
    return tuple(Feature(key, content) for key, content in contents.items())


_COMMON = {name: name for name in ("id", "filename", "height", "width")}
_ENCODED = {"image/encoded": "image"} | {
    f"image/{name}": name for name in ("height", "width", "filename")
}
_CLASS = {"image/class/label": "label", "image/class/text": "class_name"}
_IMAGENET = {
    "image/format": "format_upper",
    "image/channels": "channels",
    "image/colorspace": "colorspace",
}
_DETECTION = {"image/format": "format", "image/source_id": "source_id"}
_SEGMENTATION = {"image/format": "format", "image/channels": "channels"}

LAYOUTS = {
    layout.name: layout
    for layout in (
        Layout("standard", _features({"image": "image", "label": "label"} | _COMMON)),
        Layout("one-hot", _features({"image": "raw_image", "label": "one_hot"} | _COMMON)),
        Layout("mtcnn", _features(MTCNN_KEYS | _COMMON)),
        Layout("float", _features({"data": "float_image", "label": "label"} | _COMMON)),
        Layout("imagenet", _features(_ENCODED | _IMAGENET | _CLASS), first_class=1),
        Layout("detection", _features(_ENCODED | _DETECTION | _CLASS | BOX_KEYS), 1),
        Layout("segmentation", _features(_ENCODED | _SEGMENTATION | _CLASS | MASK_KEYS)),
    )
}


def first_class_of(manifest: Manifest) -> int:
    """Returns the number of a dataset's first class, which is 1 if 0 is the background's."""
    if layout := LAYOUTS.get(manifest.layout):
        return layout.first_class
    starts_with_background = manifest.classes and manifest.classes[0] in BACKGROUNDS
    return 1 if starts_with_background else 0


def layout_of(manifest: Manifest) -> str | Layout:
    """Returns the name of a dataset's built-in layout, or else one built from its features."""
    if manifest.layout in LAYOUTS:
        return manifest.layout
    features = tuple(Feature(key, str(spec.content)) for key, spec in manifest.features.items())
    return Layout(manifest.layout, features, first_class_of(manifest))


_WHOLE_BOX = (*BOX_SIDES, "box_label")


def parse_features(features: str | Mapping[str, str]) -> Layout:
    """Returns the layout of --features. With boxes, its classes count from 1."""
    if isinstance(features, Mapping):
        pairs = list(features.items())
    else:
        parts = (item.partition("=") for item in str(features).split(","))
        pairs = [(key.strip(), content.strip()) for key, _, content in parts]
    if not all(isinstance(one, str) and one for pair in pairs for one in pair):
        raise UsageError(
            f"--features is {quoted(features)}, but takes KEY=CONTENT, as in "
            "image=image,image_name=filename,target=label."
        )
    contents = {content for _, content in pairs}
    has_keypoints = any(content.startswith("keypoint_") for content in contents)
    has_boxes = has_keypoints or any(one.startswith(("box_", "instance_")) for one in contents)
    needed = [*(_WHOLE_BOX if has_boxes else ()), *(KEYPOINT_AXES if has_keypoints else ())]
    if lacking := [content for content in needed if content not in contents]:
        raise UsageError(
            f"--features also needs a key for {listed(lacking)}, or the readers and `extract` "
            "could not put the objects together again."
        )
    return Layout(CUSTOM, tuple(Feature(*pair) for pair in pairs), 1 if has_boxes else 0)
