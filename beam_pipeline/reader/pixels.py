"""Resizes, casts and scales images in TensorFlow."""

from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.options import check_flags
from beam_pipeline.core.views import ViewOptions
from beam_pipeline.dataset.casting import check_pixel_type


def resize_antialiased(image: Any, size: Any) -> Any:
    """Returns an image or a batch resized without aliasing, in its own dtype."""
    resized = tf.image.resize(image, size, antialias=True)
    return resized if image.dtype.is_floating else tf.saturate_cast(resized + 0.5, image.dtype)


@dataclass(frozen=True)
class PixelOptions:
    """The size and dtype that a caller asks of images, which are stored with `bits` bits."""

    height: int | None = None
    width: int | None = None
    dtype: Any = None
    scale: bool = False
    bits: int = 8

    def __post_init__(self) -> None:
        ViewOptions(self.height, self.width)  # which checks them
        check_flags(scale=self.scale)
        try:
            kind = self.wanted
        except (TypeError, ValueError):
            raise UsageError(f"dtype is {self.dtype!r}, which TensorFlow does not know.") from None
        if kind is not None:
            greatest = float(kind.max) if kind.is_floating or kind.is_integer else 0
            check_pixel_type(kind.name, kind.is_floating, greatest, self.scale, self.bits)

    @property
    def wanted(self) -> Any:
        """The dtype to give, or None to keep the stored one."""
        if self.dtype is None:
            return tf.float32 if self.scale else None
        return tf.as_dtype(self.dtype)

    def resize(self, image: Any, nearest: bool = False) -> Any:
        """Returns an image or a batch in the asked size, in its own dtype."""
        size = (self.height, self.width)
        if self.height is None or tuple(image.shape[-3:-1]) == size:
            return image
        if nearest:
            return tf.image.resize(image, size, "nearest")
        return resize_antialiased(image, size)

    def cast(self, image: Any) -> Any:
        """Casts and scales pixels. Stored integers run to the white of `bits`, and floats to 1."""
        kind, white = self.wanted, 2**self.bits - 1
        if kind is None:
            return image
        if image.dtype.is_floating:
            return tf.cast(image if kind.is_floating else tf.round(image * white), kind)
        if not self.scale:
            return tf.cast(image, kind)
        # A float16 cannot hold 16-bit values before they are scaled.
        exact = tf.float32 if self.bits == 16 and kind.size < 4 else kind
        return tf.cast(tf.cast(image, exact) / white, kind)
