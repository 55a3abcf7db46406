"""Lists the images that a YOLO dataset's settings give for each split."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import log, printable, quoted
from beam_pipeline.core.names import is_litter, looks_like_image
from beam_pipeline.core.vocabulary import TRAIN
from beam_pipeline.sources.detect.file_tree import folder_of
from beam_pipeline.sources.detect.image_search import search_images
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.detect.search_area import SearchArea
from beam_pipeline.sources.formats.yolo.files import DatasetImage, FileFinder
from beam_pipeline.sources.formats.yolo.moved_images import SpareImages
from beam_pipeline.sources.formats.yolo.settings import Settings
from beam_pipeline.sources.formats.yolo.written_paths import (
    first_existing,
    renamed_paths,
    usual_paths,
)
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

_NO_IMAGE = "it has labels, but no image has its name, or several do"


class _SplitPath(NamedTuple):
    """A path that the settings give for a split."""

    split: str
    written: str
    location: str | None  # the folder, list or image that it leads to


class SplitImages:
    """Lists the splits' images, and looks for those that are not where they belong.

    Attributes:
        list_files: The text files of image paths that were read.
        split_locations: For each split, the folders, lists and images that its paths led to.
    """

    def __init__(self, probe: Probe, settings: Settings, finder: FileFinder) -> None:
        self.list_files: list[str] = []
        self.split_locations: dict[str, list[str]] = {}
        self._probe = probe
        self._settings = settings
        self._finder = finder
        self._images: list[DatasetImage] = []
        # The lines of lists that lead to no image, by their position among the images.
        self._lost_lines: dict[int, str] = {}

    def find(self) -> list[DatasetImage]:
        """Returns all images. Call it once. Raises UsageError if a part of `train` is missing."""
        imageless: list[_SplitPath] = []
        empty_lists: list[_SplitPath] = []
        for split, written, location in self._locate_splits():
            count = len(self._images)
            if location is not None:
                self._add(location, split)
            if len(self._images) == count:
                group = empty_lists if location in self.list_files else imageless
                group.append(_SplitPath(split, written, location))
        self._find_lost_lines()
        self._add_by_labels(imageless)
        # Tools write an empty list for a split that nobody has filled, which loses nothing.
        if empty_lists and self._has_unlisted_images():
            for split, written, _ in empty_lists:
                self._report_missing(split, written, exists=True, has_labels=False)
        return self._images

    def _has_unlisted_images(self) -> bool:
        """Returns whether the source has images that no split has. For a file, it may have."""
        taken = (image.path for image in self._images)
        return not self._probe.is_folder or bool(SpareImages(self._probe, taken).names)

    def _locate_splits(self) -> Iterator[_SplitPath]:
        """Yields each split's written paths, each with what it leads to, if anything."""
        settings = self._settings
        all_written = dict.fromkeys(chain.from_iterable(settings.split_paths.values()))
        usual = {path: first_existing(usual_paths(path, settings.roots)) for path in all_written}
        found = {
            path: usual[path] or first_existing(renamed_paths(path, settings.own_roots))
            for path in all_written
        }
        for split, written_paths in settings.split_paths.items():
            for written in written_paths:
                location = found[written]
                if location is None and looks_like_image(written):
                    location = paths.join(settings.roots[0], written)  # it may turn up elsewhere
                elif location and not usual[written] and not looks_like_image(written):
                    others = (other for path, other in found.items() if other and path != written)
                    if any(paths.overlap(location, other) for other in others):
                        location = None  # what is left of the path is another path's folder
                yield _SplitPath(split, written, location)

    def _add(self, location: str, split: str) -> None:
        """Adds the images that a folder, a single image or a list stands for."""
        count = len(self._images)
        if input_store(location).is_folder(location):
            self._images += (DatasetImage(path, split, path) for path in self._walk(location))
        elif looks_like_image(location):
            self._images.append(DatasetImage(location, split, location))
        else:
            self.list_files.append(location)
            self._add_list(location, split)
        if len(self._images) > count:
            self.split_locations.setdefault(split, []).append(location)

    def _walk(self, folder: str) -> list[str]:
        output = (self._probe.context.output or "").removeprefix(f"{folder}/")

        def skip(name: str) -> bool:
            return name == output or is_litter(paths.basename(name))

        names = input_store(folder).walk(folder, skip)
        return [f"{folder}/{name}" for name in sorted(filter(looks_like_image, names))]

    def _add_list(self, list_file: str, split: str) -> None:
        """Adds the images of a list. A path with `./` most likely starts beside the list."""
        if not input_store(list_file).read(list_file, 4096).strip():
            return
        roots, list_folder = self._settings.roots, paths.parent(list_file)
        for _, line in self._probe.open_text(list_file).lines():
            written = path_text(line)
            starts = [list_folder, *roots] if written.startswith("./") else [*roots, list_folder]
            self._add_line(written, starts, list_folder, split)

    def _add_line(self, written: str, starts: Sequence[str], list_folder: str, split: str) -> None:
        """Adds a listed image. If it is not there, its place is the one that has its labels."""
        finder = self._finder
        path = next(filter(finder.exists, usual_paths(written, starts)), None)
        if path is None:
            own_roots = [*self._settings.own_roots, list_folder]
            candidates = [*usual_paths(written, starts), *renamed_paths(written, own_roots)]
            path = next(iter(candidates), written)
            if not finder.exists_with_any_extension(path):
                self._lost_lines[len(self._images)] = written
                with_labels = filter(finder.is_annotated, candidates)
                path = next(chain(with_labels, filter(finder.has_label_folder, candidates)), path)
        self._images.append(DatasetImage(path, split, path))

    def _find_lost_lines(self) -> None:
        """Looks for the images of the lines that led to none, by the endings of their paths."""
        lost = self._lost_lines
        if not lost:
            return
        given = self._probe.options.image_folders
        folders = given or ([self._probe.path] if self._probe.is_folder else [])
        matches = search_images(lost.values(), SearchArea((), folders, is_given=bool(given)))
        taken = {image.path for image in self._images}
        for position, written in lost.items():
            image, match = self._images[position], matches.found.get(written)
            has_labels = self._finder.is_annotated(image.place)
            if match and match.path not in taken:
                place = image.place if has_labels else match.path
                image = image._replace(path=match.path, place=place)
            elif written in matches.ambiguous:
                image = image._replace(problem=matches.ambiguous[written])
            elif not has_labels and not self._finder.has_label_folder(image.place):
                # If it turned up elsewhere, nothing would show whether it is background.
                image = image._replace(problem="file not found")
            self._images[position] = image

    def _add_by_labels(self, imageless: Sequence[_SplitPath]) -> None:
        """Adds the images of the splits' folders that are missing or have none.

        Such a folder may be under --images. Or its label files are here, and name the images.
        """
        options = self._probe.options
        places = self._places_by_labels(imageless)
        all_places = list(chain.from_iterable(places.values()))
        # Where other splits have their images, those left over in the tree are seldom this one's.
        may_search = all_places and (options.images is not None or not self._images)
        taken = (image.path for image in self._images)
        spare = SpareImages(self._probe, taken) if may_search else None
        found = spare.by_stem(list(map(self._relative, all_places))) if spare else {}

        paired = []
        for split, written, location in imageless:
            images = [
                DatasetImage(path, split, place)
                if (path := found.get(self._relative(place)))
                else DatasetImage(place.removesuffix(".jpg"), split, place, _NO_IMAGE)
                for place in places[written]
            ]
            if folders := {folder_of(image.path) for image in images if not image.problem}:
                paired += images
                self.split_locations.setdefault(split, []).extend(sorted(folders))
            elif folder := first_existing(renamed_paths(written, options.image_folders)):
                self._add(folder, split)
            else:
                self._report_missing(split, written, bool(location), bool(images))
        if spare and paired:
            self._images += paired + spare.backgrounds(paired)

    def _places_by_labels(self, imageless: Sequence[_SplitPath]) -> dict[str, list[str]]:
        """Returns, for each written path, the places of the images that have labels there."""
        settings, places = self._settings, {}
        for _, written, location in imageless:
            folders = [location] if location else usual_paths(written, settings.roots)
            candidates = chain(folders, renamed_paths(written, settings.own_roots))
            places[written] = next(filter(None, map(self._finder.annotated_images, candidates)), [])
        uses = Counter(each[0] for each in places.values() if each)
        # If two paths lead to the same labels, at least one of them does so by mistake.
        return {path: each if each and uses[each[0]] == 1 else [] for path, each in places.items()}

    def _relative(self, path: str) -> str:
        root = next((root for root in self._settings.roots if path.startswith(f"{root}/")), "")
        return path.removeprefix(f"{root}/")

    def _report_missing(self, split: str, written: str, exists: bool, has_labels: bool) -> None:
        """Warns that a split's path leads to no images. For `train`, raises UsageError."""
        state = "has no images" if exists else "does not exist"
        message = f"The split {split} lacks {quoted(written)}, which {state}."
        if split != TRAIN:
            log.warning(message)
            return
        if has_labels:
            message += " Its labels are there: say where its images are with --images."
        file = printable(paths.shown(self._settings.files[0]))
        raise UsageError(f"{message} To convert the rest alone, remove that path from {file}.")
