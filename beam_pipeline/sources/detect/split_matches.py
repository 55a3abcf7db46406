"""Decides whether folders that are named like different splits may serve one source.

Splits often number their images alike, so `test/0.jpg` is seldom the `0.jpg` that `train` lacks.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from beam_pipeline.core.vocabulary import TRAIN

_REAL_SHARE = 0.1


def names_in_wrong_split(
    found_in: Mapping[str, str], listed_in: Mapping[str, str | None], tied: Collection[str]
) -> list[str]:
    """Returns the names whose files are likely those of other images, in another split's folder.

    Args:
        found_in: For each name, the purpose of the split that its folder is named for, or "".
        listed_in: For each of those names, the purpose of its row's own split, if it has one.
        tied: The splits whose folders have some listed name in common.
    """
    counts: dict[str | None, Counter[str]] = defaultdict(Counter)
    for name, split in found_in.items():
        counts[listed_in[name]][split] += 1
    usable = {own: {"", *_usable_splits(own, found, tied)} for own, found in counts.items()}
    return [name for name, split in found_in.items() if split not in usable[listed_in[name]]]


def _usable_splits(own: str | None, found: Counter[str], tied: Collection[str]) -> set[str]:
    """Returns the splits whose folders serve the rows of the split `own`, given what each has."""
    if own and own in found:
        return {own}
    [(commonest, _)] = found.most_common(1)
    if tied:  # a test folder may have more of the names than a partial download of the right one
        return {commonest} if commonest == TRAIN or commonest not in tied else set()
    if own and commonest != TRAIN:  # any split may be drawn from the training images
        return {commonest}
    return {split for split, count in found.items() if count > _REAL_SHARE * found.total()}
