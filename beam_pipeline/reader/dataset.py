"""`load`: an output folder as a tf.data.Dataset."""

from typing import Any

import tensorflow as tf

from beam_pipeline.core.errors import DatasetError, UsageError
from beam_pipeline.core.layouts import IMAGE_CONTENTS
from beam_pipeline.core.manifest import Manifest, find_split
from beam_pipeline.core.options import PathLike
from beam_pipeline.reader import stream
from beam_pipeline.reader.parsing import Parser, Tensors
from beam_pipeline.reader.pixels import PixelOptions
from beam_pipeline.sources.record_files import RecordFile
from beam_pipeline.storage import paths
from beam_pipeline.storage.dataset import REPAIR_HINT, open_dataset, size_faults

_LABEL_CONTENTS = ("label", "one_hot", "mtcnn_label", "mtcnn_one_hot")
_CORNERS = ("box_ymin", "box_xmin", "box_ymax", "box_xmax")  # TensorFlow's order


def load(
    path: PathLike,
    split: str = "train",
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
) -> tf.data.Dataset:
    """One split of a converted dataset, with static shapes and a known length.

    Elements are dicts with `image`, `label` and the other features; with boxes, also `boxes`
    (ymin, xmin, ymax, xmax from 0 to 1) and `classes`.

    Args:
        shuffle: Shuffle shards and records, anew each epoch; repeatably with a `seed`.
        shuffle_buffer: Records to shuffle among. By default, as many as fit in 256 MB.
        epochs: Passes over the data, or None for no end. No batch spans two passes.
        as_supervised: Give (image, label), or with boxes (image, {"boxes", "classes"}).
        dtype: Cast the image, and floating labels too.
        scale: Give pixels from 0 to 1.
        height, width: Stretch each image to this size.
        ragged: Batch boxes as ragged tensors; if False, pad them, with the class -1.
        worker_index, num_workers: Read one of several disjoint parts.
        input_context: A tf.distribute.InputContext, in place of those two.
    """
    stream.check_passes(batch_size, epochs)
    pixels = PixelOptions(height, width, dtype, scale)
    if input_context is not None:
        if (worker_index, num_workers) != (0, 1):
            raise UsageError("Pass input_context, or worker_index and num_workers, not both.")
        worker_index, num_workers = (
            input_context.input_pipeline_id,
            input_context.num_input_pipelines,
        )
    folder = paths.absolute(path)
    manifest = open_dataset(folder)
    part = find_split(manifest, split)
    for file, fault in size_faults(folder, part.shards).items():
        raise DatasetError(f"{paths.shown(paths.join(folder, file))} {fault}. {REPAIR_HINT}")

    files = [
        (RecordFile(paths.join(folder, shard.file), manifest.compression), shard.num_records)
        for shard in part.shards
    ]
    segments, count = stream.worker_part(files, worker_index, num_workers)
    shaper = _Shaper(manifest, pixels, as_supervised, ragged)
    image = manifest.features[shaper.image]
    unpacked = 0 if image.encoding == "image" else (image.size or 0) * tf.as_dtype(image.dtype).size
    record_bytes = max(unpacked, part.num_bytes / max(part.num_records, 1))
    order = stream.Shuffle.sized(seed, record_bytes, shuffle_buffer) if shuffle else None
    records = stream.read_segments(segments, order)
    parser = Parser(manifest.features, (shaper.image,), pixels, shaper.size_keys)
    dataset = parser.apply(records, batch_size, drop_remainder, shaper.shape)
    steps = stream.steps(count, batch_size, drop_remainder)
    dataset = stream.repeated(dataset.apply(tf.data.experimental.assert_cardinality(steps)), epochs)
    options = tf.data.Options()
    # A strategy that divides the dataset itself must do it by element: it cannot see our files.
    policies = tf.data.experimental.AutoShardPolicy
    is_divided = num_workers > 1 or input_context is not None
    options.experimental_distribute.auto_shard_policy = (
        policies.OFF if is_divided else policies.DATA
    )
    return dataset.with_options(options)


class _Shaper:
    """Gives the features the same names in every layout."""

    def __init__(
        self, manifest: Manifest, pixels: PixelOptions, as_supervised: bool, ragged: bool
    ) -> None:
        self._keys = keys = {spec.content: key for key, spec in manifest.features.items()}
        self._dtype, self._as_supervised, self._ragged = pixels.dtype, as_supervised, ragged
        self.image = next(keys[content] for content in IMAGE_CONTENTS if content in keys)
        self.size_keys = tuple(keys[side] for side in ("height", "width") if side in keys)
        self._label = next((keys[content] for content in _LABEL_CONTENTS if content in keys), None)
        self._has_boxes = all(content in keys for content in (*_CORNERS, "box_label"))
        if as_supervised and self._label is None and not self._has_boxes:
            raise UsageError("as_supervised=True needs labels, and this dataset has none.")

    def shape(self, stored: Tensors) -> Any:
        element = {"image": stored.pop(self.image)}
        if self._label:
            label = stored.pop(self._label)
            casts = self._dtype and label.dtype.is_floating and tf.as_dtype(self._dtype).is_floating
            element["label"] = tf.cast(label, self._dtype) if casts else label
        if self._has_boxes:
            sides = [stored.pop(self._keys[content]) for content in _CORNERS]
            element["boxes"] = _stack(sides)
            element["classes"] = stored.pop(self._keys["box_label"])
        element = {**stored, **element}
        if not self._ragged:
            element = {key: _padded(key, value) for key, value in element.items()}
        if not self._as_supervised:
            return element
        if self._has_boxes:
            return element["image"], {key: element[key] for key in ("boxes", "classes")}
        return element["image"], element["label"]


def _stack(sides: list[Any]) -> Any:
    if isinstance(sides[0], tf.RaggedTensor):
        return sides[0].with_values(tf.stack([side.values for side in sides], -1))
    return tf.stack(sides, -1)


def _padded(key: str, value: Any) -> Any:
    if not isinstance(value, tf.RaggedTensor):
        return value
    return value.to_tensor(-1 if key == "classes" else None)
