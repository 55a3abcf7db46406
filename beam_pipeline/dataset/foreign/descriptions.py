"""Parses a caller's description of a feature, such as "uint8[12,12,3]", and checks that it fits.

The records are another tool's. A "feature list" is that of a tf.train.SequenceExample, and a "step"
is one of its entries. In this module, `subject` is the start of an error message, such as
"The feature 'image'".
"""

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np

from beam_pipeline.core.errors import DatasetError, UsageError
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.messages import listed, quoted, suggestion
from beam_pipeline.dataset.foreign.feature_stats import FeatureStats
from beam_pipeline.dataset.foreign.inference import ForeignSpec, Inference

_DESCRIPTION = re.compile(
    r"(?P<dtype>image|string|bool|u?int(?:8|16|32|64)|float(?:16|32|64))"
    r"(?:\[(?P<shape>(?:[0-9]+|\?)(?:,(?:[0-9]+|\?))*)\])?"
)


def described_spec(key: str, description: Any, inference: Inference) -> ForeignSpec:
    """Returns the spec that a description stands for, with the encoding that the records have.

    Raises UsageError if the description is malformed, and DatasetError if the records differ.
    """
    subject = f"The feature {quoted(key)}"
    spec = _parse(subject, description)
    all_stats = inference.stats
    if key not in all_stats:
        raise DatasetError(
            f"{subject} is not in the records, which have: {listed(all_stats, 30)}."
            + suggestion(key, all_stats)
        )
    stats = all_stats[key]
    if spec.dtype == "image" or _means_image_files(spec, stats):
        return _fit_images(subject, spec, stats, inference)
    if stats.feature_list is not None:
        return _fit_feature_list(subject, spec, stats, inference)
    if spec.shape != (None,) and stats.num_records < inference.num_records:
        raise DatasetError(f'{subject} is missing from some records. Give it the shape "[?]".')
    return ForeignSpec(spec.dtype, spec.shape, _encoding(subject, spec, stats))


def _parse(subject: str, description: Any) -> FeatureSpec:
    match = None
    if isinstance(description, str):
        match = _DESCRIPTION.fullmatch(description.replace(" ", ""))
    if match is None:
        raise UsageError(
            f"{subject} is described as {quoted(description)}. Write a type and a shape, such as "
            '"uint8[12,12,3]", "int64", "float32[?]", "string" or "image".'
        )
    sizes = match["shape"].split(",") if match["shape"] else []
    return FeatureSpec(match["dtype"], tuple(None if size == "?" else int(size) for size in sizes))


def _means_image_files(spec: FeatureSpec, stats: FeatureStats) -> bool:
    """Returns whether a description such as "uint8[12,12,3]" stands for encoded image files.

    It does if the feature holds such files, unless their bytes fit the spec as a raw array.
    """
    if spec.dtype not in ("uint8", "uint16") or not stats.images.are_all_valid:
        return False
    step_shape = spec.shape if stats.feature_list is None else spec.shape[1:]
    # A size of "?" makes this 0, which no image file matches.
    raw_bytes = math.prod(size or 0 for size in step_shape) * np.dtype(spec.dtype).itemsize
    return stats.byte_sizes != {raw_bytes}


def _fit_feature_list(
    subject: str, spec: FeatureSpec, stats: FeatureStats, inference: Inference
) -> ForeignSpec:
    """Returns the spec of a feature list of numbers, strings or raw arrays."""
    if not spec.shape:
        raise UsageError(
            f"{subject} is a feature list, so its first size is the number of steps: "
            f'"{spec.dtype}[?]".'
        )
    _check_length(subject, spec, stats, inference)
    step_spec = replace(spec, shape=spec.shape[1:])
    step_subject = f"A step of the feature list {quoted(stats.feature_list)}"
    encoding = _encoding(step_subject, step_spec, stats)
    return ForeignSpec(spec.dtype, spec.shape, encoding, feature_list=stats.feature_list)


def _check_length(
    subject: str, spec: FeatureSpec, stats: FeatureStats, inference: Inference
) -> None:
    """Checks the spec's first size against the number of images or steps in the records."""
    if spec.shape[0] not in (None, inference.fixed_length(stats)):
        noun = "images" if stats.feature_list is None else "steps"
        raise DatasetError(
            f"{subject} is described as {spec}, but does not have {spec.shape[0]:,} {noun} in "
            'every record. Write "?" for any number.'
        )


def _encoding(subject: str, spec: FeatureSpec, stats: FeatureStats) -> str:
    """Returns how a feature, or a step of a feature list, is stored: as "list" or as "raw"."""
    if None in spec.shape and spec.shape != (None,):
        raise UsageError(f'{subject} is {spec}, but only "[?]" alone can stand for any length.')
    kind = next(iter(stats.kinds), spec.kind)  # if the records show no kind, any fits
    if kind == "bytes" and spec.dtype != "string":
        _check_raw(subject, spec, stats)
        return "raw"
    if kind != spec.kind:
        raise DatasetError(f"{subject} is a list of {kind} in the records, so it cannot be {spec}.")
    wrong_lengths = stats.lengths - {spec.size}
    if spec.size is not None and wrong_lengths:
        raise DatasetError(
            f"{subject} has {max(wrong_lengths):,} values, but {spec} needs {spec.size:,}."
        )
    return "list"


def _check_raw(subject: str, spec: FeatureSpec, stats: FeatureStats) -> None:
    """Checks that the feature always holds one bytes value, of the size of the spec's array."""
    hint = ' It holds image files: describe it as "image".' if stats.images.are_all_valid else ""
    if spec.size is None or stats.lengths != {1}:
        raise DatasetError(
            f"{subject} holds bytes. Give the array's whole shape, or load it as string.{hint}"
        )
    needed = spec.size * np.dtype(spec.dtype).itemsize
    if wrong_sizes := stats.byte_sizes - {needed}:
        raise DatasetError(
            f"{subject} has {max(wrong_sizes):,} bytes, but {spec} needs {needed:,}.{hint}"
        )


def _fit_images(
    subject: str, spec: FeatureSpec, stats: FeatureStats, inference: Inference
) -> ForeignSpec:
    """Returns the spec of a feature of image files. What is not described is inferred."""
    if stats.kinds - {"bytes"} or stats.images.num_invalid or stats.has_nested_steps:
        reason = stats.why_not_images()
        detail = f": {reason}" if reason else ""
        raise DatasetError(f"{subject} does not hold an image file in every record{detail}.")
    inferred = inference.image_spec(stats)
    shape = spec.shape or inferred.shape
    # A single image may be described as a list, but not the other way round.
    rank_fits = len(shape) in (len(inferred.shape), 4)
    if not rank_fits or shape[-1] not in (1, 3, 4):  # the last size counts the channels
        if len(inferred.shape) == 3:
            holds, example = "one image", "image[?,?,3]"
        else:
            holds, example = "a list of images", "image[?,?,?,3]"
        raise UsageError(f'{subject} is {spec}, but holds {holds}: write "image" or "{example}".')
    if len(shape) == 4:
        _check_length(subject, replace(spec, shape=shape), stats, inference)
    wanted_height, wanted_width, _ = shape[-3:]
    for height, width in stats.images.sizes:
        if wanted_height not in (None, height) or wanted_width not in (None, width):
            raise DatasetError(
                f"{subject} has an image of {[height, width]}, but is described as {spec}."
            )
    dtype = inferred.dtype if spec.dtype == "image" else spec.dtype
    return replace(inferred, shape=shape, dtype=dtype)
