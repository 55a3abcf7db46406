"""Tells kinds of JSON apart by their keys, which needs no more than a file's beginning."""

import re

from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage.archives.mounts import input_store

LABELME = "a LabelMe annotation"
_LINES = re.compile(r"\s*\{.*\}[ \t\r]*\n\s*\{")
# Each kind, and the keys that it has.
_KINDS = (
    (LABELME, ("shapes", "imagePath")),
    (LABELME, ("shapes", "label", "points")),
    ("COCO's captions", ("image_id", "caption")),
    ("COCO's panoptic segments", ("segments_info",)),
    ("a VGG Image Annotator export", ("regions", "filename")),
    ("a Label Studio export", ("from_name", "to_name")),
    ("a Create ML annotation", ("image", "annotations", "coordinates")),
)


def is_json(file: TextFile) -> bool:
    """One that is named so may have a comment above it, which its parser will point out."""
    head = input_store(file.path).read(file.path, 256).decode(file.encoding, "replace")
    find = re.search if file.path.lower().endswith(".json") else re.match
    return find(r'(?m)^\ufeff?\s*(\{\s*["}]|\[\s*[\[{"\]])', head) is not None


def is_json_lines(file: TextFile) -> bool:
    if file.path.lower().endswith((".jsonl", ".ndjson")):
        return True
    head = input_store(file.path).read(file.path, 1 << 20).decode(file.encoding, "replace")
    return _LINES.match(head.lstrip("\ufeff")) is not None


def _has(text: str, *keys: str) -> bool:
    return all(re.search(rf'"{key}"\s*:', text) for key in keys)


def is_coco(text: str) -> bool:
    return re.match(r"\s*\{", text) is not None and any(
        re.search(rf'"{key}"\s*:\s*\[\s*\{{', text) and _has(text, "id", inner)
        for key, inner in (
            ("images", "file_name"),
            ("annotations", "image_id"),
            ("categories", "name"),
        )
    )


def other_json(text: str) -> str | None:
    """What the text is, if it is known to be something other than COCO's instances."""
    if _LINES.match(text):
        return "JSON Lines"
    if re.match(r"\s*\[", text) and _has(text, "image_id", "category_id"):
        return "a list of a detector's results"
    if is_coco(text) and _has(text, "bbox") and not _has(text, "segments_info"):
        return None
    return next((kind for kind, keys in _KINDS if _has(text, *keys)), None)
