"""Finds reasons against taking a tree's folders for its classes.

A reason from `why_not_classes` stops the job unless the user gives --format. The lesser ones from
`class_folder_warnings` are only printed.
"""

from collections.abc import Iterator
from typing import NamedTuple

from beam_pipeline.core.messages import counted, listed, quoted
from beam_pipeline.core.vocabulary import is_mask_word, is_plain_split_word, words_of
from beam_pipeline.sources.detect import folder_words
from beam_pipeline.sources.detect.file_tree import Tree
from beam_pipeline.sources.detect.folder_classes import IMAGES_HERE, FolderRoles, shared_folders


class _DisjointSplit(NamedTuple):
    """A split that shares no class with the other splits."""

    name: str
    classes: set[str]
    other_classes: set[str]


def why_not_classes(roles: FolderRoles) -> str | None:
    """Returns the reason why the folders are the dataset's structure and not classes, if any."""
    classes = roles.classes
    if splits := folder_words.split_siblings(classes):
        return f"{listed(splits)} are named like splits"
    if split := _lone_split(roles):
        return f"{quoted(split)} is named like a split, and holds folders of its own"
    if copy := _holder_of_siblings(roles):
        return f"{quoted(copy)} holds the folders beside it once more"
    for split in roles.classes_by_split:
        if is_mask_word(" ".join(words_of(split))):
            return f"{quoted(split)} is named like a folder of masks, which --masks takes"
    for disjoint in _disjoint_splits(roles):
        if len(disjoint.classes) == 1 and disjoint.other_classes:
            [name] = disjoint.classes
            if folder_words.is_unlabelled(name):
                return (
                    f"{quoted(disjoint.name)} holds only {quoted(name)}, "
                    "which is no class of another split"
                )
    if no_class := next(filter(folder_words.is_never_a_class, classes), None):
        return f"{quoted(no_class)} names no class"
    if len(classes) < 2:
        return None
    series = folder_words.series_of(classes)
    if series is not None and folder_words.is_piece(series):
        return f"{listed(classes, 3)} are pieces of one set"
    if series is None and all(map(folder_words.is_structure, classes)):
        return f"{listed(classes)} name no classes"
    return None


def _lone_split(roles: FolderRoles) -> str | None:
    """Returns a supposed class that is really a split, as `train` is in train/cat and train/dog.

    If any folder beside it has several subfolders and shares none with it, `train` is a class too.
    """
    subfolders = roles.subfolders
    if roles.classes_by_split or not 2 <= len(subfolders) <= 4:
        return None
    for name, below in subfolders.items():
        if is_plain_split_word(name.lower()) and len(below) > 1 and IMAGES_HERE not in below:
            beside = [names for other, names in subfolders.items() if other != name]
            if all(len(names) == 1 or names & below for names in beside):
                return name
    return None


def _holder_of_siblings(roles: FolderRoles) -> str | None:
    """Returns the one folder that repeats those beside it, as all/cat and all/dog would."""
    subfolders = roles.subfolders
    holders = [
        name for name, below in subfolders.items() if len((below - {name}) & subfolders.keys()) > 1
    ]
    return holders[0] if len(holders) == 1 else None


def _disjoint_splits(roles: FolderRoles) -> Iterator[_DisjointSplit]:
    """Yields each split that has classes, none of which is in another split."""
    by_split = roles.classes_by_split
    for split, classes in by_split.items():
        others = {name for other, names in by_split.items() if other != split for name in names}
        if classes and classes.isdisjoint(others):
            yield _DisjointSplit(split, classes, others)


def class_folder_warnings(tree: Tree, roles: FolderRoles) -> Iterator[str]:
    """Yields a warning for each sign that the folders may mean something else than was inferred."""
    if roles.strays:
        yield (
            f"The images lie in no class folders, so they get no labels. Left out: "
            f"{counted(tree.count(roles.strays), 'image')} in {listed(roles.strays, 3)}. "
            "--label-type none takes those too."
        )
    # A loose image lies beside the class folders, and in none of them.
    loose = tree.count([folder for folder, role in roles.by_folder.items() if not role.steps])
    are_most_loose = 2 * loose > len(tree.images)
    if roles.classes and (are_most_loose or (loose and len(roles.classes) == 1)):
        yield (
            f"Rejected for lying beside the class folders ({listed(roles.classes, 3)}): "
            f"{counted(loose, 'image')}. If those are no classes, give --label-type none."
        )
    for split in _disjoint_splits(roles):
        if len(split.other_classes) > 1:
            classes = listed(sorted(split.classes), 3)
            yield f"No class of {quoted(split.name)} ({classes}) is in another split."
            break
    if len(roles.classes) > 1:
        yield from _warnings_of_merged_subfolders(roles)


def _warnings_of_merged_subfolders(roles: FolderRoles) -> Iterator[str]:
    """Yields a warning if the folders within the classes look like the real splits or classes."""
    subfolders = roles.subfolders
    hold_only_folders = [name for name, below in subfolders.items() if IMAGES_HERE not in below]
    letters = [name for name in hold_only_folders if len(name) == 1 and name.isalpha()]
    shared = [
        name for name in shared_folders(subfolders) if not folder_words.is_never_a_class(name)
    ]
    classes = listed(roles.classes, 3)
    if splits := folder_words.split_siblings(shared):
        yield (
            f"The classes ({classes}) hold folders named like splits ({listed(splits)}), which are "
            "merged. To keep them apart, put the split folders above the classes."
        )
    elif len(shared) > 1 and len(hold_only_folders) == len(subfolders):
        yield (
            f"The classes are {classes}, but they all hold the same folders ({listed(shared, 3)}), "
            "which are merged. If the inner ones are the classes, list the images in a table, or "
            "give each of those folders as SOURCE."
        )
    elif 2 * len(letters) > len(subfolders):
        yield (
            f"The classes ({classes}) are single letters that hold only folders, which are merged. "
            "If the inner ones are the classes, list the images in a table."
        )
