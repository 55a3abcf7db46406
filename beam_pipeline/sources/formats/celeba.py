"""CelebA's official and Kaggle trees. Its attribute list alone is a table."""

from dataclasses import replace
from itertools import islice

from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.image_folder import find_images
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.detect.split_folders import unused
from beam_pipeline.sources.formats.table import source as table
from beam_pipeline.sources.joins.celeba_alignment import is_aligned
from beam_pipeline.sources.joins.side_lists import joined
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.text.encodings import with_code_page
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

OPTIONS = table.OPTIONS


def detect(probe: Probe) -> Evidence | None:
    found = find_list(probe.path, "list_attr_celeba") if probe.is_folder else None
    return Evidence(paths.basename(found)) if found else None


def open_source(probe: Probe) -> Source:
    if not probe.is_folder:
        return table.open_source(probe)
    if (path := find_list(probe.path, "list_attr_celeba")) is None:
        raise probe.lacks_files()
    listed = with_code_page(replace(probe, path=path), table.open_source)
    attributes = table.open_source(listed)
    names = [row.filename for row in islice(attributes.rows(), 100)]
    images = find_images(probe.options.images, attributes.info().images, names)
    options, splits = replace(listed.options, images=images), probe.context.wants_splits
    options = with_tree_lists(probe.path, options, is_aligned(images, names), splits)
    lists = (options.partition, options.identity, options.landmarks, options.boxes)
    used = [path, images, *(paths.absolute(file) for file in lists if file)]
    attributes.further_reading = unused(probe, used)
    return joined(attributes, options)


def find_list(folder: str, stem: str) -> str | None:
    places = (f"{sub}{stem}{end}" for sub in ("", "Anno/", "Eval/") for end in (".txt", ".csv"))
    files = (paths.join(folder, place) for place in places)
    return next((file for file in files if input_store(file).info(file)), None)


def with_tree_lists(folder: str, options: LabelOptions, aligned: bool, split: bool) -> LabelOptions:
    """The options, with every list of the tree that fits its images and was not given."""
    landmarks = "list_landmarks_align_celeba" if aligned else "list_landmarks_celeba"
    return replace(
        options,
        partition=options.partition
        or (find_list(folder, "list_eval_partition") if split else None),
        identity=options.identity or find_list(folder, "identity_CelebA"),
        landmarks=options.landmarks or find_list(folder, landmarks),
        boxes=options.boxes or (None if aligned else find_list(folder, "list_bbox_celeba")),
    )
