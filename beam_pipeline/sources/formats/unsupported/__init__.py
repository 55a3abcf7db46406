"""Recognizes sources that no format can read, in order to refuse them with useful advice.

Without this, they would be taken for class folders or tables. It is asked last, and only if no
format is sure, so a new format needs no change here.
"""

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.file_tree import tree_of
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.formats.unsupported import general_signs, known_datasets, signatures
from beam_pipeline.sources.formats.unsupported.finding import Finding
from beam_pipeline.sources.options import NONE

OPTIONS = ()
# The first to find something names the folder, so the particular come before the general.
_CHECKS = (
    known_datasets.dataset_in_a_subfolder,
    known_datasets.coco,
    known_datasets.tiny_imagenet,
    known_datasets.labelme_folders,
    signatures.known_layout,
    general_signs.nested_copy,
    general_signs.masks,
    general_signs.folder_for_each_sample,
    general_signs.archives,
    general_signs.sidecars,
    general_signs.label_file,
    general_signs.structure,
)


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence that outweighs class folders, but no other format."""
    finding = probe.once(_first_finding)
    return Evidence(finding.seen, Strength.HINT) if finding else None


def open_source(probe: Probe) -> Source:
    """Always raises UsageError, which says what the folder looks like and what to do."""
    finding = probe.once(_first_finding)
    assert finding, "no --format names this module, so it is opened only on its own evidence"
    message = f"{probe.name} looks like {finding.kind} ({finding.seen}). {finding.advice}"
    if probe.is_folder and probe.once(tree_of).images and not finding.has_extra_images:
        message += " --label-type none takes all its images without labels."
    if finding.may_be_classes:
        message += " If its folders are classes after all, give --format folders."
    raise UsageError(printable(message))


def _first_finding(probe: Probe) -> Finding | None:
    if not probe.is_folder:
        return signatures.known_label_file(probe)
    if probe.options.label_type == NONE and probe.once(tree_of).images:
        return None
    return next(filter(None, (check(probe) for check in _CHECKS)), None)
