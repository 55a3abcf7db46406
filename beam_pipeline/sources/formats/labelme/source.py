"""Detects a LabelMe dataset, and pairs each JSON file with its image, which it may hold itself."""

import posixpath
from collections.abc import Collection

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.annotations.per_image_files import read_annotation, threads_for
from beam_pipeline.sources.detect.file_tree import Tree, folder_of, tree_of
from beam_pipeline.sources.detect.folder_evidence import name_files, outweigh_classes
from beam_pipeline.sources.detect.label_files import sidecars_of
from beam_pipeline.sources.detect.name_samples import evenly_spaced
from beam_pipeline.sources.detect.pairing import pair_up, splits_by_folder, warn_left_out
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.detect.split_folders import describe_unused_files, images_for
from beam_pipeline.sources.formats.labelme.json_file import LabelMeFile, parse_labelme
from beam_pipeline.sources.formats.labelme.reader import LabelMeSource, PairedFile
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.sources.text.json_kinds import LABELME, other_json
from beam_pipeline.storage import paths

OPTIONS = ()
_SAMPLED_FILES = 5


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for a folder in which a sample of the JSON files has LabelMe's keys."""
    if not probe.is_folder:
        return None
    tree = probe.once(tree_of)
    json_files = probe.once(sidecars_of).get("json") or tree.ending(".json")
    sample = [json_files[index] for index in evenly_spaced(len(json_files), _SAMPLED_FILES)]
    is_labelme = any(_has_labelme_keys(tree, name) for name in sample)
    if is_labelme and outweigh_classes(probe, json_files):
        return Evidence(name_files(json_files))
    return None


def open_source(probe: Probe) -> Source:
    """Parses all JSON files of a folder, and opens them with their images as a source."""
    if not probe.is_folder or not probe.once(tree_of).ending(".json"):
        raise UsageError(
            f"--format labelme needs a folder of JSON files, which {probe.name} is not."
        )
    image_folder, images = images_for(probe)
    files = _parse_and_pair(probe, images)
    paired_images = {file.image for file in files}
    warn_left_out(
        [name for name in images if name not in paired_images], "image", "without a JSON file"
    )
    return LabelMeSource(
        files,
        probe.options,
        name=probe.name,
        image_folder=image_folder,
        split_by_folder=splits_by_folder(file.image for file in files),
        unused=describe_unused_files(
            probe.once(tree_of), [*images, *(file.name for file in files)]
        ),
    )


def _has_labelme_keys(tree: Tree, name: str) -> bool:
    """Returns whether a JSON file has LabelMe's keys, at its start or after an embedded image."""
    head = tree.head(name)
    if other_json(head) == LABELME:
        return True
    return (
        '"imageData"' in head and other_json(tree.head(name, limits.MAX_LABELME_BYTES)) == LABELME
    )


def _parse_and_pair(probe: Probe, images: list[str]) -> list[PairedFile]:
    """Parses each JSON file and finds its image, and warns of LabelMe files that have none.

    A file's image is the one of the same name, or else the one that its `imagePath` names, or else
    the one embedded in it.
    """
    tree = probe.once(tree_of)
    json_files = sorted(tree.ending(".json"))
    known_images = set(images)
    image_of_same_name = {
        name: image for image, names in pair_up(images, json_files).items() for name in names
    }

    def parse(name: str) -> LabelMeFile | Rejected:
        try:
            return parse_labelme(read_annotation(tree.path(name), limits.MAX_LABELME_BYTES))
        except Rejected as reason:
            return reason.with_traceback(None)  # whose frames would keep the file's bytes alive

    paired, orphans = [], []
    contents = ordered_map(parse, json_files, threads_for(tree.top))
    for name, content in zip(json_files, contents, strict=True):
        image = image_of_same_name.get(name)
        # The name under which the file itself is read as an image.
        as_image = name if probe.options.images is None else tree.path(name)
        if image is None and isinstance(content, LabelMeFile):
            image = _declared_image(name, content.image_path, known_images)
            if image is None and content.embeds_image:
                image = as_image
        elif image is None:
            if not _has_labelme_keys(tree, name):
                continue  # JSON of another kind
            image = as_image  # so that the invalid file gets a rejected row
        if image is None:
            orphans.append(name)
        else:
            paired.append(PairedFile(image, name, content))
    if orphans and not paired:
        raise UsageError(
            f"No image fits the JSON files, such as {quoted(orphans[0])}. Give the folder that "
            "holds both as SOURCE, or say where the images are with --images."
        )
    warn_left_out(orphans, "JSON file", "without an image")
    return paired


def _declared_image(json_file: str, image_path: str, images: Collection[str]) -> str | None:
    """Returns the image that `imagePath` names: relative to its file, or else by its base name."""
    image_path = path_text(image_path)
    relative_to_file = posixpath.normpath(paths.join(folder_of(json_file), image_path))
    for candidate in (relative_to_file, paths.basename(image_path)):
        if candidate in images:
            return candidate
    return None
