"""Crops, resizes and flips a batch's images and masks, with TensorFlow's own operations."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import tensorflow as tf

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.geometry import SAME_SCALE, Scale, scaled_size
from beam_pipeline.core.views import JPEG_SHRINK_FACTORS, MAX_DETAIL, MIN_DETAIL, ViewOptions, Views
from beam_pipeline.reader.decoding import decode_plain
from beam_pipeline.reader.pixels import resize_antialiased


def _first(flags: Any, values: Any, otherwise: Any) -> Any:
    """Returns the first flagged value of each row, or `otherwise` where none is flagged."""
    first = tf.gather(values, tf.argmax(flags, 1), batch_dims=1)
    return tf.where(tf.reduce_any(flags, 1), first, otherwise)


# The functions that views and fields may use, under NumPy's names. See `numpy_backend`.
ARRAYS = SimpleNamespace(
    **{name: getattr(tf, name) for name in ("round", "floor", "sqrt", "exp", "minimum", "maximum")},
    **{name: getattr(tf, name) for name in ("where", "reshape", "repeat", "stack", "cast")},
    take=lambda values, indexes, axis=0: tf.gather(values, indexes, axis=axis),
    sum=tf.reduce_sum,
    first=_first,
)
_MAX_MARGIN = 6
# The ways from a file to its pixels: decode all of it and resize with antialiasing; decode a JPEG's
# needed part and resize by area, or bilinearly; or, from _SHRUNK on, have the decoder shrink it by
# one of JPEG_SHRINK_FACTORS.
_WHOLE, _AREA, _BILINEAR, _SHRUNK = range(4)


class Windows:
    """Plans and applies the view of each image in a batch.

    A window is a dict of tensors with a row for each image, so that it can be unbatched with them.
    Its "axes" hold the values of `core.views.Axis`, each for y and then for x.
    """

    def __init__(self, options: ViewOptions) -> None:
        self._options = options
        self._crops = options.crops
        self._is_random_crop = options.resize == "random-crop"

    def of(self, views: Views, is_jpeg: Any) -> dict[str, Any]:
        """Returns the windows of a batch, each with the fastest way to decode its main image."""
        y, x = (tf.stack(list(axis), 1) for axis in (views.y, views.x))
        size, start, length, offset, span, canvas = tf.unstack(tf.stack([y, x], 2), axis=1)
        detail = length / span  # stored pixels for each pixel of the view
        least, most = tf.reduce_min(detail, 1), tf.reduce_max(detail, 1)
        level = tf.add_n(
            [tf.cast(least >= MIN_DETAIL * ratio, tf.int32) for ratio in JPEG_SHRINK_FACTORS]
        )
        if self._is_random_crop:  # shrinking a part costs more than it saves there
            level = tf.where(most <= MAX_DETAIL, 0, level)
        ratio = tf.gather(tf.constant([1, *JPEG_SHRINK_FACTORS], tf.float64), level)
        is_smooth = (least >= 1) & (not self._is_random_crop)
        way = tf.where(level > 0, _SHRUNK - 1 + level, tf.where(is_smooth, _AREA, _BILINEAR))
        way = tf.where(is_jpeg & (most <= MAX_DETAIL * ratio), way, _WHOLE)

        window = {
            "way": way,
            "axes": tf.cast(tf.stack([size, start, length, offset, span, canvas], 1), tf.int32),
            "mirrored": views.mirrored > 0,
        }
        # In a shrunk image, the edges fall between pixels.
        start, length = start / ratio[:, None], length / ratio[:, None]
        return window | (_corners(start, length, span) if self._crops else _margins(length, span))

    def image(self, stored: Any, spec: FeatureSpec, window: dict[str, Any]) -> Any:
        """Returns the view of one main image, decoded in the way that its window says."""
        if not (spec.encoding == "image" and spec.dtype == "uint8" and self._options.height):
            return self.whole_image(stored, spec, window)
        decode_part = partial(self._decode_jpeg_part, stored, spec, window)
        ways: list[Callable[[], Any]] = [
            partial(self._decode_whole, stored, spec, window),
            partial(decode_part, 1, "area"),
            *(partial(decode_part, ratio, "bilinear") for ratio in (1, *JPEG_SHRINK_FACTORS)),
        ]
        return self._placed(tf.switch_case(window["way"], ways), spec, window, 0)

    def whole_image(self, stored: Any, spec: FeatureSpec, window: dict[str, Any]) -> Any:
        """Returns the view of one image in any encoding, by decoding all of it."""
        return self._placed(self._decode_whole(stored, spec, window), spec, window, 0)

    def _decode_whole(self, stored: Any, spec: FeatureSpec, window: dict[str, Any]) -> Any:
        _, start, length, _, span, _ = tf.unstack(window["axes"])
        pixels = _all_pixels(stored, spec, window)
        if self._crops:
            pixels = pixels[start[0] : start[0] + length[0], start[1] : start[1] + length[1]]
        if self._options.height is None:
            return pixels
        has_its_size = tf.reduce_all(length == span)
        return tf.cond(has_its_size, lambda: pixels, lambda: resize_antialiased(pixels, span))

    def _decode_jpeg_part(
        self, file: Any, spec: FeatureSpec, window: dict[str, Any], ratio: int, method: str
    ) -> Any:
        """Decodes only the needed part of a JPEG, shrunk by `ratio`, and resizes it."""
        _, _, _, _, span, _ = tf.unstack(window["axes"])
        # For a random crop, the time saved is worth an error of a shade or two.
        dct_method = "INTEGER_FAST" if self._is_random_crop else "INTEGER_ACCURATE"
        settings = {"channels": spec.shape[2], "ratio": ratio, "dct_method": dct_method}
        if self._crops:
            pixels = tf.io.decode_and_crop_jpeg(file, window["decoded"], **settings)
        else:
            pixels = tf.io.decode_jpeg(file, **settings)
        if ratio == 1:
            resized = tf.image.resize(pixels[None], span, method)[0]
        elif self._crops:
            resized = tf.image.crop_and_resize(pixels[None], window["corners"], [0], span)[0]
        else:
            padded = tf.pad(pixels, window["margins"])
            oversized = tf.image.resize(padded[None], window["over"])[0]
            resized = tf.slice(oversized, [0, 0, 0], window["wanted"])
        return tf.cast(resized if self._is_random_crop else resized + 0.5, tf.uint8)

    def mask(self, file: Any, spec: FeatureSpec, window: dict[str, Any], outside: int) -> Any:
        """Returns the view of one mask. Each pixel takes the stored value under its centre."""
        mask = self._unblended(tf.io.decode_png(file, 1, spec.dtype), window)
        return self._placed(mask, spec, window, outside)

    def paired(self, stored: Any, spec: FeatureSpec, window: dict[str, Any], scale: Scale) -> Any:
        """Returns the view of one paired image. Only values of 8 bits are ever blended."""
        window = window | {"axes": _scaled_axes(window["axes"], scale)}
        if spec.dtype == "uint8":
            pixels = self._decode_whole(stored, spec, window)
        else:
            pixels = self._unblended(_all_pixels(stored, spec, window), window)
        return self._placed(pixels, spec, window, 0, scale)

    def _unblended(self, pixels: Any, window: dict[str, Any]) -> Any:
        _, start, length, _, span, _ = tf.unstack(tf.cast(window["axes"], tf.int64))
        for axis in (0, 1) if self._options.height else ():
            places = (2 * tf.range(span[axis]) + 1) * length[axis] // (2 * span[axis])
            pixels = tf.gather(pixels, start[axis] + places, axis=axis)
        return pixels

    def _placed(
        self,
        pixels: Any,
        spec: FeatureSpec,
        window: dict[str, Any],
        outside: int,
        scale: Scale = SAME_SCALE,
    ) -> Any:
        """Pads resized pixels with the value `outside`, and flips them, as the window says."""
        if self._options.resize in ("pad", "patch"):
            *_, offset, span, canvas = tf.unstack(window["axes"])
            margins = tf.concat([tf.stack([offset, canvas - offset - span], 1), [[0, 0]]], 0)
            pixels = tf.pad(pixels, margins, constant_values=outside)
        shaped = tf.ensure_shape(pixels, self.shape(spec, scale))
        if not self._options.flip:
            return shaped
        return tf.cond(window["mirrored"], lambda: tf.reverse(shaped, [1]), lambda: shaped)

    def shape(self, spec: FeatureSpec, scale: Scale = SAME_SCALE) -> list[int | None]:
        """Returns the static shape of one image or mask in the view."""
        height, width, channels = spec.shape[-3:]
        if self._options.height and self._options.width:
            width, height = scaled_size((self._options.width, self._options.height), scale)
        return [height, width, channels]


def _all_pixels(stored: Any, spec: FeatureSpec, window: dict[str, Any]) -> Any:
    if spec.encoding == "image":
        return decode_plain(stored, spec)
    values = tf.io.decode_raw(stored, spec.dtype) if stored.dtype == tf.string else stored
    size = window["axes"][0]
    return tf.reshape(values, [size[0], size[1], spec.shape[2]])


def _scaled_axes(axes: Any, scale: Scale) -> Any:
    """Returns a window's axes for a paired image, as `geometry.scaled_placement` has them."""
    times, over = tf.unstack(tf.constant(scale[::-1], tf.int64), axis=1)
    scaled = tf.cast(tf.cast(axes, tf.int64) * times // over, tf.int32)
    size, start, length, offset, span, canvas = tf.unstack(scaled)
    size, length, span, canvas = (tf.maximum(one, 1) for one in (size, length, span, canvas))
    start, offset = tf.minimum(start, size - length), tf.minimum(offset, canvas - span)
    return tf.stack([size, start, length, offset, span, canvas])


def _corners(start: Any, length: Any, span: Any) -> dict[str, Any]:
    """Returns the whole pixels to decode, and the centres of the view's corner pixels in them."""
    first, end, inset = tf.floor(start), tf.math.ceil(start + length), length / span / 2
    centres = (start + inset, start + length - inset)
    corners = tf.concat(
        [(centre - 0.5 - first) / tf.maximum(end - first - 1, 1) for centre in centres], 1
    )
    return {
        "decoded": tf.cast(tf.concat([first, end - first], 1), tf.int32),
        "corners": tf.cast(tf.clip_by_value(corners, 0, 1 - 1e-6), tf.float32)[:, None],
    }


def _margins(length: Any, span: Any) -> dict[str, Any]:
    """Returns padding with which a plain resize has almost exactly the right scale.

    That takes half the time of `crop_and_resize`. 187.5 rows are decoded as 188, and with 2 more
    they become 227, of which the first 224 are wanted.
    """
    padded = tf.math.ceil(length)[..., None] + tf.range(_MAX_MARGIN, dtype=tf.float64)
    sizes = padded * (span / length)[..., None]
    misses = abs(sizes - tf.round(sizes))
    best = tf.argmin(tf.maximum(misses, 0.02), 2, tf.int32)  # the first that is good enough
    after = tf.pad(best, [[0, 0], [0, 1]])
    return {
        "margins": tf.stack([0 * after, after], 2),
        "over": tf.cast(tf.round(tf.gather(sizes, best, batch_dims=2)), tf.int32),
        "wanted": tf.pad(tf.cast(span, tf.int32), [[0, 0], [0, 1]], constant_values=-1),
    }
