"""Finds a YOLO dataset's images, and the label file of each."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from beam_pipeline.core.messages import log, quoted
from beam_pipeline.core.names import is_litter, looks_like_image
from beam_pipeline.sources.detect.file_tree import stem_of
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.formats.yolo.settings import Settings
from beam_pipeline.sources.formats.yolo.written_paths import candidate_paths, locate
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

_IMAGES_FOLDER = re.compile(r"(?P<before>.*/)(?:jpeg)?images(?P<after>/.*|$)", re.IGNORECASE)
# YOLO's tools leave text files of these names among the label files.
_NOT_A_LABEL_FILE = re.compile(r"classes|labels|train|val|valid|test|readme.*", re.IGNORECASE)


class FileFinder:
    """Finds images and label files by absolute paths, and lists each folder only once.

    Attributes:
        list_files: The text files of image paths that `images` has read.
        split_locations: For each split, the folders, lists and images that its paths led to.
    """

    def __init__(self, probe: Probe) -> None:
        self.list_files: list[str] = []
        self.split_locations: dict[str, list[str]] = {}
        self._probe = probe
        self._file_names_in = cache(_list_file_names)
        self._label_folders: dict[str, list[str]] = {}  # by folder of images

    def images(self, settings: Settings) -> Iterator[tuple[str, str]]:
        """Yields the path and the split of each image that the settings lead to."""
        for split, written_paths in settings.split_paths.items():
            for written in written_paths:
                location = locate(written, settings.roots)
                if location is None and looks_like_image(written):
                    location = paths.join(settings.roots[0], written)  # to be rejected as missing
                if location is None:
                    log.warning(f"The split {split} lacks {quoted(written)}, which does not exist.")
                    continue
                self.split_locations.setdefault(split, []).append(location)
                for image in self._images_at(location, settings.roots):
                    yield image, split

    def _images_at(self, location: str, roots: Sequence[str]) -> list[str]:
        """Returns the images that a folder, a single image or a list stands for."""
        if input_store(location).is_folder(location):
            return self._images_in_folder(location)
        if looks_like_image(location):
            return [location]
        self.list_files.append(location)
        return self._images_in_list(location, roots)

    def _images_in_folder(self, folder: str) -> list[str]:
        output = (self._probe.context.output or "").removeprefix(f"{folder}/")

        def skip(name: str) -> bool:
            return name == output or is_litter(paths.basename(name))

        names = input_store(folder).walk(folder, skip)
        return [f"{folder}/{name}" for name in sorted(filter(looks_like_image, names))]

    def _images_in_list(self, list_file: str, roots: Sequence[str]) -> list[str]:
        """Returns the images of a list. A path with `./` most likely starts beside the list."""
        if not input_store(list_file).read(list_file, 4096).strip():
            return []
        list_folder = paths.parent(list_file)
        images = []
        for _, line in self._probe.open_text(list_file).lines():
            written = path_text(line)
            if written.startswith("./"):
                images.append(self._resolve(written, [list_folder, *roots]))
            else:
                images.append(self._resolve(written, [*roots, list_folder]))
        return images

    def _resolve(self, written: str, roots: Sequence[str]) -> str:
        """Returns the first meaning of a listed path that exists, or else the likeliest."""
        for path in candidate_paths(written, roots):
            if paths.basename(path) in self._file_names_in(paths.parent(path)):
                return path
        return next(candidate_paths(written, roots), written)

    def label_file_of(self, image: str) -> str | None:
        """Returns the path of an image's label file, or None if it has none."""
        image_folder = paths.parent(image)
        if image_folder not in self._label_folders:
            self._label_folders[image_folder] = self._find_label_folders(image_folder)
        name = f"{stem_of(image)}.txt"
        for folder in self._label_folders[image_folder]:
            if name in self._file_names_in(folder):
                return f"{folder}/{name}"
        return None

    def _find_label_folders(self, image_folder: str) -> list[str]:
        """Returns where the label files of a folder's images may be, likeliest first.

        That is the same path with `labels` in place of its last `images`, or the folder itself.
        """
        folders = []
        if match := _IMAGES_FOLDER.fullmatch(image_folder):
            for name in ("labels", "Labels"):
                folder = match["before"] + name + match["after"]
                if self._file_names_in(folder):
                    folders.append(folder)
        return [*folders, image_folder]

    def all_label_files(self) -> Iterator[str]:
        """Yields the label files, used or not, in the folders that `label_file_of` has searched."""
        searched = {folder for folders in self._label_folders.values() for folder in folders}
        for folder in sorted(searched):
            for name in sorted(self._file_names_in(folder)):
                if _is_named_like_labels(name) and f"{folder}/{name}" not in self.list_files:
                    yield f"{folder}/{name}"


def _list_file_names(folder: str) -> frozenset[str]:
    _, names = input_store(folder).children(folder)
    return frozenset(names)


def _is_named_like_labels(name: str) -> bool:
    if not name.endswith(".txt") or is_litter(name):
        return False
    return not _NOT_A_LABEL_FILE.fullmatch(name.removesuffix(".txt"))
