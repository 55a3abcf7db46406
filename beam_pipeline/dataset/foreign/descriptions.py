"""A caller's description of a feature, such as "uint8[12,12,3]", checked against the records."""

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np

from beam_pipeline.core.errors import DatasetError, UsageError
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.messages import listed, quoted, suggestion
from beam_pipeline.dataset.foreign.inference import ForeignSpec, Inference, Seen, why_not_images

_SPEC = re.compile(
    r"(image|string|bool|u?int(?:8|16|32|64)|float(?:16|32|64))"
    r"(?:\[((?:[0-9]+|\?)(?:,(?:[0-9]+|\?))*)\])?"
)


def described(key: str, text: Any, inference: Inference) -> ForeignSpec:
    name = f"The feature {quoted(key)}"
    if not (match := isinstance(text, str) and _SPEC.fullmatch(text.replace(" ", ""))):
        raise UsageError(
            f"{name} is described as {quoted(text)}. Write a type and a shape, such as "
            '"uint8[12,12,3]", "int64", "float32[?]", "string" or "image".'
        )
    if key not in (known := inference.seen):
        raise DatasetError(
            f"{name} is not in the records, which have: {listed(known, 30)}."
            + suggestion(key, known)
        )
    seen = known[key]
    shape = tuple(None if n == "?" else int(n) for n in match[2].split(",")) if match[2] else ()
    spec = FeatureSpec(match[1], shape)
    if spec.dtype == "image" or _means_pictures(spec, seen):
        return _fit_pictures(name, spec, seen, inference)
    if seen.feature_list is not None:
        return _fit_feature_list(name, spec, seen, inference)
    if shape != (None,) and seen.records < inference.records:
        raise DatasetError(f'{name} is missing from some records. Give it the shape "[?]".')
    return ForeignSpec(spec.dtype, shape, _encoding(name, spec, seen))


def _means_pictures(spec: FeatureSpec, seen: Seen) -> bool:
    """A type of pixels stands for image files, unless the bytes fit it as a raw array."""
    if spec.dtype not in ("uint8", "uint16") or not seen.pictures.are_all:
        return False
    needed = math.prod(n or 0 for n in spec.shape[seen.feature_list is not None :])
    return seen.byte_sizes != {needed * np.dtype(spec.dtype).itemsize}


def _fit_feature_list(
    name: str, spec: FeatureSpec, seen: Seen, inference: Inference
) -> ForeignSpec:
    if not spec.shape:
        raise UsageError(
            f"{name} is a feature list, so its first size is the number of steps: "
            f'"{spec.dtype}[?]".'
        )
    _check_count(name, spec, seen, inference)
    step = replace(spec, shape=spec.shape[1:])
    encoding = _encoding(f"A step of the feature list {quoted(seen.feature_list)}", step, seen)
    return ForeignSpec(spec.dtype, spec.shape, encoding, feature_list=seen.feature_list)


def _check_count(name: str, spec: FeatureSpec, seen: Seen, inference: Inference) -> None:
    if spec.shape[0] not in (None, inference.count(seen)):
        noun = "pictures" if seen.feature_list is None else "steps"
        raise DatasetError(
            f"{name} is described as {spec}, but does not have {spec.shape[0]:,} {noun} in every "
            'record. Write "?" for any number.'
        )


def _encoding(name: str, spec: FeatureSpec, seen: Seen) -> str:
    """Whether one feature, or one step, is a list or raw bytes."""
    if None in spec.shape and spec.shape != (None,):
        raise UsageError(f'{name} is {spec}, but only "[?]" alone can stand for any length.')
    kind = next(iter(seen.kinds), spec.kind)
    if kind == "bytes" and spec.dtype != "string":
        _check_raw(name, spec, seen)
        return "raw"
    if kind != spec.kind:
        raise DatasetError(f"{name} is a list of {kind} in the records, so it cannot be {spec}.")
    if spec.size is not None and (others := seen.lengths - {spec.size}):
        raise DatasetError(f"{name} has {max(others):,} values, but {spec} needs {spec.size:,}.")
    return "list"


def _check_raw(name: str, spec: FeatureSpec, seen: Seen) -> None:
    hint = ' It holds image files: describe it as "image".' if seen.pictures.are_all else ""
    if spec.size is None or seen.lengths != {1}:
        raise DatasetError(
            f"{name} holds bytes. Give the array's whole shape, or load it as string.{hint}"
        )
    needed = spec.size * np.dtype(spec.dtype).itemsize
    if others := seen.byte_sizes - {needed}:
        raise DatasetError(f"{name} has {max(others):,} bytes, but {spec} needs {needed:,}.{hint}")


def _fit_pictures(name: str, spec: FeatureSpec, seen: Seen, inference: Inference) -> ForeignSpec:
    if seen.kinds - {"bytes"} or seen.pictures.others or seen.nests_images:
        why = why_not_images(seen)
        raise DatasetError(
            f"{name} does not hold an image file in every record{f': {why}' if why else ''}."
        )
    found = inference.image_spec(seen)
    shape = spec.shape or found.shape
    if len(shape) not in (len(found.shape), 4) or shape[-1] not in (1, 3, 4):
        like = "image[?,?,3]" if len(found.shape) == 3 else "image[?,?,?,3]"
        holds = "one picture" if len(found.shape) == 3 else "a list of pictures"
        raise UsageError(f'{name} is {spec}, but holds {holds}: write "image" or "{like}".')
    if len(shape) == 4:
        _check_count(name, replace(spec, shape=shape), seen, inference)
    for size in seen.pictures.sizes:
        if any(wanted not in (None, side) for wanted, side in zip(shape[-3:], size, strict=False)):
            raise DatasetError(f"{name} has an image of {list(size)}, but is described as {spec}.")
    return replace(found, shape=shape, dtype=found.dtype if spec.dtype == "image" else spec.dtype)
