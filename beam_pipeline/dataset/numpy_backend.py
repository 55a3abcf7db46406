"""NumPy's side of the code that both readers share: for views, and for `Finishing`."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np


def _first(flags: Any, values: Any, otherwise: Any) -> Any:
    """Returns the first flagged value of each row, or `otherwise` where none is flagged."""
    return np.where(flags.any(1), values[np.arange(len(flags)), flags.argmax(1)], otherwise)


# The functions that views and fields may use. `reader.viewing.ARRAYS` has them for TensorFlow.
NUMPY = SimpleNamespace(
    **{name: getattr(np, name) for name in ("minimum", "maximum", "round", "floor", "sqrt", "exp")},
    **{name: getattr(np, name) for name in ("where", "reshape", "repeat", "stack", "take")},
    cast=lambda values, dtype: values.astype(dtype),
    sum=np.sum,
    first=_first,
)


class NumpyBackend:
    """Finishes one element of NumPy values."""

    arrays = NUMPY

    def sides(self, image: Any) -> tuple[Any, Any]:
        return np.float32(image.shape[0]), np.float32(image.shape[1])

    def on_values(self, function: Callable[[Any], Any], value: Any) -> Any:
        return function(value)

    def padded(self, value: Any, padding: Any) -> Any:
        return value

    def in_length(self, value: Any, length: int, padding: Any, warn: Callable[..., Any]) -> Any:
        if len(value) > length:
            warn(len(value))
        fill = b"" if value.dtype == object else padding or 0
        static = np.full((length, *value.shape[1:]), fill, value.dtype)
        static[: len(value)] = value[:length]
        return static

    def channels_first(self, image: Any) -> Any:
        return np.ascontiguousarray(image.transpose(2, 0, 1))

    def for_torch(self, value: Any) -> Any:
        import torch

        return value if value.dtype == object else torch.from_numpy(np.array(value))
