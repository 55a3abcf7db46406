"""Finds the images that only YOLO's label files name, where their folder is not in its place."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from beam_pipeline.core.vocabulary import has_mask_word, is_plain_split_word, split_purpose
from beam_pipeline.sources.detect.file_tree import folder_of, tree_of
from beam_pipeline.sources.detect.folder_words import is_structure, split_of
from beam_pipeline.sources.detect.pairing import pair_up, warn_left_out
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.detect.split_folders import images_for
from beam_pipeline.sources.formats.yolo.files import DatasetImage
from beam_pipeline.storage import paths


def _split_of_folder(folder: str) -> str | None:
    """Returns the split that a path ends in, as `train/images` does, but not `my_test/images`."""
    return split_of("/".join(filter(is_structure, folder.split("/")[-2:])))


def _with_usual_splits(name: str) -> str:
    """Returns a file's name with one spelling for each split, so that `val` equals `valid`."""
    *folders, own_name = name.split("/")
    steps = [split_purpose(step) if is_plain_split_word(step) else step for step in folders]
    return "/".join([*map(str, steps), own_name])


class SpareImages:
    """The images under --images, or else in the source's folder, that no row has taken yet.

    Args:
        probe: The source.
        taken: The absolute paths of the images that were found where they belong.

    Attributes:
        names: By each image's absolute path, the name by which it is compared.
    """

    def __init__(self, probe: Probe, taken: Iterable[str]) -> None:
        self.names: dict[str, str] = {}
        for folder in probe.options.image_folders:
            _, names = images_for(replace(probe, options=replace(probe.options, images=folder)))
            # The folder itself may be a split's, as in --images train/images.
            split = _split_of_folder(folder)
            for name in names:
                needs_split = split and not split_of(folder_of(name))
                self.names[f"{folder}/{name}"] = f"{split}/{name}" if needs_split else name
        if probe.is_folder and probe.options.images is None:
            tree = probe.once(tree_of)
            for folder, names in tree.folders.items():
                if not has_mask_word(paths.basename(folder)):
                    self.names.update((tree.path(name), name) for name in names)
        for path in taken:
            self.names.pop(path, None)

    def by_stem(self, expected: Sequence[str]) -> dict[str, str]:
        """Returns the image for each expected name that has just one, whatever its extension."""
        paths_by_name = defaultdict(list)
        for path, name in self.names.items():
            paths_by_name[_with_usual_splits(name)].append(path)
        expected_by_name = defaultdict(list)
        for name in expected:
            expected_by_name[_with_usual_splits(name)].append(name)
        found = {}
        for name, matches in pair_up(paths_by_name, expected_by_name).items():
            images, wanted = paths_by_name[name], expected_by_name[matches[0]]
            if len(images) == len(matches) == len(wanted) == 1:
                found[wanted[0]] = images[0]
        return found

    def backgrounds(self, paired: Sequence[DatasetImage]) -> list[DatasetImage]:
        """Returns the images without labels that lie among paired ones, in their split's folder.

        Any other may belong to another split or to none, and is left out with a warning.
        """
        splits_by_folder = defaultdict(set)
        for image in paired:
            splits_by_folder[folder_of(image.path)].add(image.split)
        taken = {image.path for image in paired}
        backgrounds, left_out = [], []
        for path, name in self.names.items():
            if path in taken or folder_of(path) not in splits_by_folder:
                continue
            split = split_of(folder_of(name))
            if split and split in splits_by_folder[folder_of(path)]:
                backgrounds.append(DatasetImage(path, split, path))
            else:
                left_out.append(name)
        warn_left_out(left_out, "image", "that no label file and no folder puts in a split")
        return backgrounds
