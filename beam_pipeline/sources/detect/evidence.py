"""How much it takes to outweigh class folders."""

from collections.abc import Sequence

from beam_pipeline.sources.detect.class_folder_warnings import objection
from beam_pipeline.sources.detect.file_tree import Tree, tree_of
from beam_pipeline.sources.detect.folder_classes import places_of
from beam_pipeline.sources.detect.image_folder import spread
from beam_pipeline.sources.detect.probe import Probe


def has_classes(probe: Probe) -> bool:
    """For `Probe.once`: whether the folders, by their names alone, make a set of classes."""
    places = probe.once(places_of)
    return len(places.classes) > 1 and not objection(places)


def outweigh_classes(probe: Probe, files: Sequence[str]) -> bool:
    """A few annotated images do not make class folders into something else."""
    return 10 * len(files) >= len(probe.once(tree_of).pictures) or not probe.once(has_classes)


def heads_of(tree: Tree, files: Sequence[str]) -> list[str]:
    """The beginnings of a few of them."""
    return [tree.head(files[i]) for i in spread(len(files), 5)]


def several(files: Sequence[str]) -> str:
    return files[0] + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")
