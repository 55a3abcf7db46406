"""Gives each folder of images its split and its class: `[split/]class/.../image`."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed
from beam_pipeline.core.vocabulary import parse_split_folder
from beam_pipeline.sources.detect import folder_words
from beam_pipeline.sources.detect.file_tree import Tree, tree_of
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.options import NONE

Steps: TypeAlias = tuple[str, ...]
_MOST_SPLITS = 8


class Place(NamedTuple):
    split: str | None  # the folder's own name
    steps: Steps  # the class's folder, and those below it

    @property
    def label(self) -> str | None:
        return self.steps[0] if self.steps else None


@dataclass(frozen=True)
class Places:
    by_folder: dict[str, Place]
    strays: list[str] = field(default_factory=list)  # folders of images that are left out
    container: str | None = None  # the one folder in a class's place, which names none
    lettered: bool = False

    @cached_property
    def classes(self) -> list[str]:
        return sorted({place.steps[0] for place in self.by_folder.values() if place.steps})

    @cached_property
    def inside(self) -> dict[str, set[str]]:
        """What each class's folder holds, as `next_steps` tells it."""
        return next_steps(place.steps for place in self.by_folder.values() if place.steps)

    @cached_property
    def classes_by_split(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for split, steps in self.by_folder.values():
            if split is not None:
                found.setdefault(split, set()).update(steps[:1])
        return found


def places_of(probe: Probe) -> Places:
    """For `Probe.once`."""
    tree = probe.once(tree_of)
    steps = _unwrapped({folder: tuple(filter(None, folder.split("/"))) for folder in tree.folders})
    inside = next_steps(steps.values())
    if probe.options.format and probe.options.label_type != NONE:
        return Places(_placed(steps, _named_as_splits(inside)))
    by_folder = _placed(steps, False)
    strays = _strays(tree, by_folder)
    if not strays and _are_splits(inside, probe):
        by_folder = _without_wrappers(_placed(steps, True))
        strays = _strays(tree, by_folder)
    if probe.options.label_type == NONE:
        return Places({folder: Place(place.split, ()) for folder, place in by_folder.items()})
    if strays:
        return Places({f: place for f, place in by_folder.items() if not place.steps}, strays)
    flat = _without_container(by_folder, has_masks=probe.options.masks is not None)
    return flat or _below_letters(by_folder) or Places(by_folder)


def next_steps(paths: Iterable[Steps]) -> dict[str, set[str]]:
    """Each first folder, with those in it. "" stands for images, on either level."""
    inside: dict[str, set[str]] = defaultdict(set)
    for steps in paths:
        inside[steps[0] if steps else ""].add(steps[1] if len(steps) > 1 else "")
    return dict(inside)


def shared_folders(inside: dict[str, set[str]]) -> list[str]:
    """The names that occur in most of the first folders, and in two at least."""
    uses = Counter(name for names in inside.values() for name in names if name)
    return sorted(name for name, count in uses.items() if count > max(1, len(inside) // 2))


def _unwrapped(steps: dict[str, Steps]) -> dict[str, Steps]:
    """A folder that holds nothing but more folders only wraps the data."""
    while len(inside := next_steps(steps.values())) == 1:
        [(name, below)] = inside.items()
        if "" in below or parse_split_folder(name):
            break
        steps = {folder: rest[1:] for folder, rest in steps.items()}
    return steps


def _named_as_splits(inside: dict[str, set[str]]) -> bool:
    """A lone `train` among other folders is a class, as it is beside `bus` and `car`."""
    names = [name for name in inside if name]
    if names and all(parse_split_folder(name) for name in names):
        return True
    plain = [name for name in names if folder_words.PLAIN_SPLIT.fullmatch(name.lower())]
    return sum("" not in inside[name] for name in plain) >= 2


def _are_splits(inside: dict[str, set[str]], probe: Probe) -> bool:
    names = [name for name in inside if name]
    if not _named_as_splits(inside):
        siblings = folder_words.split_siblings(names)  # such as `Train Data` and `Test Data`
        have_classes = len(siblings) == len(names) and len(shared_folders(inside)) > 1
        return bool(siblings) and (have_classes or probe.options.label_type == NONE)
    shared = bool(shared_folders(inside))
    matches = [match for name in names if (match := parse_split_folder(name))]
    if len(matches) < len(names):
        return shared or len(names) <= _MOST_SPLITS
    prefixes = {tuple(folder_words.words_of(match.prefix)) for match in matches}
    if len(prefixes) == 1 or folder_words.split_siblings(names):
        return True
    one_use = len({match.word[:3] for match in matches}) == 1
    if one_use and not shared:  # freight_train and passenger_train
        return False
    if () in prefixes or (shared and not one_use):
        return True
    if probe.options.label_type:
        return probe.options.label_type == NONE
    raise UsageError(
        f"In {probe.name}, the folders {listed(names)} could be splits or classes. Give "
        "--format folders for splits, or --label-type class for classes."
    )


def _placed(steps: dict[str, Steps], has_splits: bool) -> dict[str, Place]:
    def place(rest: Steps) -> Place:
        if not has_splits or not rest:
            return Place(None, rest)
        # Archives often unpack as train/train/cat or train/images/cat.
        wrapped = len(rest) > 2 and rest[1] in (rest[0], "images")
        return Place(rest[0], rest[1 + wrapped :])

    return {folder: place(rest) for folder, rest in steps.items()}


def _without_wrappers(by_folder: dict[str, Place]) -> dict[str, Place]:
    """Looks through a split's only folder, as in train/data/cat."""
    seconds = next_steps((split or "", *steps) for split, steps in by_folder.values())
    shallow = {split for split, steps in by_folder.values() if len(steps) < 2}
    wrapped = {
        split
        for split, names in seconds.items()
        if split and split not in shallow and len(names) == 1 and folder_words.is_container(*names)
    }
    if not wrapped:
        return by_folder
    return _without_wrappers(
        {f: Place(split, steps[split in wrapped :]) for f, (split, steps) in by_folder.items()}
    )


def _strays(tree: Tree, by_folder: dict[str, Place]) -> list[str]:
    """The folders of a lone class that has no more images than lie loose beside it."""
    if len({place.label for place in by_folder.values() if place.steps}) != 1:
        return []
    below = [folder for folder, place in by_folder.items() if place.steps]
    splits = {by_folder[folder].split for folder in below}
    loose = [f for f, place in by_folder.items() if not place.steps and place.split in splits]
    return below if tree.count(loose) >= tree.count(below) else []


def _without_container(by_folder: dict[str, Place], has_masks: bool) -> Places | None:
    """In images/1.jpg, or train/train/1.jpg and test/test/1.jpg, there is no class."""
    places = set(by_folder.values())
    labels = sorted({place.steps[0] for place in places if place.steps})
    one_in_each = len({place.split for place in places}) == len(places)
    is_lone = has_masks and len(labels) == 1
    if not is_lone and not (labels and one_in_each and all(map(folder_words.is_container, labels))):
        return None
    flat = {folder: Place(place.split, ()) for folder, place in by_folder.items()}
    return Places(flat, container=labels[0])


def _below_letters(by_folder: dict[str, Place]) -> Places | None:
    """As in an index: a/abbey, b/bakery/shop. The class is then the whole path."""

    def is_filed(steps: Steps) -> bool:
        return len(steps) > 1 and steps[1][0].lower() == steps[0].lower()

    paths = {place.steps for place in by_folder.values() if place.steps}
    if not paths or not all(map(is_filed, paths)):
        return None
    if 2 * sum(len(steps[1]) > 1 and steps[1][:2].isalpha() for steps in paths) <= len(paths):
        return None  # a/a1 and b/b1 are takes of the letters themselves
    places = {
        folder: Place(split, ("/".join(steps),) if steps else ())
        for folder, (split, steps) in by_folder.items()
    }
    return Places(places, lettered=True)
