"""Parses serialized Examples into tensors, a whole batch at a time."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.messages import quoted
from beam_pipeline.reader.pixels import PixelOptions

Tensors = dict[str, Any]

STORED_TYPES = {"bytes": tf.string, "float": tf.float32, "int64": tf.int64}


def check_batchable(key: str, spec: FeatureSpec, pixels: PixelOptions) -> None:
    """Raises UsageError if a feature's images differ in size and are not resized."""
    if None in spec.shape[-3:] and pixels.height is None:
        raise UsageError(
            f"The images in {quoted(key)} differ in size, so they cannot be batched as "
            "they are. Pass height= and width=, or leave batch_size out."
        )


def parse_features(serialized: Any, features: Mapping[str, FeatureSpec]) -> Tensors:
    """Returns a batch's features. Image files, and raw images of mixed sizes, stay as bytes."""
    stored = {key: _stored_as(spec) for key, spec in features.items()}
    tensors = tf.io.parse_example(serialized, stored)
    for key, spec in features.items():
        if spec.encoding == "raw" and spec.size is not None:
            values = tf.io.decode_raw(tensors[key], spec.dtype)
            values = tf.reshape(values, [tf.shape(serialized)[0], *spec.shape])
            tensors[key] = tf.ensure_shape(values, [serialized.shape[0], *spec.shape])
        elif spec.encoding == "list" and spec.dtype not in ("string", "float32", "int64"):
            tensors[key] = tf.cast(tensors[key], spec.dtype)
    return tensors


def _stored_as(spec: FeatureSpec) -> Any:
    """Returns a feature's description for `tf.io.parse_example`."""
    kind = STORED_TYPES[spec.kind]
    shape = {"list": spec.shape, "image": spec.shape[:-3], "raw": ()}[spec.encoding]
    return tf.io.RaggedFeature(kind) if None in shape else tf.io.FixedLenFeature(shape, kind)
