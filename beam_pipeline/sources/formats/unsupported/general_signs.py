"""Finds signs that a folder is not a set of class folders, whichever tool made it."""

import re
from collections import Counter, defaultdict

from beam_pipeline.core.messages import quoted
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.core.other_media import medium_by_name
from beam_pipeline.core.vocabulary import has_mask_word
from beam_pipeline.sources.detect.class_folder_warnings import why_not_classes
from beam_pipeline.sources.detect.file_tree import (
    ANNOTATIONS,
    ARCHIVES,
    LISTS,
    Tree,
    folder_of,
    folders_above,
    is_within,
    tree_of,
)
from beam_pipeline.sources.detect.folder_classes import folder_roles_of
from beam_pipeline.sources.detect.folder_evidence import has_classes, name_files
from beam_pipeline.sources.detect.label_advice import WRITE_A_TABLE, advice_for_file
from beam_pipeline.sources.detect.label_files import is_submission, label_lists_of, sidecars_of
from beam_pipeline.sources.detect.mask_pairs import MaskPair, mask_pair_of
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.formats.unsupported.finding import Finding, as_typed
from beam_pipeline.sources.options import NONE
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives import mounts

_MOST_FILES_OF_A_SAMPLE = 6
_BOX_WORD = re.compile(r"\b(x_?min|bbox(es)?)\b", re.IGNORECASE)


def masks(probe: Probe) -> Finding | None:
    """Finds masks that only their pixels give away, which is too little to pair them unasked."""
    pair = None if probe.options.masks else probe.once(mask_pair_of)
    if pair is None:
        return None
    folder = _top_folder_of_masks(pair)
    name = paths.basename(folder)
    folders = probe.once(tree_of).folders
    if any(name in other.split("/") and not is_within(other, {folder}) for other in folders):
        advice = f"If so, rename each folder {quoted(name)} to `masks`: --masks takes only one."
    else:
        advice = f"If so, give --masks {as_typed(probe, folder)}."
    kind, seen = "pairs of images and masks", f"{pair.image} and {pair.mask}"
    return Finding(kind, seen, advice, may_be_classes=True, has_extra_images=True)


def _top_folder_of_masks(pair: MaskPair) -> str:
    """Returns the highest folder that holds the mask and not the image, or else the mask's own."""
    folder = folder_of(pair.mask) if looks_like_image(pair.mask) else pair.mask
    apart = [above for above in folders_above(folder) if not is_within(pair.image, {above})]
    return apart[-1] if apart else folder


def archives(probe: Probe) -> Finding | None:
    """Finds a folder that holds archives, and no images outside them."""
    tree = probe.once(tree_of)
    if tree.images:
        return None
    files = [name for name in tree.ending(*ARCHIVES) if not medium_by_name(name)]
    if not files:
        return None
    if not tree.ending(*mounts.ARCHIVES):  # none is of a kind that can be mounted
        advice = "It holds no images, and archives of this kind are not supported. Unpack them."
    elif probe.options.label_type == NONE:
        return None
    else:
        advice = (
            "Give one as SOURCE or as --images. --format folders takes each for a class or a "
            "split, and --label-type none takes all their images without labels."
        )
    return Finding("a folder of archives", name_files(files), advice)


def sidecars(probe: Probe) -> Finding | None:
    """Finds a folder in which most images have an annotation file of their own."""
    if probe.options.masks and not probe.once(has_classes):  # the masks are the labels
        return None
    for extension, files in probe.once(sidecars_of).items():
        if 2 * len(files) >= len(probe.once(tree_of).images):
            kind = "images with an annotation file each"
            advice = f"The format of those files is not supported. {WRITE_A_TABLE}"
            if extension == "txt":
                advice = (
                    "If they are captions, give --annotations captions. If not, their format is "
                    f"not supported. {WRITE_A_TABLE}"
                )
            return Finding(kind, name_files(files), advice, probe.once(has_classes))
    return None


def label_file(probe: Probe) -> Finding | None:
    """Finds a dataset whose labels are in a file, and whose folders only hold the images."""
    tree, roles = probe.once(tree_of), probe.once(folder_roles_of)
    if not tree.images or (probe.options.masks and not roles.classes):  # the masks are the labels
        return None
    files = probe.once(label_lists_of)
    with_boxes = [name for name in files if _BOX_WORD.search(tree.head(name))]
    if probe.once(has_classes) or with_boxes:  # a list without boxes may well repeat the classes
        files = with_boxes
    if roles.container and not files:
        files = [name for name in tree.ending(*ANNOTATIONS) if not is_submission(name)]
    if not files:
        return None
    is_table = files[0].lower().endswith((*LISTS, ".parquet"))
    if is_table and not (roles.classes or roles.container or with_boxes):
        return None  # a flat folder gets no false label, and `check_unused_labels` judges the table
    advice = advice_for_file(tree.path(files[0]))
    return Finding("images with a label file", name_files(files), advice, len(roles.classes) > 1)


def structure(probe: Probe) -> Finding | None:
    """Finds folders whose names describe the dataset's structure, and so are not classes."""
    reason = why_not_classes(probe.once(folder_roles_of))
    if reason is None:
        return None
    advice = "Give the folder that holds the class folders as SOURCE, or else a label file."
    if not probe.options.masks and any(map(has_mask_word, probe.once(folder_roles_of).classes)):
        advice += " If one folder holds masks, give it with --masks."
    return Finding("a dataset whose folders are not classes", reason, advice, may_be_classes=True)


def nested_copy(probe: Probe) -> Finding | None:
    """Finds a dataset that holds a copy of itself, as some of Kaggle's archives do."""
    if why_not_classes(probe.once(folder_roles_of)) is None:
        return None  # a folder such as `thumbnails` may well repeat the names beside it
    tree = probe.once(tree_of)
    copy = _holder_of_copy(tree)
    if copy is None:
        return None
    seen = f"{copy} has the same files as the folders beside it"
    advice = f"Give {as_typed(probe, copy)} as SOURCE."
    return Finding("a dataset with a copy of itself inside", seen, advice, has_extra_images=True)


def _holder_of_copy(tree: Tree) -> str | None:
    """Returns the folder in which nearly all images outside it are found once more."""
    copied = Counter[str]()  # images, by the folder that holds their copies
    for folder, images in tree.folders.items():
        for holder in folders_above(folder):
            original = paths.join(folder_of(holder), folder.removeprefix(f"{holder}/"))
            if original in tree.folders:
                names = set(map(paths.basename, tree.folders[original]))
                copied[holder] += sum(paths.basename(image) in names for image in images)
    for holder, count in copied.most_common(1):
        if count >= 0.45 * len(tree.images):
            return holder
    return None


def folder_for_each_sample(probe: Probe) -> Finding | None:
    """Finds would-be classes that each hold one image and its masks, as 1/image.png, 1/mask.png."""
    tree, roles = probe.once(tree_of), probe.once(folder_roles_of)
    if len(roles.classes) < 3 or len(tree.images) > _MOST_FILES_OF_A_SAMPLE * len(roles.classes):
        return None
    samples: dict[tuple[str | None, str | None], list[str]] = defaultdict(list)
    for folder, role in roles.by_folder.items():
        samples[role.split, role.label] += tree.folders[folder]
    pairs = []
    for names in samples.values():
        mask_names = [name for name in names if has_mask_word(paths.basename(name))]
        images = [name for name in names if name not in mask_names]
        if not mask_names or not images:
            return None
        pairs.append((images[0], mask_names[0]))
    advice = (
        "Reading that layout is not supported. List the pairs in a CSV with the columns `image` "
        "and `mask`, and give that file as SOURCE."
    )
    seen = " and ".join(pairs[0])
    return Finding(
        "a folder for each image and its masks",
        seen,
        advice,
        may_be_classes=True,
        has_extra_images=True,
    )
