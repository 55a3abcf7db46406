"""Judges whether a folder's name describes the dataset's structure, or what its images show.

The words for splits and for masks come from `core.vocabulary`.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache

from beam_pipeline.core import vocabulary
from beam_pipeline.core.vocabulary import words_of

_SPLITS = vocabulary.PLAIN_SPLIT_PATTERN
_MASKS = vocabulary.MASK_PATTERN
_IMAGES = r"(?:jpe?g|png)?(?:images?|imgs?)"
_CONTENTS = rf"{_IMAGES}|jpe?gs?|pngs?|pics|pictures|photos|frames|data(?:set)?|files|raw|rgb"
_FILLERS = r"inputs?|originals?|targets?|all|set"

IMAGE_WORD = re.compile(_IMAGES)
_STRUCTURE = re.compile(rf"\d*(?:(?:{_SPLITS}|{_CONTENTS}|{_MASKS}|{_FILLERS})\d*)+")
_CONTAINER = re.compile(rf"(?:(?:{_SPLITS}|{_CONTENTS}|all|set)\d*)+")
_NEVER_A_CLASS = re.compile(
    rf"(?:{_SPLITS}|all|input)?(?:(?:jpe?g|png)?images|imgs|annotations)(?:{_SPLITS})?"
)
_PIECE = re.compile(rf"(?:.*\s)?(?:{_IMAGES}|data|batch|fold|part|shard|chunk|subset|split)")
_KIND_OF_FILE = re.compile(rf"{_CONTENTS}|{_FILLERS}|class|aug|xmls?|jsons?|dir|fine")
_UNKNOWN = re.compile(r"unknown|unlabell?ed|unsorted|nolabels?")


def _folded(name: str) -> str:
    return "".join(words_of(name))


def is_structure(name: str) -> bool:
    """Returns whether a name has only words for splits, images and masks, as `train_gt` does.

    Such a name may still be one class among others, as `mask`, `photos` and `train` are.
    """
    return _STRUCTURE.fullmatch(_folded(name)) is not None


def is_container(name: str) -> bool:
    """Returns whether a folder's name says no more than that there are images in it."""
    return _CONTAINER.fullmatch(_folded(name)) is not None


def is_never_a_class(name: str) -> bool:
    """Returns whether nobody would give a class this name, as with `JPEGImages`."""
    return _NEVER_A_CLASS.fullmatch(_folded(name)) is not None


def is_unlabelled(name: str) -> bool:
    """Returns whether a folder's name suits images without labels, as `unknown` does."""
    return is_container(name) or _UNKNOWN.fullmatch(_folded(name)) is not None


def subject_of(folder: str) -> tuple[str, ...]:
    """Returns the words of a path, without those for images, masks and annotations.

    `images/train/berlin` and `gt_fine/train/berlin` have the same subject.
    """
    subject: list[str] = []
    for step in folder.split("/"):
        text = vocabulary.without_mask_words(" ".join(words_of(step)))
        text = text.replace("left img 8 bit", "")  # Cityscapes' word for its images
        subject += (word for word in text.split() if not _KIND_OF_FILE.fullmatch(word))
    return tuple(subject)


def without_mask_word(stem: str) -> str:
    """Returns the image's stem within an annotation's: `1` for `1_gtFine_color` and for `gt_1`."""
    word = vocabulary.find_mask_word(stem.lower())
    if word is None:
        return stem
    before, after = stem[: word.start()], stem[word.end() :]
    return (before or after).strip("_-. ")


@lru_cache(maxsize=4096)
def split_of(folder: str) -> str | None:
    """Returns the purpose of the first split that a path names plainly, such as "validation"."""
    word = next(filter(vocabulary.is_plain_split_word, subject_of(folder)), None)
    return vocabulary.split_purpose(word) if word else None


def splits_named_in(name: str) -> set[str | None]:
    """Returns the purposes of all the splits that a file's or a folder's name spells plainly."""
    split_words = filter(vocabulary.is_plain_split_word, words_of(name))
    return set(map(vocabulary.split_purpose, split_words))


def series_of(names: Collection[str]) -> str | None:
    """Returns the words that all names share, if the names differ only in their numbers."""
    series = {" ".join(word for word in words_of(name) if not word.isdecimal()) for name in names}
    return series.pop() if len(series) == 1 else None


def is_piece(series: str) -> bool:
    """Returns whether a series numbers pieces of a set, as in `batch2` but not in `class_1`."""
    return _PIECE.fullmatch(series) is not None


def split_siblings(names: Collection[str]) -> list[str]:
    """Returns the names that differ only in their split, as `train_x` and `test_x` do."""
    # For each sequence of other words: the names that have it, with their splits' purposes.
    groups: dict[tuple[str, ...], dict[str, str | None]] = defaultdict(dict)
    for name in names:
        words = [word for word in words_of(name) if not word.isdecimal() and word != "set"]
        if split := next(filter(vocabulary.is_plain_split_word, words), None):
            other_words = tuple(word for word in words if word != split)
            groups[other_words][name] = vocabulary.split_purpose(split)
    for purposes in groups.values():
        if len(set(purposes.values())) > 1:
            # Among the many words of a sign language, `train` and `test` are just two.
            return list(purposes) if 4 * len(purposes) >= len(names) else []
    return []
