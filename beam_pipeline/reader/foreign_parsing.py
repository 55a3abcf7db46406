"""What only other tools' records have: feature lists, lists of images, and any image file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from beam_pipeline.core.messages import printable
from beam_pipeline.dataset.foreign.image_features import is_mask
from beam_pipeline.dataset.foreign.inference import ForeignSpec
from beam_pipeline.reader.decoding import decode_any
from beam_pipeline.reader.parsing import STORED_TYPES, Tensors, check_batchable, parse_features
from beam_pipeline.reader.pixels import PixelOptions


@dataclass(frozen=True)
class ForeignParser:
    features: Mapping[str, ForeignSpec]
    images: tuple[str, ...]  # the keys of the features that are images
    pixels: PixelOptions
    upright: bool | None = None

    def apply(
        self,
        records: Any,
        batch_size: int | None,
        drop_remainder: bool,
        at_once: int,
    ) -> Any:
        """Single records are still parsed `at_once`, which is faster for small ones."""
        parallel = {"num_parallel_calls": tf.data.AUTOTUNE}
        if batch_size is None:
            parsed = records.batch(at_once).map(self._parse, **parallel).unbatch()
            return parsed.map(lambda one: self._pictures(one, False), **parallel)
        for key in self.images:
            check_batchable(key, self.features[key], self.pixels)
        batches = records.batch(batch_size, drop_remainder)
        return batches.map(lambda all: self._pictures(self._parse(all), True), **parallel)

    def _parse(self, serialized: Any) -> Tensors:
        lists = {key: spec for key, spec in self.features.items() if spec.feature_list is not None}
        plain = {key: spec for key, spec in self.features.items() if key not in lists}
        tensors = parse_features(serialized, plain) if plain else {}
        return tensors | (_parse_feature_lists(serialized, lists) if lists else {})

    def _pictures(self, tensors: Tensors, batched: bool) -> Tensors:
        return tensors | {key: self._image(key, tensors[key], batched) for key in self.images}

    def _final_shape(self, key: str) -> list[int | None]:
        height, width, channels = self.features[key].shape[-3:]
        return [self.pixels.height or height, self.pixels.width or width, channels]

    def _each(self, key: str, stored: Any) -> Any:
        signature = tf.TensorSpec(self._final_shape(key), self.features[key].dtype)
        return tf.map_fn(lambda one: self._one(key, one), stored, fn_output_signature=signature)

    def _one(self, key: str, stored: Any) -> Any:
        spec = self.features[key]
        image = tf.ensure_shape(decode_any(stored, key, spec, bool(self.upright)), spec.shape[-3:])
        return self.pixels.resize(image, nearest=is_mask(key))

    def _image(self, key: str, stored: Any, batched: bool) -> Any:
        if len(self.features[key].shape) == 3:
            return self._each(key, stored) if batched else self._one(key, stored)
        if not batched:
            return self._list(key, stored)
        if isinstance(stored, tf.RaggedTensor):
            return stored.with_values(self._list(key, stored.values))
        pictures = self._list(key, tf.reshape(stored, [-1]))
        shape = [*stored.shape[1:], *pictures.shape[1:]]
        return tf.ensure_shape(tf.reshape(pictures, [-1, *shape]), [stored.shape[0], *shape])

    def _list(self, key: str, files: Any) -> Any:
        spec, shape = self.features[key], self._final_shape(key)
        if None not in shape:
            return self._each(key, files)
        # TensorFlow cannot stack no images without knowing their size.
        none = tf.zeros([0, *(side or 0 for side in shape)], spec.dtype)
        if spec.uneven:
            ragged_none = tf.RaggedTensor.from_nested_row_lengths(
                tf.reshape(none, [0, shape[2]]), [tf.zeros([0], tf.int64)] * 2
            )
            return tf.cond(
                tf.size(files) > 0, lambda: self._ragged(key, files), lambda: ragged_none
            )
        pictures = tf.cond(tf.size(files) > 0, lambda: self._each(key, files), lambda: none)
        return tf.ensure_shape(pictures, [files.shape[0], *shape])

    def _ragged(self, key: str, files: Any) -> Any:
        spec = self.features[key]
        return tf.map_fn(
            lambda file: tf.RaggedTensor.from_tensor(self._one(key, file)),
            files,
            fn_output_signature=tf.RaggedTensorSpec([None, None, spec.shape[-1]], spec.dtype, 1),
        )


def _parse_feature_lists(serialized: Any, specs: Mapping[str, ForeignSpec]) -> Tensors:
    stored = {s.feature_list: tf.io.RaggedFeature(STORED_TYPES[s.kind]) for s in specs.values()}
    _, parsed, _ = tf.io.parse_sequence_example(serialized, sequence_features=stored)
    return {
        key: _shaped(key, parsed[spec.feature_list], spec, serialized.shape[0])
        for key, spec in specs.items()
    }


def _shaped(key: str, records: Any, spec: ForeignSpec, batch_size: int | None) -> Any:
    """From ragged [records, steps, values] to the spec's shape. Image files stay as bytes."""
    steps, (count, *shape) = records.values, spec.shape[: 1 if spec.encoding == "image" else None]
    if None not in shape:
        width = math.prod(n or 0 for n in shape) if spec.encoding == "list" else 1
        steps = _values(steps, width, f"A step of {printable(key)} does not have {width} values")
        if spec.encoding == "raw":
            steps = tf.io.decode_raw(steps, spec.dtype)
        steps = tf.reshape(steps, [records.values.nrows(), *shape])
    if spec.encoding == "list" and spec.dtype != "string":
        steps = tf.cast(steps, spec.dtype)
    records = records.with_values(steps)
    if count is None:
        return records
    steps = _values(
        records,
        count,
        f"The feature list {printable(key)} does not have {count} steps in every record",
    )
    if None in shape:
        return records
    dense = tf.reshape(steps, [records.nrows(), count, *shape])
    return tf.ensure_shape(dense, [batch_size, count, *shape])


def _values(rows: Any, length: int, fault: str) -> Any:
    """The values of ragged rows that must have one length, lest a reshape move them across rows."""
    message = f"{fault}. Use the code that `img2tfrecord inspect` prints."
    check = tf.Assert(tf.reduce_all(rows.row_lengths() == length), [message])
    with tf.control_dependencies([check]):
        return tf.identity(rows.values)
