"""From what the pass has seen to what is worth saying."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.audit.near_duplicates import Indexes, near_pairs
from beam_pipeline.audit.record_scan import RecordSlice, Seen
from beam_pipeline.core.errors import DatasetError
from beam_pipeline.core.names import split_order
from beam_pipeline.dataset.files import RecordFile
from beam_pipeline.storage import paths

_TINY_SIDE, _TINY_SHARE, _EXTREME_RATIO = 32, 8, 4


@dataclass
class Findings:
    """An image is its position in `facts`, which are in the order of the records."""

    files: Sequence[RecordFile]
    splits: Sequence[str]  # of each file
    facts: NDArray[Any]
    names: list[str]
    unreadable: list[dict[str, str]]
    classes: dict[str, Counter[str]]  # by split
    moments: dict[str, NDArray[Any]]  # likewise
    groups: dict[str, list[Indexes]] = field(default_factory=dict)
    odd: dict[str, Indexes] = field(default_factory=dict)

    def split_of(self, picture: int) -> str:
        return self.splits[self.facts["file"][picture]]

    def name_of(self, picture: int) -> str:
        return self.names[picture] or _place(
            self.files[self.facts["file"][picture]], self.facts["number"][picture]
        )

    def listed(self, pictures: Iterable[int]) -> list[dict[str, str]]:
        return [{"split": self.split_of(one), "filename": self.name_of(one)} for one in pictures]

    def sizes_in(self, split: str) -> tuple[NDArray[Any], NDArray[Any]]:
        """The heights and the widths."""
        is_own = np.equal(self.splits, split)[self.facts["file"]]
        return self.facts["height"][is_own], self.facts["width"][is_own]

    def to_json(self) -> dict[str, Any]:
        return {
            "num_records": len(self.facts) + len(self.unreadable),
            **{kind: list(map(self.listed, groups)) for kind, groups in self.groups.items()},
            **{kind: self.listed(pictures) for kind, pictures in self.odd.items()},
            "unreadable": self.unreadable,
            **mean_and_std(sum(self.moments.values())),
            "splits": {split: self._split_json(split) for split in self.moments},
        }

    def _split_json(self, split: str) -> dict[str, Any]:
        heights, widths = self.sizes_in(split)
        return {
            "num_pictures": len(heights),
            "classes": dict(sorted(self.classes[split].items())),
            "height": _spread(heights),
            "width": _spread(widths),
            **mean_and_std(self.moments[split]),
        }


def mean_and_std(moments: Any) -> dict[str, list[float]]:
    mean, square = moments[1:] / moments[0]
    std = np.sqrt(np.maximum(0, square - mean**2))
    return {"mean": mean.round(6).tolist(), "std": std.round(6).tolist()}


def _spread(sides: NDArray[Any]) -> dict[str, int]:
    return {"least": int(sides.min()), "median": int(np.median(sides)), "most": int(sides.max())}


def _place(file: RecordFile, number: int) -> str:
    return f"{paths.basename(file.path)}#{number}"


def conclude(
    splits: dict[RecordFile, str], parts: Sequence[RecordSlice], seen: list[Seen]
) -> Findings:
    """It empties `seen`."""
    found = _gathered(splits, parts, seen)
    facts = found.facts
    _, firsts, same = np.unique(facts["digest"], return_index=True, return_inverse=True)
    sides = np.minimum(facts["height"], facts["width"])
    pairs = near_pairs(facts["print"], sides, np.sort(firsts[~facts["is_blank"][firsts]]))
    duplicates = _groups(_linked(len(facts), *pairs)[firsts[same]])
    found.groups = {
        "duplicates": duplicates,
        "identical": _groups(firsts[same]),
        "leaks": [g for g in duplicates if len(set(map(found.split_of, g))) > 1],
        "conflicts": [g for g in duplicates if len({*facts["label"][g]} - {0}) > 1],
    }
    ratios, usual = np.maximum(facts["height"], facts["width"]) / sides, np.median(sides)
    is_extreme = ratios > max(_EXTREME_RATIO, 2 * np.median(ratios))
    is_tiny = sides < max(min(_TINY_SIDE, usual / 2), usual / _TINY_SHARE)
    odd = {"blank": facts["is_blank"], "tiny": is_tiny, "extreme": is_extreme}
    found.odd = {kind: np.flatnonzero(flags) for kind, flags in odd.items()}
    return found


def _gathered(
    splits: dict[RecordFile, str], parts: Sequence[RecordSlice], seen: list[Seen]
) -> Findings:
    unreadable, channels = [], max(one.channels for one in seen)
    classes: dict[str, Counter[str]] = {}
    moments: dict[str, Any] = {}
    for part, one in zip(parts, seen, strict=True):
        split = splits[part.file]
        for number, reason in one.faults:
            unreadable.append(
                {"split": split, "filename": _place(part.file, number), "reason": reason}
            )
        if one.names:
            classes.setdefault(split, Counter()).update(one.classes)
            moments[split] = moments.get(split, 0) + one.moments[:, :channels]
    if not moments:
        first = "".join(f" {row['filename']}: {row['reason']}." for row in unreadable[:1])
        raise DatasetError(f"No record holds a picture.{first}")
    facts, names = np.concatenate([one.facts for one in seen]), [n for s in seen for n in s.names]
    seen.clear()
    if any(part.step > 1 for part in parts):
        order = np.lexsort((facts["number"], facts["file"]))
        facts, names = facts[order], [names[at] for at in order]
    moments = {split: moments[split] for split in sorted(moments, key=split_order)}
    return Findings([*splits], [*splits.values()], facts, names, unreadable, classes, moments)


def _linked(count: int, left: Indexes, right: Indexes) -> Indexes:
    """For each image, the first that a chain of pairs leads to."""
    roots = np.arange(count)
    while (apart := roots[left] != roots[right]).any():
        left, right = left[apart], right[apart]
        ends = np.sort([roots[left], roots[right]], axis=0)
        np.minimum.at(roots, ends[1], ends[0])
        while (roots != (further := roots[roots])).any():
            roots = further
    return roots


def _groups(roots: Indexes) -> list[Indexes]:
    shared = np.flatnonzero(np.bincount(roots)[roots] > 1)
    shared = shared[np.argsort(roots[shared], kind="stable")]
    return np.split(shared, np.flatnonzero(np.diff(roots[shared])) + 1) if len(shared) else []
