"""Searches for the images that are not where a label file says, by the endings of their paths.

A listed path and a file that end alike differ by a *move*, such as from `C:/Users/me/pets` to
`/data/animals`. A name alone proves little, since `dog/1.jpg` ends like `cat/1.jpg`, and a mask
like its image. So each move is judged by what all the names show together.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from beam_pipeline.core import vocabulary
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, quoted
from beam_pipeline.sources.detect.candidate_files import images_named, keys_by_folder
from beam_pipeline.sources.detect.listed_paths import (
    ELSEWHERE,
    ListedPath,
    image_key,
    parse_listed,
    plain_text,
)
from beam_pipeline.sources.detect.path_endings import Ending, PathEndings
from beam_pipeline.sources.detect.search_area import Move, SearchArea, SearchedFolders
from beam_pipeline.sources.detect.split_matches import names_in_wrong_split
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

_NAMED_CANDIDATES = 4
_MOST_JUDGED = 16  # a name with more candidates is ambiguous, whatever they are


class Match(NamedTuple):
    """The file that a listed name means."""

    path: str
    move: Move


@dataclass
class Matches:
    """The result of a search, by listed name. A name that is in neither dict was not found."""

    found: dict[str, Match] = field(default_factory=dict)
    ambiguous: dict[str, str] = field(default_factory=dict)  # the reason to reject each
    rivals: Sequence[str] = ()  # the folders of the first ambiguous name's candidates
    rival_names: list[str] = field(default_factory=list)  # all that have just those candidates
    other_splits: list[str] = field(default_factory=list)  # names rejected for a split's folder


def search_images(names: Iterable[str], area: SearchArea) -> Matches:
    """Finds the file of each listed name. It takes time linear in the names and the files."""
    return _Search(names, area).run()


class _Search:
    """One search, whose steps are those of `run`."""

    def __init__(self, names: Iterable[str], area: SearchArea) -> None:
        self._area = area
        self._listed = {name: parse_listed(name) for name in names if name}
        self._matches = Matches()
        self._folders = SearchedFolders(area, self._listed.values())
        # The listed folders below which some file is known to have kept its path.
        self._kept: set[tuple[str, ...]] = set()
        # The folders with other files of the names that are found as listed: masks or thumbnails,
        # for example, or another split's images.
        self._lookalikes: set[str] = set()
        # For each folder, how many of its files share their ending with another folder's.
        self._tied: Counter[str] = Counter()
        self._lost_by_extension: set[str] = set()  # the folders that lost such a tie
        self._tied_splits: set[str] = set()  # those whose folders have a listed name in common
        self._rival_files: Sequence[str] = ()

    def run(self) -> Matches:
        self._find_as_listed()
        if len(self._matches.found) + len(self._matches.ambiguous) < len(self._listed):
            self._note_lookalikes()
            self._find_by_endings()
            self._keep_splits_apart()
        return self._matches

    def _find_as_listed(self) -> None:
        """Finds the names that lead to a file from one of the starts, or are its absolute path."""
        places: dict[str, dict[str, Move]] = {}  # by listed folder: where that may be
        for name in self._listed:
            folder = name[: name.rfind("/") + 1]
            if folder not in places:
                places[folder] = self._places_of(folder)
        keys_in = keys_by_folder(place for some in places.values() for place in some)
        for name, path in self._listed.items():
            folder, slash, file = name.rpartition("/")
            key, moves = image_key(file), places[folder + slash]
            holders = [place for place in moves if key in keys_in[place]]
            if len(holders) > 1:
                holders = [place for place in holders if _has_file(place, file)] or holders
            if len(holders) > 1:
                files = [paths.join(place, file) for place in holders]
                self._reject(name, files, [moves[place].folder for place in holders])
            elif holders:
                self._matches.found[name] = Match(paths.join(holders[0], file), moves[holders[0]])
            if holders:
                self._kept.add(path.folders[:1] if ELSEWHERE in path.folders else ())

    def _places_of(self, listed_folder: str) -> dict[str, Move]:
        """Returns what a listed folder means from each start. A leading / may mean the start."""
        places: dict[str, Move] = {}
        for start in self._area.starts:
            for form in dict.fromkeys((listed_folder, listed_folder.lstrip("/"))):
                place = paths.join(start, form).rstrip("/") or "/"
                places.setdefault(place, Move((), start))
        return places

    @cached_property
    def _files(self) -> list[str]:
        """The images in the area that have the name of a listed one, and are no masks."""
        keys = {image_key(path.file) for path in self._listed.values()}
        originals = filter(None, (path.as_before_upload() for path in self._listed.values()))
        keys.update(image_key(path.file) for path in originals)
        files = images_named(keys, self._area.folders, self._area.is_given)
        may_be_image: dict[str, bool] = {}
        for folder in {file.rpartition("/")[0] for file in files}:
            may_be_image[folder] = self._folders.may_hold_images(folder)
        return [file for file in files if may_be_image[file.rpartition("/")[0]]]

    @cached_property
    def _by_stem(self) -> PathEndings:
        return PathEndings(self._files, _without_extension)

    @cached_property
    def _by_spelling(self) -> PathEndings:
        return PathEndings(self._files, lambda step, _: plain_text(step))

    def _note_lookalikes(self) -> None:
        for name in self._matches.found:
            steps = self._listed[name].steps
            ending = self._by_stem.longest_ending(steps)
            if ending and ending.steps == len(steps):
                self._lookalikes.update(file.rsplit("/", len(steps))[0] for file in ending.paths)
        self._lookalikes.difference_update(self._area.starts)

    def _find_by_endings(self) -> None:
        """Finds the other names. Their moves can be judged only once all have been seen."""
        moved = {}
        for name, ending in self._endings_of_missing().items():
            if match := self._sole_match(name, ending):
                moved[name] = match
        self._accept_unless_shared(self._without_leftovers(moved))

    def _endings_of_missing(self) -> dict[str, Ending]:
        """Returns the longest ending of each name not found as listed, and notes kept folders."""
        matches = self._matches
        endings = {}
        for name, path in self._listed.items():
            is_open = name not in matches.found and name not in matches.ambiguous
            if is_open and (ending := self._longest_ending(path)):
                endings[name] = ending
                if ending.steps > 1 and not path.is_upload:
                    self._kept.add(path.steps[: -ending.steps])
        return endings

    def _sole_match(self, name: str, ending: Ending) -> Match | None:
        """Returns the one plausible file with a name's ending. If several are, it is rejected."""
        length, files = ending
        path = self._listed[name]
        dropped = path.steps[:-length]
        if not path.is_upload and self._is_within_kept(dropped):
            return None
        if len(files) > _MOST_JUDGED:
            first = files[:_NAMED_CANDIDATES]
            self._reject(name, files, [file.rsplit("/", length)[0] for file in first])
            return None
        candidates = [Match(file, Move(dropped, file.rsplit("/", length)[0])) for file in files]
        if self._lookalikes:
            candidates = [one for one in candidates if one.move.folder not in self._lookalikes]
        if not any(path.is_upload or self._folders.is_plausible(one.move) for one in candidates):
            return None
        if len(candidates) > 1:
            candidates = self._in_own_split(name, candidates) or candidates
        if len(candidates) == 1:
            return candidates[0]
        self._reject_tie(name, candidates)
        return None

    def _reject_tie(self, name: str, candidates: list[Match]) -> None:
        """Rejects a name that fits several files equally, and notes their folders and splits."""
        folders = [one.move.folder for one in candidates]
        self._reject(name, [one.path for one in candidates], folders)
        self._tied.update(folders)
        if len(splits := set(filter(None, map(self._folders.split_of, folders)))) > 1:
            self._tied_splits |= splits
            self._matches.other_splits.append(name)

    @cached_property
    def _row_splits(self) -> dict[str, tuple[str, ...]]:
        """The purposes of the splits in which each name is listed."""
        splits: dict[str, tuple[str, ...]] = {}
        for name, split in self._area.row_splits:
            purpose = vocabulary.split_purpose(split)
            if purpose and purpose not in splits.get(name, ()):
                splits[name] = (*splits.get(name, ()), purpose)
        return splits

    def _own_split(self, name: str) -> str | None:
        """Returns the one split of a name's rows, or else that of the label file."""
        splits = self._row_splits.get(name, ())
        return splits[0] if len(splits) == 1 else self._area.split

    def _in_own_split(self, name: str, candidates: list[Match]) -> list[Match]:
        own = self._own_split(name)
        return [one for one in candidates if own and self._folders.split_of(one.move.folder) == own]

    def _keep_splits_apart(self) -> None:
        """Rejects the names that were found only in the folder of a split that is not theirs."""
        matches = self._matches
        found_in = {
            name: self._folders.split_of(match.move.folder) or ""
            for name, match in matches.found.items()
            if not match.move.listed_split()  # `is_plausible` has judged those
        }
        if not any(found_in.values()):
            return
        listed_in = {name: self._own_split(name) for name in found_in}
        for name in names_in_wrong_split(found_in, listed_in, self._tied_splits):
            file = self._shown(matches.found.pop(name).path)
            matches.ambiguous[name] = f"the only such file, {file}, seems to be another split's"
            matches.other_splits.append(name)

    def _without_leftovers(self, moved: dict[str, Match]) -> dict[str, Match]:
        """Drops the files that have no rival only because the true image is missing.

        They lie in a folder whose other files mostly have rivals, or have an extension that lost.
        """
        if not self._tied and not self._lost_by_extension:
            return moved
        unrivalled = Counter(match.move.folder for match in moved.values())

        def is_leftover(name: str, match: Match) -> bool:
            folder, file = match.move.folder, self._listed[name].file
            extension = file.rpartition(".")[2]
            if folder in self._lost_by_extension and not match.path.endswith(extension):
                return True
            return self._tied[folder] > unrivalled[folder]

        return {name: match for name, match in moved.items() if not is_leftover(name, match)}

    def _longest_ending(self, path: ListedPath) -> Ending | None:
        """Returns the files that end most like a name. Among equals, its extension decides."""
        ending = self._by_stem.longest_ending(path.steps)
        if ending is None:
            original = path.as_before_upload()
            return self._longest_ending(original._replace(is_upload=False)) if original else None
        if len(ending.paths) > 1:
            as_spelled = self._by_spelling.longest_ending(path.steps)
            if as_spelled and as_spelled.steps == ending.steps:
                losers = set(ending.paths[:_MOST_JUDGED]) - set(as_spelled.paths[:_MOST_JUDGED])
                self._lost_by_extension.update(file.rsplit("/", ending.steps)[0] for file in losers)
                return as_spelled
        return ending

    def _is_within_kept(self, dropped: tuple[str, ...]) -> bool:
        """Returns whether a match ignores a folder that other matches show to be still there.

        Once `old/dog/1.jpg` is found as `new/dog/1.jpg`, `old/cat/1.jpg` must be in a `cat` too.
        """
        shortest = 1 if dropped[:1] == (ELSEWHERE,) else 0
        return any(dropped[:length] in self._kept for length in range(shortest, len(dropped)))

    def _accept_unless_shared(self, moved: dict[str, Match]) -> None:
        """Gives a file to the name that ends most like it. If several do, all are rejected."""
        found = self._matches.found
        taken = {_path_key(match.path) for match in found.values()}
        uses = Counter(match.path for match in moved.values())
        names_by_file = defaultdict(list)
        for name, match in moved.items():
            if taken and _path_key(match.path) in taken:
                continue
            if uses[match.path] == 1:
                found[name] = match
            else:
                names_by_file[match.path].append(name)
        for file, names in names_by_file.items():
            shortest_move = min(len(moved[name].move.folder) for name in names)
            best = [name for name in names if len(moved[name].move.folder) == shortest_move]
            images = {_path_key("/".join(self._listed[name].steps)) for name in best}
            if len(images) == 1:  # the names are only spelled differently
                found.update((name, moved[name]) for name in best)
            else:
                rivals = listed(best, _NAMED_CANDIDATES)
                reason = f"the file {self._shown(file)} could be that of any of {rivals}"
                self._matches.ambiguous.update(dict.fromkeys(best, reason))

    def _reject(self, name: str, files: Sequence[str], folders: Sequence[str]) -> None:
        """Rejects a name that fits several files, whose paths would start in `folders`."""
        first = files[:_NAMED_CANDIDATES]
        candidates = listed([self._shown(file) for file in first])
        if len(files) > len(first):
            candidates += f" and {len(files) - len(first):,} more"
        self._matches.ambiguous[name] = f"the file could be any of {candidates}"
        if not self._matches.rivals:
            self._matches.rivals, self._rival_files = list(dict.fromkeys(folders)), first
        if first == self._rival_files:
            self._matches.rival_names.append(name)
        if len(splits := self._row_splits.get(name, ())) > 1 and len(set(folders)) > 1:
            raise UsageError(
                f"{quoted(name)} is listed in the splits {listed(splits)}, and could be any of "
                f"{candidates}. No option gives each split a folder of its own. Put each image's "
                f"folder into its path, as in {quoted(self._shown(first[-1]))}."
            )

    def _shown(self, file: str) -> str:
        """Returns a path for a reason, which fingerprints digest, so without the source's place."""
        return file.removeprefix(self._common_start)

    @cached_property
    def _common_start(self) -> str:
        folders = [*self._area.starts, *self._area.folders]
        common = folders[0]
        while not all(paths.is_below(folder, common) for folder in folders):
            common, slash, _ = common.rpartition("/")
            if not slash:
                return ""
        return f"{common}/" if common.strip("/") not in ("", "gs:", "s3:") else ""


def _without_extension(step: str, steps_after: int) -> str:
    return plain_text(step) if steps_after else image_key(step)


def _has_file(folder: str, name: str) -> bool:
    path = paths.join(folder, name)
    return input_store(path).info(path) is not None


def _path_key(path: str) -> str:
    folder, _, file = path.rpartition("/")
    return f"{folder}/{image_key(file)}"
