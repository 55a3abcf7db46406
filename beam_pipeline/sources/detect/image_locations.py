"""Turns the result of a search for images into what a listing needs, and says what it did."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, log, printable, quoted
from beam_pipeline.core.system import shell
from beam_pipeline.sources.detect.folder_words import series_of
from beam_pipeline.sources.detect.image_search import Match, Matches
from beam_pipeline.storage import paths

_STRAY_SHARE = 0.1


class ImageLocations(NamedTuple):
    """Where a source's images are. Both dicts are by listed name, and are usually empty."""

    folder: str  # where the listed paths start, or else where most of the images are
    spread_folders: Sequence[str] = ()  # all folders of images, if there are several
    paths: Mapping[str, str] = {}  # of the images to which their names do not lead from `folder`
    reasons: Mapping[str, str] = {}  # to reject the names that fit several files
    summary: Sequence[str] = ()  # lines for the source summary

    def path_of(self, name: str) -> str:
        """Returns the path of a listed image, which may not exist."""
        return self.paths.get(name) or paths.join(self.folder, name)


def locations_of(matches: Matches, start: str, given: Sequence[str]) -> ImageLocations:
    """Returns the locations that a search has found.

    Args:
        matches: What the search found.
        start: The folder in which some images were found as listed before the search, if any.
        given: The folders of --images.
    """
    known = sorted(filter(None, (start, *given)), key=len, reverse=True)
    found, reasons = matches.found, matches.ambiguous
    folder_by_name = {name: _folder_found_in(match, known) for name, match in found.items()}
    counts = Counter(folder_by_name.values())
    if start and _are_strays(counts, len(reasons), start):
        strays = {name: found_in for name, found_in in folder_by_name.items() if found_in != start}
        _warn_of_strays(strays, found, start)
        found = {name: match for name, match in found.items() if name not in strays}
        counts, reasons = Counter({start: len(found)}), {}
    folder = start or counts.most_common(1)[0][0]
    if rejected := [name for name in matches.other_splits if name in reasons]:
        _warn_of_other_splits(rejected, reasons, counts)
    moved = {
        name: match.path for name, match in found.items() if match.path != paths.join(folder, name)
    }
    summary = [*_describe_spread(counts), *_describe_endings(found)]
    if unused := [one for one in given if not any(paths.is_below(used, one) for used in counts)]:
        summary.append(f"No image is read from {listed([paths.shown(one) for one in unused])}.")
    return ImageLocations(
        folder, sorted(counts) if len(counts) > 1 else (), moved, reasons, summary
    )


def _folder_found_in(match: Match, known: Sequence[str]) -> str:
    """Returns the folder in which an image was found. An ending may reach above a `known` one."""
    for folder in known:
        if paths.is_below(match.path, folder):
            return match.move.folder if paths.is_below(match.move.folder, folder) else folder
    return match.move.folder


def _are_strays(counts: Counter[str], ambiguous: int, start: str) -> bool:
    """Returns whether the files outside `start` are so few that they may be unwanted ones.

    They were not if their folders are numbered like it, as `part2` is like `part1`.
    """
    if counts.total() - counts[start] + ambiguous > _STRAY_SHARE * counts.total():
        return False
    names = {folder.removeprefix(paths.parent(start)) for folder in (start, *counts)}
    return len(names) == 1 or series_of(names) is None


def _warn_of_strays(strays: Mapping[str, str], found: Mapping[str, Match], start: str) -> None:
    if not strays:
        return
    name = next(iter(strays))
    log.warning(
        f"{printable(paths.shown(start))} lacks {counted(len(strays), 'image')} whose name is "
        f"found elsewhere, as {quoted(name)} is at {quoted(paths.shown(found[name].path))}. To "
        f"use such files, give {as_options([start, *strays.values()])}"
    )


def _warn_of_other_splits(
    names: Sequence[str], reasons: Mapping[str, str], counts: Counter[str]
) -> None:
    message = (
        f"Folders that are named like different splits are not merged, which rejects "
        f"{counted(len(names), 'image')}. For {quoted(names[0])}, {printable(reasons[names[0]])}."
    )
    if len(counts) == 1:
        message += f" To read only the folder that has the others, give {as_options([*counts])}"
    log.warning(message)


def ambiguous_folders(
    folders: Sequence[str], names: Sequence[str] = (), are_given: bool = False
) -> UsageError:
    """Returns the error for several folders that have the same listed images.

    Args:
        folders: The folders.
        names: Listed names that all fit the same files, one in each folder.
        are_given: Whether --images names several folders already.
    """
    shown = listed([paths.shown(one) for one in folders])
    if len(names) > 1:
        return UsageError(
            f"{listed(names, 3)} could each be the file of that name in any of {shown}. No option "
            "tells them apart. Name the folders as the listed paths do, or correct the paths."
        )
    if are_given:
        problem = f"The same listed names are in each of {shown}. Give only one of these folders."
    else:
        choices = " or ".join(as_options([one]) for one in folders[:4])
        problem = f"The listed images could be those in {shown}. Choose with {choices}."
    return UsageError(
        f"{problem} If the rows mean images of several, no option helps: put each image's folder "
        "into its path."
    )


def as_options(folders: Sequence[str]) -> str:
    """Returns --images for each distinct folder, as a user would type it."""
    words = (shell.quote(paths.shown(folder)) for folder in dict.fromkeys(folders))
    return printable(" ".join(f"--images {word}" for word in words))


def _describe_spread(counts: Counter[str]) -> list[str]:
    if len(counts) < 2:
        return []
    parts = [f"{count:,} in {paths.shown(folder)}" for folder, count in sorted(counts.items())]
    return [f"The images are spread over {len(counts):,} folders: {listed(parts, 4)}."]


def _describe_endings(found: Mapping[str, Match]) -> list[str]:
    names = [name for name, match in found.items() if match.move.listed]
    if not names:
        return []
    example = f"{quoted(names[0])} is {quoted(paths.shown(found[names[0]].path))}"
    return [f"{counted(len(names), 'image')} found by the ending of the listed path: {example}."]
