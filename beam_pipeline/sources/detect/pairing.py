"""Pairs images with their annotation files or masks by name, and infers their splits."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import lru_cache
from typing import TypeAlias

from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.sources.detect import folder_words
from beam_pipeline.sources.detect.file_tree import folder_of, stem_of
from beam_pipeline.sources.detect.folder_words import without_mask_word

NO_SPLIT = "the image is in no split folder"
# What an image's name may have that its mask's name lacks, as in img_1 and 1_sat.
_IMAGE_AFFIX = re.compile(r"^(image|img)s?[_ -]?(?=\d)|[_ -](image|img|leftimg8bit|sat|rgb|0000)$")
_subject = lru_cache(4096)(folder_words.subject_of)
_split = lru_cache(4096)(folder_words.split_of)

# A rule gives a key for a path. An image and a file with the same key are a pair.
_Rule: TypeAlias = Callable[[str], Hashable]


def _stem(name: str) -> str:
    """Returns a file's name without its extension, or without both in a name like 1.jpg.xml."""
    has_extension = looks_like_image(name) or name.lower().endswith((".xml", ".json"))
    stem = stem_of(name) if has_extension else name.rpartition("/")[2]
    return stem_of(stem) if looks_like_image(stem) else stem


def _bare_stem(name: str) -> str:
    """Returns the stem without the words that mark it as an image's or as a mask's."""
    return _IMAGE_AFFIX.sub("", without_mask_word(_stem(name)).lower())


def _rules_by(stem: Callable[[str], str]) -> list[_Rule]:
    """Returns the rules that compare stems: with the path's subject, the last folder, or alone."""
    return [
        lambda name: (_subject(folder_of(name)), stem(name)),
        lambda name: (folder_of(name).rpartition("/")[2], stem(name)),
        stem,
    ]


def _folder_and_stem(name: str) -> Hashable:
    return folder_of(name), _stem(name)


def _subject_and_numbers(name: str) -> Hashable:
    return _subject(folder_of(name)), tuple(re.findall(r"\d+", _stem(name))) or name


def pair_up(
    images: Collection[str], files: Collection[str], are_masks: bool = False
) -> dict[str, list[str]]:
    """Returns the files of each image that has any.

    The rule that pairs the most images is used for all of them. Mixing rules would give an image
    whose own file is missing the file of another image.
    """
    rules: list[_Rule] = []
    if not set(map(folder_of, images)).isdisjoint(map(folder_of, files)):
        rules.append(_folder_and_stem)
    rules += _rules_by(_stem)
    if are_masks:
        rules += _rules_by(_bare_stem)
    best: dict[str, list[str]] = {}
    for rule in rules:
        best = max(best, _pair_by(rule, images, files), key=len)
        if len(best) == min(len(images), len(files)):
            break
    if not best and are_masks:
        return _pair_by(_subject_and_numbers, images, files)
    return best


def _pair_by(rule: _Rule, images: Collection[str], files: Collection[str]) -> dict[str, list[str]]:
    """Pairs each image whose key is unique with the files of that key, unless in another split."""
    files_by_key = defaultdict(list)
    for name in files:
        files_by_key[rule(name)].append(name)
    keys = list(map(rule, images))
    images_with_key = Counter(keys)
    pairs = {}
    for image, key in zip(images, keys, strict=True):
        if images_with_key[key] == 1 and key in files_by_key:
            matches = files_by_key[key]
            if split := _split(folder_of(image)):
                matches = [name for name in matches if _split(folder_of(name)) in (None, split)]
            if matches:
                pairs[image] = matches
    return pairs


def unpaired(files: Iterable[str], pairs: dict[str, list[str]]) -> list[str]:
    """Returns the files that belong to no image."""
    paired = {name for matches in pairs.values() for name in matches}
    return [name for name in files if name not in paired]


def warn_left_out(names: Sequence[str], noun: str, fault: str) -> None:
    """Warns of files that are left out, as in "Left out 3 images without a mask: a, b, c."."""
    if names:
        log.warning(f"Left out {counted(len(names), noun)} {fault}: {listed(names, 3)}.")


def splits_by_folder(images: Iterable[str]) -> dict[str, str]:
    """Returns the split of each folder that names one, if the folders are splits at all.

    They are if all of them name a split, or if two name different ones. So a folder may be missing
    from a result that is not empty.
    """
    folders = dict.fromkeys(map(folder_of, images))
    splits = {folder: split for folder in folders if (split := _split(folder))}
    if len(splits) == len(folders) or len(set(splits.values())) > 1:
        return splits
    if splits:
        log.warning(
            f"The folder {quoted(next(iter(splits)))} is named like a split, but the others are "
            "not, so it is not kept apart. For that, convert each alone, or give --partition."
        )
    return {}
