"""Serializes tf.train.Example in protobuf's wire format, a column of rows at a time.

The protobuf runtime would copy each image twice. Laid out by hand, a record can leave a gap for
its image to be written in place. The bytes are the same as those that the runtime writes.

The messages nest as below. Each field is a tag byte, its length as a varint, and its content.

    Example { 1: Features { 1 (repeated): Entry { 1: key, 2: Feature { list } } } }

The list is field 1, 2 or 3 of the Feature, for bytes, floats or int64s. Its own field 1 holds the
values: once for each bytes value, or once for all the numbers, packed.
"""

import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

_FIELD_1, _FIELD_2, _FIELD_3 = b"\x0a", b"\x12", b"\x1a"  # the tags of fields that have a length
_LIST_TAGS = {"bytes": _FIELD_1, "float": _FIELD_2, "int64": _FIELD_3}


@lru_cache(maxsize=4096)
def varint(number: int) -> bytes:
    """Encodes an int64 in groups of 7 bits, lowest first. A set top bit says that more follow."""
    number = operator.index(number)  # it may be one of NumPy's integers
    if not -(1 << 63) <= number < 1 << 63:
        raise ValueError(f"{number} does not fit an int64")
    number &= (1 << 64) - 1  # two's complement
    groups = []
    while number > 0x7F:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes((*groups, number))


def example_start(size: int) -> bytes:
    """Returns the bytes that precede an Example's features, which have `size` bytes in all."""
    return _FIELD_1 + varint(size)


class FeatureWriter:
    """Serializes one feature, whose `kind` is bytes, float or int64, for any number of records.

    Attributes:
        start: Returns the bytes that precede a value of a given size, so that the caller can
            write the value itself. It is cached, since sizes repeat.
    """

    def __init__(self, key: str, kind: str) -> None:
        encoded_key = key.encode()
        # The runtime leaves out an empty string.
        self._key_field = _FIELD_1 + varint(len(encoded_key)) + encoded_key if key else b""
        self._kind = kind
        self.start = lru_cache(maxsize=1024)(self._value_start)

    def column(self, values: Sequence[Any]) -> list[bytes]:
        """Returns each row's serialized feature. This is a measured hot path.

        The rows' values are all of one type: an int, bytes, floats that are already packed into
        bytes, or a list of ints or of bytes.
        """
        are_lists = bool(values) and isinstance(values[0], list)
        if self._kind == "int64" and are_lists:
            values = [b"".join(map(varint, numbers)) for numbers in values]
        elif self._kind == "int64":
            values = list(map(varint, values))
        elif are_lists:
            bodies = (
                b"".join([_FIELD_1 + varint(len(item)) + item for item in items])
                for items in values
            )
            return [self._list_start(len(body)) + body for body in bodies]
        start = self.start
        return [start(len(value)) + value for value in values]

    def _value_start(self, size: int) -> bytes:
        """Returns what precedes one bytes value, or all the packed numbers, of `size` bytes."""
        if not size and self._kind != "bytes":  # a list without numbers has no field at all
            return self._list_start(0)
        value_start = _FIELD_1 + varint(size)
        return self._list_start(len(value_start) + size) + value_start

    def _list_start(self, size: int) -> bytes:
        """Returns what precedes the content of the feature's list, which has `size` bytes."""
        feature_start = _LIST_TAGS[self._kind] + varint(size)
        entry_start = self._key_field + _FIELD_2 + varint(len(feature_start) + size) + feature_start
        return _FIELD_1 + varint(len(entry_start) + size) + entry_start
