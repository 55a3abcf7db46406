"""Datasets that cannot be read, known by their marks so that they are refused by name."""

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.file_tree import tree_of
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.formats.unsupported import annotated, general
from beam_pipeline.sources.formats.unsupported.finding import Finding
from beam_pipeline.sources.options import NONE

OPTIONS = ()
# The first to find something names the folder, so the particular come before the general.
_MARKS = (
    *(annotated.tree_below, annotated.coco, annotated.cvat, annotated.tiny_imagenet),
    general.masks,
    general.archives,
    *(general.sidecars, general.label_file, general.structure),
)
_ANYWAY = (
    " --label-type none takes all its images without labels, and --format folders takes its "
    "folders for classes."
)


def detect(probe: Probe) -> Evidence | None:
    found = probe.once(_finding)
    return found and Evidence(found.seen, Strength.HINT)


def open_source(probe: Probe) -> Source:
    found = probe.once(_finding)
    assert found, "no --format names this module, so it is opened only on its own evidence"
    anyway = _ANYWAY if probe.once(tree_of).pictures else ""
    message = f"{probe.name} looks like {found.kind} ({found.seen}){found.cure}{anyway}"
    raise UsageError(printable(message))


def _finding(probe: Probe) -> Finding | None:
    if not probe.is_folder:
        return None
    if probe.options.label_type == NONE and probe.once(tree_of).pictures:
        return None
    return next(filter(None, (marks(probe) for marks in _MARKS)), None)
