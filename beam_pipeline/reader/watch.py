"""Notices that a shard is replaced while it is read, since each epoch opens shards by name."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, TypeVar

import tensorflow as tf

from beam_pipeline.core.errors import Error
from beam_pipeline.core.typed_json import to_json
from beam_pipeline.dataset.opened_shards import OpenedShards

T = TypeVar("T")


class Watch:
    """Checks that a tf.data pipeline's shards are all in place, whenever it opens one of them.

    For local shards it does what `OpenedShards.check` does with TensorFlow's own operations, so
    that the dataset stays portable to other processes.
    """

    def __init__(self, opened: OpenedShards) -> None:
        self._opened = opened
        self._first_listing = opened.check()
        self._shards = sorted(opened.shards, key=lambda shard: shard.file)

    def confirmed(self, chunks: Any) -> Any:
        """Returns a local shard's chunks, with a check before it is opened and another after."""
        gate = self._gate()
        return tf.data.Dataset.zip(gate, chunks, gate).map(lambda _, chunk, __: chunk)

    def _gate(self) -> Any:
        """Returns an endless dataset, whose first element fails unless the shards are in place."""
        paths = tf.data.Dataset.from_tensor_slices(self._opened.listing_paths)

        def endless(value: Any) -> Any:
            return tf.data.Dataset.from_tensors(value).repeat()

        # The manifest is tried inside `flat_map`, which repeats that when a checkpoint is restored.
        by_manifest = paths.take(1).flat_map(
            lambda path: endless(self._passed(tf.io.read_file(path)))
        )
        # That fails if it is missing, and can if it grows while TensorFlow reads it.
        listings = paths.map(tf.io.read_file).ignore_errors()
        first_listing = listings.concatenate(tf.data.Dataset.from_tensors("")).take(1)
        by_any_listing = first_listing.map(self._passed).flat_map(endless)
        return by_manifest.ignore_errors().concatenate(by_any_listing)

    def _passed(self, listing: Any) -> Any:
        """Returns True, or fails if a manifest or a journal does not keep all the shards."""
        is_unchanged = listing == self._first_listing
        to_search = tf.where(is_unchanged, "", listing)  # a large manifest is slow to search
        is_in_place = is_unchanged | self._keeps_all(to_search)
        check = tf.raw_ops.Assert(condition=is_in_place, data=[self._opened.message])
        with tf.control_dependencies([check]):
            return tf.identity(is_in_place)

    def _keeps_all(self, listing: Any) -> Any:
        """Returns whether a listing has every shard's entry, and no shard's name as a key.

        The keys of a journal's `moves` are the files that it replaces.
        """
        bare = _bare_json(listing)
        entries = _words(bare, between="[{}]")
        keys = _words(bare, between=":[^,{]*|[,{]")
        our_entries = _words(_bare_json(b"".join(map(to_json, self._shards))), between="[{}]")
        our_files = _bare_json(tf.constant([to_json(one.file) for one in self._shards], tf.string))
        is_listed = _count_among(our_entries, entries) == len(self._shards)
        return is_listed & (_count_among(our_files, keys) == 0)

    def guarded(self, chunks: Iterator[T]) -> Iterator[T]:
        """Yields a remote shard's chunks. The first is fetched before the check."""
        try:
            first = list(islice(chunks, 1))
            self._opened.check()
            yield from first
            yield from chunks
        except (Error, OSError):
            self._opened.check()  # a shard that is replaced midway looks damaged
            raise


def _bare_json(text: Any) -> Any:
    """Removes the white space, quotes and escapes from JSON, which TensorFlow cannot parse.

    A shard's entry then reads `{file:NAME,num_records:3,num_bytes:90,checksum:1f}`, both in a
    manifest and in the string as which a journal holds one.
    """
    return tf.strings.regex_replace(text, r'\\n|[\\"\s]', "")


def _words(text: Any, between: str) -> Any:
    """Splits bare JSON at a regular expression, and leaves out the empty pieces."""
    return tf.strings.split(tf.strings.regex_replace(text, between, " "))


def _count_among(wanted: Any, words: Any) -> Any:
    """Returns how many of the `wanted` strings are among `words`."""
    return tf.size(wanted) - tf.size(tf.raw_ops.ListDiff(x=wanted, y=words).out)
