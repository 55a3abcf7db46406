"""Casts and scales pixels to the type that a reader's caller asks for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.options import check_flags

FLOATS_HAVE_NO_RANGE = (
    "The images are floats of any range, so scale=True and an integer dtype do not apply to them."
)


def check_pixel_type(name: str, is_floating: bool, greatest: float, scale: bool, bits: int) -> None:
    """Raises UsageError unless a dtype can hold pixels of this many bits.

    `greatest` is the dtype's greatest value, or 0 if it holds no numbers.
    """
    if bits == 32:
        if scale or not is_floating:
            raise UsageError(FLOATS_HAVE_NO_RANGE)
        return
    if scale and not is_floating:
        raise UsageError(f"scale=True gives 0 to 1, which dtype {name} cannot hold.")
    if greatest < 255:
        raise UsageError(f"dtype {name} cannot hold pixels from 0 to 255.")
    white = 2**bits - 1
    if not scale and greatest < white:
        raise UsageError(
            f"dtype {name} cannot hold these {bits}-bit pixels, which run to {white:,}. "
            "Choose a wider one, or a floating one with scale=True."
        )


@dataclass(frozen=True)
class Casting:
    """Casts NumPy images. Stored integers run to the white of `bits`, and stored floats to 1."""

    asked: np.dtype[Any] | None
    scale: bool
    bits: int

    @classmethod
    def of(cls, dtype: Any, scale: bool, bits: int) -> "Casting":
        """Returns the casting for a reader's arguments. Raises UsageError."""
        check_flags(scale=scale)
        if dtype is None:
            if scale and bits == 32:
                raise UsageError(FLOATS_HAVE_NO_RANGE)
            return cls(None, scale, bits)
        try:
            kind = np.dtype(dtype)
        except (TypeError, ValueError):
            raise UsageError(f"dtype is {dtype!r}, which NumPy does not know.") from None
        if kind.kind == "f":
            greatest = float(np.finfo(kind).max)
        elif kind.kind in "iu":
            greatest = float(np.iinfo(kind).max)
        else:
            greatest = 0
        check_pixel_type(kind.name, kind.kind == "f", greatest, scale, bits)
        return cls(kind, scale, bits)

    def __call__(self, image: Any) -> Any:
        white = 2**self.bits - 1
        kind = np.dtype("float32") if self.asked is None and self.scale else self.asked
        if kind is None:
            return image
        if image.dtype.kind == "f":
            return (image if kind.kind == "f" else np.rint(image * white)).astype(kind)
        if not self.scale:
            return image.astype(kind)
        # A float16 cannot hold 16-bit values before they are scaled.
        exact = np.float32 if self.bits == 16 and kind.itemsize < 4 else kind
        return (image.astype(exact) / white).astype(kind, copy=False)
