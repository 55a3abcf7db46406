"""Judges whether a YOLO dataset has enough label files to take the other images for background."""

from collections import Counter
from collections.abc import Collection, Iterable

from beam_pipeline.core.messages import counted
from beam_pipeline.core.vocabulary import TRAIN
from beam_pipeline.sources.detect.file_tree import LISTS, STRUCTURED, tree_of
from beam_pipeline.sources.detect.label_entries import label_entries
from beam_pipeline.sources.detect.label_files import MOST_OPENED, sidecars_of
from beam_pipeline.sources.detect.probe import Probe

_MOST_IMAGES_PER_LABEL_FILE = 10  # in a tree that has no settings to say that it is YOLO


def why_not_backgrounds(
    images: Iterable[tuple[str | None, bool]], has_settings: bool
) -> str | None:
    """Returns why the label files look like strays among images that are labelled in another way.

    Args:
        images: Each image's split, and whether it has a label file.
        has_settings: Whether a settings file shows that the dataset is YOLO.
    """
    totals, labelled = Counter[str | None](), Counter[str | None]()
    for split, has_label_file in images:
        totals[split] += 1
        labelled[split] += has_label_file
    if totals[TRAIN] and not labelled[TRAIN]:
        return f"The split train has {counted(totals[TRAIN], 'image')} and no YOLO label file"
    if not has_settings and totals.total() > _MOST_IMAGES_PER_LABEL_FILE * labelled.total():
        label_files = counted(labelled.total(), "YOLO label file")
        return f"There are {totals.total():,} images and only {label_files}"
    return None


def list_with_labels(probe: Probe, stems: Collection[str]) -> str | None:
    """Returns the folder's file that labels the most images with these stems, if any labels one."""
    tree = probe.once(tree_of)
    sidecars = {name for names in probe.once(sidecars_of).values() for name in names}
    lists = [name for name in tree.ending(*LISTS, *STRUCTURED) if name not in sidecars]
    counts = Counter[str]()
    for name in lists[:MOST_OPENED]:
        labels, _ = label_entries(tree.path(name), stems)
        counts[name] = len(labels)
    return next((name for name, count in counts.most_common(1) if count), None)
