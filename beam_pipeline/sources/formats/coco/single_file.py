"""Detects a folder that holds one COCO file under a name that is not one of the usual ones.

This has to walk the whole folder, so the registry asks it later than it asks `source`.
"""

import re
from typing import NamedTuple

from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.file_tree import Tree, tree_of
from beam_pipeline.sources.detect.folder_evidence import has_classes
from beam_pipeline.sources.detect.label_files import MOST_OPENED
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.detect.split_folders import SplitFolder, describe_unused
from beam_pipeline.sources.formats.coco.reader import CocoSource
from beam_pipeline.sources.text.json_kinds import is_coco, other_json
from beam_pipeline.storage import paths

OPTIONS = ()
_HEAD_BYTES = 1 << 24  # this is large, since the boxes come after the list of images
_MAX_HEADS = 4


class _SoleFile(NamedTuple):
    """The only COCO file of a folder."""

    name: str  # relative to the folder
    image_folder: str  # absolute


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for a folder with exactly one COCO file, whose images can be found."""
    sole_file = probe.once(_sole_file) if probe.is_folder else None
    return Evidence(sole_file.name, format="coco") if sole_file else None


def open_source(probe: Probe) -> Source:
    """Opens the only COCO file of a folder."""
    sole_file = probe.once(_sole_file)
    if sole_file is None:
        raise probe.lacks_files()

    def _unused_lines(used_files: list[str]) -> list[str]:
        return describe_unused(probe, [*used_files, sole_file.image_folder])

    file = probe.open_text(paths.join(probe.path, sole_file.name))
    return CocoSource([SplitFolder(file)], probe.options, sole_file.image_folder, _unused_lines)


def coco_file_heads(probe: Probe) -> dict[str, str]:
    """Returns the beginning of each COCO file in a folder, by name. Call it through `Probe.once`.

    Only the first few files are read, and the others map to "". Files without boxes do not
    outweigh class folders: beside those, they are not returned at all.
    """
    tree = probe.once(tree_of)
    names = [name for name in tree.ending(".json")[:MOST_OPENED] if is_coco(tree.head(name))]
    heads = dict.fromkeys(names, "")
    for name in names[:_MAX_HEADS]:
        heads[name] = tree.head(name, _HEAD_BYTES)
    if not heads:
        return {}
    has_class_folders = probe.once(has_classes)
    has_boxes = any('"bbox"' in head for head in heads.values())
    return {} if has_class_folders and not has_boxes else heads


def folder_of_first_image(tree: Tree, text: str) -> str | None:
    """Returns the folder that holds the first image that the text of a COCO file lists.

    Returns None unless exactly one image of the tree has that name.
    """
    match = re.search(r'"file_name"\s*:\s*"([^"]+)"', text)
    if not match:
        return None
    listed_name = match[1]
    images = [name for name in tree.images if f"/{name}".endswith(f"/{listed_name}")]
    if len(images) != 1:
        return None
    return images[0].removesuffix(listed_name).rstrip("/")


def _sole_file(probe: Probe) -> _SoleFile | None:
    """Returns the folder's file of COCO instances, if it has just one and its images are found."""
    heads = probe.once(coco_file_heads)
    names = [name for name, head in heads.items() if not other_json(head)]
    if len(names) != 1:
        return None
    (name,) = names
    folder: str | None
    if probe.options.images:
        folder = probe.options.image_folders[0]
    else:
        folder = folder_of_first_image(probe.once(tree_of), heads[name])
    return None if folder is None else _SoleFile(name, paths.join(probe.path, folder))
