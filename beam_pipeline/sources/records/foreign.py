"""Reads another tool's records by the usual names of features, and learns their outline."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import listed, log, quoted, suggestion
from beam_pipeline.dataset.foreign.guessing import NAME_KEYS
from beam_pipeline.dataset.foreign.image_features import exif_turn, is_mask
from beam_pipeline.dataset.foreign.raw_pixels import raw_values
from beam_pipeline.fields.boxes import BOX_KEYS
from beam_pipeline.images.formats import format_of, image_format
from beam_pipeline.images.metadata import without_metadata
from beam_pipeline.records.example import Feature, parse_record
from beam_pipeline.sources.formats.table.columns import IMAGE_NAMES, LABEL_NAMES, fold
from beam_pipeline.sources.options import NONE, LabelOptions
from beam_pipeline.sources.records.class_names import ClassNames, ClassRenames
from beam_pipeline.sources.records.further import Further
from beam_pipeline.sources.records.lines import Line, Outline, Recovered
from beam_pipeline.sources.records.values import (
    FIELD,
    POINTS,
    SIDES,
    AsFile,
    add_geometry,
    as_png,
    plain,
    short,
)

Features = dict[str, Feature]

_CLASS = "image/class/label"
_TEXTS = ("image/class/synset", "image/class/text")
_MASK = "image/segmentation/class/encoded"
_TFDS_BOXES, _TFDS_CLASSES = "objects/bbox", "objects/label"
_NO_PICTURE = (
    "holds neither one image file nor bare pixels of its height and width; lists and serialized "
    "tensors are not read"
)
_FLAGS = ("is_crowd", "difficult", "truncated", "group_of")
# Each key's content, and the kind of list that it must be.
_USUAL = {
    **{key: (name, "float") for key, name in BOX_KEYS.items() if name in SIDES},
    "image/object/class/label": ("box_label", "int64"),
    "image/object/class/text": ("box_name", "bytes"),
    "image/object/area": (f"{FIELD}area", "float"),
    **{f"image/object/{name}": (FIELD + name, "int64") for name in _FLAGS},
    "image/object/mask": ("instance_masks", "bytes"),
    "image/object/keypoint/x": ("keypoint_x", "float"),
    "image/object/keypoint/y": ("keypoint_y", "float"),
    "image/object/keypoint/visibility": ("keypoint_visibility", "int64"),
    "image/object/keypoint/text": ("keypoint_text", "bytes"),
    "image/caption": ("captions", "bytes"),
    "caption": ("captions", "bytes"),
    "image/source_id": ("source_id", "bytes"),
    _MASK: ("mask", "bytes"),
    _TFDS_BOXES: ("corners", "float"),
    _TFDS_CLASSES: ("box_label", "int64"),
}


class MergeConflict(UsageError):
    """Says that a file was read by other features than the files before it would have chosen.

    That file's lines are wrong, so the files must be read again, in order, by one recovery.
    """


class ForeignRecords:
    def __init__(
        self, options: LabelOptions, listed_names: Callable[[str], Sequence[str]], keeps_all: bool
    ) -> None:
        """`listed_names` gives those of a key's classes, if a file beside the records has them."""
        self._options, self._listed_names = options, listed_names
        self._image, self._label = options.image_column, options.label_column
        self._further = Further(options.keep_columns, keeps_all, options.group_column)
        self._outline = Outline()
        self._classes: ClassNames | None = None
        self._box_classes: ClassNames | None = None
        self._box_fields: list[str] | None = None  # those that every box has
        self._raw, self._is_guessed = "", False
        self._keys = set[str]()
        self._rejected_before_choosing = False  # whether a record came before any with an image

    def recover(self, record: bytes, as_file: AsFile = as_png) -> Recovered:
        """Raises Rejected, or UsageError where an option must decide."""
        if (parsed := parse_record(record)) is None:
            raise Rejected("it is not a tf.train.Example")
        features = parsed.features
        self._keys |= features.keys()
        self._further.unused |= dict.fromkeys(parsed.feature_lists)
        picture = self._picture(features, as_file)
        line = Line(self._name(features))
        values = {}
        if self._options.label_type != NONE:
            for key in [key for key in _USUAL if key in features]:
                if features[key][0] in (_USUAL[key][1], None):
                    values[_USUAL[key][0]] = features.pop(key)[1]
            if self._options.mask_column in features:
                values["mask"] = features.pop(self._options.mask_column)[1]
            line.label = self._read_label(features)
        mask = next(iter(values.get("mask", ())), None) or None
        # TensorFlow ignores the orientation, so boxes and masks are of the pixels as stored.
        is_placed = mask or any(values.get(name) for name in (*SIDES, "corners"))
        if is_placed and image_format(picture) in ("jpeg", "png") and exif_turn(picture) != 1:
            picture = without_metadata(picture, format_of(picture))
        self._add_objects(line, values, picture)
        line.captions = list(map(plain, values.get("captions", ())))
        line.source_id = next(map(plain, values.get("source_id", ())), None)
        line.columns = self._further.read(features)
        self._outline.masks |= bool(mask)
        self._outline.captions |= bool(line.captions)
        return Recovered(line, picture, mask)

    def _picture(self, features: Features, as_file: AsFile) -> bytes:
        if self._image is None:
            self._image = self._find_picture(features)
        kind, values = features.get(self._image, (None, ()))
        if kind == "bytes" and len(values) == 1 and image_format(values[0]):
            return bytes(features.pop(self._image)[1][0])
        if (raw := raw_values(features, self._image)) is None:
            raise Rejected(f"its feature {quoted(self._image)} {_NO_PICTURE}")
        del features[self._image]
        pixels = _as_pixels(raw.values, kind != "int64")
        self._raw = self._raw or "×".join(map(str, pixels.shape))
        self._is_guessed |= raw.is_guessed
        return as_file(pixels)

    def _find_picture(self, features: Features) -> str:
        found = [
            key
            for key, (kind, values) in sorted(features.items())
            if kind == "bytes" and len(values) == 1 and image_format(values[0])
            if key != self._options.mask_column and not is_mask(key)
        ]
        usual = [key for key in found if key == "image/encoded" or fold(key) in IMAGE_NAMES]
        if len(found := usual or found) > 1:
            raise UsageError(
                f"The records have pictures in {listed(found)}. Choose with --image-column."
            )
        if not found and (raw := raw_values(features)) is None:
            self._rejected_before_choosing = True
            raise Rejected(f"each of its features ({listed(sorted(features))}) {_NO_PICTURE}")
        return found[0] if found else raw.key  # type: ignore[union-attr]

    def _name(self, features: Features) -> str:
        key = next((key for key in NAME_KEYS if features.get(key, "?")[0] == "bytes"), None)
        return next(map(plain, features.pop(key)[1]), "") if key else ""

    def _read_label(self, features: Features) -> Any:
        if self._label is None:
            named = [key for key in sorted(features) if fold(key) in LABEL_NAMES]
            named = [key for key in (_CLASS, *_TEXTS) if key in features][:1] or named
            if len(named) > 1:
                raise UsageError(
                    f"The records have labels in {listed(named)}. Choose with --label-column."
                )
            self._label = next(iter(named), None)
        kind, values = features.pop(self._label or "", (None, ()))
        if not values:
            return None
        is_class = kind != "float" and len(values) == 1
        asked: Any = self._options.label_type or ("class" if is_class else None)
        if asked == "class" and is_class:
            self._outline.label_type = asked
            return self._class(values[0], features)
        if asked in ("attributes", "number") and kind != "bytes":
            names = self._outline.names or [str(n) for n in range(1, len(values) + 1)]
            self._outline.label_type, self._outline.names = asked, names
            return [short(value) if kind == "float" else value for value in values]
        raise UsageError(
            f"The feature {quoted(self._label)} holds {len(values):,} of {kind}, not one class. "
            "Give --label-type attributes or number, or else none with --keep-columns."
        )

    def _class(self, value: int | bytes, features: Features) -> str | None:
        if isinstance(value, bytes):
            if not (text := plain(value)).isprintable() or "\ufffd" in text:
                raise UsageError(
                    f"The feature {quoted(self._label)} holds raw bytes, not a class. Name another "
                    "with --label-column, or give --label-type none."
                )
            return str(text) or None
        if self._classes is None:
            self._classes = ClassNames(self._listed_names(str(self._label)))
        keys = [
            key for key in _TEXTS if self._label == _CLASS and features.get(key, "?")[0] == "bytes"
        ]
        name = next(map(plain, features.pop(keys[0])[1]), None) if keys else None
        return None if value == -1 else self._classes.name(value, name)

    def _add_objects(self, line: Line, values: dict[Any, Any], picture: bytes) -> None:
        if (corners := values.pop("corners", None)) is not None:
            values |= {side: corners[at::4] for side, at in zip(SIDES, (1, 0, 3, 2), strict=True)}
        if not (count := len(values.get(SIDES[0], ()))):
            return
        if max(max(values.get(side) or [0]) for side in SIDES) > 2:
            raise Rejected("its boxes are not fractions of the picture")
        if self._box_classes is None:
            self._box_classes = ClassNames(self._listed_names(_TFDS_CLASSES))
        numbers = values.get("box_label") or [None] * count
        texts = list(map(plain, values.get("box_name", ())))
        texts = texts or ["object" if numbers[0] is None else None] * count
        if len(texts) != count or len(numbers) != count:
            raise Rejected("its boxes and their classes differ in number")
        if not values.get(POINTS[2]):
            values[POINTS[2]] = [2] * len(values.get(POINTS[0], ()))
        add_geometry(line, values, list(map(self._box_classes.name, numbers, texts)), picture)
        whole = [name for name, each in line.box_fields.items() if len(each) == count]
        self._narrow_box_fields(line.box_fields, whole)
        self._outline.boxes = True
        self._outline.instance_masks |= bool(line.instance_masks)
        if line.keypoints and not self._outline.keypoints:
            size = len(line.keypoints[0]) // 3
            names = list(map(plain, values.get("keypoint_text", ())[:size]))
            self._outline.keypoints = names if len(set(names)) == size else [*map(str, range(size))]

    def merge(self, other: "ForeignRecords") -> None:
        """Adds what `other` learned, as if this recovery had gone on to read the same records.

        Raises MergeConflict, or the UsageError that reading those records would have raised.
        """
        self._merge_choices(other)
        self._keys |= other._keys
        self._raw = self._raw or other._raw
        self._is_guessed |= other._is_guessed
        self._classes = _merged_classes(self._classes, other._classes)
        self._box_classes = _merged_classes(self._box_classes, other._box_classes)
        self._further.merge(other._further)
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
            ("--image-column", self._image, other._image),
            ("--label-column", self._label, other._label),
        )
        for option, key, other_key in choices:
            if key is not None and other_key not in (None, key):
                raise MergeConflict(
                    f"Some files have the feature {quoted(key)} where others have "
                    f"{quoted(other_key)}. Choose with {option}."
                )
        if self._image is not None and other._rejected_before_choosing:
            raise MergeConflict(
                f"A file starts with a record that has no image in {quoted(self._image)}. "
                "Name the feature with --image-column."
            )
        if self._image is None:
            self._image = other._image
        if self._label is None:
            self._label = other._label

    def renames_from(self, other: "ForeignRecords") -> ClassRenames:
        """Returns the corrections for the lines of `other`, which has been merged into this."""
        renames = ClassRenames({}, {})
        if self._classes and other._classes:
            renames.labels.update(self._classes.renames_from(other._classes))
        if self._box_classes and other._box_classes:
            renames.box_labels.update(self._box_classes.renames_from(other._box_classes))
        return renames

    def _narrow_box_fields(self, present: Iterable[str], complete: list[str]) -> None:
        """Keeps the fields that every box so far has, and notes the others as unused.

        `present` are the fields that any of some further boxes has, `complete` those that all have.
        """
        known = complete if self._box_fields is None else self._box_fields
        self._box_fields = [name for name in known if name in complete]
        partial = {*present, *known} - {*self._box_fields}
        self._further.unused |= {f"image/object/{name}": None for name in sorted(partial)}

    def outline(self) -> Outline:
        """Once every record is read."""
        self._check_named()
        outline, classes, box_classes = self._outline, self._classes, self._box_classes
        is_from_one = self._label == _CLASS and not (classes and classes.has_zero)
        if classes:
            outline.names = classes.by_number(is_from_one)
        if classes and is_from_one and not (outline.boxes or outline.masks):
            outline.layout = "imagenet"
        if box_classes:
            outline.box_names = box_classes.by_number(not box_classes.has_zero)
        outline.box_fields, outline.columns = self._box_fields or [], self._further.types()
        return outline

    def _check_named(self) -> None:
        options = self._options
        named: Mapping[str, Sequence[str | None]] = {
            "--image-column": [options.image_column],
            "--label-column": [options.label_column],
            "--mask-column": [options.mask_column],
            "--keep-columns": list(self._further.asked),
        }
        for option, keys in named.items():
            for key in (key for key in keys if key and key not in self._keys):
                raise UsageError(
                    f"{option}: the records have no feature {quoted(key)}."
                    + (
                        suggestion(key, self._keys)
                        or f" They have {listed(sorted(self._keys), 50)}."
                    )
                )

    def reading(self) -> list[str]:
        if self._is_guessed:
            log.warning(
                f"No feature gives the height and width of the raw pixels, so they are taken for "
                f"squares, such as {self._raw}. Check that with `img2tfrecord preview`."
            )
        raw = f", as raw pixels such as {self._raw}, in grey or RGB" * bool(self._raw)
        labels = f"; labels from {self._label}" * bool(self._outline.label_type)
        lines = [listed([f"Features: images from {self._image}{raw}{labels}."])]
        if self._box_classes and self._box_classes.has_zero:
            lines.append("A box has the class 0, the background's, so each class is raised by 1.")
        return lines + self._further.reading()


def _merged_classes(first: ClassNames | None, later: ClassNames | None) -> ClassNames | None:
    if later is None:
        return first
    classes = first or ClassNames()
    classes.merge(later)
    return classes


def _as_pixels(values: Any, are_floats: bool) -> Any:
    if values.dtype.kind == "u":
        return values
    values = values * 255 if are_floats and values.max() <= 1 else values
    if not 0 <= values.min() <= values.max() <= 255:
        raise Rejected("its raw pixels are neither from 0 to 1 nor from 0 to 255")
    return np.rint(values).astype(np.uint8)
