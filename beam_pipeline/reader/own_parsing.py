"""Our own records to tensors: their images in the asked view, and their annotations with them."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from beam_pipeline.core.parallel import usable_cores
from beam_pipeline.core.views import DRAWS, Views, choose_views
from beam_pipeline.dataset.shaping import Shaping
from beam_pipeline.images.formats import JPEG_START
from beam_pipeline.reader.decoding import decode_plain
from beam_pipeline.reader.parsing import Tensors, check_batchable, parse_features
from beam_pipeline.reader.pixels import PixelOptions
from beam_pipeline.reader.viewing import ARRAYS, Windows


class OwnParser:
    def __init__(self, shaping: Shaping, pixels: PixelOptions, worker: int) -> None:
        self._shaping, self._pixels, self._worker = shaping, pixels, worker
        self._specs, self._windows = shaping.manifest.features, Windows(shaping.view)
        self._image = image = self._specs[shaping.image]
        is_as_stored = self._windows.shape(image) == list(image.shape) and not shaping.view.moves
        self._is_as_stored = is_as_stored
        # Arrays of one size that are only stretched need no window.
        self._is_dense = (
            image.encoding != "image" and image.size is not None and not shaping.view.moves
        )

    @property
    def is_light(self) -> bool:
        """Whether records are only copied. Then tuning costs more time than it wins."""
        return self._is_dense and self._is_as_stored and not self._shaping.masks

    def apply(self, batches: Any, batch_size: int | None, finish: Callable[[Tensors], Any]) -> Any:
        """`batches` are of records, each with a seed if the view is random.

        `finish` gets each batch, or without a `batch_size` each record.
        """
        if batch_size:
            check_batchable(self._shaping.image, self._image, self._pixels)
        parallel = {"num_parallel_calls": usable_cores() if self.is_light else tf.data.AUTOTUNE}
        if batch_size:
            return batches.map(
                lambda *all: finish(self._decode(True, *self._parse(*all))), **parallel
            )
        singles = batches.map(self._parse, **parallel).unbatch()
        return singles.map(lambda *one: finish(self._decode(False, *one)), **parallel)

    def _parse(self, serialized: Any, seed: Any = None) -> tuple[Tensors, Tensors]:
        """The features with their annotations moved, and each image's window."""
        tensors, view = parse_features(serialized, self._specs), self._shaping.view
        if (self._is_as_stored or self._is_dense) and not self._shaping.masks:
            return tensors, {}
        count, stored, draws = tf.shape(serialized)[0], tensors[self._shaping.image], None
        if seed is not None:
            key = tf.stack([seed, tf.constant(self._worker, tf.int64)])
            draws = tf.random.stateless_uniform([count, DRAWS], key, dtype=tf.float64)
        height, width = (tf.cast(side, tf.float64) for side in self._sizes(tensors, count))
        views = choose_views(ARRAYS, view, width, height, draws)
        is_file = self._image.encoding == "image"
        is_jpeg = tf.strings.substr(stored, 0, 3) == JPEG_START if is_file else False
        return self._reframed(tensors, views) if view.moves else tensors, self._windows.of(
            views, is_jpeg
        )

    def _sizes(self, tensors: Tensors, count: Any) -> list[Any]:
        if None not in self._image.shape:
            return [tf.fill([count], side) for side in self._image.shape[:2]]
        if len(keys := self._shaping.size_keys) == 2:
            return [tensors[key] for key in keys]

        def size(file: Any) -> Any:
            return tf.cond(
                tf.io.is_jpeg(file),
                lambda: tf.io.extract_jpeg_shape(file)[:2],
                lambda: tf.io.decode_raw(tf.strings.substr(file, 16, 8), tf.int32, False)[::-1],
            )

        files, signature = tensors[self._shaping.image], tf.TensorSpec([2], tf.int32)
        return tf.unstack(tf.map_fn(size, files, fn_output_signature=signature), axis=1)

    def _reframed(self, tensors: Tensors, views: Views) -> Tensors:
        lists = {k: value for k, value in tensors.items() if isinstance(value, tf.RaggedTensor)}
        flat = tensors | {key: value.values for key, value in lists.items()}
        kept = self._shaping.transform_view(
            views, flat, {k: one.value_rowids() for k, one in lists.items()}
        )
        for key, value in lists.items():
            flat[key] = value.with_values(flat[key])
            if key in kept:
                flat[key] = tf.ragged.boolean_mask(flat[key], value.with_values(kept[key]))
        return {key: _shaped_as(flat[key], value) for key, value in tensors.items()}

    def _decode(self, batched: bool, tensors: Tensors, windows: Tensors) -> Tensors:
        stored, spec = tensors[key := self._shaping.image], self._image
        if self._is_dense:
            image = self._pixels.resize(stored)
        elif self._is_as_stored and spec.encoding == "image":
            image = self._each(lambda file, _: decode_plain(file, spec), key, stored, {}, batched)
        elif self._is_as_stored and not windows:  # raw, and of mixed sizes
            values = tf.io.decode_raw(stored, spec.dtype) if spec.encoding == "raw" else stored
            sizes = [tensors[side] for side in self._shaping.size_keys]
            image = tf.ensure_shape(
                tf.reshape(values, [*sizes, tf.constant(spec.shape[2], tf.int64)]), spec.shape
            )
        else:
            image = self._each(
                lambda one, w: self._windows.picture(one, spec, w), key, stored, windows, batched
            )
        masks = {
            key: self._masks(key, tensors[key], windows, batched) for key in self._shaping.masks
        }
        return tensors | masks | {key: self._pixels.cast(image)}

    def _each(
        self,
        decode: Callable[[Any, Tensors], Any],
        key: str,
        stored: Any,
        windows: Tensors,
        many: bool,
    ) -> Any:
        shape = self._windows.shape(self._specs[key])
        if not many:
            return tf.ensure_shape(decode(stored, windows), shape)
        signature = tf.TensorSpec(shape, self._specs[key].dtype)
        return tf.map_fn(
            lambda pair: decode(*pair), (stored, windows), fn_output_signature=signature
        )

    def _masks(self, key: str, files: Any, windows: Tensors, batched: bool) -> Any:
        """One mask keeps its channel axis, and those of a list lose it."""
        spec, outside = self._specs[key], self._shaping.outside(key)

        def decode(file: Any, window: Tensors) -> Any:
            return self._windows.mask(file, spec, window, outside)

        if len(spec.shape) == 3:
            return self._each(decode, key, files, windows, batched)
        if batched:
            own = {name: tf.gather(value, files.value_rowids()) for name, value in windows.items()}
            return files.with_values(self._each(decode, key, files.values, own, True)[..., 0])
        # TensorFlow cannot stack no images without knowing their size.
        canvas, (height, width, _) = windows["axes"][-1], self._windows.shape(spec)
        masks = tf.cond(
            tf.size(files) > 0,
            lambda: self._each(lambda file, _: decode(file, windows), key, files, {}, True)[..., 0],
            lambda: tf.zeros([0, canvas[0], canvas[1]], spec.dtype),
        )
        return tf.ensure_shape(masks, [None, height, width])


def _shaped_as(value: Any, before: Any) -> Any:
    """With the batch's size, if that was known."""
    if not isinstance(value, tf.RaggedTensor):
        return tf.ensure_shape(value, before.shape)
    splits = tf.ensure_shape(value.row_splits, before.row_splits.shape)
    return tf.RaggedTensor.from_row_splits(value.values, splits, validate=False)
