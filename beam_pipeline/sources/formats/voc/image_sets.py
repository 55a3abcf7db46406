"""The splits that Pascal VOC's ImageSets list."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from beam_pipeline.core.names import looks_like_image, split_name
from beam_pipeline.sources.detect.file_tree import folder_of, stem_of, tree_of
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.formats.table.cells import path_text

_LIST = re.compile(r"(?P<root>(.*/)?)imagesets/((?P<task>\w+)/)?[^/]+\.txt", re.IGNORECASE)
_USUAL = re.compile(r"train|val|valid|validation|test|trainval|default")
_OF_A_CLASS = re.compile(r".+\s(-1|0|1)")


class Listed(NamedTuple):
    picture: str  # its id, if there is no such image
    split: str
    is_there: bool


def set_files(probe: Probe, tasks: Sequence[str]) -> list[str]:
    """For each tree below the source, the lists of the first of the `tasks` that it has."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in probe.once(tree_of).ending(".txt"):
        if match := _LIST.fullmatch(name):
            found[match["root"]][(match["task"] or "").lower()].append(name)
    files = []
    for by_task in found.values():
        names = next((by_task[task] for task in tasks if task in by_task), [])
        usual = [name for name in names if _USUAL.fullmatch(stem_of(name).lower())]
        files += usual or [name for name in names if not _is_of_a_class(probe, name)]
    return files


def _is_of_a_class(probe: Probe, name: str) -> bool:
    return (
        _OF_A_CLASS.fullmatch(probe.once(tree_of).head(name).partition("\n")[0].strip()) is not None
    )


def listed_images(probe: Probe, files: Sequence[str], pictures: Sequence[str]) -> Iterator[Listed]:
    """`trainval` adds to `train` whatever no other list has."""
    tree, seen = probe.once(tree_of), set[str]()
    indexes: dict[str, dict[str, list[str]]] = {}
    for name in sorted(files, key=lambda name: stem_of(name).lower() == "trainval"):
        root, own = re.split("(?i)imagesets/", name)[0], stem_of(name).lower()
        split = "train" if own in ("trainval", "default") else split_name(own, name)
        if root not in indexes:
            indexes[root] = _by_id([one for one in pictures if one.startswith(root)], root)

        lines = probe.open_text(tree.path(name)).lines() if tree.head(name).strip() else ()
        for given in dict.fromkeys(_id(line) for _, line in lines):
            found = indexes[root].get(given) or indexes[root].get(given.rpartition("/")[2], [])
            picture = found[0] if len(found) == 1 else root + given
            if own != "trainval" or picture not in seen:
                yield Listed(picture, split, len(found) == 1)
            seen.add(picture)


def _id(line: str) -> str:
    line = path_text(line)
    return line.rpartition(".")[0] if looks_like_image(line) else line


def _by_id(pictures: Sequence[str], root: str) -> dict[str, list[str]]:
    """An id is an image's path below its folder, without the extension; or else its stem."""
    index = defaultdict(list)
    for name in pictures:
        below = folder_of(name.removeprefix(root)).partition("/")[2]
        index[f"{below}/{stem_of(name)}" if below else stem_of(name)].append(name)
    nested: dict[str, list[str]] = defaultdict(list)
    for key, names in index.items():
        if "/" in key:
            nested[key.rpartition("/")[2]] += names
    return nested | index
