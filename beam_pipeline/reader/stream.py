"""Streams serialized records from files, in order or shuffled, and divided among workers."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, islice
from numbers import Integral
from typing import Any, NamedTuple

import tensorflow as tf

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.core.options import check_flags, check_range
from beam_pipeline.core.system.resources import usable_cores
from beam_pipeline.dataset.files import RecordFile
from beam_pipeline.reader.watch import Watch
from beam_pipeline.storage import paths

_COMPRESSIONS = {"none": "", "gzip": "GZIP", "zlib": "ZLIB"}
_SHUFFLE_BYTES = 256 << 20
_OPEN_FILES = 8
_CHUNK_BYTES = 8 << 20
_CHUNK_RECORDS = 32


class Segment(NamedTuple):
    """A part of a file: after `skip` records, every `step`th of the next `take`."""

    file: RecordFile
    skip: int = 0
    take: int = -1  # all the rest
    step: int = 1


def check_passes(batch_size: int | None, epochs: int | None, seed: Any, **flags: Any) -> None:
    """Raises UsageError if an argument that all the tf.data readers share is not valid."""
    check_range("batch_size", batch_size, 1)
    check_range("epochs", epochs, 1)
    check_flags(**flags)
    if not isinstance(seed, Integral | tf.Tensor | None):
        raise UsageError(f"seed is {quoted(repr(seed))}, but must be a whole number.")


def steps(records: int, batch_size: int | None, drop_remainder: bool) -> int:
    """Returns the number of batches in one pass."""
    size = batch_size or 1
    return records // size if drop_remainder else -(-records // size)


def worker_part(
    files: Sequence[tuple[RecordFile, int]], index: int, workers: int, in_turns: bool
) -> tuple[list[Segment], int]:
    """Returns one worker's segments of the files, and how many records they have.

    Each file comes with its count of records. A worker gets one consecutive range of them all, or
    with `in_turns` every `workers`th record. The workers' counts differ by one at most.
    """
    check_range("num_workers", workers, 1)
    check_range("worker_index", index, 0, workers - 1)
    total = sum(count for _, count in files)
    if in_turns:
        firsts = accumulate((count for _, count in files), initial=0)
        turns = zip(files, firsts, strict=False)
        segments = [
            Segment(file, (index - first) % workers, -1, workers) for (file, _), first in turns
        ]
        return segments, len(range(index, total, workers))
    start, end = index * total // workers, (index + 1) * total // workers
    segments, first = [], 0
    for file, count in files:
        low, high = max(start - first, 0), min(end - first, count)
        if low < high:
            segments.append(Segment(file, low, -1 if high == count else high - low))
        first += count
    return segments, end - start


class Shuffle(NamedTuple):
    """The settings for shuffling records."""

    seed: int | None
    buffer: int  # records to shuffle among
    chunk: int  # records that a file's thread hands over at once

    @classmethod
    def sized(cls, seed: int | None, record_bytes: float, buffer: int | None = None) -> "Shuffle":
        """Returns settings for records of this size. By default, the buffer takes 256 MB."""
        check_range("shuffle_buffer", buffer, 1)
        fit = int(_SHUFFLE_BYTES / max(record_bytes, 1))
        chunk = max(1, min(16, (buffer or fit) // 400))
        return cls(seed, buffer or max(2, min(100_000, fit)), chunk)


def at_once(record_bytes: float) -> int:
    """Returns how many single records to handle together."""
    return max(1, min(_CHUNK_RECORDS, int(_CHUNK_BYTES / max(record_bytes, 1))))


def read_segments(
    segments: Sequence[Segment], shuffle: Shuffle | None, watch: Watch | None = None, chunk: int = 1
) -> Any:
    """Returns a dataset of the segments' records. Unshuffled, `chunk` are read at a time."""
    if not segments:
        return tf.data.Dataset.from_tensor_slices(tf.constant([], tf.string))
    remote = {bool(paths.scheme(segment.file.path)) for segment in segments}
    if len(remote) > 1:
        raise UsageError("The files must be all local, or all in object stores.")
    is_remote = remote.pop()
    read = _remote_reader(segments, watch) if is_remote else _local_reader(segments, watch)
    order = tf.data.Dataset.range(len(segments))
    if shuffle is None:
        return order.flat_map(lambda index: read(index, chunk)).unbatch()
    # Reading and checking records is most of the work, so the open files do it in parallel.
    width = min(_OPEN_FILES, len(segments))
    threads = width if is_remote else min(width, usable_cores())
    chunks = order.shuffle(len(segments), shuffle.seed).interleave(
        lambda index: read(index, shuffle.chunk), width, num_parallel_calls=threads
    )
    return chunks.unbatch().shuffle(shuffle.buffer, shuffle.seed)


def _local_reader(segments: Sequence[Segment], watch: Watch | None) -> Any:
    """Returns a function from a segment's index and a chunk size to a dataset of its chunks."""
    files = [segment.file.path for segment in segments]
    compressions = [_COMPRESSIONS[segment.file.compression] for segment in segments]
    bounds, step = [(segment.skip, segment.take) for segment in segments], segments[0].step

    def read(index: Any, chunk: int) -> Any:
        file, compression = tf.gather(files, index), tf.gather(compressions, index)
        records = tf.data.TFRecordDataset(file, compression)
        if any(bound != (0, -1) for bound in bounds):
            bound = tf.constant(bounds, tf.int64)[index]
            records = records.skip(bound[0]).take(bound[1])
        chunks = (records.shard(step, 0) if step > 1 else records).batch(chunk)
        return watch.confirmed(chunks) if watch else chunks

    return read


def _remote_reader(segments: Sequence[Segment], watch: Watch | None) -> Any:
    """Does what `_local_reader` does through our storage layer, since TensorFlow has no s3://."""

    def chunks(index: int) -> Iterator[list[bytes]]:
        file, skip, take, step = segments[index]
        grouped = _chunks(islice(file.records(), skip, None if take < 0 else skip + take, step))
        return watch.guarded(grouped) if watch else grouped

    def read(index: Any, chunk: int) -> Any:
        signature = tf.TensorSpec([None], tf.string)
        source = tf.data.Dataset.from_generator(chunks, args=[index], output_signature=signature)
        return source.prefetch(2).unbatch().batch(chunk)

    return read


def _chunks(records: Iterator[bytes]) -> Iterator[list[bytes]]:
    """Yields records in lists, since each step from Python into TensorFlow is slow."""
    chunk, size = [], 0
    for record in records:
        chunk.append(record)
        size += len(record)
        if size >= _CHUNK_BYTES or len(chunk) == _CHUNK_RECORDS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def seeded_passes(one_pass: Callable[[Any], Any], seed: int | None, epochs: int | None) -> Any:
    """Returns `epochs` passes, each made by `one_pass` from a seed of its own.

    `repeat` would not do: restored from a checkpoint, it draws other seeds than it had.
    """
    numbers = tf.data.Dataset.range(epochs) if epochs else tf.data.Dataset.counter()
    first = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).take(1)
    return first.flat_map(lambda start: numbers.flat_map(lambda number: one_pass(start + number)))


def repeated(dataset: Any, epochs: int | None, ahead: int | None = None) -> Any:
    """Repeats and prefetches a dataset. Batch it first, so that no batch spans two epochs."""
    return (dataset if epochs == 1 else dataset.repeat(epochs)).prefetch(ahead or tf.data.AUTOTUNE)
