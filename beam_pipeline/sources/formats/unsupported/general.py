"""Signs that a folder is no set of class folders, whichever tool made it."""

import re

from beam_pipeline.core.names import looks_like_image
from beam_pipeline.sources.detect.class_folder_warnings import objection
from beam_pipeline.sources.detect.evidence import has_classes, several
from beam_pipeline.sources.detect.file_tree import (
    ANNOTATIONS,
    ARCHIVES,
    LISTS,
    STRUCTURED,
    folder_of,
    tree_of,
)
from beam_pipeline.sources.detect.folder_classes import places_of
from beam_pipeline.sources.detect.label_files import is_submission, lists_of, sidecars_of
from beam_pipeline.sources.detect.mask_pairs import mask_pair_of
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.formats.unsupported.finding import (
    UNREAD,
    Finding,
    as_typed,
)
from beam_pipeline.sources.options import NONE
from beam_pipeline.storage.archives import mounts

_AS_TABLE = "Write the labels to a CSV, and give that file as SOURCE."
_BOXES = re.compile(r"\b(x_?min|bbox(es)?)\b", re.IGNORECASE)


def masks(probe: Probe) -> Finding | None:
    """Only their pixels show them, which is too little to go by."""
    if probe.options.masks or not (pair := probe.once(mask_pair_of)):
        return None
    folder = folder_of(pair[1]) if looks_like_image(pair[1]) else pair[1]
    cure = f". If so, give --masks {as_typed(probe, folder)}."
    return Finding("pairs of images and masks", " and ".join(pair), cure)


def archives(probe: Probe) -> Finding | None:
    tree = probe.once(tree_of)
    if tree.pictures or not (files := tree.ending(*ARCHIVES)):
        return None
    cure = ", and holds no images. Unpack them."
    if tree.ending(*mounts.ARCHIVES):
        if probe.options.label_type == NONE:
            return None
        cure = (
            ". Give one as SOURCE or as --images. --format folders takes each for a class or a "
            "split, and --label-type none takes all their images without labels."
        )
    return Finding("a folder of archives", several(files), cure)


def sidecars(probe: Probe) -> Finding | None:
    """Most images have a file of their own."""
    for files in probe.once(sidecars_of).values():
        if 2 * len(files) >= len(probe.once(tree_of).pictures):
            kind = "images with an annotation file each"
            return Finding(kind, several(files), f"{UNREAD} {_AS_TABLE}")
    return None


def label_file(probe: Probe) -> Finding | None:
    """The labels are in a file, and the folders only hold the images."""
    tree, places = probe.once(tree_of), probe.once(places_of)
    if not tree.pictures:
        return None
    files = probe.once(lists_of)
    with_boxes = [name for name in files if _BOXES.search(tree.head(name))]
    if probe.once(has_classes) or with_boxes:  # a list without boxes may well repeat the classes
        files = with_boxes
    if places.container and not files:
        files = [name for name in tree.ending(*ANNOTATIONS) if not is_submission(name)]
    if not files:
        return None
    if files[0].lower().endswith((*LISTS, ".parquet")):
        if not (places.classes or places.container or with_boxes):
            return None  # no label would be false, and the warning names the table
        cure = f". Give {as_typed(probe, files[0])} as SOURCE, if that is the one."
    else:
        as_coco = " Boxes can also be given as COCO JSON." * files[0].endswith(STRUCTURED)
        cure = f"{UNREAD} {_AS_TABLE}{as_coco}"
    return Finding("images with a label file", several(files), cure)


def structure(probe: Probe) -> Finding | None:
    if not (reason := objection(probe.once(places_of))):
        return None
    cure = ". Give the folder that holds the class folders as SOURCE, or else a label file."
    return Finding("a dataset whose folders are not classes", reason, cure)
