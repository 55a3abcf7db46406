"""Finds the files in a tree that say something about its images."""

import re
from collections import defaultdict

from beam_pipeline.core import names
from beam_pipeline.sources.detect import folder_words
from beam_pipeline.sources.detect.file_tree import (
    ANNOTATIONS,
    LISTS,
    STRUCTURED,
    TABLES,
    Tree,
    stem_of,
    tree_of,
)
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.storage import paths

MOST_OPENED = 24
_OURS = (names.MANIFEST, names.REJECTED, names.RECEIPTS)
_CELL = re.compile(r'[^,;\t|"]+')
_QUOTED = re.compile(r"""(?<=["'>/\\])[^"'<>/\\\n]+""")


def sidecars_of(probe: Probe) -> dict[str, list[str]]:
    """For `Probe.once`: the annotation files that are named after an image, by extension."""
    tree = probe.once(tree_of)
    files = tree.ending(*ANNOTATIONS)
    stems = set(map(stem_of, tree.pictures)) if files else set()
    found = defaultdict(list)
    for name in files:
        # Also 1.jpg.json and gt_1.txt.
        if (stem := stem_of(name)) in stems or stem_of(stem) in stems or unmarked(stem) in stems:
            found[name.rpartition(".")[2].lower()].append(name)
    return dict(found)


def unmarked(stem: str) -> str:
    """`1_mask`, `1_gtFine_color` and `gt_1` are all about `1`."""
    if not (mark := folder_words.MASK_WORD.search(stem.lower())):
        return stem
    return (stem[: mark.start()] or stem[mark.end() :]).strip("_-. ")


def lists_of(probe: Probe) -> list[str]:
    """For `Probe.once`: the files that list images with something more, likeliest first."""
    tree = probe.once(tree_of)
    sidecars = {name for found in probe.once(sidecars_of).values() for name in found}
    files = [
        name
        for name in tree.ending(*LISTS, *STRUCTURED)
        if name not in sidecars and paths.basename(name) not in _OURS and not is_submission(name)
    ]
    lines = {name: _mentions(tree, name) for name in files[:MOST_OPENED]}
    mentioned = {word for found in lines.values() for line in found for word in line}
    present = mentioned.intersection(map(stem_of, tree.pictures)) if mentioned else set()
    lists = [name for name, found in lines.items() if any(line & present for line in found)]
    return sorted(lists, key=_rank)


def is_submission(name: str) -> bool:
    """A competition's form for answers lists images too, with dummy labels."""
    return re.search(r"submi(ssion|t)|sample_?sub", paths.basename(name).lower()) is not None


def _mentions(tree: Tree, name: str) -> list[set[str]]:
    """For each of the first lines with two cells or more, the stems that it may be about."""
    head = tree.head(name)
    if name.lower().endswith(STRUCTURED):
        return [{stem_of(text) for text in _QUOTED.findall(head) if names.looks_like_image(text)}]
    found = []
    for line in head.replace("\\", "/").splitlines():
        cells = [cell.strip() for cell in _CELL.findall(line)]
        if len(cells) < 2 and not names.looks_like_image(line.strip()):
            cells = line.split()
        if len(cells) > 1:
            # In prose or in a list of classes, a bare number is no image's name.
            is_table = name.lower().endswith(TABLES)
            cells = [cell for cell in cells if is_table or not cell.isdecimal()]
            found.append({*cells, *map(stem_of, filter(names.looks_like_image, cells))})
    return found


def _rank(name: str) -> tuple[bool, ...]:
    last = paths.basename(name).lower()
    is_table = last.endswith(LISTS)
    return not is_table, "test" in last, not re.search("label|truth", last), "train" not in last
