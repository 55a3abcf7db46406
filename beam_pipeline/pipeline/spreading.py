"""Spreads numbered pieces of work evenly over the workers, and waits for all of them."""

from collections.abc import Iterable
from enum import Enum
from typing import Any

import apache_beam as beam

_WORD = 1 << 32
_KEY_BYTES = 8


class Spreading(Enum):
    """The way of spreading work that makes a runner parallel."""

    KEYS = "keys"
    RESHUFFLE = "reshuffle"  # Flink's DataStream API deals that round robin, but hashes keys anew
    CREATE = "create"  # Dask is parallel only over the elements of a Create


class Spread(beam.PTransform):
    """Takes pairs of a number from 0 and a value, and gives the values."""

    def __init__(self, how: Spreading = Spreading.KEYS) -> None:
        super().__init__()
        self._how = how

    def expand(self, pairs: Any) -> Any:
        if self._how is Spreading.RESHUFFLE:
            return pairs | beam.Values() | beam.Reshuffle()
        keyed = beam.MapTuple(lambda number, value: (key_for(number), value))
        return (
            pairs
            | "Key" >> keyed.with_output_types(tuple[int, Any])
            | beam.GroupByKey()
            | "Unkey" >> beam.FlatMapTuple(lambda _, values: values)
        )


@beam.ptransform_fn
def WaitForAll(elements: Any) -> Any:
    """Outputs one element that holds all of the input, once that is complete."""
    return (
        elements
        | "Key" >> beam.Map(lambda element: (0, element)).with_output_types(tuple[int, Any])
        | beam.GroupByKey()
        | beam.Values().with_output_types(Iterable[Any])
    )


def key_for(number: int) -> int:
    """Returns a key that Flink 1's batch mode hashes to `number`, so slots are taken in turn.

    A key's slot there is `murmurHash(Arrays.hashCode(its varint)) % slots`. Both can be undone.
    """
    least = [-128] * (_KEY_BYTES - 1) + [1]  # as Java's signed bytes, with the varint's marks
    code = 1
    for byte in least:
        code = 31 * code + byte
    rest, key = (_before_murmur(number) - code) % _WORD, 0
    for byte in reversed(least):
        rest, digit = divmod(rest, 31)
        key = key << 7 | (byte + digit) & 0x7F
    return key


def _before_murmur(code: int) -> int:
    """Returns the 32 bits whose MurmurHash3 is `code`."""

    def divided(value: int, factor: int) -> int:
        return value * pow(factor, -1, _WORD) % _WORD

    def rotated_right(value: int, bits: int) -> int:
        return (value >> bits | value << 32 - bits) % _WORD

    code = divided(code ^ code >> 16, 0xC2B2AE35)
    code = divided(code ^ code >> 13 ^ code >> 26, 0x85EBCA6B)
    code = rotated_right(divided((code ^ code >> 16 ^ 4) - 0xE6546B64, 5), 13)
    return divided(rotated_right(divided(code, 0x1B873593), 15), 0xCC9E2D51)
