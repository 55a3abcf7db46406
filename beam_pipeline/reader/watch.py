"""Notices that a dataset is replaced while it is read, since each epoch opens shards by name."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import tensorflow as tf

from beam_pipeline.core.errors import Error
from beam_pipeline.dataset.folder import Version

T = TypeVar("T")


@dataclass(frozen=True)
class Watch(Version):
    """Checks a dataset's manifest whenever a tf.data pipeline opens one of its shards."""

    def checked(self, index: Any) -> Any:
        """Returns a local shard's `index`, once the manifest has been seen to be unchanged.

        It uses TensorFlow's own operations, so that the dataset stays portable.
        """
        path = tf.gather([self.path], tf.minimum(index, 0))  # a constant path would be read once
        # If the manifest is missing, the error shows this name.
        text = tf.io.read_file(path, name="the_dataset_is_being_replaced_or_was_removed")
        with tf.control_dependencies([tf.Assert(text == self.text, [self.message])]):
            return tf.identity(index)

    def confirmed(self, chunks: Any, index: Any) -> Any:
        """Returns a local shard's chunks, with a second check: it may change as it is opened."""
        check = tf.data.Dataset.from_tensors(index).map(self.checked)
        passed = check.flat_map(lambda _: tf.data.Dataset.from_tensors(True).repeat())
        return tf.data.Dataset.zip(chunks, passed).map(lambda chunk, _: chunk)

    def guarded(self, chunks: Iterator[T]) -> Iterator[T]:
        """Yields a remote shard's chunks. The manifest is checked while the first is fetched."""
        try:
            with ThreadPoolExecutor(1) as pool:
                checking = pool.submit(self.check)
                first = list(islice(chunks, 1))
                checking.result()
            yield from first
            yield from chunks
        except (Error, OSError):
            self.check()  # a shard that is replaced midway looks damaged
            raise
