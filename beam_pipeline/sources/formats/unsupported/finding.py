"""The parts of the message that refuses a folder."""

from typing import NamedTuple

from beam_pipeline.core.messages import quoted
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.storage import paths

CANNOT_BE_READ = ", which cannot be read."


class Finding(NamedTuple):
    """What a folder seems to be. The message is "SOURCE looks like {kind} ({seen}){advice}"."""

    kind: str
    seen: str  # the files or names that show it
    advice: str  # it starts with its own punctuation


def as_typed(probe: Probe, name: str) -> str:
    """Returns the path of a name in the tree, in quotes and as the user would type it."""
    return quoted(paths.shown(paths.join(probe.path, name)))
