"""Serialized Examples to tensors, a whole batch at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.messages import quoted
from beam_pipeline.reader.pixels import PixelOptions, decode_image

Tensors = dict[str, Any]

_STORED_TYPES = {"bytes": tf.string, "float": tf.float32, "int64": tf.int64}
_PARSED_AT_ONCE = 32  # where the caller wants single records


@dataclass(frozen=True)
class Parser:
    features: dict[str, FeatureSpec]
    images: tuple[str, ...]  # the keys of the features that are pictures
    pixels: PixelOptions
    size_keys: tuple[str, ...] = ()  # of the height and width, for raw images of mixed sizes

    def apply(
        self,
        records: Any,
        batch_size: int | None,
        drop_remainder: bool,
        finish: Callable[[Tensors], Any],
    ) -> Any:
        """`finish` gets the features of each batch, or of each record if there are no batches."""
        parallel = {"num_parallel_calls": tf.data.AUTOTUNE}
        if batch_size is None:
            parsed = records.batch(_PARSED_AT_ONCE).map(self._parse, **parallel).unbatch()
            return parsed.map(lambda one: finish(self._pictures(one, False)), **parallel)
        for key in self.images:
            if None in self.features[key].shape and self.pixels.height is None:
                raise UsageError(
                    f"The pictures in {quoted(key)} differ in size, so they cannot be batched as "
                    "they are. Pass height= and width=, or leave batch_size out."
                )
        batches = records.batch(batch_size, drop_remainder)
        return batches.map(lambda all: finish(self._pictures(self._parse(all), True)), **parallel)

    def _parse(self, serialized: Any) -> Tensors:
        stored = {key: _stored_as(spec) for key, spec in self.features.items()}
        tensors = tf.io.parse_example(serialized, stored)
        for key, spec in self.features.items():
            if spec.encoding == "raw" and spec.size is not None:
                values = tf.io.decode_raw(tensors[key], spec.dtype)
                values = tf.reshape(values, [tf.shape(serialized)[0], *spec.shape])
                tensors[key] = tf.ensure_shape(values, [serialized.shape[0], *spec.shape])
            elif spec.encoding == "list" and spec.dtype not in ("string", "float32", "int64"):
                tensors[key] = tf.cast(tensors[key], spec.dtype)
        return tensors

    def _pictures(self, tensors: Tensors, batched: bool) -> Tensors:
        tensors = dict(tensors)
        sizes = [tensors[key] for key in self.size_keys]
        for key in self.images:
            spec, stored = self.features[key], tensors[key]
            if spec.encoding != "image" and spec.size is not None:
                image = self.pixels.resize(stored)
            elif not batched:
                image = self._picture(spec, stored, *sizes)
            else:
                size = (
                    (self.pixels.height, self.pixels.width)
                    if self.pixels.height
                    else spec.shape[:2]
                )
                image = tf.map_fn(
                    lambda one, spec=spec: self._picture(spec, *one),
                    (stored, *sizes),
                    fn_output_signature=tf.TensorSpec([*size, spec.shape[2]], spec.dtype),
                )
            tensors[key] = self.pixels.cast(image)
        return tensors

    def _picture(self, spec: FeatureSpec, stored: Any, *size: Any) -> Any:
        if spec.encoding == "image":
            image = decode_image(stored, spec.shape[2] or 3)
        else:
            values = tf.io.decode_raw(stored, spec.dtype) if spec.encoding == "raw" else stored
            image = tf.reshape(values, [*size, tf.constant(spec.shape[2], tf.int64)])
        return self.pixels.resize(tf.ensure_shape(image, spec.shape))


def _stored_as(spec: FeatureSpec) -> Any:
    kind = _STORED_TYPES[spec.kind]
    if spec.encoding != "list":
        return tf.io.FixedLenFeature([], kind)
    return (
        tf.io.RaggedFeature(kind) if spec.size is None else tf.io.FixedLenFeature(spec.shape, kind)
    )
