"""Random pixels, and what both readers make of a dataset."""

import json
from pathlib import Path

import numpy as np

from beam_pipeline import reader


def noise(seed, *shape, dtype="uint8"):
    chance = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return chance.normal(0, 100, shape).astype(dtype)
    return chance.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def from_both_readers(out, **view):
    """Yields each element of `data_source`, and then each of `load`."""
    yield from reader.data_source(out, **view)
    yield from reader.load(out, **view).as_numpy_iterator()


def name_of(element):
    return element.get("filename", element.get("image/filename")).decode()


def by_name(out, **view):
    return {name_of(element): element for element in reader.data_source(out, **view)}


def reasons(out):
    lines = map(json.loads, (Path(out) / "rejected.jsonl").read_text().splitlines())
    return {line["filename"]: line["reason"] for line in lines}
