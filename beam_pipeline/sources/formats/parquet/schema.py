"""What a Parquet file's schema says of its columns, with Hugging Face's notes on it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from beam_pipeline.images.formats import image_format
from beam_pipeline.sources.records.class_names import ClassNames
from beam_pipeline.storage.archives.mounts import open_input
from beam_pipeline.storage.archives.parquet_pages import batches_of, naming_damage, parquet_file
from beam_pipeline.storage.archives.ranges import Container


@contextmanager
def open_parquet(path: str) -> Iterator[tuple[Any, Container]]:
    """It reads page by page, since one row group may be the whole file."""
    file, container = open_input(path)
    with naming_damage(path):
        yield parquet_file(file), container


def rows_of(file: Any, columns: list[str] | None = None) -> Iterator[dict[str, Any]]:
    for batch in batches_of(file, columns):
        yield from batch.to_pylist()


def holds_bytes(kind: Any) -> bool:
    from pyarrow import types

    inner = [kind.field(i).type for i in range(kind.num_fields)]
    tests = (types.is_binary, types.is_large_binary, types.is_fixed_size_binary)
    is_bytes = types.is_binary_view(kind) or any(test(kind) for test in tests)
    return is_bytes or any(map(holds_bytes, inner))


def image_columns(file: Any) -> list[str]:
    from pyarrow import types

    features, found = _features(file), []
    for column in file.schema_arrow:
        if types.is_struct(column.type) and "bytes" in column.type.names:
            noted = features.get(column.name)
            is_picture = not isinstance(noted, dict) or noted.get("_type", "Image") == "Image"
        else:
            is_plain = holds_bytes(column.type) and not column.type.num_fields
            is_picture = is_plain and _starts_with_pictures(file, column.name)
        found += [column.name] * is_picture
    return found


def _starts_with_pictures(file: Any, column: str) -> bool:
    first = next(file.iter_batches(16, columns=[column], use_threads=False), None)
    return first is not None and any(image_format(one or b"") for one in first[0].to_pylist())


def class_names(file: Any) -> dict[str, list[str]]:
    """By column, where an inner one is `objects.category`."""
    return {key: names for n, one in _features(file).items() for key, names in _named(n, one)}


def _features(file: Any) -> dict[str, Any]:
    try:
        return dict(json.loads(file.schema_arrow.metadata[b"huggingface"])["info"]["features"])
    except (TypeError, KeyError, ValueError):
        return {}


def _named(key: str, feature: Any) -> Iterator[tuple[str, list[str]]]:
    if isinstance(feature, list) and feature:
        yield from _named(key, feature[0])
    elif isinstance(feature, dict) and not isinstance(feature.get("_type"), str):
        for inner, one in feature.items():
            yield from _named(f"{key}.{inner}", one)
    elif isinstance(feature, dict) and isinstance(feature.get("names"), list):
        yield key, ClassNames(list(map(str, feature["names"]))).by_number(0)
    elif isinstance(feature, dict):
        yield from _named(key, feature.get("feature"))
