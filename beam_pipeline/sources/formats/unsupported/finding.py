"""The parts of the message that refuses a folder."""

from typing import NamedTuple

from beam_pipeline.sources.detect.label_advice import as_argument
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.storage import paths


class Finding(NamedTuple):
    """What a folder seems to be. The message is "SOURCE looks like {kind} ({seen}). {advice}"."""

    kind: str
    seen: str  # the files or names that show it
    advice: str  # whole sentences
    may_be_classes: bool = False  # whether the user may know better, and mean class folders
    has_extra_images: bool = False  # masks or copies, which must not be stored as images


def as_typed(probe: Probe, name: str) -> str:
    """Returns the path of a name in the tree, in quotes and as the user would type it."""
    return as_argument(paths.join(probe.path, name))
