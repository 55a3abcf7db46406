"""Decides which images of a Pascal VOC tree become rows, with which split, XML file and mask."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TypeAlias

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.core.vocabulary import TRAIN
from beam_pipeline.sources.annotations.per_image_files import (
    ImageEntry,
    read_annotation,
    threads_for,
)
from beam_pipeline.sources.detect.file_tree import Tree, folder_of, stem_of
from beam_pipeline.sources.detect.pairing import (
    NO_SPLIT,
    pair_up,
    splits_by_folder,
    unpaired,
    warn_left_out,
)
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.formats.voc.image_sets import ListedImage, is_train_list, read_image_sets
from beam_pipeline.sources.formats.voc.xml_file import declared_image_name
from beam_pipeline.sources.joins.masks import sole_mask
from beam_pipeline.storage import paths

# The files that fit each image, by the image's name. An image that none fits is left out.
Pairs: TypeAlias = dict[str, list[str]]


def pair_xml_files(tree: Tree, images: Sequence[str], xml_files: Sequence[str]) -> Pairs:
    """Returns the XML files of each image.

    A file is paired by its own name first, since the `<filename>` in it is often stale.
    """
    pairs = pair_up(images, xml_files)
    if remaining_files := unpaired(xml_files, pairs):
        remaining_images = [image for image in images if image not in pairs]
        pairs |= _pair_by_declared_name(tree, remaining_images, remaining_files)
    if not pairs:
        raise UsageError(
            f"No image fits the XML files, such as {quoted(xml_files[0])}. Give the folder that "
            "holds both as SOURCE, or say where the images are with --images."
        )
    warn_left_out(unpaired(xml_files, pairs), "XML file", "without an image")
    return pairs


def _pair_by_declared_name(tree: Tree, images: Sequence[str], xml_files: Sequence[str]) -> Pairs:
    """Pairs each file with the only image that its `<filename>` fits, with or without extension."""
    images_by_name = defaultdict(list)
    for image in images:
        for name in {paths.basename(image), stem_of(image)}:
            images_by_name[name].append(image)

    def fitting_images(xml_file: str) -> list[str]:
        try:
            name = declared_image_name(read_annotation(tree.path(xml_file)))
        except Rejected:
            return []
        return images_by_name.get(name, [])

    pairs: Pairs = {}
    results = ordered_map(fitting_images, xml_files, threads_for(tree.top))
    for xml_file, candidates in zip(xml_files, results, strict=True):
        if len(candidates) == 1:
            pairs.setdefault(candidates[0], []).append(xml_file)
    return pairs


def list_images(
    probe: Probe, image_sets: Sequence[str], images: Sequence[str], required_xml: Pairs | None
) -> list[ListedImage]:
    """Returns the dataset's images with their splits, from the ImageSets or else from the folders.

    Without ImageSets, an image that is not in `required_xml` is left out: it may never have been
    annotated, so it cannot be taken for an image without objects.
    """
    if image_sets:
        listed_images = list(read_image_sets(probe, image_sets, images))
        listed_names = {listed_image.name for listed_image in listed_images}
        unlisted = [name for name in images if name not in listed_names]
        has_train = any(listed_image.split == TRAIN for listed_image in listed_images)
        train_lists = list(filter(is_train_list, image_sets))
        if train_lists and unlisted and not has_train:
            raise UsageError(
                f"{quoted(train_lists[0])} lists no image, and no other list has "
                f"{listed(unlisted, 3)}. To convert the other splits alone, remove that file."
            )
        warn_left_out(unlisted, "image", "in none of the ImageSets")
        return listed_images
    if required_xml is not None:
        unannotated = [name for name in images if name not in required_xml]
        warn_left_out(unannotated, "image", "without an XML file")
        images = [name for name in images if name in required_xml]
    splits = splits_by_folder(images)
    fallback = NO_SPLIT if splits else ""
    return [ListedImage(name, splits.get(folder_of(name), fallback), True) for name in images]


def build_entries(
    images: Sequence[ListedImage], xml_pairs: Pairs | None, mask_pairs: Pairs | None
) -> list[ImageEntry]:
    """Returns each image with its files, or with the reason to reject it.

    A whole split may lack annotations, as a test split often does. Without any XML file its images
    get no boxes, and without any mask it is left out. The pairs are None for a kind that is not
    stored.
    """
    splits_with_xml = _splits_with_files(images, xml_pairs or {})
    splits_with_masks = _splits_with_files(images, mask_pairs or {})
    dropped_splits = set()
    for split, count in Counter(image.split for image in images).items():
        description = f"{counted(count, 'image')} of the split {quoted(split)}"
        if mask_pairs is not None and split not in splits_with_masks:
            log.warning(f"Left out {description}, which has no masks.")
            dropped_splits.add(split)
        elif xml_pairs is not None and split not in splits_with_xml:
            log.warning(f"There are no XML files for {description}, which so get no boxes.")

    entries = []
    for name, split, exists in images:
        if split in dropped_splits:
            continue
        mask = problem = None
        if mask_pairs is not None:
            mask, problem = sole_mask(mask_pairs.get(name, ()))
        xml_files = xml_pairs.get(name, ()) if xml_pairs else ()
        if not exists:
            problem = "ImageSets lists it, but no image has its name, or several do"
        elif split == NO_SPLIT:
            split, problem = "", NO_SPLIT
        elif len(xml_files) > 1:
            problem = f"it has several XML files: {listed(xml_files, 3)}"
        elif not xml_files and split in splits_with_xml:
            problem = "it has no XML file"
        xml_file = xml_files[0] if xml_files else None
        entries.append(ImageEntry(name, split or None, xml_file, problem, mask))
    return entries


def _splits_with_files(images: Sequence[ListedImage], pairs: Pairs) -> set[str]:
    return {image.split for image in images if image.name in pairs}
