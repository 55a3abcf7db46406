"""Chooses the images to drop from a dataset, so that no group of duplicates spans two splits.

A group stays in the split that matters most for evaluation, and its other members are dropped.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from beam_pipeline.audit.findings import Findings, duplicate_roots
from beam_pipeline.audit.grouping import groups_by_root
from beam_pipeline.audit.near_duplicates import Indexes
from beam_pipeline.core.manifest import Split
from beam_pipeline.core.names import split_order
from beam_pipeline.core.vocabulary import TEST, TRAIN, VALIDATION, split_purpose_of_path, words_of

_UNLABELLED, _OTHER = "unlabelled", "other"
_KINDS_BY_PRIORITY = (_UNLABELLED, TRAIN, _OTHER, VALIDATION, TEST)  # the last is spared first


def images_to_drop(findings: Findings, splits: Mapping[str, Split]) -> set[int]:
    """Returns the images without which an audit finds no leak."""
    priorities = {name: _priority(name, split) for name, split in splits.items()}
    sizes = Counter({name: split.num_records for name, split in splits.items()})
    dropped: set[int] = set()
    leaks = findings.groups["leaks"]
    while leaks:
        for group in leaks:
            copies = Counter(map(findings.split_of, group))
            keeper = min(
                copies,
                key=lambda name: (-priorities[name], -copies[name], sizes[name], split_order(name)),
            )
            del copies[keeper]
            sizes.subtract(copies)
            dropped.update(image for image in group.tolist() if findings.split_of(image) != keeper)
        # The search compares each image with only a few, so among fewer images it can find more.
        leaks = _leaks_without(findings, dropped)
    return dropped


def with_namesakes(findings: Findings, images: set[int]) -> set[int]:
    """Returns the images, and all that have the name and the split of one of them."""
    splits_by_name = defaultdict(set)
    for image in images:
        splits_by_name[findings.file_names[image]].add(findings.split_of(image))
    return {
        image
        for image, name in enumerate(findings.file_names)
        if name in splits_by_name and findings.split_of(image) in splits_by_name[name]
    }


def _priority(name: str, split: Split) -> int:
    """Returns a number that is higher for a split that should rather keep its images."""
    kind = split_purpose_of_path(name)
    if kind is None:
        words = words_of(name)
        if "holdout" in words:
            kind = TEST
        elif "trainval" in words:
            kind = TRAIN
        else:
            kind = _UNLABELLED if split.is_unlabelled else _OTHER
    return _KINDS_BY_PRIORITY.index(kind)


def _leaks_without(findings: Findings, dropped: set[int]) -> list[Indexes]:
    """Returns the leaks that an audit of the other images would find."""
    left = np.delete(np.arange(len(findings.facts)), list(dropped))
    roots, _ = duplicate_roots(findings.facts[left])
    return list(filter(findings.spans_splits, (left[group] for group in groups_by_root(roots))))
