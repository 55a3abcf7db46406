"""Reads CelebA's official tree and Kaggle's copy of it.

The attribute list is read as an ordinary table. This module finds it, and joins to it those of the
tree's other lists that fit the images: the splits, identities, landmarks and boxes.
"""

from dataclasses import replace
from itertools import islice

from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.image_folder import find_images
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.detect.split_folders import describe_unused
from beam_pipeline.sources.formats.table import source as table
from beam_pipeline.sources.joins.celeba_alignment import (
    ALIGNED_LANDMARKS,
    UNALIGNED_LANDMARKS,
    is_aligned,
)
from beam_pipeline.sources.joins.side_lists import join_side_lists
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.text.encodings import with_code_page
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

OPTIONS = table.OPTIONS
_ATTRIBUTE_LIST = "list_attr_celeba"
_SAMPLED_ROWS = 100  # by which the folder of images is found


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for a folder that has CelebA's attribute list."""
    path = _find_list(probe.path, _ATTRIBUTE_LIST) if probe.is_folder else None
    return Evidence(paths.basename(path)) if path else None


def open_source(probe: Probe) -> Source:
    """Opens a tree's attribute list with its other lists joined, or a single file as a table."""
    if not probe.is_folder:
        return table.open_source(probe)
    path = _find_list(probe.path, _ATTRIBUTE_LIST)
    if path is None:
        raise probe.lacks_files()
    list_probe = with_code_page(replace(probe, path=path), table.open_table)
    attributes = table.open_table(list_probe)

    names = [row.filename for row in islice(attributes.rows(), _SAMPLED_ROWS)]
    image_folder = find_images(probe.options.images, attributes.info().images, names)
    options = _with_side_lists(
        replace(list_probe.options, images=image_folder),
        probe.path,
        aligned=is_aligned(image_folder, names),
        wants_splits=probe.context.wants_splits,
    )

    side_lists = (options.partition, options.identity, options.landmarks, options.boxes)
    used = [path, image_folder, *(paths.absolute(file) for file in side_lists if file)]
    attributes.further_summary = describe_unused(probe, used)
    return join_side_lists(attributes, options)


def _find_list(top: str, stem: str) -> str | None:
    """Returns the path of one of CelebA's lists in either layout, or None if the tree lacks it."""
    for subfolder in ("", "Anno/", "Eval/"):
        for extension in (".txt", ".csv"):
            path = paths.join(top, subfolder + stem + extension)
            if input_store(path).info(path):
                return path
    return None


def _with_side_lists(
    options: LabelOptions, top: str, aligned: bool, wants_splits: bool
) -> LabelOptions:
    """Returns the options with each list of the tree that fits the images and was not given."""
    partition = options.partition or None
    if partition is None and wants_splits:
        partition = _find_list(top, "list_eval_partition")
    boxes = options.boxes or None
    if boxes is None and not aligned:
        boxes = _find_list(top, "list_bbox_celeba")
    landmark_list = ALIGNED_LANDMARKS if aligned else UNALIGNED_LANDMARKS
    return replace(
        options,
        partition=partition,
        identity=options.identity or _find_list(top, "identity_CelebA"),
        landmarks=options.landmarks or _find_list(top, landmark_list),
        boxes=boxes,
    )
