"""Helps a format to judge a folder, and whether its annotations outweigh the class folders."""

from collections.abc import Sequence

from beam_pipeline.sources.detect.class_folder_warnings import why_not_classes
from beam_pipeline.sources.detect.file_tree import Tree, tree_of
from beam_pipeline.sources.detect.folder_classes import folder_roles_of
from beam_pipeline.sources.detect.name_samples import sample_of
from beam_pipeline.sources.detect.probe import Probe


def has_classes(probe: Probe) -> bool:
    """Returns whether the folders, by their names alone, are a set of classes. For `Probe.once`."""
    roles = probe.once(folder_roles_of)
    return len(roles.classes) > 1 and not why_not_classes(roles)


def outweigh_classes(probe: Probe, files: Sequence[str]) -> bool:
    """Returns whether there are enough annotation files to decide the folder's format.

    A few annotated images do not make class folders into something else.
    """
    return 10 * len(files) >= len(probe.once(tree_of).images) or not probe.once(has_classes)


def heads_of(tree: Tree, files: Sequence[str]) -> list[str]:
    """Returns the beginnings of a few of the files, from the first to the last."""
    return [tree.head(name) for name in sample_of(files, 5)]


def name_files(files: Sequence[str]) -> str:
    """Names files for a message, as in "1.xml and 20 more"."""
    return files[0] + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")
