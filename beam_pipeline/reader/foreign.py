"""`load_records`: TFRecord files that any tool wrote."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from beam_pipeline.core.errors import DatasetError, UsageError
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.messages import listed, quoted, suggestion
from beam_pipeline.core.options import PathLike
from beam_pipeline.dataset.files import RecordFile, find_record_files
from beam_pipeline.dataset.inference import Inference, Seen
from beam_pipeline.reader import stream
from beam_pipeline.reader.parsing import Parser
from beam_pipeline.reader.pixels import PixelOptions

_SCANNED_FILES = 32
_SCANNED_RECORDS = 32_000
_SCANNED_BYTES = 256 << 20
_SPEC = re.compile(
    r"(image|string|bool|u?int(?:8|16|32|64)|float(?:16|32|64))(?:\[((?:[0-9]+|\?)(?:,(?:[0-9]+|\?))*)\])?"
)


def load_records(
    path: PathLike | Sequence[PathLike],
    features: Mapping[str, str] | None = None,
    *,
    batch_size: int | None = None,
    shuffle: bool = False,
    seed: int | None = None,
    epochs: int | None = 1,
    drop_remainder: bool = False,
    height: int | None = None,
    width: int | None = None,
) -> tf.data.Dataset:
    """Dicts of tensors from a file, a folder, a glob, or a list of them.

    Args:
        features: The features to load, such as `{"image_raw": "uint8[12,12,3]", "data":
            "float32[256,256]", "jpeg": "image", "label": "int64", "tags": "string[?]"}`. Whether
            one is a list or raw bytes is told from the records. By default, all are inferred
            from the first records of the files.
        height, width: Stretch each encoded image to this size.
    """
    stream.check_passes(batch_size, epochs)
    pixels = PixelOptions(height, width)
    files = find_record_files(path)
    inference, count, record_bytes = _scan(files)
    if features is None:
        specs = inference.features()
    else:
        specs = {key: _fit(key, text, inference) for key, text in features.items()}
    order = stream.Shuffle.sized(seed, record_bytes) if shuffle else None
    dataset = stream.read_segments([stream.Segment(file) for file in files], order)
    if specs:
        images = tuple(key for key, spec in specs.items() if spec.encoding == "image")
        dataset = Parser(specs, images, pixels).apply(dataset, batch_size, drop_remainder, dict)
    elif batch_size:
        dataset = dataset.batch(batch_size, drop_remainder)
    if count is not None:
        steps = stream.steps(count, batch_size, drop_remainder)
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(steps))
    return stream.repeated(dataset, epochs)


def _scan(files: list[RecordFile]) -> tuple[Inference, int | None, float]:
    """What the records hold, their number if all were seen, and their mean size."""
    inference, total = Inference(), 0
    chosen = files[:: -(-len(files) // _SCANNED_FILES)]
    complete = len(chosen) == len(files)
    for share, file in enumerate(chosen, 1):
        for record in file.records():
            inference.add(record)
            total += len(record)
            spent = max(inference.records / _SCANNED_RECORDS, total / _SCANNED_BYTES)
            if spent > share / len(chosen):
                complete = False
                break
    return inference, inference.records if complete else None, total / max(inference.records, 1)


def _fit(key: str, text: Any, inference: Inference) -> FeatureSpec:
    """The caller's description of a feature, checked against what the records hold."""
    name = f"The feature {quoted(key)}"
    if not (match := isinstance(text, str) and _SPEC.fullmatch(text.replace(" ", ""))):
        raise UsageError(
            f"{name} is described as {quoted(text)}. Write a type and a shape, such as "
            '"uint8[12,12,3]", "int64", "float32[?]", "string" or "image".'
        )
    if key not in inference.seen:
        raise DatasetError(
            f"{name} is not in the records, which have: {listed(sorted(inference.seen), 30)}."
            + suggestion(key, inference.seen)
        )
    seen = inference.seen[key]
    shape = tuple(None if n == "?" else int(n) for n in match[2].split(",")) if match[2] else ()
    spec = FeatureSpec(match[1], shape)
    if shape != (None,) and seen.records < inference.records:
        raise DatasetError(f'{name} is missing from some records. Give it the shape "[?]".')
    if spec.dtype == "image":
        return _fit_image(name, spec, seen)
    if None in shape and shape != (None,):
        raise UsageError(f'{name} is {spec}, but only "[?]" alone can stand for any length.')
    kind = next(iter(seen.kinds), spec.kind)
    if kind == "bytes" and spec.dtype != "string":
        return _fit_raw(name, replace(spec, encoding="raw"), seen)
    if kind != spec.kind:
        raise DatasetError(f"{name} is a list of {kind} in the records, so it cannot be {spec}.")
    if spec.size is not None and seen.lengths != {spec.size}:
        found = max(seen.lengths - {spec.size})
        raise DatasetError(f"{name} has {found:,} values, but {spec} needs {spec.size:,}.")
    return spec


def _fit_raw(name: str, spec: FeatureSpec, seen: Seen) -> FeatureSpec:
    if spec.size is None or seen.lengths != {1}:
        raise DatasetError(
            f"{name} holds bytes. Give the array's whole shape, or load it as string."
        )
    needed = spec.size * np.dtype(spec.dtype).itemsize
    if seen.byte_sizes != {needed}:
        hint = ' It holds image files: describe it as "image".' if seen.all_images else ""
        found = max(seen.byte_sizes - {needed})
        raise DatasetError(f"{name} has {found:,} bytes, but {spec} needs {needed:,}.{hint}")
    return spec


def _fit_image(name: str, spec: FeatureSpec, seen: Seen) -> FeatureSpec:
    if not seen.all_images:
        raise DatasetError(f"{name} does not hold an image file in every record.")
    size = next(iter(seen.image_sizes)) if len(seen.image_sizes) == 1 else (None, None)
    shape = spec.shape or (*size, seen.channels)
    if len(shape) != 3 or shape[2] not in (1, 3, 4):
        raise UsageError(f'{name} is {spec}, but must be like "image" or "image[?,?,3]".')
    for found in seen.image_sizes:
        if any(wanted not in (None, side) for wanted, side in zip(shape, found, strict=False)):
            raise DatasetError(f"{name} has an image of {list(found)}, but is described as {spec}.")
    return FeatureSpec("uint8", shape, "image")
