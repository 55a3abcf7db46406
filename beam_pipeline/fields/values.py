"""Single values, as records hold them."""

import struct
from collections.abc import Sequence
from typing import Any

from beam_pipeline.core.errors import UsageError


def packed(values: Sequence[float]) -> bytes:
    return struct.pack(f"<{len(values)}f", *values)


def stored_text(value: str) -> bytes:
    """A file name that is not UTF-8 on disk is still stored as UTF-8."""
    return value.encode("utf-8", "backslashreplace")


def shown_text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else f"{value:g}"


def refuse_fractions(what: str, shapes: Sequence[Sequence[float]]) -> None:
    """Read as pixels, fractions of the image would all lie in its first pixel."""
    tiny = [shape for shape in shapes if max(shape) < 1.5 and any(0 < side < 1 for side in shape)]
    if 2 * len(tiny) > sum(map(any, shapes)):
        raise UsageError(
            f"The {what} look like fractions of their images, as in {list(tiny[0][:4])}, but they "
            "must be pixels. Multiply them by each image's width and height."
        )
