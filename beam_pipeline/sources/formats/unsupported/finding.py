"""What the marks of a format amount to."""

from typing import NamedTuple

from beam_pipeline.core.messages import quoted
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.storage import paths

UNREAD = ", which cannot be read."


class Finding(NamedTuple):
    """Reads as: SOURCE looks like KIND (SEEN)CURE"""

    kind: str
    seen: str
    cure: str


def as_typed(probe: Probe, name: str) -> str:
    """A path in the tree, as the user would give it."""
    return quoted(paths.shown(paths.join(probe.path, name)))
