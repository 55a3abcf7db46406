"""One record as an image with its caption, boxes and landmarks."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.features import IMAGE_CONTENTS, FeatureSpec
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.fields.capabilities import Drawable
from beam_pipeline.fields.registry import KINDS
from beam_pipeline.fields.sketch import Sketch
from beam_pipeline.fields.stored import Values
from beam_pipeline.images.arrays import Pixels
from beam_pipeline.images.decode_any import decode_upright, stored_bits
from beam_pipeline.records.example import parse_example


class Sample(NamedTuple):
    pixels: Pixels  # grey or RGB, of 8 or 16 bits
    sketch: Sketch
    is_mask: bool = False


def read_sample(record: bytes, manifest: Manifest) -> Sample:
    """Raises Rejected if the record does not fit the manifest, or its image does not decode."""
    try:
        values = stored_values(record, manifest)
        pixels = stored_pixels(values, manifest)
        sketch = Sketch(size=(pixels.shape[1], pixels.shape[0]))
        for kind in KINDS:
            if issubclass(kind, Drawable):
                kind.draw(values, manifest, sketch)
        return Sample(pixels, sketch)
    except (LookupError, TypeError, ValueError) as error:
        raise Rejected(
            f"its values do not fit the manifest's features or names ({error})"
        ) from None


def stored_values(record: bytes, manifest: Manifest) -> Values:
    features = parse_example(record)
    if features is None:
        raise Rejected("it is not a tf.train.Example")
    if missing := manifest.features.keys() - features.keys():
        raise Rejected(f"it lacks the feature {min(missing)}")
    return {
        spec.content: _values(features[key][1], spec) for key, spec in manifest.features.items()
    }


def stored_pixels(values: Values, manifest: Manifest) -> Pixels:
    """Grey or RGB."""
    spec = next(spec for spec in manifest.features.values() if spec.content in IMAGE_CONTENTS)
    sizes = zip(("height", "width"), spec.shape, strict=False)
    shape = (*(values[name][0] if name in values else size for name, size in sizes), spec.shape[2])
    pixels = _pixels(values[spec.content], spec, shape)
    return pixels[..., ::-1] if manifest.color == "bgr" else pixels


def _values(stored: Sequence[Any], spec: FeatureSpec) -> Any:
    if spec.encoding != "raw":
        return stored
    dtype = np.dtype(spec.dtype)
    return np.frombuffer(stored[0], dtype, len(stored[0]) // dtype.itemsize)


def _pixels(values: Any, spec: FeatureSpec, shape: tuple[Any, ...]) -> Pixels:
    if spec.encoding == "image":
        pixels = decode_upright(values[0], None, stored_bits(values[0]))
        if pixels.dtype != spec.dtype:
            raise Rejected(f"its image is {pixels.dtype}, but should be {spec.dtype}")
        if any(size not in (None, found) for size, found in zip(shape, pixels.shape, strict=True)):
            raise Rejected(f"its image is {list(pixels.shape)}, but should be {list(shape)}")
        return pixels
    if None in shape or len(values) != math.prod(shape):
        raise Rejected(f"its image has {len(values):,} values, but should be {list(shape)}")
    return to_pixels(np.asarray(values), shape)


def to_pixels(values: Any, shape: Sequence[int]) -> Pixels:
    if values.dtype.kind != "u":
        low, high = min(0, values.min()), values.max()
        values = np.rint((values - low) * 255 / (max(1, high) - low)).astype(np.uint8)
    return values.reshape(shape)
