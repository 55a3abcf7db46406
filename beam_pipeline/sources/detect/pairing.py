"""Pairs images with their annotation files or masks, by name, and tells their splits."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import lru_cache

from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.sources.detect import folder_words
from beam_pipeline.sources.detect.file_tree import folder_of, stem_of
from beam_pipeline.sources.detect.label_files import unmarked

NO_SPLIT = "the image is in no split folder"
_PICTURE_MARK = re.compile(r"^(image|img)s?[_ -]?(?=\d)|[_ -](image|img|leftimg8bit|sat|rgb|0000)$")
_subject = lru_cache(4096)(folder_words.subject_of)
_split = lru_cache(4096)(folder_words.split_of)


def _stem(name: str) -> str:
    """Also of 1.jpg.xml."""
    has_ending = looks_like_image(name) or name.lower().endswith((".xml", ".json"))
    stem = stem_of(name) if has_ending else name.rpartition("/")[2]
    return stem_of(stem) if looks_like_image(stem) else stem


def _bare(name: str) -> str:
    return _PICTURE_MARK.sub("", unmarked(_stem(name)).lower())


_BY_STEM: tuple[Callable[[str], Hashable], ...] = (
    lambda name: (_subject(folder_of(name)), _stem(name)),
    lambda name: (folder_of(name).rpartition("/")[2], _stem(name)),
    _stem,
)
_BY_BARE_STEM: tuple[Callable[[str], Hashable], ...] = (
    lambda name: (_subject(folder_of(name)), _bare(name)),
    lambda name: (folder_of(name).rpartition("/")[2], _bare(name)),
    _bare,
)


def pair_up(
    pictures: Collection[str], files: Collection[str], are_masks: bool = False
) -> dict[str, list[str]]:
    """Each image's files. One rule serves for all, so that no gap is filled with a stranger."""
    best: dict[str, list[str]] = {}
    share_folders = not set(map(folder_of, pictures)).isdisjoint(map(folder_of, files))
    for key in (*[_same_place] * share_folders, *_BY_STEM, *(_BY_BARE_STEM if are_masks else ())):
        best = max(best, _paired(pictures, files, key), key=len)
        if len(best) == min(len(pictures), len(files)):
            break
    return best or (_paired(pictures, files, _numbers) if are_masks else {})


def _same_place(name: str) -> Hashable:
    return folder_of(name), _stem(name)


def _numbers(name: str) -> Hashable:
    return _subject(folder_of(name)), tuple(re.findall(r"\d+", _stem(name))) or name


def _paired(
    pictures: Collection[str], files: Collection[str], key: Callable[[str], Hashable]
) -> dict[str, list[str]]:
    by_key = defaultdict(list)
    for name in files:
        by_key[key(name)].append(name)
    keys = list(map(key, pictures))
    uses, pairs = Counter(keys), {}
    for picture, own in zip(pictures, keys, strict=True):
        if uses[own] == 1 and own in by_key:
            split = _split(folder_of(picture))
            found = [f for f in by_key[own] if not split or _split(folder_of(f)) in (None, split)]
            if found:
                pairs[picture] = found
    return pairs


def unpaired(files: Iterable[str], pairs: dict[str, list[str]]) -> list[str]:
    used = {name for found in pairs.values() for name in found}
    return [name for name in files if name not in used]


def warn_of(names: Sequence[str], noun: str, fault: str) -> None:
    """As in: Left out 3 images without a mask: a, b, c."""
    if names:
        log.warning(f"Left out {counted(len(names), noun)} {fault}: {listed(names, 3)}.")


def splits_by_folder(pictures: Iterable[str]) -> dict[str, str]:
    """Nothing, unless the folders' names make splits. Then a folder may still be in none."""
    folders = dict.fromkeys(map(folder_of, pictures))
    splits = {folder: split for folder in folders if (split := _split(folder))}
    if len(splits) == len(folders) or len(set(splits.values())) > 1:
        return splits
    if splits:
        log.warning(
            f"The folder {quoted(next(iter(splits)))} is named like a split, but the others are "
            "not, so it is not kept apart. For that, convert each alone, or give --partition."
        )
    return {}
