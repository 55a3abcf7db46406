"""Detects a folder that holds one COCO file under a name that is not one of the usual ones.

This has to walk the whole folder, so the registry asks it later than it asks `source`.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.file_tree import Tree, tree_of
from beam_pipeline.sources.detect.folder_evidence import has_classes
from beam_pipeline.sources.detect.label_files import MOST_OPENED
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.detect.split_folders import SplitFolder, describe_unused
from beam_pipeline.sources.formats.coco.reader import CocoSource
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.sources.text.json_kinds import is_coco, other_json
from beam_pipeline.storage import paths

OPTIONS = ()
_HEAD_BYTES = 1 << 24  # this is large, since the boxes come after the list of images
_MAX_HEADS = 4
_FILE_NAME = re.compile(r'"file_name"\s*:\s*("[^"]+")')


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
        folders = [sole_file.image_folder, *_other_image_folders(probe, sole_file)]
        return describe_unused(probe, [*used_files, *folders])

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
    """Returns the folder where the path of the first image in the text of a COCO file starts.

    For a path from another machine, it returns the folder that has a file of that name. It returns
    None unless exactly one image of the tree fits.
    """
    listed_name = next(_listed_names(text), None)
    if listed_name is None:
        return None
    for ending in (listed_name, listed_name.rpartition("/")[2]):
        if images := [name for name in tree.images if f"/{name}".endswith(f"/{ending}")]:
            return images[0].removesuffix(ending).rstrip("/") if len(images) == 1 else None
    return None


def _listed_names(text: str) -> Iterator[str]:
    """Yields the images' names in the text of a COCO file, which may be cut short."""
    for match in _FILE_NAME.finditer(text):
        with suppress(ValueError):
            yield path_text(json.loads(match[1]))


def _other_image_folders(probe: Probe, sole_file: _SoleFile) -> list[str]:
    """Returns the further folders over which a file's images are spread, if they are."""
    if probe.options.images:
        return list(probe.options.image_folders)
    tree = probe.once(tree_of)
    own_folder = f"{sole_file.image_folder}/"
    others = [
        folder for folder in tree.folders if not f"{tree.path(folder)}/".startswith(own_folder)
    ]
    if not others:
        return []
    text = probe.once(coco_file_heads)[sole_file.name]
    missing = {name.rpartition("/")[2] for name in _listed_names(text)}
    for folder in tree.folders.keys() - others:
        missing.difference_update(map(paths.basename, tree.folders[folder]))
    return [
        tree.path(folder)
        for folder in others
        if folder and not missing.isdisjoint(map(paths.basename, tree.folders[folder]))
    ]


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
