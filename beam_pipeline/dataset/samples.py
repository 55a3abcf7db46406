"""Parses one of our records by its manifest: into values, pixels, and a sample to preview."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.features import IMAGE_CONTENTS, FeatureSpec
from beam_pipeline.core.geometry import Size, scaled_size
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.fields.capabilities import Drawable
from beam_pipeline.fields.registry import KINDS
from beam_pipeline.fields.sketch import Sketch
from beam_pipeline.fields.stored import Values
from beam_pipeline.images.arrays import Pixels
from beam_pipeline.images.bands import for_display
from beam_pipeline.images.decode_any import decode_upright, stored_bits
from beam_pipeline.records.example import parse_example


class Sample(NamedTuple):
    """A record's image, with what to draw on and beside it."""

    pixels: Pixels  # grey or RGB, of 8 or 16 bits
    sketch: Sketch
    is_mask: bool = False
    pairs: Sequence["Sample"] = ()


def read_sample(record: bytes, manifest: Manifest) -> Sample:
    """Decodes a record. Raises Rejected if it does not fit the manifest, or an image is bad."""
    try:
        values = stored_values(record, manifest)
        pixels = stored_pixels(values, manifest)
        sketch = Sketch(size=(pixels.shape[1], pixels.shape[0]))
        for kind in KINDS:
            if issubclass(kind, Drawable):
                kind.draw(values, manifest, sketch)
        pairs = [
            _sample_of(paired_pixels(values, manifest, name, sketch.size), Sketch([name]))
            for name in manifest.pairs
        ]
        return _sample_of(pixels, sketch)._replace(pairs=pairs)
    except (LookupError, TypeError, ValueError) as error:
        raise Rejected(
            f"its values do not fit the manifest's features or names ({error})"
        ) from None


def _sample_of(pixels: Pixels, sketch: Sketch) -> Sample:
    if (count := pixels.shape[2]) not in (1, 3):
        sketch.caption.append(f"{'bands 1-3' if count > 3 else 'band 1'} of {count}")
    return Sample(for_display(pixels), sketch)


def stored_values(record: bytes, manifest: Manifest) -> Values:
    """Returns a record's values by content, with image files left as bytes. Raises Rejected."""
    features = parse_example(record)
    if features is None:
        raise Rejected("it is not a tf.train.Example")
    if missing := manifest.features.keys() - features.keys():
        raise Rejected(f"it lacks the feature {min(missing)}")
    return {
        spec.content: _values(features[key][1], spec) for key, spec in manifest.features.items()
    }


def stored_pixels(values: Values, manifest: Manifest) -> Pixels:
    """Returns a record's main image as gray or RGB pixels, or as its bands. Raises Rejected."""
    spec = next(spec for spec in manifest.features.values() if spec.content in IMAGE_CONTENTS)
    height = values["height"][0] if "height" in values else spec.shape[0]
    width = values["width"][0] if "width" in values else spec.shape[1]
    pixels = _pixels(values[spec.content], spec, (height, width, spec.shape[2]))
    if spec.content == "float_image":
        pixels = to_pixels(pixels, pixels.shape)
    return pixels[..., ::-1] if manifest.color == "bgr" else pixels


def paired_pixels(values: Values, manifest: Manifest, name: str, image_size: Size) -> Pixels:
    """Returns one of a record's paired images, given its main one's size. Raises Rejected."""
    spec = next(spec for spec in manifest.features.values() if spec.pair_name == name)
    width, height = scaled_size(image_size, manifest.pairs[name])
    return _pixels(values[spec.content], spec, (height, width, spec.shape[2]))


def _values(stored: Sequence[Any], spec: FeatureSpec) -> Any:
    """Returns a feature's values as a flat sequence, with raw bytes unpacked."""
    if spec.encoding != "raw":
        return stored
    dtype = np.dtype(spec.dtype)
    return np.frombuffer(stored[0], dtype, len(stored[0]) // dtype.itemsize)


def _pixels(values: Any, spec: FeatureSpec, shape: tuple[Any, ...]) -> Pixels:
    """Decodes an image, and checks it against `shape`, in which None allows any size."""
    if spec.encoding == "image":
        pixels = decode_upright(values[0], None, stored_bits(values[0]))
        if pixels.dtype != spec.dtype:
            raise Rejected(f"its image is {pixels.dtype}, but should be {spec.dtype}")
        if any(
            size not in (None, actual) for size, actual in zip(shape, pixels.shape, strict=True)
        ):
            raise Rejected(f"its image is {list(pixels.shape)}, but should be {list(shape)}")
        return pixels
    if None in shape or len(values) != math.prod(shape):
        raise Rejected(f"its image has {len(values):,} values, but should be {list(shape)}")
    return np.asarray(values).reshape(shape)


def to_pixels(values: Any, shape: Sequence[int]) -> Pixels:
    """Returns flat values as an image. Floats and signed integers are scaled to 8 bits."""
    if values.dtype.kind != "u":
        low, high = min(0, values.min()), values.max()
        values = np.rint((values - low) * 255 / (max(1, high) - low)).astype(np.uint8)
    return values.reshape(shape)
