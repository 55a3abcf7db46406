"""Detects a Pascal VOC dataset, and chooses its XML files, its ImageSets and its masks."""

import re

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.annotations.selection import Selection, select_kinds
from beam_pipeline.sources.detect.file_tree import Tree, folder_of, tree_of
from beam_pipeline.sources.detect.folder_evidence import heads_of, name_files, outweigh_classes
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.detect.split_folders import describe_unused_files, images_for
from beam_pipeline.sources.formats.voc.entries import build_entries, list_images, pair_xml_files
from beam_pipeline.sources.formats.voc.image_sets import find_image_sets
from beam_pipeline.sources.formats.voc.mask_colours import read_label_map
from beam_pipeline.sources.formats.voc.reader import VocSource
from beam_pipeline.sources.joins.companion_folder import CompanionFolder
from beam_pipeline.sources.joins.masks import pair_masks

OPTIONS = ()
_ROOT_ELEMENT = re.compile(r"<annotation[\s>]")
_ANY_MASK_FOLDER = re.compile(r"(^|/)Segmentation(Class|Object)\w*(/|$)")
_CLASS_MASK_FOLDER = re.compile(r"(^|/)SegmentationClass(/|$)")


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for a folder with VOC's XML files, or with a folder SegmentationClass."""
    if not probe.is_folder:
        return None
    tree = probe.once(tree_of)
    xml_files = tree.ending(".xml")
    has_voc_xml = any(_ROOT_ELEMENT.search(head) for head in heads_of(tree, xml_files))
    if has_voc_xml and outweigh_classes(probe, xml_files):
        return Evidence(name_files(xml_files))
    for folder in tree.folders:
        if _CLASS_MASK_FOLDER.search(folder):
            return Evidence(folder)
    return None


def open_source(probe: Probe) -> Source:
    """Pairs a folder's images with their XML files and masks, and opens them as a source."""
    if not probe.is_folder:
        raise UsageError(f"--format voc needs the dataset's folder, but {probe.name} is a file.")
    tree, options = probe.once(tree_of), probe.options
    image_folder, images = images_for(probe)
    mask_folders = {folder for folder in tree.folders if _ANY_MASK_FOLDER.search(folder)}
    images = [name for name in images if folder_of(name) not in mask_folders]
    xml_files = tree.ending(".xml")
    masks = _class_masks(tree)

    kinds, not_stored = _select_kinds(probe, has_xml=bool(xml_files), has_masks=bool(masks))
    stores_boxes = "boxes" in kinds
    stores_masks = "masks" in kinds or bool(options.masks)
    mask_folder = CompanionFolder(tree.top)
    if options.masks:
        mask_folder = CompanionFolder.of(options.masks)
        masks = mask_folder.list_files("--masks")

    image_sets = find_image_sets(probe, for_masks=stores_masks)
    xml_pairs = pair_xml_files(tree, images, xml_files) if stores_boxes else None
    mask_pairs = pair_masks(images, masks, mask_folder.pairing_name) if stores_masks else None
    listed_images = list_images(probe, image_sets, images, None if stores_masks else xml_pairs)
    entries = build_entries(listed_images, xml_pairs, mask_pairs)

    used = [*image_sets, *images]
    if stores_boxes:
        used += xml_files
    mask_classes = {}
    if stores_masks:
        used += masks
        if label_maps := tree.named("labelmap.txt"):
            mask_classes = read_label_map(probe.open_text(tree.path(label_maps[0])))
            used.append(label_maps[0])

    summary = [f"Splits from {listed(image_sets)}."] if image_sets else []
    return VocSource(
        tree.top,
        entries,
        image_folder=image_folder,
        stores_boxes=stores_boxes,
        stores_masks=stores_masks,
        mask_folder=mask_folder.path,
        mask_classes=mask_classes,
        summary=[*summary, *not_stored, *describe_unused_files(tree, used)],
    )


def _class_masks(tree: Tree) -> list[str]:
    """Returns the images in the tree's SegmentationClass folders."""
    folders = sorted(folder for folder in tree.folders if _CLASS_MASK_FOLDER.search(folder))
    return [name for folder in folders for name in tree.folders[folder]]


def _select_kinds(probe: Probe, has_xml: bool, has_masks: bool) -> Selection:
    """Selects what is stored. By default that is boxes, unless there are none or --masks is set."""
    options = probe.options
    present = []
    if has_xml:
        present.append("boxes")
    if has_masks or options.masks:
        present.append("masks")
    if not present:
        raise UsageError(f"{probe.name} has no XML files, and no folder SegmentationClass.")
    default = "boxes" if has_xml and not options.masks else "masks"
    return select_kinds(options, present, [default])
