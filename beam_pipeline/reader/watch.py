"""Notices that a dataset is replaced while it is read.

Shards are opened by name, anew each epoch. A switch removes the manifest before it touches a
shard, so they are the old ones for as long as the manifest is.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import tensorflow as tf

from beam_pipeline.core import names
from beam_pipeline.core.errors import DatasetError, Error
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import printable
from beam_pipeline.dataset.folder import open_dataset
from beam_pipeline.storage import paths, store_for

T = TypeVar("T")


@dataclass(frozen=True)
class Watch:
    path: str  # of the manifest
    text: bytes

    @property
    def message(self) -> str:
        return (
            f"{printable(paths.shown(paths.parent(self.path)))} was replaced or removed while it "
            "was being read. Call reader.load again."
        )

    def checked(self, index: Any) -> Any:
        """For local files. It uses TensorFlow's own operations, so the dataset stays portable."""
        path = tf.gather([self.path], tf.minimum(index, 0))  # a constant one is read only once
        # If the manifest is missing, the error shows this name.
        text = tf.io.read_file(path, name="the_dataset_is_being_replaced_or_was_removed")
        with tf.control_dependencies([tf.Assert(text == self.text, [self.message])]):
            return tf.identity(index)

    def guarded(self, chunks: Iterator[T]) -> Iterator[T]:
        """For a shard in a store. The manifest is fetched beside its first chunk."""
        try:
            with ThreadPoolExecutor(1) as pool:
                checking = pool.submit(self._check)
                first = list(islice(chunks, 1))
                checking.result()
            yield from first
            yield from chunks
        except (Error, OSError):
            self._check()  # a shard that is replaced midway looks damaged
            raise

    def _check(self) -> None:
        with suppress(FileNotFoundError):
            if store_for(self.path).read(self.path) == self.text:
                return
        raise DatasetError(self.message)


def open_watched(folder: str) -> tuple[Manifest, Watch]:
    path = paths.join(folder, names.MANIFEST)
    # Read first, so that a switch between the two steps is noticed too.
    text = store_for(path).read(path) if store_for(path).info(path) else b""
    return open_dataset(folder), Watch(path, text)
