"""Names the keys of a COCO file that nothing reads, from the first entries of each of its lists."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec

SAMPLED_ENTRIES = 1000
_SAMPLED_BYTES = 1 << 20
# Masks, keypoints and captions count as used, since the summary names them if they are not stored.
_USED_KEYS = {
    "images": {"id", "file_name", "width", "height"},
    "categories": {"id", "name", "keypoints"},
    "annotations": {
        *("id", "image_id", "category_id", "bbox", "area", "iscrowd", "rotation", "angle"),
        *("attributes.rotation", "segmentation", "keypoints", "num_keypoints", "caption"),
    },
}
_EMPTY: tuple[Any, ...] = (None, "", [], {})
_BEFORE_ENTRY = re.compile(r"\s*[\[,]\s*")


def unused_keys(document: Mapping[str, Any]) -> list[str]:
    """Returns keys such as `info` and `images.license`, unless they hold nothing.

    The document's values may be parsed, or still be `msgspec.Raw`.
    """
    keys: dict[str, None] = {}
    for section, value in document.items():
        if section not in _USED_KEYS:
            if not _is_empty(value):
                keys[section] = None
            continue
        for entry in islice(_entries(value), SAMPLED_ENTRIES):
            unused = (key for key in _filled_keys(entry) if key not in _USED_KEYS[section])
            keys.update((f"{section}.{key}", None) for key in unused)
    return list(keys)


def _is_empty(value: Any) -> bool:
    if isinstance(value, msgspec.Raw):
        return len(value) < 16 and b"".join(bytes(value).split()) in (b"null", b'""', b"[]", b"{}")
    return value in _EMPTY


def _entries(value: Any) -> Iterator[Any]:
    """Yields a list's first entries. A list that is still text is parsed only that far."""
    if isinstance(value, list):
        yield from value
    elif isinstance(value, msgspec.Raw):
        text = str(memoryview(value)[:_SAMPLED_BYTES], "utf-8", "replace")
        decoder, position = json.JSONDecoder(), 0
        with suppress(ValueError, RecursionError):  # the text ends within an entry
            while separator := _BEFORE_ENTRY.match(text, position):
                entry, position = decoder.raw_decode(text, separator.end())
                yield entry


def _filled_keys(entry: Any) -> Iterator[str]:
    """Yields an entry's keys that hold something, and those of its `attributes` one by one."""
    if not isinstance(entry, dict):
        return
    for key, value in entry.items():
        if key == "attributes" and isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in _filled_keys(value))
        elif value not in _EMPTY:
            yield key
