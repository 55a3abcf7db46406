"""An image file to a tensor: by TensorFlow where it gives `convert`'s pixels, else by our own."""

from typing import Any

import tensorflow as tf

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.dataset.foreign.image_features import FeatureDecoder

_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_DEPTH_AND_COLOR_AT = 24
_PNG_HEAD_BYTES = 8192
_GRAY, _RGB, _PALETTE, _RGBA = 0, 2, 3, 6
_PLAIN_COLORS = {1: (_GRAY,), 3: (_GRAY, _RGB, _PALETTE), 4: (_RGBA,)}  # by the channels wanted


def decode_plain(data: Any, spec: FeatureSpec) -> Any:
    """A JPEG or a PNG as `convert` stores them."""
    if spec.dtype == "uint16":
        return _png(data, spec)
    return tf.cond(tf.io.is_jpeg(data), lambda: _jpeg(data, spec), lambda: _png(data, spec))


def decode_any(data: Any, key: str, spec: FeatureSpec, upright: bool) -> Any:
    """Each file chooses its decoder, since the records that were not scanned may hold anything."""
    decoder = FeatureDecoder(key, spec, upright)

    def own() -> Any:
        return tf.numpy_function(decoder, [data], spec.dtype, stateful=False)

    def jpeg() -> Any:
        return tf.cond(_is_plain_jpeg(data, upright), lambda: _jpeg(data, spec), own)

    def other() -> Any:
        return tf.cond(_is_plain_png(data, spec, upright), lambda: _png(data, spec), own)

    if spec.dtype == "uint16" or spec.shape[-1] == 4:
        return other()
    return tf.cond(tf.io.is_jpeg(data), jpeg, other)


def _jpeg(data: Any, spec: FeatureSpec) -> Any:
    """The accurate method is the one that OpenCV and Pillow use."""
    return tf.io.decode_jpeg(data, spec.shape[-1], dct_method="INTEGER_ACCURATE")


def _png(data: Any, spec: FeatureSpec) -> Any:
    return tf.io.decode_png(data, spec.shape[-1], tf.as_dtype(spec.dtype))


def _is_plain_jpeg(data: Any, upright: bool) -> Any:
    """TensorFlow rounds CMYK its own way, and refuses a whole image that lacks its end marker."""
    is_plain = (tf.strings.substr(data, -2, 2) == b"\xff\xd9") & (
        tf.io.extract_jpeg_shape(data)[2] != 4
    )
    return is_plain & ~_has(data, "Exif") if upright else is_plain


def _is_plain_png(data: Any, spec: FeatureSpec, upright: bool) -> Any:
    """TensorFlow drops transparency, and has its own ways to grey and to another depth."""
    depths = (16,) if spec.dtype == "uint16" else (1, 2, 4, 8)
    colors = _PLAIN_COLORS[spec.shape[-1] or 3]
    plain = [_PNG_START + bytes((depth, color)) for depth in depths for color in colors]
    head = tf.strings.substr(data, 0, _PNG_HEAD_BYTES)
    padded = head + b" " * _DEPTH_AND_COLOR_AT  # a piece may not start past the end
    pieces = tf.strings.substr(padded, [0, _DEPTH_AND_COLOR_AT], [len(_PNG_START), 2])
    is_plain = tf.reduce_any(tf.strings.reduce_join(pieces) == plain)
    is_plain &= _has(head, "IDAT") & ~_has(head, "tRNS")  # transparency precedes the pixels
    return is_plain & ~_has(data, "eXIf") if upright else is_plain


def _has(data: Any, marker: str) -> Any:
    """`\\C` is any byte. Pixels that look like a marker by chance cost only time."""
    return tf.strings.regex_full_match(data, rf"\C*{marker}\C*")
