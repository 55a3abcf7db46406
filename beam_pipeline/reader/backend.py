"""TensorFlow's side of `Finishing`. A list is a ragged tensor in a batch, and else a dense one."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from beam_pipeline.reader.viewing import ARRAYS


class TensorBackend:
    """Finishes one element of tensors, or a batch."""

    arrays = ARRAYS

    def sides(self, image: Any) -> tuple[Any, Any]:
        shape = tf.cast(tf.shape(image), tf.float32)
        return shape[-3], shape[-2]

    def on_values(self, function: Callable[[Any], Any], value: Any) -> Any:
        if isinstance(value, tf.RaggedTensor):
            return value.with_values(function(value.values))
        return function(value)

    def padded(self, value: Any, padding: Any) -> Any:
        return value.to_tensor(padding) if isinstance(value, tf.RaggedTensor) else value

    def in_length(self, value: Any, length: int, padding: Any, warn: Callable[..., Any]) -> Any:
        is_batch = isinstance(value, tf.RaggedTensor)
        lists = value if is_batch else tf.RaggedTensor.from_tensor(value[None])
        longest = tf.reduce_max(lists.row_lengths())
        warned = tf.cond(
            longest > length,
            lambda: tf.numpy_function(warn, [longest], tf.bool),
            lambda: tf.constant(False),
        )
        shape = [lists.shape[0], length, *lists.shape[2:]]
        with tf.control_dependencies([warned]):
            static = tf.ensure_shape(lists.to_tensor(padding, shape=shape), shape)
        return static if is_batch else static[0]

    def channels_first(self, image: Any) -> Any:
        return tf.transpose(image, [2, 0, 1] if len(image.shape) == 3 else [0, 3, 1, 2])

    def for_torch(self, value: Any) -> Any:
        return value
