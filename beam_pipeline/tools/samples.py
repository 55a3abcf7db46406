"""One record as a picture with its caption, boxes and landmarks."""

import base64
import binascii
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.layouts import BOX_FEATURES, IMAGE_CONTENTS
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.images.arrays import Pixels
from beam_pipeline.images.formats import image_format
from beam_pipeline.images.pillow import decode_upright
from beam_pipeline.records.example import parse_example

Features = dict[str, tuple[str | None, Sequence[Any]]]


@dataclass(frozen=True)
class Sample:
    """Coordinates are fractions of the picture."""

    pixels: Pixels | None  # grey or RGB; None if the record shows no picture
    caption: list[str]
    boxes: list[tuple[float, float, float, float, str]] = field(default_factory=list)
    landmarks: Sequence[float] = ()


def read_sample(record: bytes, manifest: Manifest | None) -> Sample:
    """Raises Rejected if the record does not fit the manifest, or its image does not decode."""
    features = parse_example(record)
    if manifest is None:
        return _guess(features or {})
    if features is None:
        raise Rejected("it is not a tf.train.Example")
    if missing := manifest.features.keys() - features.keys():
        raise Rejected(f"it lacks the feature {min(missing)}")
    values = {
        spec.content: _values(features[key][1], spec) for key, spec in manifest.features.items()
    }
    spec = next(spec for spec in manifest.features.values() if spec.content in IMAGE_CONTENTS)
    sizes = zip(("height", "width"), spec.shape, strict=False)
    shape = (*(values[name][0] if name in values else size for name, size in sizes), spec.shape[2])
    pixels = _pixels(values[spec.content], spec, shape)
    names = [manifest.box_classes[label] for label in values.get("box_label", ())]
    boxes, landmarks = _boxes(values, names), values.get("landmarks", ())
    if any(roi := values.get("mtcnn_roi", ())):
        boxes = [(roi[0], roi[1], 1 + roi[2], 1 + roi[3], "")]
    if any(values.get("mtcnn_landmarks", ())):
        landmarks = values["mtcnn_landmarks"]
    pixels = pixels[..., ::-1] if manifest.color == "bgr" else pixels
    return Sample(pixels, _caption(values, manifest), boxes, landmarks)


def _values(stored: Sequence[Any], spec: FeatureSpec) -> Any:
    if spec.encoding != "raw":
        return stored
    dtype = np.dtype(spec.dtype)
    return np.frombuffer(stored[0], dtype, len(stored[0]) // dtype.itemsize)


def _pixels(values: Any, spec: FeatureSpec, shape: tuple[Any, ...]) -> Pixels:
    if spec.encoding == "image":
        pixels = decode_upright(values[0])
        if any(size not in (None, found) for size, found in zip(shape, pixels.shape, strict=True)):
            raise Rejected(f"its image is {list(pixels.shape)}, but should be {list(shape)}")
        return pixels
    if None in shape or len(values) != math.prod(shape):
        raise Rejected(f"its image has {len(values):,} values, but should be {list(shape)}")
    return _to_pixels(np.asarray(values), shape)


def _to_pixels(values: Any, shape: Sequence[int]) -> Pixels:
    if values.dtype != np.uint8:
        low, high = min(0, values.min()), values.max()
        values = np.rint((values - low) * 255 / (max(1, high) - low))
    return values.astype(np.uint8).reshape(shape)


def _caption(values: dict[str | None, Any], manifest: Manifest) -> list[str]:
    if "mtcnn_label" in values:
        return [manifest.classes[values["mtcnn_label"][0]]]
    label = values["one_hot"][1::2] if "one_hot" in values else values.get("label")
    if label is None:
        return [_text(name).rpartition("/")[2] for name in values.get("filename", ())]
    if manifest.label_type == "class":
        return [manifest.classes[label[0]]]
    pairs = zip(manifest.attributes, label, strict=True)
    if manifest.label_type == "attributes":
        return [name for name, value in pairs if value] or ["(none)"]
    return [f"{name} {value:g}" for name, value in pairs]


def _boxes(values: Any, names: Sequence[str]) -> list[tuple[float, float, float, float, str]]:
    sides = [values.get(f"box_{side}", ()) for side in ("xmin", "ymin", "xmax", "ymax")]
    return list(zip(*sides, [*names, *[""] * len(sides[0])], strict=False))


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else f"{value:g}"


def _guess(features: Features) -> Sample:
    """Another tool's record, read by the usual names of features."""
    values = {feature.content: features.get(feature.key, ("", ()))[1] for feature in BOX_FEATURES}
    boxes = _boxes(values, [_text(name) for name in values["box_name"] or values["box_label"]])
    caption = [
        f"{key.rpartition('/')[2]} {' '.join(map(_text, found[:4]))}"
        for key, (_, found) in sorted(features.items())
        if ("label" in key or "class" in key) and "object" not in key
        if all(_text(value).isprintable() for value in found[:4])
    ]
    return Sample(_guess_pixels(features), caption, boxes)


def _guess_pixels(features: Features) -> Pixels | None:
    candidates: list[Any] = []
    for _, (kind, found) in sorted(features.items()):
        if kind == "bytes" and len(found) == 1 and image_format(found[0]):
            return decode_upright(found[0])
        if kind == "bytes" and len(found) == 1:
            candidates.append(np.frombuffer(_unwrapped(found[0]), np.uint8))
        elif kind in ("float", "int64") and len(found) >= 64:
            candidates.append(np.asarray(found, np.float32))
    if not candidates:
        return None
    values = max(candidates, key=len)
    height, width = (
        next(
            (
                v[0]
                for k, (kind, v) in features.items()
                if k.endswith(end) and kind == "int64" and v
            ),
            0,
        )
        for end in ("height", "width")
    )
    for channels in (3, 1, 4):
        side = math.isqrt(len(values) // channels) if len(values) >= 64 else 0
        shape = (height or side, width or side, channels)
        if 0 < math.prod(shape) == len(values):
            return _to_pixels(values, shape)[..., :3]
    return None


def _unwrapped(data: bytes) -> bytes:
    """Some tools store raw pixels as base64."""
    try:
        wrapped = len(data) > 64 and len(set(data[:4096])) > 1
        return base64.b64decode(data, b"-_", validate=True) if wrapped else data
    except binascii.Error:
        return data
