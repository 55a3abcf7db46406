"""Decides whether a folder of images that joins a dataset of classes is itself one class."""

import re

from beam_pipeline.core.messages import log, quoted
from beam_pipeline.core.vocabulary import words_of
from beam_pipeline.fields.numbering import normalized
from beam_pipeline.sources.detect import folder_words
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.options import NONE
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import archive_of

# Words that say when or how images came, and not what they show.
_DELIVERY = re.compile(r"new|more|extra|added|additional|incoming|uploads?|export|batch|part|\d+")


def lone_class(probe: Probe) -> str | None:
    """Returns the folder's name if that is the class of all the images that lie loose in it.

    Otherwise they have no labels. That is so wherever the command could mean a split of such.
    """
    manifest, label_type = probe.context.base_manifest, probe.options.label_type
    if manifest is None or manifest.label_type != "class" or label_type == NONE:
        return None
    archive = archive_of(probe.path)
    if archive and archive.top == probe.path:  # it has no folder to be named by
        return None
    name = paths.basename(probe.path)
    if label_type == "class":
        return name

    labelled = {split for split, found in manifest.splits.items() if not found.is_unlabelled}
    asked_for = set(probe.context.split_names)
    if not asked_for <= labelled:
        return None
    if normalized(name) in manifest.classes:
        return name
    has_unlabelled_split = len(labelled) < len(manifest.splits)
    if (has_unlabelled_split and not asked_for) or not _may_name_a_class(name):
        log.warning(
            f"The images in {quoted(name)} are read without labels. If that is their class, give "
            "--label-type class."
        )
        return None
    log.warning(
        f"{quoted(name)} is taken for a new class. If its images have no labels, give --label-type "
        "none."
    )
    return name


def _may_name_a_class(name: str) -> bool:
    return not any(
        _DELIVERY.fullmatch(word) or folder_words.is_unlabelled(word)
        for word in (*words_of(name), "".join(words_of(name)))
    )
