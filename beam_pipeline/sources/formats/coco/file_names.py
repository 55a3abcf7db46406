"""Finds annotation files by COCO's official names, such as `instances_val2017.json`."""

import re
from collections.abc import Sequence

from beam_pipeline.sources.text.text_file import TextFile, open_text_file
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

# How the name of the file that holds each kind of annotation starts.
PREFIXES = {"boxes": "instances", "keypoints": "person_keypoints", "captions": "captions"}
OFFICIAL_NAME = re.compile(
    rf"(?P<prefix>{'|'.join(PREFIXES.values())})_(?P<split>.+?)(?P<year>[0-9]{{4}})?\.json"
)


def files_by_kind(file: TextFile, kinds_in_file: Sequence[str]) -> dict[str, TextFile]:
    """Returns the file that holds each kind of annotation for the split of `file`.

    A file with boxes may have its keypoints and its captions in files beside it.
    """
    files = {}
    if "boxes" in kinds_in_file:
        for kind in ("keypoints", "captions"):
            if sibling := _sibling_file(file, kind):
                files[kind] = sibling
    return files | dict.fromkeys(kinds_in_file, file)


def _sibling_file(file: TextFile, kind: str) -> TextFile | None:
    """Returns the other file in the folder that has the official name for `kind` and this split."""
    name = paths.basename(file.path)
    match = OFFICIAL_NAME.fullmatch(name)
    if not match:
        return None
    path = paths.join(paths.parent(file.path), PREFIXES[kind] + name[match.end("prefix") :])
    if path == file.path or not input_store(path).info(path):
        return None
    return open_text_file(path, file.encoding)
