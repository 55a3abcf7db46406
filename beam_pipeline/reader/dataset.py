"""Implements `load`, which reads an output folder as a tf.data.Dataset."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import tensorflow as tf

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.manifest import Shard
from beam_pipeline.core.messages import log
from beam_pipeline.core.options import PathLike
from beam_pipeline.core.views import ViewOptions, plain
from beam_pipeline.dataset.files import shard_file
from beam_pipeline.dataset.finishing import Finishing
from beam_pipeline.dataset.folder import open_splits
from beam_pipeline.dataset.opened_shards import OpenedShards
from beam_pipeline.dataset.shaping import Shaping
from beam_pipeline.dataset.targets import TargetOptions
from beam_pipeline.fields.elements import Element
from beam_pipeline.reader import stream
from beam_pipeline.reader.backend import TensorBackend
from beam_pipeline.reader.elements import with_filename
from beam_pipeline.reader.own_parsing import OwnParser
from beam_pipeline.reader.parsing import Tensors
from beam_pipeline.reader.pixels import PixelOptions
from beam_pipeline.reader.watch import Watch
from beam_pipeline.storage import paths


@tf.autograph.experimental.do_not_convert  # nothing needs it, and it warns of what it cannot parse
def load(
    path: PathLike,
    split: str | Sequence[str] = "train",
    *,
    batch_size: int | None = None,
    shuffle: bool = False,
    seed: int | None = None,
    shuffle_buffer: int | None = None,
    epochs: int | None = 1,
    drop_remainder: bool = False,
    as_supervised: bool = False,
    dtype: Any = None,
    scale: bool = False,
    height: int | None = None,
    width: int | None = None,
    ragged: bool = True,
    worker_index: int = 0,
    num_workers: int = 1,
    input_context: Any = None,
    resize: str = "stretch",
    flip: bool | Sequence[int] = False,
    target: str | None = None,
    box_format: str | None = None,
    max_boxes: int | None = None,
    crop_scale: float | Sequence[float] | None = None,
) -> tf.data.Dataset:
    """Returns one split, or several, of a converted dataset, with static shapes and a known length.

    Elements are dicts with `image`, `label` and the other features; with boxes, also `boxes`
    (ymin, xmin, ymax, xmax from 0 to 1) and `classes`; and `mask`, `instance_masks`,
    `keypoints`, `captions`, paired images and kept columns where the dataset has them.

    Args:
        shuffle: Shuffle shards and records, anew each epoch; repeatably with a `seed`.
        shuffle_buffer: Records to shuffle among. By default, as many as fit in 256 MB.
        epochs: Passes over the data, or None for no end. No batch spans two passes.
        as_supervised: Give (image, label), (image, mask), or (image, {"boxes", "classes", ...}).
        dtype: Cast the image, and floating labels too.
        scale: Give pixels from 0 to 1, be they stored in 8 bits or in 16.
        height, width: Resize each image to this size.
        resize: "stretch", "crop" the centre, "pad", "random-crop" for training, or "patch" for a
            random crop that is not rescaled.
        crop_scale: The least share of the area that a random crop takes, or the least and the most.
        target: For `as_supervised`: "keras" or "torchvision", to get what their models take, or
            the name of a paired image.
        box_format: One of Keras's names, such as "xyxy". The default is "rel_yxyx".
        max_boxes: Pad or cut every list to this length, so that all shapes are static.
        drop_remainder: Leave out a last, smaller batch. All workers then get equally many.
        flip: Mirror half the images. A list gives each keypoint the index that it swaps with.
        ragged: Batch lists as ragged tensors; if False, pad them, with the class -1.
        worker_index, num_workers: Read one of several disjoint parts.
        input_context: A tf.distribute.InputContext, in place of those two.
    """
    batch_size, height, width = map(plain, (batch_size, height, width))
    stream.check_passes(
        batch_size, epochs, seed, shuffle=shuffle, drop_remainder=drop_remainder, ragged=ragged
    )
    view = ViewOptions(height, width, resize, flip, crop_scale)
    targets = TargetOptions(as_supervised, target, box_format, max_boxes)
    pixels = PixelOptions(height, width, dtype, scale)
    if input_context is not None:
        worker_index, num_workers = _worker_in(input_context, worker_index, num_workers)

    folder = paths.absolute(path)
    manifest, shards = open_splits(folder, split)
    shaping = Shaping(manifest, view)
    finishing = Finishing(shaping, targets, ragged)
    pixels = replace(pixels, scale=scale or finishing.needs_scaling, bits=manifest.image.bits)

    files = [(shard_file(folder, manifest, shard), shard.num_records) for shard in shards]
    mean_bytes, largest_bytes = _record_bytes(manifest.features[shaping.image], shards)
    order = stream.Shuffle.sized(seed, mean_bytes, shuffle_buffer) if shuffle else None
    # A consecutive range of such a dataset could give a worker only a few of the classes.
    may_be_sorted = manifest.label_type == "class" and manifest.settings.get("shuffle") is False
    in_turns = bool(order and may_be_sorted and num_workers != 1)
    segments, count = stream.worker_part(files, worker_index, num_workers, in_turns)
    if order and may_be_sorted:
        _warn_of_order(in_turns, count > order.buffer)
    has_surplus = drop_remainder and num_workers > 1
    if has_surplus:  # synchronous training would wait forever for a worker that ends sooner
        count = sum(records for _, records in files) // num_workers
    at_once = stream.at_once(largest_bytes)
    shard_of = {file: shard for (file, _), shard in zip(files, shards, strict=True)}
    watch = Watch(OpenedShards(folder, (shard_of[segment.file] for segment in segments)))

    def one_pass(seed: Any) -> Any:
        records = stream.read_segments(
            segments, order and order._replace(seed=seed), watch, at_once
        )
        if has_surplus:
            records = records.take(count)
        batches = records.batch(batch_size or at_once, drop_remainder and bool(batch_size))
        if not view.is_random:
            return batches
        seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration=True)
        return tf.data.Dataset.zip(batches, seeds)

    steps = stream.steps(count, batch_size, drop_remainder)
    if epochs != 1 and steps and (shuffle or view.is_random):
        batches = stream.seeded_passes(one_pass, seed, epochs)
        steps = steps * epochs if epochs else tf.data.INFINITE_CARDINALITY
        epochs = 1  # all passes are in `batches` already
    else:
        batches = one_pass(seed)

    parser = OwnParser(shaping, pixels, worker_index)
    dataset = parser.apply(batches, batch_size, _Finish(shaping, pixels, finishing))
    dataset = dataset.apply(tf.data.experimental.assert_cardinality(steps))
    dataset = stream.repeated(dataset, epochs, _prefetch_size(batch_size, at_once, parser.is_light))
    is_divided = num_workers > 1 or input_context is not None
    return dataset.with_options(_dataset_options(is_divided))


def _worker_in(input_context: Any, worker_index: int, num_workers: int) -> tuple[int, int]:
    """Returns the worker's index and the number of workers that a context gives."""
    if (worker_index, num_workers) != (0, 1):
        raise UsageError("Pass input_context, or worker_index and num_workers, not both.")
    if not hasattr(input_context, "input_pipeline_id"):
        raise UsageError("input_context must be a tf.distribute.InputContext.")
    return input_context.input_pipeline_id, input_context.num_input_pipelines


def _prefetch_size(batch_size: int | None, at_once: int, is_light: bool) -> int | None:
    """Returns how many elements to prefetch, or None to have that autotuned."""
    if not batch_size:
        return 2 * at_once
    return 2 if is_light else None


def _dataset_options(is_divided: bool) -> tf.data.Options:
    """Returns options for a dataset that may already be one worker's part."""
    options = tf.data.Options()
    # The watch reads the manifest, which a checkpoint need not hold.
    options.experimental_external_state_policy = tf.data.experimental.ExternalStatePolicy.IGNORE
    # A strategy that divides the dataset itself must do it by element: it cannot see our files.
    policies = tf.data.experimental.AutoShardPolicy
    options.experimental_distribute.auto_shard_policy = (
        policies.OFF if is_divided else policies.DATA
    )
    return options


def _warn_of_order(in_turns: bool, overflows: bool) -> None:
    effects = []
    if in_turns:
        effects.append("each worker reads every shard, for its share of each class")
    if overflows:
        effects.append("the shuffle buffer holds only a part, and batches may lack classes")
    if effects:
        log.warning(
            f"The dataset was written with --no-shuffle, and may be in class order. So "
            f"{'; and '.join(effects)}. Convert it without that option, or use data_source."
        )


def _record_bytes(image: FeatureSpec, shards: Sequence[Shard]) -> tuple[float, float]:
    """Returns a record's mean size in bytes, and the largest size to be ready for."""
    unpacked = 0 if image.encoding == "image" else (image.size or 0) * tf.as_dtype(image.dtype).size
    # Among small raw images there may be a run of huge ones, which only a large shard can hold.
    most = math.inf if unpacked or image.encoding == "image" else 256
    means = (shard.num_bytes / max(min(shard.num_records, most), 1) for shard in shards)
    records = sum(shard.num_records for shard in shards)
    mean = sum(shard.num_bytes for shard in shards) / max(records, 1)
    return max(unpacked, mean), max([unpacked, *means])


class _Finish:
    """Turns decoded features into the elements that `load` gives."""

    def __init__(self, shaping: Shaping, pixels: PixelOptions, finishing: Finishing) -> None:
        self._shaping, self._dtype, self._finishing = shaping, pixels.dtype, finishing

    def __call__(self, stored: Tensors) -> Any:
        result = self._finishing(self._shaping.elements(stored, self._element), TensorBackend())
        if not isinstance(result, dict):
            return result
        return with_filename(result, self._shaping.keys.get("filename"))

    def _element(self, element: Element, parts: list[Any]) -> Any:
        """Returns an element's value, from the values of its contents."""
        if element.per_box_names:
            count = len(getattr(self._shaping.manifest, element.per_box_names))
            return _grouped(_stack([tf.cast(part, tf.float32) for part in parts]), count)
        value = _stack(parts)
        casts = element.follows_dtype and self._dtype and tf.as_dtype(self._dtype).is_floating
        return tf.cast(value, self._dtype) if casts and value.dtype.is_floating else value


def _stack(parts: list[Any]) -> Any:
    """Stacks tensors, ragged or not, on a new last axis. A single one stays as it is."""
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], tf.RaggedTensor):
        return parts[0].with_values(tf.stack([part.values for part in parts], -1))
    return tf.stack(parts, -1)


def _grouped(rows: Any, count: int) -> Any:
    """Reshapes [boxes × count, values] to [boxes, count, values], in a batch or not."""
    if not isinstance(rows, tf.RaggedTensor):
        return tf.reshape(rows, [-1, count, rows.shape[-1]])
    return tf.RaggedTensor.from_row_splits(_grouped(rows.values, count), rows.row_splits // count)
