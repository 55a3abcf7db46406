"""Finds signs that a folder is not a set of class folders, whichever tool made it."""

import re

from beam_pipeline.core.names import looks_like_image
from beam_pipeline.sources.detect.class_folder_warnings import why_not_classes
from beam_pipeline.sources.detect.file_tree import (
    ANNOTATIONS,
    ARCHIVES,
    LISTS,
    STRUCTURED,
    folder_of,
    tree_of,
)
from beam_pipeline.sources.detect.folder_classes import folder_roles_of
from beam_pipeline.sources.detect.folder_evidence import has_classes, name_files
from beam_pipeline.sources.detect.label_files import is_submission, label_lists_of, sidecars_of
from beam_pipeline.sources.detect.mask_pairs import mask_pair_of
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.formats.unsupported.finding import CANNOT_BE_READ, Finding, as_typed
from beam_pipeline.sources.options import NONE
from beam_pipeline.storage.archives import mounts

_WRITE_A_TABLE = f"{CANNOT_BE_READ} Write the labels to a CSV, and give that file as SOURCE."
_BOX_WORD = re.compile(r"\b(x_?min|bbox(es)?)\b", re.IGNORECASE)


def masks(probe: Probe) -> Finding | None:
    """Finds masks that only their pixels give away, which is too little to pair them unasked."""
    pair = None if probe.options.masks else probe.once(mask_pair_of)
    if pair is None:
        return None
    folder = folder_of(pair.mask) if looks_like_image(pair.mask) else pair.mask
    advice = f". If so, give --masks {as_typed(probe, folder)}."
    return Finding("pairs of images and masks", f"{pair.image} and {pair.mask}", advice)


def archives(probe: Probe) -> Finding | None:
    """Finds a folder that holds archives, and no images outside them."""
    tree = probe.once(tree_of)
    files = [] if tree.images else tree.ending(*ARCHIVES)
    if not files:
        return None
    if not tree.ending(*mounts.ARCHIVES):  # none is of a kind that can be mounted
        advice = ", and holds no images. Unpack them."
    elif probe.options.label_type == NONE:
        return None
    else:
        advice = (
            ". Give one as SOURCE or as --images. --format folders takes each for a class or a "
            "split, and --label-type none takes all their images without labels."
        )
    return Finding("a folder of archives", name_files(files), advice)


def sidecars(probe: Probe) -> Finding | None:
    """Finds a folder in which most images have an annotation file of their own."""
    for files in probe.once(sidecars_of).values():
        if 2 * len(files) >= len(probe.once(tree_of).images):
            return Finding("images with an annotation file each", name_files(files), _WRITE_A_TABLE)
    return None


def label_file(probe: Probe) -> Finding | None:
    """Finds a dataset whose labels are in a file, and whose folders only hold the images."""
    tree, roles = probe.once(tree_of), probe.once(folder_roles_of)
    if not tree.images:
        return None
    files = probe.once(label_lists_of)
    with_boxes = [name for name in files if _BOX_WORD.search(tree.head(name))]
    if probe.once(has_classes) or with_boxes:  # a list without boxes may well repeat the classes
        files = with_boxes
    if roles.container and not files:
        files = [name for name in tree.ending(*ANNOTATIONS) if not is_submission(name)]
    if not files:
        return None
    if files[0].lower().endswith((*LISTS, ".parquet")):
        if not (roles.classes or roles.container or with_boxes):
            return None  # a flat folder gets no false label, and its warning names the table
        advice = f". Give {as_typed(probe, files[0])} as SOURCE, if that is the one."
    elif files[0].endswith(STRUCTURED):
        advice = f"{_WRITE_A_TABLE} Boxes can also be given as COCO JSON."
    else:
        advice = _WRITE_A_TABLE
    return Finding("images with a label file", name_files(files), advice)


def structure(probe: Probe) -> Finding | None:
    """Finds folders whose names describe the dataset's structure, and so are not classes."""
    reason = why_not_classes(probe.once(folder_roles_of))
    if reason is None:
        return None
    advice = ". Give the folder that holds the class folders as SOURCE, or else a label file."
    return Finding("a dataset whose folders are not classes", reason, advice)
