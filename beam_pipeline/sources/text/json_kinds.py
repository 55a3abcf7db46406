"""Recognizes JSON, and some tools' kinds of it, from no more than a file's beginning.

The kinds serve to detect COCO, LabelMe and Label Studio among other JSON, and to say in a message
what a file is. A new JSON format needs no entry here, since its own detection runs first.
"""

import re

from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage.archives.mounts import input_store

LABELME = "a LabelMe annotation"
# A line that opens an object with a key, an array of arrays, objects or strings, or an empty one.
_JSON_START = re.compile(r'(?m)^\ufeff?\s*(\{\s*["}]|\[\s*[\[{"\]])')
_TWO_LINES_OF_OBJECTS = re.compile(r"\s*\{.*\}[ \t\r]*\n\s*\{")
# What a message calls each kind, and the keys that it has.
_OTHER_KINDS = (
    (LABELME, ("shapes", "imagePath")),
    (LABELME, ("shapes", "label", "points")),
    ("COCO's captions", ("image_id", "caption")),
    ("COCO's panoptic segments", ("segments_info",)),
    ("a VGG Image Annotator export", ("regions", "filename")),
    ("a Label Studio export", ("from_name", "to_name")),
    ("a Create ML annotation", ("image", "annotations", "coordinates")),
    ("a list of BDD100K's frames", ("labels", "category", "box2d")),
    ("a VoTT export", ("assets", "asset")),
    ("a Supervisely annotation", ("objects", "classTitle")),
)
# The first task may have no annotation, or begin with a mask that fills all the text that is seen.
_LABEL_STUDIO_KEYS = (
    ("result", "from_name", "to_name"),
    ("annotations", "result", "value"),
    ("annotations", "data", "predictions"),
)
_LABEL_STUDIO_MIN_KEYS = (
    ("annotator", "annotation_id"),
    ("original_width", "rectanglelabels"),
    ("original_width", "polygonlabels"),
)
# COCO's three lists of objects, each with a key that its objects have beside `id`.
_COCO_LISTS = {"images": "file_name", "annotations": "image_id", "categories": "name"}


def is_json(file: TextFile) -> bool:
    """Returns whether a file starts like a JSON object or array.

    A file named `.json` may start so on a later line, below a comment. It still counts as JSON, so
    that the JSON parser gets to report the comment.
    """
    head = _head(file, 256)
    if file.path.lower().endswith(".json"):
        return _JSON_START.search(head) is not None
    return _JSON_START.match(head) is not None


def is_json_lines(file: TextFile) -> bool:
    """Returns whether a file is JSON Lines, by its extension or by its first two lines."""
    if file.path.lower().endswith((".jsonl", ".ndjson")):
        return True
    return _TWO_LINES_OF_OBJECTS.match(_head(file, 1 << 20).lstrip("\ufeff")) is not None


def _head(file: TextFile, size: int) -> str:
    return input_store(file.path).read(file.path, size).decode(file.encoding, "replace")


def _has_keys(text: str, *keys: str) -> bool:
    return all(re.search(rf'"{key}"\s*:', text) for key in keys)


def is_coco(text: str) -> bool:
    """Returns whether the text begins an object that has at least one of COCO's lists."""
    if not re.match(r"\s*\{", text):
        return False
    return any(
        re.search(rf'"{name}"\s*:\s*\[\s*\{{', text) and _has_keys(text, "id", key)
        for name, key in _COCO_LISTS.items()
    )


def is_label_studio(text: str) -> bool:
    """Returns whether the text begins one of Label Studio's exports, which JSON-MIN is too."""
    if not _JSON_START.search(text) or is_coco(text):
        return False
    return any(_has_keys(text, *keys) for keys in _LABEL_STUDIO_KEYS) or is_label_studio_min(text)


def is_label_studio_min(text: str) -> bool:
    """Returns whether the text begins Label Studio's JSON-MIN, with a flat object for each task."""
    if not re.match(r"\s*\[", text) or _has_keys(text, "result"):
        return False
    return any(_has_keys(text, *keys) for keys in _LABEL_STUDIO_MIN_KEYS)


def other_json(text: str) -> str | None:
    """Returns what the text is, if it is known to be something other than COCO's instances."""
    if _TWO_LINES_OF_OBJECTS.match(text):
        return "JSON Lines"
    if re.match(r"\s*\[", text) and _has_keys(text, "image_id", "category_id"):
        return "a list of a detector's results"
    if is_coco(text) and _has_keys(text, "bbox") and not _has_keys(text, "segments_info"):
        return None
    return next((kind for kind, keys in _OTHER_KINDS if _has_keys(text, *keys)), None)
