"""The words that name a dataset's structure, and not what its images show."""

import re
from collections import defaultdict
from collections.abc import Collection

from beam_pipeline.core import vocabulary
from beam_pipeline.core.vocabulary import words_of as words_of

_SPLITS = vocabulary.PLAIN_SPLIT_PATTERN
_IMAGES = r"(?:jpe?g|png)?(?:images?|imgs?)"
_PICTURES = rf"{_IMAGES}|jpe?gs?|pngs?|pics|pictures|photos|frames|data(?:set)?|files|raw|rgb"
_MASKS = vocabulary.MASK_PATTERN
_FILLERS = r"inputs?|originals?|targets?|all|set"

PLAIN_SPLIT = re.compile(_SPLITS)
IMAGE_WORD = re.compile(_IMAGES)
MASK_WORD = re.compile(rf"(?<![a-z])(?:{_MASKS})(?![a-z])|(?:annot(?:ations?)?|masks?)$")
_STRUCTURE = re.compile(rf"\d*(?:(?:{_SPLITS}|{_PICTURES}|{_MASKS}|{_FILLERS})\d*)+")
_CONTAINER = re.compile(rf"(?:(?:{_SPLITS}|{_PICTURES}|all|set)\d*)+")
_NEVER_A_CLASS = re.compile(
    rf"(?:{_SPLITS}|all|input)?(?:(?:jpe?g|png)?images|imgs|annotations)(?:{_SPLITS})?"
)
_PIECE = re.compile(rf"(?:.*\s)?(?:{_IMAGES}|data|batch|fold|part|shard|chunk|subset|split)")
_KIND = re.compile(rf"{_PICTURES}|{_FILLERS}|class|aug|xmls?|jsons?|dir|fine")
_UNKNOWN = re.compile(r"unknown|unlabell?ed|unsorted|nolabels?")


def _joined(name: str) -> str:
    return "".join(words_of(name))


def is_structure(name: str) -> bool:
    """Such a name may still be one class among others, as `mask`, `photos` and `train` are."""
    return _STRUCTURE.fullmatch(_joined(name)) is not None


def is_container(name: str) -> bool:
    """Whether it says no more than that there are images in it."""
    return _CONTAINER.fullmatch(_joined(name)) is not None


def is_never_a_class(name: str) -> bool:
    return _NEVER_A_CLASS.fullmatch(_joined(name)) is not None


def is_unlabelled(name: str) -> bool:
    return is_container(name) or _UNKNOWN.fullmatch(_joined(name)) is not None


def subject_of(folder: str) -> tuple[str, ...]:
    """What is left of a path without the words for images, masks and annotations."""
    steps = (MASK_WORD.sub("", " ".join(words_of(step))) for step in folder.split("/"))
    steps = (step.replace("left img 8 bit", "") for step in steps)  # Cityscapes'
    return tuple(word for step in steps for word in step.split() if not _KIND.fullmatch(word))


def split_of(folder: str) -> str | None:
    """The first split that a path's words name."""
    found = next(filter(PLAIN_SPLIT.fullmatch, subject_of(folder)), None)
    return found and vocabulary.split_purpose(found)


def named_split(path: str) -> str | None:
    """As Hugging Face tells it."""
    return vocabulary.split_purpose_of_path(path)


def series_of(names: Collection[str]) -> str | None:
    """The words of names that differ only in their numbers."""
    found = {" ".join(word for word in words_of(name) if not word.isdecimal()) for name in names}
    return found.pop() if len(found) == 1 else None


def is_piece(series: str) -> bool:
    """As in `images_001` and `batch2`, but not `class_1`."""
    return _PIECE.fullmatch(series) is not None


def split_siblings(names: Collection[str]) -> list[str]:
    """Those that differ only in the split that they name, as `train_x` and `test_x` do."""
    alike: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for name in names:
        words = [word for word in words_of(name) if not word.isdecimal() and word != "set"]
        if use := next(filter(PLAIN_SPLIT.fullmatch, words), None):
            alike[tuple(word for word in words if word != use)][name] = use[:3]
    found = next((list(uses) for uses in alike.values() if len(set(uses.values())) > 1), [])
    # Among the many words of a sign language, `train` and `test` are just two.
    return found if 4 * len(found) >= len(names) else []
