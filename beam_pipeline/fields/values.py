"""Converts single numbers and texts to the form that records hold, and back.

NumPy is imported where it is used, because `--help` imports the fields and must start quickly.
"""

import math
import struct
from collections.abc import Sequence
from typing import Any

from beam_pipeline.core.errors import Rejected


def packed(values: Sequence[float]) -> bytes:
    """Returns the bytes of a float list. Raises OverflowError if a value exceeds a float32."""
    return struct.pack(f"<{len(values)}f", *values)


def stored_text(value: str) -> bytes:
    """Returns valid UTF-8, even for a file name that is not UTF-8 on disk."""
    return value.encode("utf-8", "backslashreplace")


def shown_text(value: Any) -> str:
    """Returns stored bytes, or a stored number, as text."""
    return value.decode(errors="replace") if isinstance(value, bytes) else f"{value:g}"


def shortest_float(value: float) -> float:
    """Returns the number with the fewest digits that gives the same float32."""
    import numpy as np

    return float(str(np.float32(value)))


def json_value(value: Any) -> Any:
    """Returns one stored value as JSON holds it. NaN, which means missing, becomes None."""
    if isinstance(value, float):
        return None if math.isnan(value) else shortest_float(value)
    return shown_text(value) if isinstance(value, bytes) else value


def in_pixels(fractions: Sequence[float], side: int, offset: float = 0) -> list[float]:
    """Returns stored coordinates as pixels of a `side`, less `offset`. Raises Rejected.

    They are rounded to two decimals wherever that would store the same fraction again.
    """
    import numpy as np

    exact = np.asarray(fractions, np.float64) * side - offset
    if not np.isfinite(exact).all():
        raise Rejected("a coordinate is not a finite number")
    rounded = exact.round(2)
    is_same = ((rounded + offset) / side).astype(np.float32) == np.asarray(fractions, np.float32)
    pixels: list[float] = np.where(is_same, rounded, exact).tolist()
    return pixels
