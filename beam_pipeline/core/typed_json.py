"""Converts typed values, such as dataclasses, to and from JSON.

msgspec handles the types and `json` the text, since a file name may hold bytes that are not UTF-8,
and msgspec's own encoder and decoder refuse those.
"""

import json
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

# The compact encoder for rows. It takes NumPy's numbers and arrays, which a user's source may give.
ROWS_JSON = json.JSONEncoder(separators=(",", ":"), default=lambda value: value.tolist())


def to_json(value: Any, **style: Any) -> bytes:
    """Returns a value as JSON with a final newline. `style` is passed to `json.dumps`."""
    return (json.dumps(msgspec.to_builtins(value), **style) + "\n").encode()


def typed(data: Any, kind: type[T]) -> T:
    """Converts parsed JSON to the type `kind`. Raises a ValueError if it does not fit.

    Unknown keys are ignored, and a key may be missing if its field has a default.
    """
    return msgspec.convert(data, kind, str_keys=True)
