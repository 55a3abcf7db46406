"""One COCO file in a folder whose names are not COCO's own."""

import re

from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.evidence import has_classes
from beam_pipeline.sources.detect.file_tree import Tree, tree_of
from beam_pipeline.sources.detect.label_files import MOST_OPENED
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.detect.split_folders import SplitFolder, unused
from beam_pipeline.sources.formats.coco.source import CocoSource
from beam_pipeline.sources.text.json_kinds import is_coco, other_json
from beam_pipeline.storage import paths

OPTIONS = ()
_COCO_BYTES = 1 << 24  # the boxes come after the list of images


def coco_files(probe: Probe) -> dict[str, str]:
    """For `Probe.once`: each file's name, and the beginning of the first few."""
    tree = probe.once(tree_of)
    files = [name for name in tree.ending(".json")[:MOST_OPENED] if is_coco(tree.head(name))]
    texts = {name: tree.head(name, _COCO_BYTES) if at < 4 else "" for at, name in enumerate(files)}
    is_aside = (
        bool(texts) and probe.once(has_classes) and not any('"bbox"' in t for t in texts.values())
    )
    return {} if is_aside else texts


def folder_of_first(tree: Tree, text: str) -> str | None:
    """Where the first image that a COCO file lists is, unless there are several of its name."""
    if not (first := re.search(r'"file_name"\s*:\s*"([^"]+)"', text)):
        return None
    found = [name for name in tree.pictures if f"/{name}".endswith(f"/{first[1]}")]
    return found[0].removesuffix(first[1]).rstrip("/") if len(found) == 1 else None


def _sole_file(probe: Probe) -> tuple[str, str] | None:
    """Its name, and its images' folder."""
    texts = probe.once(coco_files)
    if len(names := [name for name in texts if not other_json(texts[name])]) != 1:
        return None
    given = probe.options.images
    folder = (
        paths.absolute(given) if given else folder_of_first(probe.once(tree_of), texts[names[0]])
    )
    return None if folder is None else (names[0], paths.join(probe.path, folder))


def detect(probe: Probe) -> Evidence | None:
    found = probe.once(_sole_file) if probe.is_folder else None
    return Evidence(found[0], format="coco") if found else None


def open_source(probe: Probe) -> Source:
    if not (found := probe.once(_sole_file)):
        raise probe.lacks_files()
    path, images = paths.join(probe.path, found[0]), found[1]
    return CocoSource(
        [SplitFolder(probe.open_text(path))],
        probe.options,
        images,
        lambda used: unused(probe, [*used, images]),
    )
