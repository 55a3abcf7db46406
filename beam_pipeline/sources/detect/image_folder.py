"""Finds a source's images, for every format.

A sample of the listed names shows the folder where they start. Only if some of it is missing, or
--images names several folders, does `image_search` look for each image.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from beam_pipeline.core.errors import StorageError, UsageError
from beam_pipeline.core.messages import listed, log, printable, quoted
from beam_pipeline.core.options import PathLike
from beam_pipeline.core.vocabulary import has_mask_word
from beam_pipeline.sources.detect.folder_words import splits_named_in
from beam_pipeline.sources.detect.image_locations import (
    ImageLocations,
    ambiguous_folders,
    as_options,
    locations_of,
)
from beam_pipeline.sources.detect.image_search import search_images
from beam_pipeline.sources.detect.name_samples import count_found, sample_of
from beam_pipeline.sources.detect.nearby_folders import (
    existing_folders,
    other_parts,
    sole_folders,
)
from beam_pipeline.sources.detect.search_area import SearchArea
from beam_pipeline.sources.detect.start_folder import find_start
from beam_pipeline.sources.options import absolute_folders
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

Given: TypeAlias = PathLike | Sequence[PathLike] | None  # a value of --images

_FOLDER_OF_LABELS = re.compile(r"(annotation|label|list|split|csv|json)s?|annos?|meta(data)?")


class Hints(NamedTuple):
    """What a search for images may know of their source, besides the usable rows' names."""

    all_names: Iterable[str] = ()  # with those of rejected rows, whose files are no other row's
    source: str = ""  # the path of SOURCE
    masks: str = ""  # the folder of the masks
    classes: Sequence[str] = ()  # of the images
    row_splits: Iterable[tuple[str, str]] = ()  # the name and the split of each row that has one


_NO_HINTS = Hints()


def find_images(given: Given, usual: Sequence[str], names: Sequence[str], masks: str = "") -> str:
    """Returns the folder that has most of the listed images, or raises UsageError.

    It is for a format that needs a folder before its rows are read. See `locate_images`.
    """
    return locate_images(given, usual, names, Hints(masks=masks)).folder


def locate_images(
    given: Given, usual: Sequence[str], names: Sequence[str], hints: Hints = _NO_HINTS
) -> ImageLocations:
    """Finds the listed images, or raises UsageError if it finds none.

    Usually all of a small sample are in one folder, and then no other file is looked at.

    Args:
        given: The value of --images. Without it, the images are looked for near the usual folders.
        usual: The folders where the format expects its images, likeliest first.
        names: The listed names.
        hints: What else is known of the source, in case the images must be searched for.
    """
    folders, near = absolute_folders(given), [paths.absolute(folder) for folder in usual]
    if len(folders) > 1:
        return _locate_in_several(folders, names, hints)
    start, failure = "", None
    try:
        start, seems_complete = find_start(folders, near or [paths.current_folder()], names)
        may_be_masks = not folders and _may_be_masks(start, near, hints)
        if may_be_masks and (elsewhere := _locate_apart_from_masks(near, names, hints)):
            return elsewhere
        if seems_complete:
            return ImageLocations(start)
    except (UsageError, StorageError) as error:  # a listed URL may be in a store that is closed
        failure = error
    searched = [*folders, *sole_folders(folders[0])] if folders else _folders_to_search(near, hints)
    area = _search_area([start] if start else [], searched, bool(folders), hints)
    matches = search_images(hints.all_names or names, area)
    if folders and start:
        _warn_of_other_parts(
            folders[0], [one for one in sample_of(names) if one not in matches.found]
        )
    if failure and not matches.found:
        if len(matches.rivals) > 1:
            raise ambiguous_folders(matches.rivals, matches.rival_names)
        raise failure
    return locations_of(matches, start, folders)


def _may_be_masks(start: str, usual: Sequence[str], hints: Hints) -> bool:
    """Returns whether a subfolder with the listed names seems to hold the images' masks."""
    if not usual or start in usual or paths.parent(start) != usual[0]:
        return False
    return start == hints.masks or has_mask_word(paths.basename(start))


def _locate_apart_from_masks(
    usual: Sequence[str], names: Sequence[str], hints: Hints
) -> ImageLocations | None:
    """Returns where the images are, if most lie in other folders than those named for masks."""
    area = _search_area([], _folders_to_search(usual, hints), False, hints)
    matches = search_images(hints.all_names or names, area)
    return locations_of(matches, "", ()) if 2 * len(matches.found) > len(names) else None


def _locate_in_several(
    folders: Sequence[str], names: Sequence[str], hints: Hints
) -> ImageLocations:
    folders = _without_overridden(folders, names)
    starts = [start for folder in folders for start in (folder, *sole_folders(folder))]
    matches = search_images(hints.all_names or names, _search_area(starts, starts, True, hints))
    if not matches.found and len(matches.rivals) > 1:
        raise ambiguous_folders(matches.rivals, matches.rival_names, are_given=True)
    if not matches.found:
        shown = listed([paths.shown(folder) for folder in folders])
        raise UsageError(
            f"--images: {shown} have none of the listed images, such as {quoted(names[0])}."
        )
    return locations_of(matches, "", folders)


def _without_overridden(folders: Sequence[str], names: Sequence[str]) -> list[str]:
    """Returns the folders that exist. The others are refused, unless the last makes up for them.

    A script may override a default --images by giving the option again.
    """
    existing = [folder for folder in folders if input_store(folder).is_folder(folder)]
    for folder in folders:
        if folder in existing:
            continue
        cause = f"--images {printable(paths.shown(folder))} is not a folder"
        sample = sample_of(names)
        if count_found(folders[-1], sample) < len(sample):
            raise UsageError(f"{cause}.")
        log.warning(f"{cause}, and is left out.")
    return existing


def _search_area(starts: list[str], folders: list[str], is_given: bool, hints: Hints) -> SearchArea:
    split = None if is_given else _split_of_label_file(hints.source)
    return SearchArea(
        starts, folders, is_given, hints.masks, split, hints.classes, hints.row_splits
    )


def _warn_of_other_parts(given: str, missing: Sequence[str]) -> None:
    with suppress(StorageError):  # the user may have access only to the given folder
        if missing and (parts := [one for one in other_parts(given) if count_found(one, missing)]):
            log.warning(
                f"Some of the listed images are not in {printable(paths.shown(given))}, but beside "
                f"it. To use them, add {as_options(parts)}"
            )


def _split_of_label_file(source: str) -> str | None:
    """Returns the purpose of the split that a file is named for, unless it names several."""
    if not source or input_store(source).is_folder(source):
        return None
    purposes = splits_named_in(paths.basename(source))
    return purposes.pop() if len(purposes) == 1 else None


def _folders_to_search(usual: Sequence[str], hints: Hints) -> list[str]:
    """Returns the folders that belong to the source. Those further up may be other datasets'."""
    if not usual:
        return []
    here = usual[0]
    folders = [folder for folder in usual if not here.startswith(f"{folder.rstrip('/')}/")]
    if _FOLDER_OF_LABELS.fullmatch(paths.basename(here).lower()):
        folders.append(paths.parent(here))
    return list(existing_folders([*folders, hints.source] if hints.source else folders))
