"""The words by which datasets name their splits, their masks, and their columns.

This module has the only list of each. Code that guesses from the name of a folder, a file, a
column or a feature asks one of the functions here, and spells out no such word itself.

Splits raise three questions:

- Does a name stand for a split? `is_split_word`, `is_plain_split_word`, `is_split_cell` and
  `parse_split_folder` say so. In a shard's name any word may: see `split_of_hugging_face_shard`.
- What is that split for? `split_purpose` answers "train", "validation" or "test".
- Under which name is it stored? `stored_split_name` keeps the user's own word, so the folder
  `dev` gives the files `dev-*.tfrecord`. Only sources in Hugging Face's layouts store a split
  under its purpose, as Hugging Face does.

For masks there is a function for each kind of name: `find_mask_word` for folders and files,
`is_mask_column` for a table's columns, and `is_mask_feature` for the features of records.

The functions take lower-case text, unless they say otherwise. A new word changes which splits and
masks existing commands store, so it is a change of behaviour.
"""

import re
from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

TRAIN, VALIDATION, TEST = "train", "validation", "test"
USUAL_SPLITS = (TRAIN, VALIDATION, TEST)
# The usual names of columns, as `fold` gives them, likeliest first.
IMAGE_NAMES = (
    *("filepath", "filepaths", "imagepath", "imgpath", "path", "imageuri", "uri", "filename"),
    *("filenames", "fname", "file", "imagefile", "imagefilename", "imagename", "imgname", "image"),
    *("images", "img", "imageid", "imgid", "photo", "picture", "name", "id"),
)
LABEL_NAMES = (
    *("label", "labels", "class", "classes", "classname", "classid", "classlabel", "labelname"),
    *("labelid", "category", "categoryid", "target", "identity", "identityid"),
)


class _Evidence(Enum):
    """How strongly a word shows that a split is meant."""

    PLAIN = auto()  # it counts even beside names that are no splits
    IN_CONTEXT = auto()  # it counts where splits are expected, or among other splits
    HUGGING_FACE = auto()  # it counts only in Hugging Face's layouts


class _SplitWord(NamedTuple):
    purpose: str | None  # one of USUAL_SPLITS, or None if it is not just one of them
    evidence: _Evidence
    is_stored_as_purpose: bool = False


_SPLIT_WORDS = {
    "train": _SplitWord(TRAIN, _Evidence.PLAIN),
    "training": _SplitWord(TRAIN, _Evidence.PLAIN),
    "validation": _SplitWord(VALIDATION, _Evidence.PLAIN),
    "valid": _SplitWord(VALIDATION, _Evidence.PLAIN, is_stored_as_purpose=True),
    "val": _SplitWord(VALIDATION, _Evidence.PLAIN, is_stored_as_purpose=True),
    "dev": _SplitWord(VALIDATION, _Evidence.IN_CONTEXT),
    "test": _SplitWord(TEST, _Evidence.PLAIN),
    "testing": _SplitWord(TEST, _Evidence.PLAIN),
    "eval": _SplitWord(TEST, _Evidence.IN_CONTEXT),
    "evaluation": _SplitWord(TEST, _Evidence.HUGGING_FACE),
    "trainval": _SplitWord(None, _Evidence.IN_CONTEXT),
    "holdout": _SplitWord(None, _Evidence.IN_CONTEXT),
}


class _MaskWord(NamedTuple):
    """One word for masks, as a regular expression for each kind of name in which it counts."""

    in_path: str | None  # a whole word of a folder's or a file's name
    in_column: str | None = None  # any part of a column's name, whose words are run together
    in_feature: str | None = None  # a whole word of a feature's key
    as_suffix: str | None = None  # the end of a longer word in a path, as in `lungmask`


_MASK_WORDS = (
    _MaskWord("masks?", in_column="mask", in_feature="masks?", as_suffix="masks?"),
    _MaskWord("labels?", in_column="label", in_feature="labels?"),
    _MaskWord(
        "annot(?:ations?|s)?",
        in_column="annot",
        in_feature="annotations?",
        as_suffix="annot(?:ations?)?",
    ),
    _MaskWord("anns?"),
    _MaskWord("gt(?:fine|s)?", in_column="^gt|gt$"),
    _MaskWord("ground[_ -]?truths?", in_column="truth"),
    _MaskWord("seg(?:mentations?|maps?|s)?", in_column="seg", in_feature="segmentations?"),
    _MaskWord("trimaps?"),
    _MaskWord("mattes?"),
    _MaskWord(None, in_column="target"),
)
_DEPTH = "depth"  # a depth map accompanies an image as a mask does, but is no mask


def _any_of(patterns: Iterable[str | None]) -> str:
    return "|".join(pattern for pattern in patterns if pattern)


def _split_words_with(*evidence: _Evidence) -> list[str]:
    return [word for word, entry in _SPLIT_WORDS.items() if entry.evidence in evidence]


# Alternations without groups, for callers that build larger regular expressions.
PLAIN_SPLIT_PATTERN = _any_of(_split_words_with(_Evidence.PLAIN))
MASK_PATTERN = _any_of(word.in_path for word in _MASK_WORDS)

_PLAIN_SPLITS = frozenset(_split_words_with(_Evidence.PLAIN))
_SPLITS = _split_words_with(_Evidence.PLAIN, _Evidence.IN_CONTEXT)
_SPLIT_CELL = re.compile(rf"(?:public|private)?(?:{_any_of(_SPLITS)})(?:set)?")
_SPLIT_FOLDER = re.compile(rf"(?P<prefix>.*[_ -])?(?P<word>{_any_of(_SPLITS)})(?:[_ -]?set|\d+)?")
# Hugging Face takes any NAME for a split in `NAME-00000-of-00001.parquet`. Its older versions put
# a hash after the numbers.
_HUGGING_FACE_SHARD = re.compile(r"(?P<split>\w+(?:\.\w+)*)-\d{5}-of-\d{5}.*\.(?:parquet|tar)")

_MASK_SUFFIX = _any_of(word.as_suffix for word in _MASK_WORDS)
_MASK_IN_PATH = re.compile(rf"(?<![a-z])(?:{MASK_PATTERN})(?![a-z])|(?:{_MASK_SUFFIX})$")
_MASK_IN_COLUMN = re.compile(_any_of(word.in_column for word in _MASK_WORDS))
_MASK_IN_FEATURE = re.compile(
    rf"(?<![a-z])(?:{_any_of(word.in_feature for word in _MASK_WORDS)})(?![a-z])"
)


class SplitFolder(NamedTuple):
    """The parts of a folder's name such as `seg_train` or `test2017`."""

    prefix: str  # what stands before the split word, with its separator; it may be empty
    word: str


def fold(name: str) -> str:
    """Returns a column's name in lower case, without spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def words_of(name: str) -> list[str]:
    """Returns the lower-case words of any name: `TrainImages_2` has train, images and 2."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_split_word(word: str) -> bool:
    """Returns whether a word names a split where one is expected, as `train` and `dev` do."""
    return word in _SPLITS


def is_plain_split_word(word: str) -> bool:
    """Returns whether a word is a spelling of "train", "validation" or "test".

    Such a word is evidence of a split even among other names, which `dev` and `eval` are not.
    """
    return word in _PLAIN_SPLITS


def is_split_cell(folded: str) -> bool:
    """Returns whether a table's cell names a split, as `dev`, `trainset` and `publictest` do.

    Args:
        folded: The cell in lower case, without spaces and punctuation.
    """
    return _SPLIT_CELL.fullmatch(folded) is not None


def parse_split_folder(name: str) -> SplitFolder | None:
    """Returns the parts of a folder's name, in any letter case, if it is named like a split."""
    match = _SPLIT_FOLDER.fullmatch(name.lower())
    return SplitFolder(match["prefix"] or "", match["word"]) if match else None


def split_purpose(word: str) -> str | None:
    """Returns which of `USUAL_SPLITS` a word stands for, or None: `dev` is for validation."""
    entry = _SPLIT_WORDS.get(word)
    return entry.purpose if entry else None


def split_purpose_of_path(path: str) -> str | None:
    """Returns the purpose of the first split that any path names, as Hugging Face infers it."""
    return next(filter(None, map(split_purpose, words_of(path))), None)


def split_of_hugging_face_shard(file_name: str) -> str | None:
    """Returns `query` for `query-00000-of-00001.parquet`, and None for a name of another form."""
    match = _HUGGING_FACE_SHARD.fullmatch(file_name)
    return match["split"] if match else None


def stored_split_name(name: str) -> str:
    """Returns a split's name in a dataset: "validation" for `val` and `valid`, else the name."""
    entry = _SPLIT_WORDS.get(name)
    if entry and entry.purpose and entry.is_stored_as_purpose:
        return entry.purpose
    return name


def is_mask_word(text: str) -> bool:
    """Returns whether the whole text is a word for masks, such as `gt` or `ground truth`."""
    return _MASK_IN_PATH.fullmatch(text) is not None


def find_mask_word(text: str) -> re.Match[str] | None:
    """Returns where the name of a folder or a file has its first word for masks, if it has one."""
    return _MASK_IN_PATH.search(text)


def has_mask_word(name: str) -> bool:
    """Returns whether a name, in any letter case, has a word for masks, as `TrainGT` does."""
    return find_mask_word(" ".join(words_of(name))) is not None


def without_mask_words(text: str) -> str:
    """Returns the name of a folder or a file with its words for masks removed."""
    return _MASK_IN_PATH.sub("", text)


def is_mask_column(folded: str) -> bool:
    """Returns whether a column of images is named like one of masks.

    Args:
        folded: The column's name in lower case, without spaces and punctuation.
    """
    return _DEPTH not in folded and _MASK_IN_COLUMN.search(folded) is not None


def is_mask_or_depth_column(folded: str) -> bool:
    """Returns whether a column's name shows that it does not hold the table's main images."""
    return _DEPTH in folded or is_mask_column(folded)


def is_mask_feature(key: str) -> bool:
    """Returns whether a feature's key, in any letter case, says that its images are masks."""
    return _MASK_IN_FEATURE.search(key.lower()) is not None
