"""Finds a source's images, for every format.

A sample of the listed names shows the folder where they start. Only if some of it is missing, or
--images names several folders, does `image_search` look for each image.
"""

import os
import posixpath
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from beam_pipeline.core.errors import Rejected, StorageError, UsageError
from beam_pipeline.core.messages import listed, log, printable, quoted
from beam_pipeline.core.names import is_litter, looks_like_image
from beam_pipeline.core.options import PathLike
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.core.vocabulary import (
    has_mask_word,
    is_plain_split_word,
    split_purpose,
    words_of,
)
from beam_pipeline.images.formats import image_format
from beam_pipeline.sources.detect.folder_words import series_of
from beam_pipeline.sources.detect.image_locations import ImageLocations, as_options, locations_of
from beam_pipeline.sources.detect.image_search import SearchArea, search_images
from beam_pipeline.sources.options import absolute_folders
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import ARCHIVES, archive_of, input_store
from beam_pipeline.storage.image_files import image_size, read_image_file

Given: TypeAlias = PathLike | Sequence[PathLike] | None  # a value of --images

CELEBA_FOLDERS = (
    *("img_align_celeba", "img_align_celeba/img_align_celeba", "Img/img_align_celeba"),
    *("img_align_celeba_png", "Img/img_align_celeba_png", "img_celeba", "Img/img_celeba"),
)
_FOLDER_OF_LABELS = re.compile(r"(annotation|label|list|split|csv|json)s?|annos?|meta(data)?")
_TRIED_ROWS = 12
_MOST_SUBFOLDERS = 30
_NAMED_ARCHIVES = 4
_MOST_LISTINGS = 1000
_LISTING_LOCK = threading.Lock()  # several threads may ask, and one lists the folders


class Hints(NamedTuple):
    """What a search for images may know of their source, besides the usable rows' names."""

    all_names: Iterable[str] = ()  # with those of rejected rows, whose files are no other row's
    source: str = ""  # the path of SOURCE
    masks: str = ""  # the folder of the masks
    classes: Sequence[str] = ()  # of the images


_NO_HINTS = Hints()


def folders_near(label_file: str) -> list[str]:
    """Returns the usual places of a label file's images, likeliest first."""
    here = paths.parent(label_file)
    above = paths.parent(here)
    stem = posixpath.splitext(paths.basename(label_file))[0]
    subject = re.sub(r"[_-]?(labels?|annotations?|list)$|^instances_", "", stem) or stem
    named_after_file = (subject, f"{subject}_images", f"images/{subject}")
    names = (*named_after_file, "images", *CELEBA_FOLDERS)
    # `_near` counts on the file's own folder being first, and those named after it next.
    folders = [here, *(paths.join(top, name) for top in (here, above) for name in names)]
    if wider := re.match(r"wider_face_([a-z]+)", stem):
        folders += [paths.join(top, f"WIDER_{wider[1]}/images") for top in (above, here)]
    folders += [above, paths.parent(above), paths.parent(paths.parent(above))]
    return list(dict.fromkeys(folders))


def evenly_spaced(count: int, most: int) -> list[int]:
    """Returns up to `most` evenly spaced positions out of `count`, from the first to the last."""
    return sorted({i * (count - 1) // (most - 1) for i in range(most)}) if count else []


def _sample(names: Sequence[str]) -> list[str]:
    return [names[i] for i in evenly_spaced(len(names), _TRIED_ROWS)]


def count_found(folder: str, names: Sequence[str]) -> int:
    """Returns how many of the listed images exist below a folder."""
    files = [paths.join(folder, name) for name in names]
    threads = len(files) if any(map(paths.scheme, files)) else 1
    return sum(size is not None for size in ordered_map(image_size, files, min(threads, 16)))


class ImageTest:
    """Says whether a cell names an image: by its extension, or because there is such a file.

    Such files are looked for under `given`, which is --images, or else near the label file.
    """

    def __init__(self, label_file: str, given: Given) -> None:
        self._label_file = label_file
        self._folders = list(absolute_folders(given)) or None

    def __call__(self, cell: str) -> bool:
        name = path_text(cell)
        if looks_like_image(name):
            return True
        if not _may_be_a_path(name):
            return False
        forms = dict.fromkeys((name, name.lstrip("/") or name))
        with _LISTING_LOCK:
            if self._folders is None:
                near = folders_near(self._label_file)
                self._folders = list(dict.fromkeys([*_existing(near), *_subfolders(near[0])]))
        return any(_is_image(paths.join(place, form)) for place in self._folders for form in forms)


def _may_be_a_path(name: str) -> bool:
    return 0 < len(name) < 1000 and "://" not in name and name.isprintable()


def _is_image(path: str) -> bool:
    """Returns whether a file has an image's content, which `labels` or `notes` would not."""
    try:
        return image_size(path) is not None and image_format(read_image_file(path)[0]) is not None
    except (Rejected, StorageError):
        return False


def are_rooted_in(folder: str, rooted: Sequence[str]) -> bool:
    """Returns whether names such as `/a/1.jpg` mean files below `folder`, and not below /."""
    if not rooted or count_found("", _sample(rooted)):
        return False
    names = _WithoutLeadingSlash(rooted)
    return bool(count_found(folder, _sample(names))) or _lists_any(folder, names)


class _WithoutLeadingSlash(Sequence[str]):
    """A view of the names, which may be too many to copy, as relative paths."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, index: Any) -> Any:
        return self._names[index].lstrip("/")

    def __iter__(self) -> Iterator[str]:
        return (name.lstrip("/") for name in self._names)


def _lists_any(folder: str, names: Sequence[str]) -> bool:
    """Returns whether any of the listed images is below a folder.

    A partial download may hold so few that a sample finds none. So this lists the folders that the
    names lead to.
    """
    store = input_store(folder)
    subfolders, _ = store.children(folder)
    first_steps = {"", ".", *subfolders}
    stems_in: dict[str, set[str]] = {}  # the images of each folder that was listed
    for name in names:
        parent, _, file = name.rpartition("/")
        may_list = parent not in stems_in and len(stems_in) < _MOST_LISTINGS
        if may_list and parent.partition("/")[0] in first_steps and not parent.startswith("/"):
            _, files = store.children(paths.join(folder, parent))
            stems_in[parent] = set(map(_stem, filter(looks_like_image, files)))
        if stems_in.get(parent) and _stem(file) in stems_in[parent]:
            return True
    return False


def _stem(name: str) -> str:
    return name.rpartition(".")[0] if looks_like_image(name) else name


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
        start, seems_complete = _find_start(folders, near or [os.getcwd()], names)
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
            folders[0], [one for one in _sample(names) if one not in matches.found]
        )
    if failure and not matches.found:
        raise _ambiguous_folders(matches.rivals) if len(matches.rivals) > 1 else failure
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
    for folder in folders:
        if not input_store(folder).is_folder(folder):
            raise UsageError(f"--images {printable(paths.shown(folder))} is not a folder.")
    starts = [start for folder in folders for start in (folder, *sole_folders(folder))]
    matches = search_images(hints.all_names or names, _search_area(starts, starts, True, hints))
    if not matches.found and len(matches.rivals) > 1:
        raise _ambiguous_folders(matches.rivals)
    if not matches.found:
        shown = listed([paths.shown(folder) for folder in folders])
        raise UsageError(
            f"--images: {shown} have none of the listed images, such as {quoted(names[0])}."
        )
    return locations_of(matches, "", folders)


def _search_area(starts: list[str], folders: list[str], is_given: bool, hints: Hints) -> SearchArea:
    split = None if is_given else _split_of_label_file(hints.source)
    return SearchArea(starts, folders, is_given, hints.masks, split, hints.classes)


def _other_parts(folder: str) -> list[str]:
    """Returns the neighbours of a folder that are numbered like it, as `part2` is like `part1`."""
    name = paths.basename(folder)
    if not any(map(str.isdecimal, name)):
        return []
    neighbours = _subfolders(paths.parent(folder))
    return [one for one in neighbours if one != folder and series_of([name, paths.basename(one)])]


def _warn_of_other_parts(given: str, missing: Sequence[str]) -> None:
    with suppress(StorageError):  # the user may have access only to the given folder
        if missing and (parts := [one for one in _other_parts(given) if count_found(one, missing)]):
            log.warning(
                f"Some of the listed images are not in {printable(paths.shown(given))}, but beside "
                f"it. To use them, add {as_options(parts)}"
            )


def _split_of_label_file(source: str) -> str | None:
    """Returns the purpose of the split that a file is named for, unless it names several."""
    if not source or input_store(source).is_folder(source):
        return None
    words = filter(is_plain_split_word, words_of(paths.basename(source)))
    purposes = set(map(split_purpose, words))
    return purposes.pop() if len(purposes) == 1 else None


def _folders_to_search(usual: Sequence[str], hints: Hints) -> list[str]:
    """Returns the folders that belong to the source. Those further up may be other datasets'."""
    if not usual:
        return []
    here = usual[0]
    folders = [folder for folder in usual if not here.startswith(f"{folder.rstrip('/')}/")]
    if _FOLDER_OF_LABELS.fullmatch(paths.basename(here).lower()):
        folders.append(paths.parent(here))
    return list(_existing([*folders, hints.source] if hints.source else folders))


class _Start(NamedTuple):
    """The folder where the listed paths start."""

    folder: str
    seems_complete: bool


def _find_start(given: Sequence[str], usual: Sequence[str], names: Sequence[str]) -> _Start:
    """Returns a folder with some of the names as they are, or else without their leading /."""
    try:
        return _under_given(given[0], usual, names) if given else _near(usual, names)
    except UsageError:
        if any(name.startswith("/") for name in names):
            with suppress(UsageError):
                return _find_start(given, usual, _WithoutLeadingSlash(names))
        raise


def _under_given(folder: str, usual: Sequence[str], names: Sequence[str]) -> _Start:
    tried = _sample(names)
    for candidate in dict.fromkeys((folder, *sole_folders(folder))):
        found = count_found(candidate, tried)
        if found or _lists_any(candidate, names):
            return _Start(candidate, found == len(tried))
    raise _not_under_images(tried, folder, usual)


def _near(usual: Sequence[str], names: Sequence[str]) -> _Start:
    """Looks in the usual folders, then in the first one's subfolders, then in the current one."""
    tried, likeliest = _sample(names), usual[0]
    best, most_found = "", 0
    for folder in _existing(usual):
        found = count_found(folder, tried)
        if found > most_found:
            best, most_found = folder, found
        if 2 * most_found > len(tried):
            if best == likeliest:
                _warn_of_rivals(best, usual[1:4], tried)  # those named after the label file
            return _Start(best, most_found == len(tried))
    if best := _better_subfolder(likeliest, tried, most_found) or best:
        # A sample may miss a small last part.
        is_a_part = paths.parent(best) == likeliest and bool(_other_parts(best))
        return _Start(best, not is_a_part and count_found(best, tried) == len(tried))
    if not paths.scheme(likeliest) and (found := count_found(os.getcwd(), tried)):
        return _Start(os.getcwd(), found == len(tried))
    with suppress(StorageError):
        for folder in _existing(usual):
            if _lists_any(folder, names):
                return _Start(folder, False)
    raise _not_found_anywhere(tried[0], likeliest)


def _better_subfolder(folder: str, tried: Sequence[str], to_beat: int) -> str | None:
    """Returns the subfolder with more than `to_beat` of the images. Several are a UsageError."""
    better = [sub for sub in _subfolders(folder) if count_found(sub, tried) > to_beat]
    if len(better) > 1:  # masks often have the images' names, with another extension
        better = [sub for sub in better if _has_as_spelled(sub, tried)] or better
    if len(better) > 1:
        raise _ambiguous_folders(better)
    return better[0] if better else None


def _ambiguous_folders(folders: Sequence[str]) -> UsageError:
    return UsageError(
        f"The listed images could be those in {listed([paths.shown(one) for one in folders])}. "
        "Choose with --images, which may be repeated."
    )


def sole_folders(archive: str) -> Iterator[str]:
    """Yields the folder that wraps all of an archive's files, then the one within that, and so on.

    It yields nothing for a path that is not a mounted archive.
    """
    store = archive_of(archive)
    if store is None or store.top != archive:
        return
    folder = archive
    while True:
        children = store.index.children(folder[len(archive) + 1 :])
        visible = ((name, is_folder) for name, is_folder in children if not is_litter(name))
        first_two = list(islice(visible, 2))
        if len(first_two) != 1:
            return
        [(name, is_folder)] = first_two
        if not is_folder:
            return
        folder = f"{folder}/{name}"
        yield folder


def _has_as_spelled(folder: str, names: Sequence[str]) -> bool:
    """Returns whether any of the names exists exactly, and not only with another extension."""
    files = (paths.join(folder, name) for name in names)
    return any(input_store(path).info(path) for path in files)


def _warn_of_rivals(best: str, others: Sequence[str], tried: Sequence[str]) -> None:
    """Warns if other folders have the same names: beside test.csv, both 0.jpg and test/0.jpg."""
    if not others or any(name.startswith("/") or paths.scheme(name) for name in tried):
        return
    for folder in _existing([best, *others]):
        if folder != best and 2 * count_found(folder, tried) > len(tried):
            log.warning(
                f"The images are read from {printable(paths.shown(best))}, but the same names "
                f"are in {printable(paths.shown(folder))}. Choose with --images."
            )


def _not_found_anywhere(example: str, folder: str) -> UsageError:
    """Returns the error for a search that has failed."""
    _, files = input_store(folder).children(folder)
    message = (
        f"Cannot find the images: {quoted(example)} is not in {printable(paths.shown(folder))} "
        "or in the usual folders near it. Say where they are with --images."
    )
    if archives := [paths.join(folder, name) for name in files if name.endswith(ARCHIVES)]:
        message += f" It also takes archives, as in {as_options(archives[:_NAMED_ARCHIVES])}"
    return UsageError(message)


def _not_under_images(tried: Sequence[str], folder: str, usual: Sequence[str]) -> UsageError:
    """Returns the error for a wrong --images. It names a folder nearby that has the images."""
    shown = printable(paths.shown(folder))
    if not input_store(folder).is_folder(folder):
        message = f"--images {shown} is not a folder."
    else:
        example = quoted(paths.shown(paths.join(folder, tried[0])))
        message = f"--images {shown} has none of the {len(tried)} images tried, such as {example}."
    nearby = [*_subfolders(folder), paths.parent(folder), *usual, *_subfolders(usual[0])]
    found = {other: count_found(other, tried) for other in _existing(list(dict.fromkeys(nearby)))}
    if whole := [other for other, count in found.items() if count == len(tried)]:
        message += f" They are in {' or '.join(printable(paths.shown(one)) for one in whole[:3])}."
    elif parts := [other for other, count in found.items() if count]:
        message += f" For those that lie nearby, give in its place {as_options(parts)}"
    return UsageError(message)


def _existing(folders: Sequence[str]) -> Iterator[str]:
    """Yields the folders that exist. Only for the first is a lack of access an error."""
    for folder in folders:
        try:
            if input_store(folder).is_folder(folder):
                yield folder
        except StorageError:  # a guess may lead where the user has no access
            if folder == folders[0]:
                raise


def _subfolders(folder: str) -> list[str]:
    """Returns the paths of a folder's first few subfolders that the user may enter."""
    children, _ = input_store(folder).children(folder)
    names = [name for name in children if not is_litter(name)]
    below = [paths.join(folder, name) for name in names[:_MOST_SUBFOLDERS]]
    return [sub for sub in below if paths.scheme(sub) or archive_of(sub) or os.access(sub, os.X_OK)]
