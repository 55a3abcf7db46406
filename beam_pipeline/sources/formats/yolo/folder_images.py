"""Lists the images of a YOLO dataset whose settings name no splits, or that has no settings."""

from collections.abc import Sequence

from beam_pipeline.core.errors import UsageError
from beam_pipeline.sources.detect.file_tree import folder_of, stem_of, tree_of
from beam_pipeline.sources.detect.folder_words import split_of
from beam_pipeline.sources.detect.pairing import NO_SPLIT, splits_by_folder
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.formats.yolo.files import DatasetImage, FileFinder, is_named_like_labels
from beam_pipeline.sources.formats.yolo.moved_images import SpareImages

_AMBIGUOUS = "a label file has its name, but so has another image or label file"


def images_by_folder(probe: Probe, finder: FileFinder) -> list[DatasetImage]:
    """Returns all images, each with the split that its folder is named for."""
    if not probe.is_folder:
        raise UsageError(f"{probe.name} has neither `train` nor `val`. Give its folder as SOURCE.")
    tree = probe.once(tree_of)
    image_paths = list(map(tree.path, tree.images))
    if not any(map(finder.is_annotated, image_paths)):
        return _paired_by_stem(probe)
    splits = _splits_of(tree.images)
    return list(map(DatasetImage, image_paths, splits, image_paths))


def _paired_by_stem(probe: Probe) -> list[DatasetImage]:
    """Returns the images of a dataset in which no path leads from an image to its label file."""
    tree = probe.once(tree_of)
    label_files = filter(is_named_like_labels, tree.ending(".txt"))
    # An image that lay beside its label file would find it.
    places = [name.removesuffix(".txt") + ".jpg" for name in label_files]
    spare = SpareImages(probe, taken=())
    found = spare.by_stem(places)

    if _names_a_split(list(found)) and not _names_a_split(list(spare.names.values())):
        paired = [
            DatasetImage(found[place], split, tree.path(place))
            for place, split in zip(found, _splits_of(list(found)), strict=True)
        ]
        return paired + spare.backgrounds(paired)

    place_of = {path: tree.path(place) for place, path in found.items()}
    unpaired_stems = {stem_of(place) for place in places if place not in found}
    images = []
    for path, split in zip(spare.names, _splits_of(list(spare.names.values())), strict=True):
        is_ambiguous = path not in place_of and stem_of(path) in unpaired_stems
        problem = _AMBIGUOUS if is_ambiguous else None
        images.append(DatasetImage(path, split, place_of.get(path, path), problem))
    return images


def _names_a_split(names: Sequence[str]) -> bool:
    return any(map(split_of, set(map(folder_of, names))))


def _splits_of(names: Sequence[str]) -> list[str]:
    splits = splits_by_folder(names)
    fallback = NO_SPLIT if splits else ""
    return [splits.get(folder_of(name), fallback) for name in names]
