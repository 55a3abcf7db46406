"""Recovers images and labels from another tool's records, and learns what all of them hold.

`dataset.foreign.guessing` says which feature is what. This module applies the user's options to
those guesses, and holds on to them from one record to the next.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import listed, log, printable, quoted, suggestion
from beam_pipeline.dataset.foreign import guessing
from beam_pipeline.dataset.foreign.image_headers import exif_orientation
from beam_pipeline.fields.boxes import BOX_SIDES
from beam_pipeline.fields.values import json_value, shortest_float
from beam_pipeline.images.formats import format_of, image_format
from beam_pipeline.images.metadata import without_metadata
from beam_pipeline.records.example import Feature, parse_record
from beam_pipeline.sources.annotations.exports.model import VISIBLE
from beam_pipeline.sources.options import COMPARED, NONE, LabelOptions
from beam_pipeline.sources.records.class_names import ClassNames, ClassRenames
from beam_pipeline.sources.records.extra_features import ExtraFeatures
from beam_pipeline.sources.records.lines import Line, Outline, Recovered
from beam_pipeline.sources.records.values import AsFile, add_geometry, as_png

Features = dict[str, Feature]

_HOLDS_NO_IMAGE = (
    "holds neither one image file nor bare pixels of its height and width; lists and serialized "
    "tensors are not read"
)
_NO_CLASS = -1  # as TensorFlow Datasets labels a test split
_MAX_FRACTION = 2  # a box may reach beyond its image, but a larger coordinate is in pixels


class MergeConflict(UsageError):
    """Says that a file was read by other features than the files before it would have chosen.

    That file's lines are wrong, so the files must be read again, in order, by one recovery.
    """


class ForeignRecords:
    """The `Recovery` for records without a manifest.

    Unless options name them, the first record with an image decides which feature is the image,
    and the first with a label which is the label. Each `_pop_...` method removes the features
    that it uses from the record's, and those that are left become columns or go unused.
    """

    def __init__(
        self, options: LabelOptions, listed_names: Callable[[str], Sequence[str]], keeps_all: bool
    ) -> None:
        """Starts without knowing anything of the records.

        Args:
            options: The user's choices of features.
            listed_names: Returns the class names of a key, if a file beside the records has them.
            keeps_all: Whether to keep all other features as columns, without being asked to.
        """
        self._options = options
        self._listed_names = listed_names
        self._image_key = options.image_column
        self._label_key = options.label_column
        self._extras = ExtraFeatures(options.keep_columns, keeps_all, options.group_column)
        compared = [f"{one.column}={COMPARED}{one.column}" for one in options.conditions]
        self._compared = ExtraFeatures(compared, keeps_all=False, group=None)  # for --where
        self._outline = Outline()
        self._seen_keys = set[str]()
        self._classes: ClassNames | None = None
        self._box_classes: ClassNames | None = None
        self._box_fields: list[str] | None = None  # those that every box has; None before a box
        self._first_raw_shape = ""  # such as "28×28×1"
        self._is_raw_size_guessed = False
        self._rejected_before_choosing = False  # whether a record came before any with an image

    def recover(self, record: bytes, as_file: AsFile = as_png) -> Recovered:
        """Returns a record's labels, image and mask. `as_file` encodes raw pixels.

        Raises Rejected for a bad record, and UsageError where an option must decide.
        """
        parsed = parse_record(record)
        if parsed is None:
            raise Rejected("it is not a tf.train.Example")
        features = parsed.features
        self._seen_keys.update(features)
        self._extras.unused.update(parsed.feature_lists)

        image = self._pop_image(features, as_file)
        line = Line(_pop_text(features, guessing.file_name_key(features)) or "")
        annotations = {}
        if self._options.label_type != NONE:
            annotations = self._pop_annotations(features)
            line.label = self._pop_label(features)
        mask = next(iter(annotations.get("mask", ())), None) or None
        if mask or any(annotations.get(side) for side in BOX_SIDES):
            # TensorFlow ignores the orientation, so boxes and masks are of the pixels as stored.
            image = _without_orientation(image)
        self._add_objects(line, annotations, image)
        line.captions = [json_value(caption) for caption in annotations.get("captions", ())]
        line.source_id = next(map(json_value, annotations.get("source_id", ())), None)
        line.columns = self._extras.read(features)
        if self._compared.requested:
            line.columns |= self._compared.read(features)

        self._outline.masks |= bool(mask)
        self._outline.captions |= bool(line.captions)
        return Recovered(line, image, mask)

    def _pop_image(self, features: Features, as_file: AsFile) -> bytes:
        """Returns the record's image as a file."""
        if self._image_key is None:
            self._image_key = self._choose_image_key(features)
        key = self._image_key
        if key in features and guessing.is_image_file(features[key]):
            _, (file,) = features.pop(key)
            return bytes(file)
        raw = guessing.find_raw_image(features, key)
        if raw is None:
            raise Rejected(f"its feature {quoted(key)} {_HOLDS_NO_IMAGE}")
        kind, _ = features.pop(key)
        pixels = _as_unsigned(raw.values, may_be_fractions=kind != "int64")
        self._first_raw_shape = self._first_raw_shape or "×".join(map(str, pixels.shape))
        self._is_raw_size_guessed |= raw.is_size_guessed
        return as_file(pixels)

    def _choose_image_key(self, features: Features) -> str:
        keys = guessing.main_image_keys(features, self._options.mask_column)
        if len(keys) > 1:
            raise UsageError(
                f"The records have images in {listed(keys)}. Choose with --image-column."
            )
        if keys:
            return keys[0]
        raw = guessing.find_raw_image(features)
        if raw is None:
            self._rejected_before_choosing = True
            raise Rejected(f"each of its features ({listed(sorted(features))}) {_HOLDS_NO_IMAGE}")
        return raw.key

    def _pop_annotations(self, features: Features) -> dict[Any, Any]:
        """Returns the values of the record's boxes, masks, keypoints and captions, by content."""
        annotations = guessing.pop_annotations(features)
        if self._options.mask_column in features:
            _, annotations["mask"] = features.pop(self._options.mask_column)
        return annotations

    def _pop_label(self, features: Features) -> str | list[int | float] | None:
        """Returns the name of the record's class, or its attributes or numbers, or None."""
        if self._label_key is None:
            self._label_key = _choose_label_key(features)
        kind, values = features.pop(self._label_key or "", (None, ()))
        if not values:
            return None
        label_type: Any = self._options.label_type or "class"
        if label_type == "class" and kind != "float" and len(values) == 1:
            self._outline.label_type = label_type
            if kind == "bytes":
                return self._class_from_text(values[0])
            return self._class_from_number(values[0], features)
        if label_type in ("attributes", "number") and kind != "bytes":
            self._outline.label_type = label_type
            if not self._outline.names:
                self._outline.names = [str(number) for number in range(1, len(values) + 1)]
            return [shortest_float(value) if kind == "float" else value for value in values]
        raise UsageError(
            f"The feature {quoted(self._label_key)} holds {len(values):,} of {kind}, not one "
            "class. Give --label-type attributes or number, or else none with --keep-columns."
        )

    def _class_from_text(self, value: bytes) -> str | None:
        text: str = json_value(value)
        if not text.isprintable() or "\N{REPLACEMENT CHARACTER}" in text:
            raise UsageError(
                f"The feature {quoted(self._label_key)} holds raw bytes, not a class. Name another "
                "with --label-column, or give --label-type none."
            )
        return text or None

    def _class_from_number(self, number: int, features: Features) -> str | None:
        if self._classes is None:
            self._classes = ClassNames(self._listed_names(str(self._label_key)))
        text = _pop_text(features, guessing.class_text_key(features, self._label_key))
        return None if number == _NO_CLASS else self._classes.name(number, text)

    def _add_objects(self, line: Line, annotations: dict[Any, Any], image: bytes) -> None:
        """Adds the boxes to the line, with their fields, instance masks and keypoints."""
        num_boxes = len(annotations.get("box_xmin", ()))
        if not num_boxes:
            return
        if max(max(annotations.get(side) or [0]) for side in BOX_SIDES) > _MAX_FRACTION:
            raise Rejected("its boxes are not fractions of the image")
        box_names = self._box_names(annotations, num_boxes)
        if not annotations.get("keypoint_visibility"):
            annotations["keypoint_visibility"] = [VISIBLE] * len(annotations.get("keypoint_x", ()))
        add_geometry(line, annotations, box_names, image)

        complete = [name for name, values in line.box_fields.items() if len(values) == num_boxes]
        self._narrow_box_fields(line.box_fields, complete)
        self._outline.boxes = True
        self._outline.instance_masks |= bool(line.instance_masks)
        if line.keypoints and not self._outline.keypoints:
            num_keypoints = len(line.keypoints[0]) // 3  # each has x, y and a visibility
            texts = annotations.get("keypoint_text", ())
            self._outline.keypoints = _keypoint_names(texts, num_keypoints)

    def _box_names(self, annotations: Mapping[str, Any], num_boxes: int) -> list[str]:
        """Returns the class of each box. Boxes with neither numbers nor texts are "object"."""
        if self._box_classes is None:
            self._box_classes = ClassNames(self._listed_names(guessing.TFDS_BOX_LABEL_KEY))
        numbers = annotations.get("box_label") or [None] * num_boxes
        texts = [json_value(text) for text in annotations.get("box_name", ())]
        if not texts:
            texts = ["object" if numbers[0] is None else None] * num_boxes
        if len(texts) != num_boxes or len(numbers) != num_boxes:
            raise Rejected("its boxes and their classes differ in number")
        return list(map(self._box_classes.name, numbers, texts))

    def _narrow_box_fields(self, present: Iterable[str], complete: list[str]) -> None:
        """Keeps the fields that every box so far has, and notes the others as unused.

        `present` are the fields that any of some further boxes has, `complete` those that all have.
        """
        known = complete if self._box_fields is None else self._box_fields
        self._box_fields = [name for name in known if name in complete]
        partial = {*present, *known} - {*self._box_fields}
        self._extras.unused.update(f"image/object/{name}" for name in partial)

    def merge(self, other: "ForeignRecords") -> None:
        """Adds what `other` learned, as if this recovery had gone on to read the same records.

        Raises MergeConflict, or the UsageError that reading those records would have raised.
        """
        self._merge_choices(other)
        self._seen_keys |= other._seen_keys
        self._first_raw_shape = self._first_raw_shape or other._first_raw_shape
        self._is_raw_size_guessed |= other._is_raw_size_guessed
        self._classes = _merged_classes(self._classes, other._classes)
        self._box_classes = _merged_classes(self._box_classes, other._box_classes)
        self._extras.merge(other._extras)
        self._compared.merge(other._compared)
        if other._box_fields is not None:
            self._narrow_box_fields(other._box_fields, other._box_fields)

        outline, later = self._outline, other._outline
        outline.label_type = outline.label_type or later.label_type
        outline.names = outline.names or later.names
        outline.keypoints = outline.keypoints or later.keypoints
        outline.boxes |= later.boxes
        outline.instance_masks |= later.instance_masks
        outline.masks |= later.masks
        outline.captions |= later.captions

    def _merge_choices(self, other: "ForeignRecords") -> None:
        """Checks that both took the image and the label from the same features."""
        choices = (
            ("--image-column", self._image_key, other._image_key),
            ("--label-column", self._label_key, other._label_key),
        )
        for option, key, other_key in choices:
            if key is not None and other_key not in (None, key):
                raise MergeConflict(
                    f"Some files have the feature {quoted(key)} where others have "
                    f"{quoted(other_key)}. Choose with {option}."
                )
        if self._image_key is not None and other._rejected_before_choosing:
            raise MergeConflict(
                f"A file starts with a record that has no image in {quoted(self._image_key)}. "
                "Name the feature with --image-column."
            )
        if self._image_key is None:
            self._image_key = other._image_key
        if self._label_key is None:
            self._label_key = other._label_key

    def renames_from(self, other: "ForeignRecords") -> ClassRenames:
        """Returns the corrections for the lines of `other`, which has been merged into this."""
        renames = ClassRenames({}, {})
        if self._classes and other._classes:
            renames.labels.update(self._classes.renames_from(other._classes))
        if self._box_classes and other._box_classes:
            renames.box_labels.update(self._box_classes.renames_from(other._box_classes))
        return renames

    def outline(self) -> Outline:
        """Returns what holds for all the records. Call it once every record is read.

        Raises UsageError if an option names a feature that no record has.
        """
        self._check_named_keys()
        outline = self._outline
        if self._classes:
            # ImageNet's records, and the Object Detection API's, keep 0 for the background.
            is_imagenet = (
                self._label_key == guessing.IMAGENET_LABEL_KEY and not self._classes.has_zero
            )
            outline.names = self._classes.by_number(first=1 if is_imagenet else 0)
            if is_imagenet and not (outline.boxes or outline.masks):
                outline.layout = "imagenet"
        if self._box_classes:
            first = 0 if self._box_classes.has_zero else 1
            outline.box_names = self._box_classes.by_number(first)
        outline.box_fields = self._box_fields or []
        outline.columns = self._extras.types() | self._compared.types()
        return outline

    def _check_named_keys(self) -> None:
        named_keys = [
            ("--image-column", self._options.image_column),
            ("--label-column", self._options.label_column),
            ("--mask-column", self._options.mask_column),
            *(("--keep-columns", key) for key in self._extras.requested),
        ]
        for option, key in named_keys:
            if key and key not in self._seen_keys:
                hint = suggestion(key, self._seen_keys)
                hint = hint or f" They have {listed(sorted(self._seen_keys), 50)}."
                raise UsageError(f"{option}: the records have no feature {quoted(key)}.{hint}")

    def summary_lines(self) -> list[str]:
        """Returns the lines of the source summary, and warns if a size of raw pixels is a guess."""
        if self._is_raw_size_guessed:
            log.warning(
                "No feature gives the height and width of the raw pixels, so they are taken for "
                f"squares, such as {self._first_raw_shape}. Check that with `img2tfrecord preview`."
            )
        features = f"Features: images from {self._image_key}"
        if self._first_raw_shape:
            features += f", as raw pixels such as {self._first_raw_shape}, in grey or RGB"
        if self._outline.label_type:
            features += f"; labels from {self._label_key}"
        lines = [printable(f"{features}.")]
        if self._box_classes and self._box_classes.has_zero:
            lines.append("A box has the class 0, the background's, so each class is raised by 1.")
        return lines + self._extras.summary()


def _choose_label_key(features: Features) -> str | None:
    keys = guessing.label_keys(features)
    if len(keys) > 1:
        raise UsageError(f"The records have labels in {listed(keys)}. Choose with --label-column.")
    return keys[0] if keys else None


def _pop_text(features: Features, key: str | None) -> str | None:
    """Removes a feature of bytes, if there is a key, and returns its first value as text."""
    if key is None:
        return None
    _, values = features.pop(key)
    return next(map(json_value, values), None)


def _without_orientation(image: bytes) -> bytes:
    """Returns a JPEG or a PNG without its metadata, if that would rotate it."""
    if image_format(image) in ("jpeg", "png") and exif_orientation(image) != 1:
        return without_metadata(image, format_of(image))
    return image


def _as_unsigned(values: Any, may_be_fractions: bool) -> Any:
    """Returns raw pixel values as unsigned integers. Fractions up to 1 are scaled to 255."""
    if values.dtype.kind == "u":
        return values
    if may_be_fractions and values.max() <= 1:
        values = values * 255
    if not 0 <= values.min() <= values.max() <= 255:
        raise Rejected("its raw pixels are neither from 0 to 1 nor from 0 to 255")
    return np.rint(values).astype(np.uint8)


def _keypoint_names(texts: Sequence[bytes], count: int) -> list[str]:
    """Returns the names of the first object's keypoints, or numbers unless all differ."""
    names = [json_value(text) for text in texts[:count]]
    return names if len(set(names)) == count else [str(number) for number in range(count)]


def _merged_classes(first: ClassNames | None, later: ClassNames | None) -> ClassNames | None:
    if later is None:
        return first
    classes = first or ClassNames()
    classes.merge(later)
    return classes
