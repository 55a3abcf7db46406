"""Finds the files in a tree that say something about its images.

A sidecar describes one image, and is named after it. A label list describes many.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from beam_pipeline.core import names
from beam_pipeline.sources.detect.file_tree import (
    ANNOTATIONS,
    LISTS,
    STRUCTURED,
    TABLES,
    Tree,
    extension_of,
    stem_of,
    tree_of,
)
from beam_pipeline.sources.detect.folder_words import without_mask_word
from beam_pipeline.sources.detect.label_entries import QUOTED
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.storage import paths

MOST_OPENED = 24  # how many files of a kind are looked into
OUR_OUTPUTS = (names.MANIFEST, names.REJECTED, names.RECEIPTS)
_CELL = re.compile(r'[^,;\t|"]+')


def sidecars_of(probe: Probe) -> dict[str, list[str]]:
    """Returns the annotation files that are named after an image, by extension.

    For `Probe.once`.
    """
    tree = probe.once(tree_of)
    files = tree.ending(*ANNOTATIONS)
    image_stems = set(map(stem_of, tree.images)) if files else set()
    by_extension = defaultdict(list)
    for name in files:
        if not image_stems.isdisjoint(image_stems_for(name)):
            by_extension[extension_of(name)].append(name)
    return dict(by_extension)


def image_stems_for(sidecar: str) -> Iterator[str]:
    """Yields the stems of the images that a file would be named after, likeliest first."""
    stem = stem_of(sidecar)
    yield stem
    yield stem_of(stem)  # 1.jpg.json
    yield without_mask_word(stem)  # gt_1.txt


def label_lists_of(probe: Probe) -> list[str]:
    """Returns the files that list images with something more, likeliest first. For `Probe.once`."""
    tree = probe.once(tree_of)
    sidecars = {name for files in probe.once(sidecars_of).values() for name in files}
    candidates = [
        name
        for name in tree.ending(*LISTS, *STRUCTURED)
        if not (name in sidecars or paths.basename(name) in OUR_OUTPUTS or is_submission(name))
    ]
    mentions = {name: _mentioned_stems(tree, name) for name in candidates[:MOST_OPENED]}
    mentioned = {stem for stems in mentions.values() for stem in stems}
    present = mentioned.intersection(map(stem_of, tree.images)) if mentioned else set()
    return sorted((name for name, stems in mentions.items() if stems & present), key=_rank)


def is_submission(name: str) -> bool:
    """Returns whether a file is a competition's form for answers, whose labels are dummies."""
    return re.search(r"submi(ssion|t)|sample_?sub", paths.basename(name).lower()) is not None


def _mentioned_stems(tree: Tree, name: str) -> set[str]:
    """Returns what may be the stems of images at a file's start. Lines of one cell do not count."""
    head = tree.head(name)
    if name.lower().endswith(STRUCTURED):
        return {stem_of(text) for text in QUOTED.findall(head) if names.looks_like_image(text)}
    is_table = name.lower().endswith(TABLES)
    stems: set[str] = set()
    for line in head.replace("\\", "/").splitlines():
        cells = [cell.strip() for cell in _CELL.findall(line)]
        if len(cells) < 2 and not names.looks_like_image(line.strip()):
            cells = line.split()
        if len(cells) > 1:
            # In prose or in a list of classes, a bare number is no image's name.
            cells = [cell for cell in cells if is_table or not cell.isdecimal()]
            stems.update(cells, map(stem_of, filter(names.looks_like_image, cells)))
    return stems


def _rank(name: str) -> tuple[bool, ...]:
    """Returns a sort key by which tables come first, and among those the training labels."""
    base = paths.basename(name).lower()
    is_table = base.endswith(LISTS)
    return not is_table, "test" in base, not re.search("label|truth", base), "train" not in base
