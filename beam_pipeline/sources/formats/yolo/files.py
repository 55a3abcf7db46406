"""Finds a YOLO dataset's images, and the label file of each."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from beam_pipeline.core.messages import log, quoted
from beam_pipeline.core.names import is_litter, looks_like_image
from beam_pipeline.sources.detect.file_tree import stem_of
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.formats.table.cells import path_text
from beam_pipeline.sources.formats.yolo.settings import Settings, locate, spellings
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

_IMAGES = re.compile(r"(.*/)(?:jpeg)?images(/.*|$)", re.IGNORECASE)
_NO_LABELS = re.compile(r"classes|labels|train|val|valid|test|readme.*", re.IGNORECASE)


class Files:
    """All paths are whole. Each folder is listed once."""

    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._names_in = cache(lambda folder: frozenset(input_store(folder).children(folder)[1]))
        self._label_folders: dict[str, list[str]] = {}
        self.lists: list[str] = []
        self.places: dict[str, list[str]] = {}  # what each split's entries turned out to mean

    def pictures(self, settings: Settings) -> Iterator[tuple[str, str]]:
        """Each with its split."""
        for split, entries in settings.places.items():
            for entry in entries:
                if (place := locate(entry, settings.roots)) is None and looks_like_image(entry):
                    place = paths.join(settings.roots[0], entry)
                if place is None:
                    log.warning(f"The split {split} lacks {quoted(entry)}, which does not exist.")
                    continue
                self.places.setdefault(split, []).append(place)
                yield from ((picture, split) for picture in self._at(place, settings.roots))

    def _at(self, place: str, roots: Sequence[str]) -> list[str]:
        store = input_store(place)
        if store.is_folder(place):
            output = (self._probe.context.output or "").removeprefix(f"{place}/")
            below = store.walk(
                place, lambda name: name == output or is_litter(paths.basename(name))
            )
            return [f"{place}/{name}" for name in sorted(filter(looks_like_image, below))]
        if looks_like_image(place):
            return [place]
        self.lists.append(place)
        if not store.read(place, 4096).strip():
            return []
        here = paths.parent(place)
        lines = (path_text(line) for _, line in self._probe.open_text(place).lines())
        return [self._listed(x, [here, *roots] if x[:2] == "./" else [*roots, here]) for x in lines]

    def _listed(self, line: str, roots: Sequence[str]) -> str:
        found = (path for path in spellings(line, roots) if self._exists(path))
        return next(found, None) or next(spellings(line, roots), line)

    def _exists(self, path: str) -> bool:
        return paths.basename(path) in self._names_in(paths.parent(path))

    def label_of(self, picture: str) -> str | None:
        """In `labels` for the last `images` of its path, or else beside it."""
        if (folder := paths.parent(picture)) not in self._label_folders:
            match = _IMAGES.fullmatch(folder)
            apart = (
                [f"{match[1]}{name}{match[2]}" for name in ("labels", "Labels")] if match else []
            )
            self._label_folders[folder] = [*filter(self._names_in, apart), folder]
        name = f"{stem_of(picture)}.txt"
        found = (one for one in self._label_folders[folder] if name in self._names_in(one))
        return next((f"{one}/{name}" for one in found), None)

    def labels(self) -> Iterator[str]:
        """The label files in the folders that were looked at, used or not."""
        for folder in sorted({one for some in self._label_folders.values() for one in some}):
            for name in sorted(self._names_in(folder)):
                is_label = name.endswith(".txt") and not _NO_LABELS.fullmatch(name[:-4])
                if is_label and not is_litter(name) and f"{folder}/{name}" not in self.lists:
                    yield f"{folder}/{name}"
