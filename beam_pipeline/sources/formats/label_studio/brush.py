"""Decodes the masks of Label Studio's brush, which are run-length encoded RGBA images."""

from collections.abc import Sequence
from typing import Any

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Size
from beam_pipeline.core.limits import MAX_PIXELS

_CHANNELS = 4
_ALPHA = 3
_VALUE_BITS = 8


class _BitReader:
    """Reads unsigned numbers of any width from bytes, high bit first."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    def read(self, width: int) -> int:
        """Returns the next `width` bits as a number. Raises ValueError past the end."""
        end = self._position + width
        if end > 8 * len(self._data):
            raise ValueError
        covering = int.from_bytes(self._data[self._position // 8 : (end + 7) // 8])
        self._position = end
        return (covering >> (-end % 8)) & ((1 << width) - 1)


def decode_brush(encoded: Sequence[int], size: Size) -> Any:
    """Returns an array of booleans that marks the painted pixels. Raises Rejected.

    Args:
        encoded: A result's `rle`, which lists the bytes of a bit stream.
        size: The width and height that the result declares.
    """
    import numpy as np

    width, height = size
    if width * height > MAX_PIXELS:
        raise Rejected(f"has over {MAX_PIXELS:,} pixels")
    try:
        bits = _BitReader(bytes(iter(encoded)))
        count = bits.read(32)
        if count != width * height * _CHANNELS:
            raise Rejected(f"has a mask of {count // _CHANNELS:,} pixels, not {width}×{height}")
        values = _decode_blocks(bits, count)
    except (TypeError, ValueError):
        raise Rejected("has an `rle` that is cut short or malformed") from None
    return np.frombuffer(values, np.uint8).reshape(height, width, _CHANNELS)[..., _ALPHA] > 0


def _decode_blocks(bits: _BitReader, count: int) -> bytearray:
    """Returns `count` values from a stream, which is read from the word size in its header on."""
    if bits.read(5) + 1 != _VALUE_BITS:
        raise ValueError
    length_widths = [bits.read(4) + 1 for _ in range(4)]
    values = bytearray()
    while len(values) < count:
        is_repeated = bits.read(1)
        length = bits.read(length_widths[bits.read(2)]) + 1
        if is_repeated:
            values += bits.read(_VALUE_BITS).to_bytes() * length
        else:
            values += bits.read(_VALUE_BITS * length).to_bytes(length)
    if len(values) != count:
        raise ValueError
    return values
