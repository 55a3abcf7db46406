"""Detects a COCO dataset and chooses its files: one JSON file, or a tree with one for each split.

A folder whose files do not have the usual names is left to `single_file`.
"""

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.detect.split_folders import (
    SplitFolder,
    SplitLabelFile,
    as_source,
    describe_unused,
    open_split_files,
    used_by,
)
from beam_pipeline.sources.formats.coco import single_file
from beam_pipeline.sources.formats.coco.file_names import OFFICIAL_NAME, PREFIXES
from beam_pipeline.sources.formats.coco.json_file import read_instances
from beam_pipeline.sources.formats.coco.reader import CocoSource
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.sources.text.json_kinds import is_json
from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

OPTIONS = ()
_MAX_SPLIT_FOLDERS = 8


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for a JSON file, or for a tree that has a COCO file and its images."""
    if not probe.is_folder:
        return Evidence("JSON") if is_json(probe.file) else None
    for member in probe.once(_annotation_files):
        if member.folder or probe.options.images:
            return Evidence(member.name)
    return None


def open_source(probe: Probe) -> Source:
    """Opens a COCO file, or those files of a tree whose images are present."""
    if not probe.is_folder:
        return CocoSource([SplitFolder(probe.file)], probe.options)
    splits = open_split_files(probe, probe.once(_annotation_files), _image_names)
    if not splits:
        return single_file.open_source(probe)
    _refuse_repeated_split(probe, splits)

    def unused_lines(used_files: list[str]) -> list[str]:
        return describe_unused(probe, [*used_files, *used_by(probe, splits)])

    image_root = next(iter(probe.options.image_folders), probe.path)
    return CocoSource(splits, probe.options, image_root, unused_lines)


def _refuse_repeated_split(probe: Probe, splits: list[SplitFolder]) -> None:
    for split in splits:
        files = [other.file.path for other in splits if other.split == split.split]
        if len(files) > 1:
            names = [path.removeprefix(f"{probe.path}/") for path in files]
            raise UsageError(
                f"Several files are for one split: {listed(names)}. Convert each by itself: for "
                f"the first, give {as_source(files[0], split.split)}."
            )


def _annotation_files(probe: Probe) -> list[SplitLabelFile]:
    """Returns the annotation file of each split of a tree. Call it through `Probe.once`."""
    return [*_official_files(probe), *_files_in_split_folders(probe)]


def _official_files(probe: Probe) -> list[SplitLabelFile]:
    """Returns the files named like `annotations/instances_SPLIT.json`.

    Only one prefix is taken: instances if there are any, or else keypoints, or else captions.
    """
    _, names = input_store(probe.path).children(paths.join(probe.path, "annotations"))
    matches = [match for name in names if (match := OFFICIAL_NAME.fullmatch(name))]
    prefixes = {match["prefix"] for match in matches}
    chosen_prefix = next((prefix for prefix in PREFIXES.values() if prefix in prefixes), None)
    members = []
    for match in matches:
        if match["prefix"] != chosen_prefix:
            continue
        split = match["split"]
        split_and_year = split + (match["year"] or "")
        candidates = (split_and_year, f"images/{split_and_year}", f"images/{split}")
        folder = _image_folder(probe, candidates)
        members.append(
            SplitLabelFile(f"annotations/{match.group()}", split, (*candidates, split), folder)
        )
    return members


def _image_folder(probe: Probe, candidates: tuple[str, ...]) -> str | None:
    """Returns the first candidate that exists, or else `images` if that has no subfolders."""
    store = input_store(probe.path)
    for candidate in candidates:
        if store.is_folder(paths.join(probe.path, candidate)):
            return candidate
    top_folders, _ = probe.children
    if "images" not in top_folders:
        return None
    subfolders, _ = store.children(f"{probe.path}/images")
    return None if subfolders else "images"


def _files_in_split_folders(probe: Probe) -> list[SplitLabelFile]:
    """Returns the files named `SPLIT/_annotations.coco.json`, which lie beside their images."""
    folders, _ = probe.children
    if len(folders) > _MAX_SPLIT_FOLDERS:
        return []
    members = []
    for folder in folders:
        name = f"{folder}/_annotations.coco.json"
        if input_store(probe.path).info(paths.join(probe.path, name)):
            members.append(SplitLabelFile(name, folder, (folder,), folder))
    return members


def _image_names(file: TextFile) -> list[str]:
    return [path_text(image.file_name) for image in read_instances(file, None).images]
