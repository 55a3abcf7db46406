"""Finds the folder where the listed paths start, by a sample of them, or says why none does."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from beam_pipeline.core.errors import StorageError, UsageError
from beam_pipeline.core.messages import log, printable, quoted
from beam_pipeline.core.system import local_paths
from beam_pipeline.sources.detect.image_locations import ambiguous_folders, as_options
from beam_pipeline.sources.detect.name_samples import (
    WithoutLeadingSlash,
    count_found,
    lists_any,
    sample_of,
)
from beam_pipeline.sources.detect.nearby_folders import (
    existing_folders,
    other_parts,
    sole_folders,
    subfolders_of,
)
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import ARCHIVES, input_store

_NAMED_ARCHIVES = 4


class _Start(NamedTuple):
    """The folder where the listed paths start."""

    folder: str
    seems_complete: bool


def find_start(given: Sequence[str], usual: Sequence[str], names: Sequence[str]) -> _Start:
    """Returns a folder with some of the names as they are, or else without their leading /."""
    try:
        return _under_given(given[0], usual, names) if given else _near(usual, names)
    except UsageError:
        if any(name.startswith("/") for name in names):
            with suppress(UsageError):
                return find_start(given, usual, WithoutLeadingSlash(names))
        raise


def _under_given(folder: str, usual: Sequence[str], names: Sequence[str]) -> _Start:
    tried = sample_of(names)
    for candidate in dict.fromkeys((folder, *sole_folders(folder))):
        found = count_found(candidate, tried)
        if found or lists_any(candidate, names):
            return _Start(candidate, found == len(tried))
    raise _not_under_images(tried, folder, usual)


def _near(usual: Sequence[str], names: Sequence[str]) -> _Start:
    """Looks in the usual folders, then in the first one's subfolders, then in the current one."""
    tried, likeliest = sample_of(names), usual[0]
    best, most_found = "", 0
    for folder in existing_folders(usual):
        found = count_found(folder, tried)
        if found > most_found:
            best, most_found = folder, found
        if 2 * most_found > len(tried):
            if best == likeliest:
                _warn_of_rivals(best, usual[1:4], tried)  # those named after the label file
            return _Start(best, most_found == len(tried))
    if best := _better_subfolder(likeliest, tried, most_found) or best:
        # A sample may miss a small last part.
        is_a_part = paths.parent(best) == likeliest and bool(other_parts(best))
        return _Start(best, not is_a_part and count_found(best, tried) == len(tried))
    if not paths.scheme(likeliest) and (found := count_found(paths.current_folder(), tried)):
        return _Start(paths.current_folder(), found == len(tried))
    with suppress(StorageError):
        for folder in existing_folders(usual):
            if lists_any(folder, names):
                return _Start(folder, False)
    raise _not_found_anywhere(tried[0], likeliest)


def _better_subfolder(folder: str, tried: Sequence[str], to_beat: int) -> str | None:
    """Returns the subfolder with more than `to_beat` of the images. Several are a UsageError."""
    better = [sub for sub in subfolders_of(folder) if count_found(sub, tried) > to_beat]
    if len(better) > 1:  # masks often have the images' names, with another extension
        better = [sub for sub in better if _has_as_spelled(sub, tried)] or better
    if len(better) > 1:
        raise ambiguous_folders(better)
    return better[0] if better else None


def _has_as_spelled(folder: str, names: Sequence[str]) -> bool:
    """Returns whether any of the names exists exactly, and not only with another extension."""
    files = (paths.join(folder, name) for name in names)
    return any(input_store(path).info(path) for path in files)


def _warn_of_rivals(best: str, others: Sequence[str], tried: Sequence[str]) -> None:
    """Warns if other folders have the same names: beside test.csv, both 0.jpg and test/0.jpg."""
    if not others or any(local_paths.is_absolute(name) or paths.scheme(name) for name in tried):
        return
    for folder in existing_folders([best, *others]):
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
    nearby = [*subfolders_of(folder), paths.parent(folder), *usual, *subfolders_of(usual[0])]
    found = {
        other: count_found(other, tried) for other in existing_folders(list(dict.fromkeys(nearby)))
    }
    if whole := [other for other, count in found.items() if count == len(tried)]:
        message += f" They are in {' or '.join(printable(paths.shown(one)) for one in whole[:3])}."
    elif parts := [other for other, count in found.items() if count]:
        message += f" For those that lie nearby, give in its place {as_options(parts)}"
    return UsageError(message)
