"""Says where a search for images looks, and what the names of the folders there mean."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from beam_pipeline.core import vocabulary
from beam_pipeline.sources.detect import folder_words
from beam_pipeline.sources.detect.candidate_files import outermost
from beam_pipeline.sources.detect.listed_paths import ELSEWHERE, ListedPath
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store


@dataclass(frozen=True)
class SearchArea:
    """Where to look for a source's images."""

    starts: Sequence[str]  # the folders where the names are known to start, if any
    folders: Sequence[str]  # those that are searched, with all below them
    is_given: bool  # whether --images names them
    masks: str = ""  # the folder of the masks, if it is known
    split: str | None = None  # the one that the label file is named for
    classes: Collection[str] = ()  # the source's; a folder of such a name holds that class
    row_splits: Iterable[tuple[str, str]] = ()  # the name and the split of each row that has one


class Move(NamedTuple):
    """What differs between a listed path and its file's: all but their common ending."""

    listed: tuple[str, ...]  # the first steps of the listed path
    folder: str  # what stands in their place

    def listed_split(self) -> str | None:
        """Returns the split that the last two of the listed steps are named for, if any."""
        return _split_named_in(self.listed[-2:])


class SearchedFolders:
    """Infers from a folder's name if it holds masks, one split, or a listed folder's images."""

    def __init__(self, area: SearchArea, listed: Collection[ListedPath]) -> None:
        self._area = area
        self._listed = listed
        self._tops = outermost(area.folders)
        self._classes = set(area.classes)
        self._verdicts: dict[Move, bool] = {}
        self._folder_splits: dict[str, str | None] = {}

    def may_hold_images(self, folder: str) -> bool:
        """Returns False for a folder of masks, or of another split than the label file's."""
        area = self._area
        is_apart = not any(paths.is_below(top, area.masks) for top in (*area.starts, *self._tops))
        if area.masks and is_apart and paths.is_below(folder, area.masks):
            return False
        unlisted = [step for step in self._steps_below_top(folder) if step not in self._steps]
        if any(map(vocabulary.has_mask_word, unlisted)):
            return False
        split = _split_named_in(unlisted)
        # Validation lists are commonly drawn from the training images.
        is_drawn = (area.split, split) == (vocabulary.VALIDATION, vocabulary.TRAIN)
        return is_drawn or not area.split or split in (None, area.split)

    def split_of(self, folder: str) -> str | None:
        """Returns the split that a folder is named for, unless the user has chosen the folder."""
        if folder not in self._folder_splits:
            steps = _steps_below(self._area.folders if self._area.is_given else self._tops, folder)
            unlisted = [step for step in steps if step not in self._classes]
            self._folder_splits[folder] = _split_named_in(unlisted)
        return self._folder_splits[folder]

    def is_plausible(self, move: Move) -> bool:
        """Returns whether a listed folder may have become the one that was found."""
        if move not in self._verdicts:
            self._verdicts[move] = self._may_be_renamed(move)
        return self._verdicts[move]

    def _may_be_renamed(self, move: Move) -> bool:
        """Returns whether a folder may be the listed one by another name, and not its neighbour."""
        found_steps = self._steps_below_top(move.folder)
        if not found_steps or move.listed in ((), (ELSEWHERE,)):
            return True
        listed_split, found_split = move.listed_split(), _split_named_in(found_steps)
        if listed_split and found_split:
            return listed_split == found_split
        if folder_words.is_container(found_steps[-1]):
            return True
        if move.listed[-1] in self._classes or len(self._subfolders[move.listed[:-1]]) > 1:
            return False  # the folder's name sets its images apart from others
        original = paths.join(paths.parent(move.folder), move.listed[-1])
        return not input_store(original).is_folder(original)

    @cached_property
    def _subfolders(self) -> dict[tuple[str, ...], set[str]]:
        """The listed subfolders of each listed folder."""
        subfolders = defaultdict(set)
        for folders in {path.folders for path in self._listed}:
            for length, step in enumerate(folders):
                subfolders[folders[:length]].add(step)
        return subfolders

    @cached_property
    def _steps(self) -> set[str]:
        """The names that say what a folder holds: those of listed folders, and of classes."""
        return self._classes.union(*self._subfolders.values())

    def _steps_below_top(self, folder: str) -> list[str]:
        """Returns the steps to a folder that only the search has taken; none for one above."""
        tops = (*self._area.starts, *(self._area.folders if self._area.is_given else self._tops))
        return _steps_below(tops, folder)


def _steps_below(tops: Iterable[str], folder: str) -> list[str]:
    """Returns the steps to a folder from the nearest of the `tops` that holds it."""
    above = [top for top in tops if paths.is_below(folder, top)]
    below = folder[len(max(above, key=len)) + 1 :] if above else ""
    return below.split("/") if below else []


def _split_named_in(steps: Sequence[str]) -> str | None:
    return next(filter(None, map(folder_words.split_of, reversed(steps))), None)
