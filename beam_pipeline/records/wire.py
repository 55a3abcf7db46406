"""Writes tf.train.Example in protobuf's wire format, a column at a time.

The protobuf runtime would copy each image twice. Laid out by hand, a record can leave room for
its image to be made in place. The bytes are those that the runtime writes.
"""

import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

_LIST_TAGS = {"bytes": b"\x0a", "float": b"\x12", "int64": b"\x1a"}
_FIRST, _SECOND = b"\x0a", b"\x12"  # a message's fields 1 and 2, each with a length


@lru_cache(maxsize=4096)
def varint(number: int) -> bytes:
    if not -(1 << 63) <= (number := operator.index(number)) < 1 << 63:
        raise ValueError(f"{number} does not fit an int64")
    number &= (1 << 64) - 1
    groups = []
    while number > 0x7F:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes((*groups, number))


def example_start(size: int) -> bytes:
    """What precedes an Example's features, which have `size` bytes in all."""
    return _FIRST + varint(size)


class FeatureWriter:
    def __init__(self, key: str, kind: str) -> None:
        self._key = _FIRST + varint(len(key.encode())) + key.encode() if key else b""
        self._kind = kind
        self.start = lru_cache(maxsize=1024)(self._value_start)

    def _list_start(self, size: int) -> bytes:
        start = _LIST_TAGS[self._kind] + varint(size)
        start = self._key + _SECOND + varint(len(start) + size) + start
        return _FIRST + varint(len(start) + size) + start

    def _value_start(self, size: int) -> bytes:
        """What precedes one bytes value, or all the packed numbers, of `size` bytes."""
        if not size and self._kind != "bytes":
            return self._list_start(0)
        start = _FIRST + varint(size)
        return self._list_start(len(start) + size) + start

    def column(self, values: Sequence[Any]) -> list[bytes]:
        """Each row's feature, from an int, bytes, packed floats, or a list of ints or bytes."""
        are_lists, start = bool(values) and isinstance(values[0], list), self.start
        if self._kind == "int64":
            values = [b"".join(map(varint, v)) if are_lists else varint(v) for v in values]
        elif are_lists:
            lists = (b"".join(_FIRST + varint(len(one)) + one for one in row) for row in values)
            return [self._list_start(len(body)) + body for body in lists]
        return [start(len(value)) + value for value in values]
