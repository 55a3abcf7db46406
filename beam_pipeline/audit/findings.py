"""Works out an audit's findings from the scanned records: duplicates, leaks and odd images.

A leak is a group of duplicates that spans several splits. A conflict is one whose labels differ.
An odd image is blank, tiny, or of an extreme shape.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.audit.grouping import connected_roots, groups_by_root
from beam_pipeline.audit.near_duplicates import Indexes, near_pairs
from beam_pipeline.audit.record_scan import NO_LABEL, RecordSlice, SliceResult
from beam_pipeline.core.errors import DatasetError
from beam_pipeline.core.names import split_order
from beam_pipeline.core.regions import original_name
from beam_pipeline.dataset.files import RecordFile
from beam_pipeline.storage import paths

_TINY_SIDE = 32  # pixels
_TINY_FACTOR = 8  # a side this many times shorter than the median is tiny too
_EXTREME_RATIO = 4  # of the longer side to the shorter


@dataclass
class Findings:
    """All that an audit found. An image is identified by its index in `facts`."""

    files: Sequence[RecordFile]
    splits: Sequence[str]  # the split of each of `files`
    facts: NDArray[Any]  # `record_scan.FACTS` of each image, in the order of the records
    file_names: list[str]  # of each image; empty if its record has none
    unreadable: list[dict[str, str]]  # the split, filename and reason of each such record
    class_counts: dict[str, Counter[str]]  # by split
    moments: dict[str, NDArray[Any]]  # by split: sums over pixels, as in `SliceResult.moments`
    groups: dict[str, list[Indexes]] = field(default_factory=dict)  # by kind, such as "leaks"
    odd: dict[str, Indexes] = field(default_factory=dict)  # by kind, such as "blank"

    def split_of(self, image: int) -> str:
        return self.splits[self.facts["file"][image]]

    def spans_splits(self, group: Indexes) -> bool:
        """Returns whether the images are in more than one split."""
        return len(set(map(self.split_of, group))) > 1

    def name_of(self, image: int) -> str:
        """Returns the image's file name, or else where its record is."""
        if self.file_names[image]:
            return self.file_names[image]
        return _location(self.files[self.facts["file"][image]], self.facts["number"][image])

    def sizes_in(self, split: str) -> tuple[NDArray[Any], NDArray[Any]]:
        """Returns the heights and the widths of a split's images."""
        file_is_in_split = np.equal(self.splits, split)
        is_in_split = file_is_in_split[self.facts["file"]]
        return self.facts["height"][is_in_split], self.facts["width"][is_in_split]

    def to_json(self) -> dict[str, Any]:
        """Returns the data that --json prints."""
        return {
            "num_records": len(self.facts) + len(self.unreadable),
            **{kind: list(map(self._images_json, groups)) for kind, groups in self.groups.items()},
            **{kind: self._images_json(images) for kind, images in self.odd.items()},
            "unreadable": self.unreadable,
            **_mean_and_std(sum(self.moments.values())),
            "splits": {split: self._split_json(split) for split in self.moments},
        }

    def _images_json(self, images: Iterable[int]) -> list[dict[str, str]]:
        return [
            {"split": self.split_of(image), "filename": self.name_of(image)} for image in images
        ]

    def _split_json(self, split: str) -> dict[str, Any]:
        heights, widths = self.sizes_in(split)
        return {
            "num_pictures": len(heights),
            "classes": dict(sorted(self.class_counts[split].items())),
            "height": _spread(heights),
            "width": _spread(widths),
            **_mean_and_std(self.moments[split]),
        }


def conclude(
    splits: dict[RecordFile, str], parts: Sequence[RecordSlice], results: list[SliceResult]
) -> Findings:
    """Returns the findings from the result of each slice. It empties `results`, to save memory."""
    findings = _combine(splits, parts, results)
    findings.groups = _duplicate_groups(findings)
    findings.odd = _odd_images(findings.facts)
    return findings


def _combine(
    splits: dict[RecordFile, str], parts: Sequence[RecordSlice], results: list[SliceResult]
) -> Findings:
    """Returns the slices' results as one, still without groups and odd images."""
    channels = max(result.channels for result in results)
    unreadable = []
    class_counts: dict[str, Counter[str]] = {}
    moments: dict[str, Any] = {}
    for part, result in zip(parts, results, strict=True):
        split = splits[part.file]
        for number, reason in result.faults:
            location = _location(part.file, number)
            unreadable.append({"split": split, "filename": location, "reason": reason})
        if len(result.facts):
            class_counts.setdefault(split, Counter()).update(result.class_counts)
            moments[split] = moments.get(split, 0) + result.moments[:, :channels]
    if not moments:
        message = "No record holds an image."
        if unreadable:
            message += f" {unreadable[0]['filename']}: {unreadable[0]['reason']}."
        raise DatasetError(message)

    facts = np.concatenate([result.facts for result in results])
    file_names = [name for result in results for name in result.file_names]
    results.clear()
    if any(part.step > 1 for part in parts):  # the slices of a file are interleaved
        order = np.lexsort((facts["number"], facts["file"]))
        facts = facts[order]
        file_names = [file_names[image] for image in order]
    return Findings(
        files=list(splits),
        splits=list(splits.values()),
        facts=facts,
        file_names=file_names,
        unreadable=unreadable,
        class_counts=class_counts,
        moments={split: moments[split] for split in sorted(moments, key=split_order)},
    )


def duplicate_roots(facts: NDArray[Any]) -> tuple[Indexes, Indexes]:
    """Returns each image's root among its near duplicates, and its root among identical images."""
    _, originals, digest_numbers = np.unique(
        facts["digest"], return_index=True, return_inverse=True
    )
    original_of = originals[digest_numbers]  # for each image, the first with the same bytes
    # Blank images all look alike, and are reported on their own.
    searched = np.sort(originals[~facts["is_blank"][originals]])
    left, right = near_pairs(facts["descriptor"], _shorter_sides(facts), searched)
    # Images that a chain of near pairs connects share a root. An exact copy takes its original's.
    root_of = connected_roots(len(facts), left, right)
    return root_of[original_of], original_of


def _duplicate_groups(findings: Findings) -> dict[str, list[Indexes]]:
    """Returns the groups of images that are the same, or nearly so, by kind of finding."""
    facts = findings.facts
    duplicates, identical = (
        [group for group in groups_by_root(roots) if not _are_parts_of_one_image(findings, group)]
        for roots in duplicate_roots(facts)
    )

    def has_different_labels(group: Indexes) -> bool:
        return len(set(facts["label"][group]) - {NO_LABEL}) > 1

    return {
        "duplicates": duplicates,
        "identical": identical,
        "leaks": list(filter(findings.spans_splits, duplicates)),
        "conflicts": list(filter(has_different_labels, duplicates)),
    }


def _are_parts_of_one_image(findings: Findings, group: Indexes) -> bool:
    """Returns whether the images are different tiles or crops of one image, in one split.

    Those may well look alike, since they overlap or show the same ground.
    """
    names = {findings.file_names[image] for image in group}
    originals = set(map(original_name, names))
    are_different_parts = len(names) == len(group) and len(originals) == 1
    return are_different_parts and not findings.spans_splits(group)


def _odd_images(facts: NDArray[Any]) -> dict[str, Indexes]:
    """Returns the images that are blank, tiny or of an extreme shape.

    Sizes are judged against the median too, so a dataset of small or wide images is not all odd.
    """
    sides = _shorter_sides(facts)
    median_side = np.median(sides)
    tiny_below = max(min(_TINY_SIDE, median_side / 2), median_side / _TINY_FACTOR)
    ratios = np.maximum(facts["height"], facts["width"]) / sides
    extreme_above = max(_EXTREME_RATIO, 2 * np.median(ratios))
    return {
        "blank": np.flatnonzero(facts["is_blank"]),
        "tiny": np.flatnonzero(sides < tiny_below),
        "extreme": np.flatnonzero(ratios > extreme_above),
    }


def _shorter_sides(facts: NDArray[Any]) -> Any:
    return np.minimum(facts["height"], facts["width"])


def _mean_and_std(moments: Any) -> dict[str, list[float]]:
    """Returns the mean and the standard deviation of each channel, on a scale from 0 to 1."""
    num_pixels, total, total_of_squares = moments
    mean = total / num_pixels
    std = np.sqrt(np.maximum(0, total_of_squares / num_pixels - mean**2))
    return {"mean": mean.round(6).tolist(), "std": std.round(6).tolist()}


def _spread(sides: NDArray[Any]) -> dict[str, int]:
    return {"least": int(sides.min()), "median": int(np.median(sides)), "most": int(sides.max())}


def _location(file: RecordFile, number: int) -> str:
    """Returns a name for a record, such as `train.tfrecord#4`."""
    return f"{paths.basename(file.path)}#{number}"
