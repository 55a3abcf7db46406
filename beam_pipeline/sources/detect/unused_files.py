"""Collects the files of a source folder that might hold labels, and that its format did not use.

Whether any of them matters is known only once the rows are read: see `listing.unused_labels`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from beam_pipeline.sources.detect.file_tree import (
    ANNOTATIONS,
    Tree,
    extension_of,
    is_within,
    partial_tree,
    stem_of,
    tree_of,
)
from beam_pipeline.sources.detect.folder_words import split_of
from beam_pipeline.sources.detect.label_files import OUR_OUTPUTS, is_submission
from beam_pipeline.sources.detect.name_samples import sample_of
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.options import NONE
from beam_pipeline.storage import paths

SAMPLE_SIZE = 200  # images of each split
_NOT_LABELS = re.compile(r"attribution|credits|licen[cs]e|checksum|md5|sha\d|partition|splits?\b")


class ImageSample(NamedTuple):
    """Some of the images in the folders of one split, or in the folders of no split."""

    split: str | None  # its purpose, such as "validation"
    total: int
    stems: list[str]
    lack_files: bool  # whether these are only the images without the files that the format reads


@dataclass(frozen=True)
class UnusedFiles:
    """The unused files of a folder, and samples of the images that its rows may leave out."""

    top: str
    names: Sequence[str]  # relative to `top`, those nearest to it first
    images: Sequence[ImageSample]


def find_unused_files(probe: Probe) -> UnusedFiles | None:
    """Returns the files that may hold labels, once a format has opened the source and described it.

    It returns None if there are none, or if the user has said how the folder is to be read.
    """
    options = probe.options
    if options.format or options.label_type == NONE or not probe.is_folder:
        return None
    if probe.has_read(tree_of):
        tree = probe.once(tree_of)
    elif probe.unused:  # the folders that are used may be huge, and are not walked for this
        tree = partial_tree(probe, dict.fromkeys(probe.unused))
    else:
        return None

    files = tree.ending(*ANNOTATIONS)
    unused = files
    if tree.unused is not None or probe.unused:
        named = {*(tree.unused or ()), *probe.unused}
        unused = [name for name in files if is_within(name, named)]
    side_lists = set(map(paths.absolute, options.side_lists))
    names = [
        name for name in unused if _may_hold_labels(name) and tree.path(name) not in side_lists
    ]
    if not names:
        return None
    if options.annotations or options.masks or options.images:  # these choose among the images
        return UnusedFiles(tree.top, names, [])
    # A format has left out on purpose the images whose files are of a kind that it reads.
    kinds_read = set(map(extension_of, set(files).difference(unused)))
    known = {stem_of(name) for name in files if extension_of(name) in kinds_read}
    return UnusedFiles(tree.top, names, list(_samples_by_split(tree, without=known)))


def _may_hold_labels(name: str) -> bool:
    own_name = name.rpartition("/")[2]
    if "ImageSets/" in name:  # Pascal VOC's lists for each class only repeat the XML files
        return False
    return not (
        own_name in OUR_OUTPUTS or is_submission(name) or _NOT_LABELS.search(own_name.lower())
    )


def _samples_by_split(tree: Tree, without: set[str]) -> Iterable[ImageSample]:
    images_by_split: dict[str | None, list[str]] = defaultdict(list)
    for folder, images in tree.folders.items():
        images_by_split[split_of(folder)] += images
    for split, images in images_by_split.items():
        stems = [stem_of(name) for name in sample_of(images, SAMPLE_SIZE)]
        # An image and its mask have one stem, and count once.
        if kept := [stem for stem in dict.fromkeys(stems) if stem not in without]:
            yield ImageSample(
                split, len(images) * len(kept) // len(stems), kept, lack_files=bool(without)
            )
