"""One record as a picture with its caption, boxes and landmarks."""

import base64
import binascii
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.features import IMAGE_CONTENTS, FeatureSpec
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.fields.base import Sketch
from beam_pipeline.fields.registry import KINDS
from beam_pipeline.fields.values import shown_text
from beam_pipeline.images.arrays import Pixels
from beam_pipeline.images.formats import image_format
from beam_pipeline.images.pillow import decode_upright
from beam_pipeline.records.example import parse_example

Features = dict[str, tuple[str | None, Sequence[Any]]]


class Sample(NamedTuple):
    pixels: Pixels | None  # grey or RGB; None if the record shows no picture
    sketch: Sketch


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
    sketch = Sketch()
    for kind in KINDS:
        kind.draw(values, manifest, sketch)
    return Sample(pixels[..., ::-1] if manifest.color == "bgr" else pixels, sketch)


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


def _guess(features: Features) -> Sample:
    """Another tool's record, read by the usual names of features."""
    caption = [
        f"{key.rpartition('/')[2]} {' '.join(map(shown_text, found[:4]))}"
        for key, (_, found) in sorted(features.items())
        if ("label" in key or "class" in key) and "object" not in key
        if all(shown_text(value).isprintable() for value in found[:4])
    ]
    sketch, by_key = Sketch(caption), {key: found for key, (_, found) in features.items()}
    for kind in KINDS:
        kind.draw_foreign(by_key, sketch)
    return Sample(_guess_pixels(features), sketch)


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
