"""Tells raw pixels in another tool's record, and their size and type."""

import base64
import binascii
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from beam_pipeline.images.formats import image_format
from beam_pipeline.records.example import Feature

_SIDES = (("height", "rows"), ("width", "cols", "columns"))
_FEWEST = 64


class Raw(NamedTuple):
    key: str
    values: Any  # height × width × channels
    is_guessed: bool  # whether no feature states its size, and it was taken for a square


def raw_values(features: dict[str, Feature], key: str | None = None) -> Raw | None:
    """`key`, or else the largest feature, if it has the size of an image."""
    candidates: dict[str, Any] = {}
    for name, (kind, found) in sorted(features.items()):
        if key not in (None, name):
            continue
        if kind == "bytes" and len(found) == 1 and not image_format(found[0]):
            candidates[name] = np.frombuffer(_unwrapped(found[0]), np.uint8)
        elif kind in ("float", "int64") and len(found) >= _FEWEST:
            candidates[name] = np.asarray(found, np.float32)
    if not candidates:
        return None
    key, values = max(candidates.items(), key=lambda pair: len(pair[1]))
    height, width = _stated_size(features)
    if values.dtype == np.uint8 and len(values) not in (height * width, 3 * height * width):
        is_deep = len(values) in (2 * height * width, 6 * height * width)
        values = values.view("<u2") if is_deep else next(_as_floats(values), values)
    for channels in (3, 1, 4):
        side = math.isqrt(len(values) // channels) if len(values) >= _FEWEST else 0
        shape = (height or side, width or side, channels)
        if 0 < math.prod(shape) == len(values):
            return Raw(key, values.reshape(shape), not (height and width))
    return None


def _stated_size(features: dict[str, Feature]) -> tuple[int, int]:
    whole = {key.lower(): found for key, (kind, found) in features.items() if kind == "int64"}
    for key, found in whole.items():
        if key.endswith("shape") and len(found) in (2, 3):
            return found[0], found[1]
    height, width = (
        next((found[0] for key, found in whole.items() if key.endswith(names) and found), 0)
        for names in _SIDES
    )
    return height, width


def _as_floats(data: Any) -> Iterator[Any]:
    """A flat image's bytes can look like floats too, but then also from the second byte on."""
    for size in (8, 4):
        if len(data) % size == 0 and len(data) >= size * _FEWEST:
            floats, shifted = (part.view(f"<f{size}") for part in (data, data[1 : 1 - size]))
            halves = data.view("<f4")  # pairs of float32 can pass for float64 too
            are_pairs = size == 8 and _are_modest(halves) and halves[::2].any()
            if _are_modest(floats) and not _are_modest(shifted) and not are_pairs:
                yield floats


def _are_modest(floats: Any) -> bool:
    sizes = np.abs(floats)
    with np.errstate(invalid="ignore"):
        return bool(((sizes == 0) | ((sizes > 1e-12) & (sizes < 1e5))).all())


def _unwrapped(data: bytes) -> bytes:
    """Some tools store raw pixels as base64."""
    try:
        wrapped = len(data) > 64 and len(set(data[:4096])) > 1
        return base64.b64decode(data, b"-_", validate=True) if wrapped else data
    except binascii.Error:
        return data
