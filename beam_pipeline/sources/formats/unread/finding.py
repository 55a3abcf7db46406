"""What the marks of a format amount to, and how much it takes to outweigh class folders."""

from collections.abc import Sequence
from typing import NamedTuple

from beam_pipeline.core.messages import quoted
from beam_pipeline.sources.probe import Probe
from beam_pipeline.sources.trees.doubts import objection
from beam_pipeline.sources.trees.places import places_of
from beam_pipeline.sources.trees.tree import tree_of
from beam_pipeline.storage import paths

UNREAD = ", which cannot be read."


class Finding(NamedTuple):
    """Reads as: SOURCE looks like KIND (SEEN)CURE"""

    kind: str
    seen: str
    cure: str


def has_classes(probe: Probe) -> bool:
    """For `Probe.once`: whether the folders, by their names alone, make a set of classes."""
    places = probe.once(places_of)
    return len(places.classes) > 1 and not objection(places)


def outweigh_classes(probe: Probe, files: Sequence[str]) -> bool:
    """A few annotated pictures do not make class folders into something else."""
    return 10 * len(files) >= len(probe.once(tree_of).pictures) or not probe.once(has_classes)


def as_typed(probe: Probe, name: str) -> str:
    """A path in the tree, as the user would give it."""
    return quoted(paths.shown(paths.join(probe.path, name)))


def several(files: Sequence[str]) -> str:
    return files[0] + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")
