"""Parses other tools' records to tensors, including their feature lists and lists of images."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from beam_pipeline.core.messages import printable
from beam_pipeline.core.vocabulary import is_mask_feature
from beam_pipeline.dataset.foreign.inference import ForeignSpec
from beam_pipeline.reader.decoding import decode_any
from beam_pipeline.reader.parsing import STORED_TYPES, Tensors, check_batchable, parse_features
from beam_pipeline.reader.pixels import PixelOptions


@dataclass(frozen=True)
class ForeignParser:
    """Turns a dataset of serialized records into one of dicts of tensors, with decoded images."""

    features: Mapping[str, ForeignSpec]
    pixels: PixelOptions
    upright: bool  # whether to rotate images by their EXIF orientation

    def apply(
        self, records: Any, batch_size: int | None, drop_remainder: bool, at_once: int
    ) -> Any:
        """Returns the parsed dataset.

        Without a `batch_size`, records are still parsed `at_once`, which is faster for small ones.
        """
        if batch_size is None:
            parsed = records.batch(at_once).map(self._parse, tf.data.AUTOTUNE).unbatch()
            return parsed.map(self._decode_record, tf.data.AUTOTUNE)
        for key in self._image_keys():
            check_batchable(key, self.features[key], self.pixels)
        batches = records.batch(batch_size, drop_remainder)
        return batches.map(self._parse_and_decode_batch, tf.data.AUTOTUNE)

    def _image_keys(self) -> list[str]:
        return [key for key, spec in self.features.items() if spec.encoding == "image"]

    def _parse(self, serialized: Any) -> Tensors:
        """Parses a batch of records. Image files stay as bytes."""
        lists = {key: spec for key, spec in self.features.items() if spec.feature_list is not None}
        plain = {key: spec for key, spec in self.features.items() if key not in lists}
        tensors = parse_features(serialized, plain) if plain else {}
        if lists:
            tensors = tensors | _parse_feature_lists(serialized, lists)
        return tensors

    def _decode_record(self, tensors: Tensors) -> Tensors:
        decoded = dict(tensors)
        for key in self._image_keys():
            decode = self._decode_list if self._is_list(key) else self._decode_file
            decoded[key] = decode(key, tensors[key])
        return decoded

    def _parse_and_decode_batch(self, serialized: Any) -> Tensors:
        tensors = self._parse(serialized)
        for key in self._image_keys():
            decode = self._decode_batch_of_lists if self._is_list(key) else self._decode_and_stack
            tensors[key] = decode(key, tensors[key])
        return tensors

    def _is_list(self, key: str) -> bool:
        """Returns whether a record holds a list of images under `key`, and not just one."""
        return len(self.features[key].shape) != 3

    def _image_shape(self, key: str) -> list[int | None]:
        """Returns the shape of one image after resizing."""
        height, width, channels = self.features[key].shape[-3:]
        return [self.pixels.height or height, self.pixels.width or width, channels]

    def _decode_file(self, key: str, file: Any) -> Any:
        spec = self.features[key]
        image = tf.ensure_shape(decode_any(file, key, spec, self.upright), spec.shape[-3:])
        return self.pixels.resize(image, nearest=is_mask_feature(key))

    def _decode_and_stack(self, key: str, files: Any) -> Any:
        """Decodes files whose images are of one size."""
        signature = tf.TensorSpec(self._image_shape(key), self.features[key].dtype)
        return tf.map_fn(
            lambda file: self._decode_file(key, file), files, fn_output_signature=signature
        )

    def _decode_to_ragged(self, key: str, files: Any) -> Any:
        """Decodes files whose images differ in size."""
        spec = self.features[key]
        return tf.map_fn(
            lambda file: tf.RaggedTensor.from_tensor(self._decode_file(key, file)),
            files,
            fn_output_signature=tf.RaggedTensorSpec([None, None, spec.shape[-1]], spec.dtype, 1),
        )

    def _decode_list(self, key: str, files: Any) -> Any:
        """Decodes a list of files, which may be empty."""
        spec, shape = self.features[key], self._image_shape(key)
        if None not in shape:
            return self._decode_and_stack(key, files)
        # TensorFlow cannot stack no images without knowing their size.
        has_files = tf.size(files) > 0
        empty = tf.zeros([0, *(side or 0 for side in shape)], spec.dtype)
        if spec.uneven:
            no_rows = tf.zeros([0], tf.int64)
            ragged_empty = tf.RaggedTensor.from_nested_row_lengths(
                tf.reshape(empty, [0, shape[-1]]), [no_rows, no_rows]
            )
            return tf.cond(
                has_files, lambda: self._decode_to_ragged(key, files), lambda: ragged_empty
            )
        images = tf.cond(has_files, lambda: self._decode_and_stack(key, files), lambda: empty)
        return tf.ensure_shape(images, [files.shape[0], *shape])

    def _decode_batch_of_lists(self, key: str, files: Any) -> Any:
        """Decodes files of the shape [records, images], which is ragged if the lengths vary."""
        if isinstance(files, tf.RaggedTensor):
            return files.with_values(self._decode_list(key, files.values))
        images = self._decode_list(key, tf.reshape(files, [-1]))
        record_shape = [*files.shape[1:], *images.shape[1:]]
        images = tf.reshape(images, [-1, *record_shape])
        return tf.ensure_shape(images, [files.shape[0], *record_shape])


def _parse_feature_lists(serialized: Any, specs: Mapping[str, ForeignSpec]) -> Tensors:
    stored = {
        spec.feature_list: tf.io.RaggedFeature(STORED_TYPES[spec.kind]) for spec in specs.values()
    }
    _, parsed, _ = tf.io.parse_sequence_example(serialized, sequence_features=stored)
    return {
        key: _to_spec_shape(key, parsed[spec.feature_list], spec, serialized.shape[0])
        for key, spec in specs.items()
    }


def _to_spec_shape(key: str, records: Any, spec: ForeignSpec, batch_size: int | None) -> Any:
    """Returns a ragged [records, steps, values] in the spec's shape. Image files stay as bytes.

    The result is dense only if the spec fixes both the number of steps and the shape of a step.
    """
    num_steps = spec.shape[0]
    step_shape = () if spec.encoding == "image" else spec.shape[1:]
    is_step_fixed = None not in step_shape

    steps = records.values
    if is_step_fixed:
        # A step of raw bytes, or with an image file, is one stored value.
        length = math.prod(size or 0 for size in step_shape) if spec.encoding == "list" else 1
        fault = f"A step of {printable(key)} does not have {length} values"
        steps = _checked_values(steps, length, fault)
        if spec.encoding == "raw":
            steps = tf.io.decode_raw(steps, spec.dtype)
        steps = tf.reshape(steps, [records.values.nrows(), *step_shape])
    if spec.encoding == "list" and spec.dtype != "string":
        steps = tf.cast(steps, spec.dtype)
    records = records.with_values(steps)
    if num_steps is None:
        return records

    fault = f"The feature list {printable(key)} does not have {num_steps} steps in every record"
    steps = _checked_values(records, num_steps, fault)
    if not is_step_fixed:
        return records
    dense = tf.reshape(steps, [records.nrows(), num_steps, *step_shape])
    return tf.ensure_shape(dense, [batch_size, num_steps, *step_shape])


def _checked_values(rows: Any, length: int, fault: str) -> Any:
    """Returns the values of ragged rows, and asserts that each row has `length` of them.

    Without the check, a reshape could silently move values from one row to the next.
    """
    message = f"{fault}. Use the code that `img2tfrecord inspect` prints."
    check = tf.Assert(tf.reduce_all(rows.row_lengths() == length), [message])
    with tf.control_dependencies([check]):
        return tf.identity(rows.values)
