"""Cuts, resizes and mirrors a batch's images and masks, with TensorFlow's own operations."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import tensorflow as tf

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.views import LEAST_DETAIL, MOST_DETAIL, RATIOS, ViewOptions, Views
from beam_pipeline.reader.decoding import decode_plain
from beam_pipeline.reader.pixels import smoothly

ARRAYS = SimpleNamespace(
    **{name: getattr(tf, name) for name in ("round", "floor", "sqrt", "exp", "minimum", "maximum")},
    **{name: getattr(tf, name) for name in ("where", "reshape", "repeat", "stack", "cast")},
    take=lambda values, indexes, axis=0: tf.gather(values, indexes, axis=axis),
    sum=tf.reduce_sum,
    first=lambda flags, values, otherwise: tf.where(
        tf.reduce_any(flags, 1), tf.gather(values, tf.argmax(flags, 1), batch_dims=1), otherwise
    ),
)
_MOST_MARGIN = 6
_WHOLE, _AREA, _BILINEAR, _SHRUNK = range(4)  # the ways from a file to its pixels


class Windows:
    """What each image of a batch needs, as rows that can be taken apart."""

    def __init__(self, options: ViewOptions) -> None:
        self._options, self._cuts = options, options.resize in ("crop", "random-crop")

    def of(self, views: Views, is_jpeg: Any) -> dict[str, Any]:
        y, x = (tf.stack(list(axis), 1) for axis in (views.y, views.x))
        size, start, length, offset, span, canvas = tf.unstack(tf.stack([y, x], 2), axis=1)
        detail = length / span
        least, most = tf.reduce_min(detail, 1), tf.reduce_max(detail, 1)
        level = tf.add_n([tf.cast(least >= LEAST_DETAIL * r, tf.int32) for r in RATIOS])
        if self._options.resize == "random-crop":  # a shrunk part costs more than it saves there
            level = tf.where(most <= MOST_DETAIL, 0, level)
        ratio = tf.gather(tf.constant([1, *RATIOS], tf.float64), level)
        is_smooth = (least >= 1) & (self._options.resize != "random-crop")
        way = tf.where(level > 0, _SHRUNK - 1 + level, tf.where(is_smooth, _AREA, _BILINEAR))
        way = tf.where(is_jpeg & (most <= MOST_DETAIL * ratio), way, _WHOLE)

        window = {
            "way": way,
            "axes": tf.cast(tf.stack([size, start, length, offset, span, canvas], 1), tf.int32),
            "mirrored": views.mirrored > 0,
        }
        # In a shrunk image, the edges fall between pixels.
        start, length = start / ratio[:, None], length / ratio[:, None]
        return window | (_corners(start, length, span) if self._cuts else _margins(length, span))

    def picture(self, stored: Any, spec: FeatureSpec, window: dict[str, Any]) -> Any:
        size, start, length, _, span, _ = tf.unstack(window["axes"])

        def whole() -> Any:
            if spec.encoding == "image":
                pixels = decode_plain(stored, spec)
            else:
                values = (
                    tf.io.decode_raw(stored, spec.dtype) if stored.dtype == tf.string else stored
                )
                pixels = tf.reshape(values, [size[0], size[1], spec.shape[2]])
            if self._cuts:
                pixels = pixels[start[0] : start[0] + length[0], start[1] : start[1] + length[1]]
            if self._options.height is None:
                return pixels
            return tf.cond(
                tf.reduce_all(length == span), lambda: pixels, lambda: smoothly(pixels, span)
            )

        is_random = (
            self._options.resize == "random-crop"
        )  # then a shade or two are worth saving time

        def part(ratio: int, method: str) -> Any:
            settings = {"channels": spec.shape[2], "ratio": ratio, "dct_method": "INTEGER_ACCURATE"}
            if is_random:
                settings["dct_method"] = "INTEGER_FAST"
            if self._cuts:
                pixels = tf.io.decode_and_crop_jpeg(stored, window["decoded"], **settings)
            else:
                pixels = tf.io.decode_jpeg(stored, **settings)
            if ratio == 1:
                resized = tf.image.resize(pixels[None], span, method)[0]
            elif self._cuts:
                resized = tf.image.crop_and_resize(pixels[None], window["corners"], [0], span)[0]
            else:
                resized = tf.image.resize(tf.pad(pixels, window["margins"])[None], window["over"])[
                    0
                ]
                resized = tf.slice(resized, [0, 0, 0], window["wanted"])
            return tf.cast(resized if is_random else resized + 0.5, tf.uint8)

        if spec.encoding == "image" and spec.dtype == "uint8" and self._options.height:
            ways: list[Callable[[], Any]] = [whole, partial(part, 1, "area")]
            ways += [partial(part, ratio, "bilinear") for ratio in (1, *RATIOS)]
            return self._placed(tf.switch_case(window["way"], ways), spec, window, 0)
        return self._placed(whole(), spec, window, 0)

    def mask(self, file: Any, spec: FeatureSpec, window: dict[str, Any], outside: int) -> Any:
        """The value under the centre of each pixel."""
        _, start, length, _, span, _ = tf.unstack(tf.cast(window["axes"], tf.int64))
        mask = tf.io.decode_png(file, 1, spec.dtype)
        for axis in (0, 1) if self._options.height else ():
            places = (2 * tf.range(span[axis]) + 1) * length[axis] // (2 * span[axis])
            mask = tf.gather(mask, start[axis] + places, axis=axis)
        return self._placed(mask, spec, window, outside)

    def _placed(self, pixels: Any, spec: FeatureSpec, window: dict[str, Any], outside: int) -> Any:
        if self._options.resize == "pad":
            *_, offset, span, canvas = tf.unstack(window["axes"])
            margins = tf.concat([tf.stack([offset, canvas - offset - span], 1), [[0, 0]]], 0)
            pixels = tf.pad(pixels, margins, constant_values=outside)
        shaped = tf.ensure_shape(pixels, self.shape(spec))
        if not self._options.flip:
            return shaped
        return tf.cond(window["mirrored"], lambda: tf.reverse(shaped, [1]), lambda: shaped)

    def shape(self, spec: FeatureSpec) -> list[int | None]:
        height, width, channels = spec.shape[-3:]
        return [self._options.height or height, self._options.width or width, channels]


def _corners(start: Any, length: Any, span: Any) -> dict[str, Any]:
    """The whole pixels to decode, and within them the centres of the first and the last given."""
    first, end, inset = tf.floor(start), tf.math.ceil(start + length), length / span / 2
    centres = (start + inset, start + length - inset)
    corners = tf.concat(
        [(one - 0.5 - first) / tf.maximum(end - first - 1, 1) for one in centres], 1
    )
    return {
        "decoded": tf.cast(tf.concat([first, end - first], 1), tf.int32),
        "corners": tf.cast(tf.clip_by_value(corners, 0, 1 - 1e-6), tf.float32)[:, None],
    }


def _margins(length: Any, span: Any) -> dict[str, Any]:
    """Padding with which a plain resize has all but the right scale.

    That takes half the time of `crop_and_resize`. 187.5 rows are decoded as 188, and with 2 more
    they become 227, of which the first 224 are wanted.
    """
    sizes = (tf.math.ceil(length)[..., None] + tf.range(_MOST_MARGIN, dtype=tf.float64)) * (
        span / length
    )[..., None]
    misses = abs(sizes - tf.round(sizes))
    best = tf.argmin(tf.maximum(misses, 0.02), 2, tf.int32)  # the first that is good enough
    after = tf.pad(best, [[0, 0], [0, 1]])
    return {
        "margins": tf.stack([0 * after, after], 2),
        "over": tf.cast(tf.round(tf.gather(sizes, best, batch_dims=2)), tf.int32),
        "wanted": tf.pad(tf.cast(span, tf.int32), [[0, 0], [0, 1]], constant_values=-1),
    }
