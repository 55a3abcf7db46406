"""Turns our own records into tensors: images in the asked view, and annotations moved with them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

from beam_pipeline.core.system.resources import usable_cores
from beam_pipeline.core.views import DRAWS, Views, choose_views
from beam_pipeline.dataset.shaping import Shaping
from beam_pipeline.images.formats import JPEG_START
from beam_pipeline.reader.decoding import decode_plain
from beam_pipeline.reader.parsing import Tensors, check_batchable, parse_features
from beam_pipeline.reader.pixels import PixelOptions
from beam_pipeline.reader.viewing import ARRAYS, Windows


class OwnParser:
    """Parses and decodes the records of a dataset with a manifest, for `load`.

    `worker` goes into the random draws, so that workers with one seed choose different views.
    """

    def __init__(self, shaping: Shaping, pixels: PixelOptions, worker: int) -> None:
        self._shaping, self._pixels, self._worker = shaping, pixels, worker
        self._specs, self._windows = shaping.manifest.features, Windows(shaping.view)
        self._main = main = self._specs[shaping.image]
        moves = shaping.view.moves
        self._is_as_stored = self._windows.shape(main) == list(main.shape) and not moves
        # Arrays of one size that are only stretched can be resized as a whole batch.
        self._is_dense = main.encoding != "image" and main.size is not None and not moves
        self._has_companions = len(shaping.images) > 1 or bool(shaping.masks or shaping.pairs)

    @property
    def is_light(self) -> bool:
        """Whether records are only copied. Then autotuning costs more time than it saves."""
        return self._is_dense and self._is_as_stored and not self._has_companions

    def apply(self, batches: Any, batch_size: int | None, finish: Callable[[Tensors], Any]) -> Any:
        """Returns a dataset of what `finish` makes of each decoded batch.

        `batches` hold serialized records, each batch with a seed if the view is random. Without a
        `batch_size`, they are only parsed together, and `finish` gets single records.
        """
        parallel = {"num_parallel_calls": usable_cores() if self.is_light else tf.data.AUTOTUNE}
        if batch_size:
            for key in self._shaping.images:
                check_batchable(key, self._specs[key], self._pixels)
            return batches.map(
                lambda *batch: finish(self._decode(True, *self._parse(*batch))), **parallel
            )
        singles = batches.map(self._parse, **parallel).unbatch()
        return singles.map(lambda *single: finish(self._decode(False, *single)), **parallel)

    def _parse(self, serialized: Any, seed: Any = None) -> tuple[Tensors, Tensors]:
        """Returns a batch's features with the annotations moved, and each record's window."""
        tensors, view = parse_features(serialized, self._specs), self._shaping.view
        if (self._is_as_stored or self._is_dense) and not self._has_companions:
            return tensors, {}
        count = tf.shape(serialized)[0]
        draws = None
        if seed is not None:
            key = tf.stack([seed, tf.constant(self._worker, tf.int64)])
            draws = tf.random.stateless_uniform([count, DRAWS], key, dtype=tf.float64)
        height, width = (tf.cast(side, tf.float64) for side in self._sizes(tensors, count))
        views = choose_views(ARRAYS, view, width, height, draws, self._shaping.patch_step)
        is_jpeg = False
        if self._main.encoding == "image":
            is_jpeg = tf.strings.substr(tensors[self._shaping.image], 0, 3) == JPEG_START
        if view.moves:
            tensors = self._transform_annotations(tensors, views)
        return tensors, self._windows.of(views, is_jpeg)

    def _sizes(self, tensors: Tensors, count: Any) -> list[Any]:
        """Returns the heights and the widths of a batch's main images, without decoding them."""
        if None not in self._main.shape:
            return [tf.fill([count], side) for side in self._main.shape[:2]]
        if len(self._shaping.size_keys) == 2:
            return [tensors[key] for key in self._shaping.size_keys]

        def size_in_header(file: Any) -> Any:
            # A PNG has its width and its height from byte 16 on, as big-endian integers.
            return tf.cond(
                tf.io.is_jpeg(file),
                lambda: tf.io.extract_jpeg_shape(file)[:2],
                lambda: tf.io.decode_raw(tf.strings.substr(file, 16, 8), tf.int32, False)[::-1],
            )

        files, signature = tensors[self._shaping.image], tf.TensorSpec([2], tf.int32)
        return tf.unstack(tf.map_fn(size_in_header, files, fn_output_signature=signature), axis=1)

    def _transform_annotations(self, tensors: Tensors, views: Views) -> Tensors:
        """Returns the features once the fields have moved their values, and dropped some."""
        lists = {key: value for key, value in tensors.items() if isinstance(value, tf.RaggedTensor)}
        flat = tensors | {key: ragged.values for key, ragged in lists.items()}
        rows = {key: ragged.value_rowids() for key, ragged in lists.items()}
        kept = self._shaping.transform_view(views, flat, rows)
        for key, ragged in lists.items():
            flat[key] = ragged.with_values(flat[key])
            if key in kept:
                flat[key] = tf.ragged.boolean_mask(flat[key], ragged.with_values(kept[key]))
        return {key: _shaped_as(flat[key], value) for key, value in tensors.items()}

    def _decode(self, batched: bool, tensors: Tensors, windows: Tensors) -> Tensors:
        """Returns the features of a batch or of one record, with pixels in place of files."""
        decoded = dict(tensors)
        for key in self._shaping.images:
            if key == self._shaping.image:
                image = self._main_image(tensors, windows, batched)
            else:
                image = self._each(self._windows.whole_image, key, tensors[key], windows, batched)
            decoded[key] = self._pixels.cast(image)
        for key, scale in self._shaping.pairs.items():
            shape = self._windows.shape(self._specs[key], scale)
            decode = partial(self._windows.paired, scale=scale)
            image = self._each(decode, key, tensors[key], windows, batched, shape)
            follows_image = self._shaping.follows_image_type(key)
            decoded[key] = self._pixels.cast(image) if follows_image else image
        for key in self._shaping.masks:
            decoded[key] = self._masks(key, tensors[key], windows, batched)
        return decoded

    def _main_image(self, tensors: Tensors, windows: Tensors, batched: bool) -> Any:
        """Returns the main image's pixels, by the cheapest way that gives the view."""
        key, spec = self._shaping.image, self._main
        stored = tensors[key]
        if self._is_dense:
            return self._pixels.resize(stored)
        if self._is_as_stored and spec.encoding == "image":
            return self._each(lambda file, *_: decode_plain(file, spec), key, stored, {}, batched)
        if self._is_as_stored and not windows:  # raw pixels of mixed sizes
            values = tf.io.decode_raw(stored, spec.dtype) if spec.encoding == "raw" else stored
            sizes = [tensors[side] for side in self._shaping.size_keys]
            channels = tf.constant(spec.shape[2], tf.int64)
            return tf.ensure_shape(tf.reshape(values, [*sizes, channels]), spec.shape)
        return self._each(self._windows.image, key, stored, windows, batched)

    def _each(
        self,
        decode: Callable[..., Any],
        key: str,
        stored: Any,
        windows: Tensors,
        batched: bool,
        shape: list[int | None] | None = None,
    ) -> Any:
        """Calls `decode(value, spec, window)` for one stored value, or for each of a batch."""
        spec = self._specs[key]
        shape = shape or self._windows.shape(spec)
        if not batched:
            return tf.ensure_shape(decode(stored, spec, windows), shape)
        return tf.map_fn(
            lambda pair: decode(pair[0], spec, pair[1]),
            (stored, windows),
            fn_output_signature=tf.TensorSpec(shape, spec.dtype),
        )

    def _masks(self, key: str, files: Any, windows: Tensors, batched: bool) -> Any:
        """Returns decoded masks. A single mask keeps its channel axis; those of a list lose it."""
        spec, outside = self._specs[key], self._shaping.masks[key]

        def decode(file: Any, _: Any, window: Tensors) -> Any:
            return self._windows.mask(file, spec, window, outside)

        if len(spec.shape) == 3:
            return self._each(decode, key, files, windows, batched)
        if batched:
            rows = files.value_rowids()
            per_mask = {name: tf.gather(value, rows) for name, value in windows.items()}
            return files.with_values(self._each(decode, key, files.values, per_mask, True)[..., 0])

        def decode_all() -> Any:
            masks = self._each(lambda file, *_: decode(file, spec, windows), key, files, {}, True)
            return masks[..., 0]

        # TensorFlow cannot stack an empty list of images without knowing their size.
        canvas = windows["axes"][-1]
        masks = tf.cond(
            tf.size(files) > 0, decode_all, lambda: tf.zeros([0, canvas[0], canvas[1]], spec.dtype)
        )
        height, width, _ = self._windows.shape(spec)
        return tf.ensure_shape(masks, [None, height, width])


def _shaped_as(value: Any, before: Any) -> Any:
    """Returns `value` with the static shape that it had `before`, such as the batch's size."""
    if not isinstance(value, tf.RaggedTensor):
        return tf.ensure_shape(value, before.shape)
    splits = tf.ensure_shape(value.row_splits, before.row_splits.shape)
    return tf.RaggedTensor.from_row_splits(value.values, splits, validate=False)
