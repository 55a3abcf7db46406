"""Infers the split and the class of each folder of images: `[split/]class/.../image`."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed
from beam_pipeline.core.vocabulary import is_plain_split_word, parse_split_folder, words_of
from beam_pipeline.sources.detect import folder_words
from beam_pipeline.sources.detect.file_tree import Tree, tree_of
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.options import NONE

Steps: TypeAlias = tuple[str, ...]  # a path, as the names of its folders
# The names of the folders within each top folder. On either level, IMAGES_HERE stands for images.
Subfolders: TypeAlias = dict[str, set[str]]
IMAGES_HERE = ""
_MOST_SPLITS = 8


class FolderRole(NamedTuple):
    """The split and the class of one folder's images."""

    split: str | None  # as the split's folder is named
    steps: Steps  # the class's folder, and those below it

    @property
    def label(self) -> str | None:
        return self.steps[0] if self.steps else None


@dataclass(frozen=True)
class FolderRoles:
    """The roles of all folders of images in a tree."""

    by_folder: dict[str, FolderRole]
    strays: list[str] = field(default_factory=list)  # folders of images that are left out
    container: str | None = None  # a folder like `images`, which stands where a class would
    places: list[str] = field(default_factory=list)  # folders that say where images were taken
    is_under_letters: bool = False  # whether the classes are filed as in a/abbey and b/bakery

    @cached_property
    def classes(self) -> list[str]:
        return sorted({role.label for role in self.by_folder.values() if role.label})

    @cached_property
    def subfolders(self) -> Subfolders:
        """What each class's folder holds."""
        return _subfolders(role.steps for role in self.by_folder.values() if role.steps)

    @cached_property
    def classes_by_split(self) -> dict[str, set[str]]:
        classes: dict[str, set[str]] = {}
        for role in self.by_folder.values():
            if role.split is not None:
                classes.setdefault(role.split, set()).update(role.steps[:1])
        return classes


def folder_roles_of(probe: Probe) -> FolderRoles:
    """Returns the role of each folder that holds images. For `Probe.once`."""
    tree, options = probe.once(tree_of), probe.options
    steps = {folder: tuple(filter(None, folder.split("/"))) for folder in tree.folders}
    steps = _without_top_wrappers(steps)
    top = _subfolders(steps.values())
    if options.format and options.label_type != NONE:  # the user has said that they are classes
        return FolderRoles(_assign_roles(steps, has_splits=_are_named_as_splits(top)))

    by_folder = _assign_roles(steps, has_splits=False)
    strays = _strays(tree, by_folder)
    if not strays and _are_splits(top, probe):
        by_folder = _without_split_wrappers(_assign_roles(steps, has_splits=True))
        strays = _strays(tree, by_folder)
    if options.label_type == NONE:
        return FolderRoles(_without_classes(by_folder))
    if strays:
        loose = {folder: role for folder, role in by_folder.items() if not role.steps}
        return FolderRoles(loose, strays)
    if options.masks and not options.label_type and _are_places(tree, FolderRoles(by_folder)):
        return FolderRoles(_without_classes(by_folder), places=FolderRoles(by_folder).classes)
    return (
        _as_container(by_folder, has_masks=options.masks is not None)
        or _as_index_of_letters(by_folder)
        or FolderRoles(by_folder)
    )


def shared_folders(subfolders: Subfolders) -> list[str]:
    """Returns the names that occur in most of the top folders, and in two at least."""
    counts = Counter(name for names in subfolders.values() for name in names if name)
    return sorted(name for name, count in counts.items() if count > max(1, len(subfolders) // 2))


def _subfolders(paths: Iterable[Steps]) -> Subfolders:
    """Returns the first two levels of a tree, given the paths of its folders of images."""
    subfolders: Subfolders = defaultdict(set)
    for steps in paths:
        first = steps[0] if steps else IMAGES_HERE
        subfolders[first].add(steps[1] if len(steps) > 1 else IMAGES_HERE)
    return dict(subfolders)


def _without_top_wrappers(steps: dict[str, Steps]) -> dict[str, Steps]:
    """Removes a sole top folder that holds nothing but more folders, as often as there is one."""
    while len(top := _subfolders(steps.values())) == 1:
        [(name, below)] = top.items()
        if IMAGES_HERE in below or parse_split_folder(name):
            break
        steps = {folder: path[1:] for folder, path in steps.items()}
    return steps


def _are_named_as_splits(top: Subfolders) -> bool:
    """Returns whether all top folders are named like splits, or two that hold only folders are.

    A lone `train` among other folders is a class, as it is beside `bus` and `car`.
    """
    names = [name for name in top if name != IMAGES_HERE]
    if names and all(map(parse_split_folder, names)):
        return True
    plain = [name for name in names if is_plain_split_word(name.lower())]
    return sum(IMAGES_HERE not in top[name] for name in plain) >= 2


def _are_splits(top: Subfolders, probe: Probe) -> bool:
    """Returns whether the top folders are splits. Raises UsageError if they may well be classes."""
    names = [name for name in top if name != IMAGES_HERE]
    if not _are_named_as_splits(top):
        siblings = folder_words.split_siblings(names)  # such as `Train Data` and `Test Data`
        have_classes = len(siblings) == len(names) and len(shared_folders(top)) > 1
        return bool(siblings) and (have_classes or probe.options.label_type == NONE)
    share_folders = bool(shared_folders(top))
    parsed = list(filter(None, map(parse_split_folder, names)))
    if len(parsed) < len(names):
        return share_folders or len(names) <= _MOST_SPLITS
    prefixes = {tuple(words_of(folder.prefix)) for folder in parsed}
    if len(prefixes) == 1 or folder_words.split_siblings(names):
        return True
    # The spellings of a split word, such as `train`, `training` and `trainval`, start alike.
    have_one_word = len({folder.word[:3] for folder in parsed}) == 1
    if have_one_word and not share_folders:  # freight_train and passenger_train
        return False
    has_bare_split = () in prefixes
    if has_bare_split or (share_folders and not have_one_word):
        return True
    if probe.options.label_type:
        return probe.options.label_type == NONE
    raise UsageError(
        f"In {probe.name}, the folders {listed(names)} could be splits or classes. Give "
        "--format folders for splits, or --label-type class for classes."
    )


def _assign_roles(steps: dict[str, Steps], has_splits: bool) -> dict[str, FolderRole]:
    def role(path: Steps) -> FolderRole:
        if not has_splits or not path:
            return FolderRole(None, path)
        split, below = path[0], path[1:]
        # Archives often unpack as train/train/cat or train/images/cat.
        is_wrapped = len(below) > 1 and below[0] in (split, "images")
        return FolderRole(split, below[1:] if is_wrapped else below)

    return {folder: role(path) for folder, path in steps.items()}


def _without_classes(by_folder: dict[str, FolderRole]) -> dict[str, FolderRole]:
    return {folder: FolderRole(role.split, ()) for folder, role in by_folder.items()}


def _without_split_wrappers(by_folder: dict[str, FolderRole]) -> dict[str, FolderRole]:
    """Removes a split's sole folder if it only wraps the classes, as in train/data/cat."""
    roles = by_folder.values()
    in_splits = _subfolders((role.split or "", *role.steps) for role in roles)
    shallow = {role.split for role in roles if len(role.steps) < 2}
    wrapped = {
        split
        for split, names in in_splits.items()
        if split and split not in shallow and len(names) == 1 and folder_words.is_container(*names)
    }
    if not wrapped:
        return by_folder
    unwrapped = {
        folder: FolderRole(role.split, role.steps[1:]) if role.split in wrapped else role
        for folder, role in by_folder.items()
    }
    return _without_split_wrappers(unwrapped)


def _strays(tree: Tree, by_folder: dict[str, FolderRole]) -> list[str]:
    """Returns the folders of a lone class, if it has no more images than lie loose beside it."""
    in_class = [folder for folder, role in by_folder.items() if role.steps]
    if len({by_folder[folder].label for folder in in_class}) != 1:
        return []
    splits = {by_folder[folder].split for folder in in_class}
    loose = [
        folder for folder, role in by_folder.items() if not role.steps and role.split in splits
    ]
    return in_class if tree.count(loose) >= tree.count(in_class) else []


def _are_places(tree: Tree, roles: FolderRoles) -> bool:
    """Returns whether the would-be classes of images with masks are cities, as in Cityscapes.

    Datasets of that kind have several masks for each image, and keep each place in one split.
    """
    if tree.images and "leftimg8bit" in tree.images[0].lower():
        return True
    by_split = roles.classes_by_split.values()
    are_disjoint = len(by_split) > 1 and sum(map(len, by_split)) == len(roles.classes)
    return are_disjoint and bool(tree.beside_masks)


def _as_container(by_folder: dict[str, FolderRole], has_masks: bool) -> FolderRoles | None:
    """Returns roles without classes, if the would-be classes only contain the images.

    That is so in images/1.jpg, and in train/train/1.jpg beside test/test/1.jpg.
    """
    roles = set(by_folder.values())
    labels = sorted({role.label for role in roles if role.label})
    if not labels:
        return None
    is_one_in_each_split = len({role.split for role in roles}) == len(roles)
    are_containers = is_one_in_each_split and all(map(folder_words.is_container, labels))
    if are_containers or (has_masks and len(labels) == 1):
        return FolderRoles(_without_classes(by_folder), container=labels[0])
    return None


def _as_index_of_letters(by_folder: dict[str, FolderRole]) -> FolderRoles | None:
    """Returns roles whose class is the whole path, if the paths are like a/abbey, b/bakery/shop."""

    def is_under_its_initial(steps: Steps) -> bool:
        return len(steps) > 1 and steps[1][0].lower() == steps[0].lower()

    paths = {role.steps for role in by_folder.values() if role.steps}
    if not paths or not all(map(is_under_its_initial, paths)):
        return None
    word_count = sum(len(steps[1]) > 1 and steps[1][:2].isalpha() for steps in paths)
    if 2 * word_count <= len(paths):
        return None  # in a/a1 and b/b1, the letters themselves are the classes
    joined = {
        folder: FolderRole(role.split, ("/".join(role.steps),) if role.steps else ())
        for folder, role in by_folder.items()
    }
    return FolderRoles(joined, is_under_letters=True)
