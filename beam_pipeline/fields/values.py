"""Single values, as records hold them."""

import struct
from collections.abc import Sequence
from typing import Any


def packed(values: Sequence[float]) -> bytes:
    return struct.pack(f"<{len(values)}f", *values)


def stored_text(value: str) -> bytes:
    """A file name that is not UTF-8 on disk is still stored as UTF-8."""
    return value.encode("utf-8", "backslashreplace")


def shown_text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else f"{value:g}"
