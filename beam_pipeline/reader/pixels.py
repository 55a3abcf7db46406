"""Images in TensorFlow: resize, cast and scale."""

from dataclasses import dataclass, replace
from typing import Any

import tensorflow as tf

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.options import check_range


@dataclass(frozen=True)
class PixelOptions:
    height: int | None = None
    width: int | None = None
    dtype: Any = None
    scale: bool = False
    bits: int = 8

    def __post_init__(self) -> None:
        check_range("height", self.height, 1)
        check_range("width", self.width, 1)
        if (self.height is None) != (self.width is None):
            raise UsageError("height and width go together.")
        try:
            kind = self.wanted
        except TypeError:
            raise UsageError(f"dtype is {self.dtype!r}, which TensorFlow does not know.") from None
        if kind is not None and not kind.is_floating:
            if self.scale:
                raise UsageError(f"scale=True gives 0 to 1, which dtype {kind.name} cannot hold.")
            if not kind.is_integer or kind.max < 255:
                raise UsageError(f"dtype {kind.name} cannot hold pixels from 0 to 255.")

    def with_bits(self, bits: int) -> "PixelOptions":
        kind, white = self.wanted, 2**bits - 1
        if kind is not None and not self.scale and float(kind.max) < white:
            raise UsageError(
                f"dtype {kind.name} cannot hold these {bits}-bit pixels, which run to {white:,}. "
                "Choose a wider one, or a floating one with scale=True."
            )
        return replace(self, bits=bits)

    @property
    def wanted(self) -> Any:
        if self.dtype is None:
            return tf.float32 if self.scale else None
        return tf.as_dtype(self.dtype)

    def resize(self, image: Any, nearest: bool = False) -> Any:
        """Of one image or a batch. Keeps the type."""
        size = (self.height, self.width)
        if self.height is None or tuple(image.shape[-3:-1]) == size:
            return image
        if nearest:
            return tf.image.resize(image, size, "nearest")
        resized = tf.image.resize(image, size, antialias=True)
        return resized if image.dtype.is_floating else tf.saturate_cast(resized + 0.5, image.dtype)

    def cast(self, image: Any) -> Any:
        """Stored integers run to the white of `bits`, and stored floats to 1."""
        kind, white = self.wanted, 2**self.bits - 1
        if kind is None:
            return image
        if image.dtype.is_floating:
            return tf.cast(image if kind.is_floating else tf.round(image * white), kind)
        if not self.scale:
            return tf.cast(image, kind)
        exact = tf.float32 if self.bits == 16 and kind.size < 4 else kind
        return tf.cast(tf.cast(image, exact) / white, kind)
