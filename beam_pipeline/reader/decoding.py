"""Decodes an image file to a tensor with the pixels that `convert` would give.

TensorFlow's decoders are used for the "plain" files, on which they agree with ours. All other
files go through our own decoders in Python, which is slower.
"""

from typing import Any

import tensorflow as tf

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.dataset.foreign.image_decoding import FeatureDecoder
from beam_pipeline.images.png import GRAY, PALETTE, RGB, RGBA

_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_DEPTH_AND_COLOR_OFFSET = 24
_PNG_HEAD_BYTES = 8192
# The PNG colour types that TensorFlow decodes as we do, by the number of channels wanted.
_PLAIN_COLORS = {1: (GRAY,), 3: (GRAY, RGB, PALETTE), 4: (RGBA,)}


def decode_plain(data: Any, spec: FeatureSpec) -> Any:
    """Decodes a JPEG or a PNG that `convert` stored, which TensorFlow can always do."""
    if spec.dtype == "uint16":
        return _png(data, spec)
    return tf.cond(tf.io.is_jpeg(data), lambda: _jpeg(data, spec), lambda: _png(data, spec))


def decode_any(data: Any, key: str, spec: FeatureSpec, upright: bool) -> Any:
    """Decodes any image file in another tool's feature `key`.

    The decoder is chosen for each file, since the records that were not scanned may hold anything.
    """
    decoder = FeatureDecoder(key, spec, upright)

    def in_python() -> Any:
        return tf.numpy_function(decoder, [data], spec.dtype, stateful=False)

    def as_jpeg() -> Any:
        return tf.cond(_is_plain_jpeg(data, upright), lambda: _jpeg(data, spec), in_python)

    def as_other() -> Any:
        return tf.cond(_is_plain_png(data, spec, upright), lambda: _png(data, spec), in_python)

    if spec.dtype == "uint16" or spec.shape[-1] == 4:
        return as_other()
    return tf.cond(tf.io.is_jpeg(data), as_jpeg, as_other)


def _jpeg(data: Any, spec: FeatureSpec) -> Any:
    # The accurate method is the one that OpenCV and Pillow use.
    return tf.io.decode_jpeg(data, spec.shape[-1], dct_method="INTEGER_ACCURATE")


def _png(data: Any, spec: FeatureSpec) -> Any:
    return tf.io.decode_png(data, spec.shape[-1], tf.as_dtype(spec.dtype))


def _is_plain_jpeg(data: Any, upright: bool) -> Any:
    """Returns whether TensorFlow decodes a JPEG as we do.

    It rounds CMYK its own way, and refuses a complete image that lacks its end marker.
    """
    has_end_marker = tf.strings.substr(data, -2, 2) == b"\xff\xd9"
    channels = tf.io.extract_jpeg_shape(data)[2]
    is_plain = has_end_marker & (channels != 4)
    return is_plain & ~_contains(data, "Exif") if upright else is_plain


def _is_plain_png(data: Any, spec: FeatureSpec, upright: bool) -> Any:
    """Returns whether TensorFlow decodes a PNG as we do.

    It drops transparency, and converts to grey and to another bit depth in its own way.
    """
    depths = (16,) if spec.dtype == "uint16" else (1, 2, 4, 8)
    colors = _PLAIN_COLORS[spec.shape[-1] or 3]
    plain_starts = [_PNG_START + bytes((depth, color)) for depth in depths for color in colors]
    head = tf.strings.substr(data, 0, _PNG_HEAD_BYTES)
    padded = head + b" " * _DEPTH_AND_COLOR_OFFSET  # a piece may not start past the end
    pieces = tf.strings.substr(padded, [0, _DEPTH_AND_COLOR_OFFSET], [len(_PNG_START), 2])
    is_plain = tf.reduce_any(tf.strings.reduce_join(pieces) == plain_starts)
    # The chunk for transparency precedes the pixels.
    is_plain &= _contains(head, "IDAT") & ~_contains(head, "tRNS")
    return is_plain & ~_contains(data, "eXIf") if upright else is_plain


def _contains(data: Any, marker: str) -> Any:
    """Returns whether the bytes contain a marker. A match by chance costs only time."""
    # In RE2, \C matches any byte.
    return tf.strings.regex_full_match(data, rf"\C*{marker}\C*")
