"""Reads what a Parquet file's schema, and Hugging Face's metadata in it, say of its columns."""

import json
from collections.abc import Iterator
from typing import Any

from beam_pipeline.images.formats import image_format
from beam_pipeline.sources.records.class_names import ClassNames

_TRIED_ROWS = 16  # how many values of a binary column are tested for being images


def holds_bytes(arrow_type: Any) -> bool:
    """Returns whether a type is binary, or has a binary field at any depth."""
    from pyarrow import types

    tests = (
        types.is_binary,
        types.is_large_binary,
        types.is_fixed_size_binary,
        types.is_binary_view,
    )
    if any(test(arrow_type) for test in tests):
        return True
    return any(holds_bytes(arrow_type.field(i).type) for i in range(arrow_type.num_fields))


def image_columns(file: Any) -> list[str]:
    """Returns the columns of images: Hugging Face's structs of bytes and a path, or bare bytes."""
    from pyarrow import types

    features = _hugging_face_features(file)
    names = []
    for column in file.schema_arrow:
        if types.is_struct(column.type) and "bytes" in column.type.names:
            feature = features.get(column.name)  # audio and video have the same struct
            has_images = not isinstance(feature, dict) or feature.get("_type", "Image") == "Image"
        else:
            is_bare = holds_bytes(column.type) and not column.type.num_fields
            has_images = is_bare and _starts_with_images(file, column.name)
        if has_images:
            names.append(column.name)
    return names


def _starts_with_images(file: Any, column: str) -> bool:
    """Returns whether any of a binary column's first values is an image file."""
    batch = next(file.iter_batches(_TRIED_ROWS, columns=[column], use_threads=False), None)
    return batch is not None and any(image_format(data or b"") for data in batch[0].to_pylist())


def class_names(file: Any) -> dict[str, list[str]]:
    """Returns the names of each column's classes. An inner column is named `objects.category`."""
    names: dict[str, list[str]] = {}
    for column, feature in _hugging_face_features(file).items():
        names.update(_class_names_in(column, feature))
    return names


def _hugging_face_features(file: Any) -> dict[str, Any]:
    """Returns Hugging Face's description of each column, or {} if it is missing or malformed."""
    try:
        return dict(json.loads(file.schema_arrow.metadata[b"huggingface"])["info"]["features"])
    except (TypeError, KeyError, ValueError):
        return {}


def _class_names_in(key: str, feature: Any) -> Iterator[tuple[str, list[str]]]:
    """Yields the key and the names of each ClassLabel within a feature."""
    if isinstance(feature, list) and feature:  # a list, as older versions write one
        yield from _class_names_in(key, feature[0])
    elif not isinstance(feature, dict):
        return
    elif not isinstance(feature.get("_type"), str):  # a struct
        for inner_key, inner_feature in feature.items():
            yield from _class_names_in(f"{key}.{inner_key}", inner_feature)
    elif isinstance(feature.get("names"), list):
        # This is a ClassLabel. ClassNames makes any repeated name unique.
        yield key, ClassNames(list(map(str, feature["names"]))).by_number(0)
    else:  # a Sequence or a List has its items' feature
        yield from _class_names_in(key, feature.get("feature"))
