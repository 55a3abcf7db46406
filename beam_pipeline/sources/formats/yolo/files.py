"""Finds an image's label file and its mask, which YOLO derives from the image's own path."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from beam_pipeline.core.names import is_litter, looks_like_image
from beam_pipeline.core.system import local_paths
from beam_pipeline.sources.detect.file_tree import stem_of
from beam_pipeline.sources.detect.listed_paths import image_key
from beam_pipeline.sources.formats.yolo.written_paths import normalize
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

# Both split a folder's path at its last step of images: in any spelling, and in Ultralytics' own.
_IMAGES_STEPS = (
    re.compile(r"(?P<before>.*/)(?:jpeg)?images(?P<after>/.*|$)", re.IGNORECASE),
    re.compile(r"(?P<before>.*/)images(?P<after>/.*|$)"),
)
# YOLO's tools leave text files of these names among the label files.
_NOT_A_LABEL_FILE = re.compile(r"classes|labels|train|val|valid|test|readme.*", re.IGNORECASE)
_LABEL_FOLDERS = ("labels", "Labels")


class DatasetImage(NamedTuple):
    """An image of the dataset. Its paths are absolute."""

    path: str
    split: str  # "" in a dataset without splits
    place: str  # where it belongs, which is the path that its label file and mask derive from
    problem: str | None = None


class FileFinder:
    """Finds label files and masks by absolute paths, and lists each folder only once.

    Args:
        masks_dir: What takes the place of `images` in the path of a mask.
    """

    def __init__(self, masks_dir: str) -> None:
        self._masks_dir = masks_dir
        self._file_names_in = cache(_list_file_names)
        self._names_by_key = cache(self._index_names)
        self._image_keys_in = cache(self._list_image_keys)
        self._holds_label_files = cache(self._look_for_label_files)
        self._masks_beside = cache(self._list_masks)
        self._label_folders = cache(self._find_label_folders)

    def exists(self, path: str) -> bool:
        """Returns whether there is such a file."""
        return paths.basename(path) in self._file_names_in(paths.parent(path))

    def exists_with_any_extension(self, image: str) -> bool:
        """Returns whether a path leads to an image, given that a listed extension may be wrong."""
        return image_key(paths.basename(image)) in self._image_keys_in(paths.parent(image))

    def label_file_of(self, image: str) -> str | None:
        """Returns the path of an image's label file, or None if it has none."""
        wanted = local_paths.comparable(f"{stem_of(image)}.txt")
        for folder in self._label_folders(paths.parent(image)):
            if name := self._names_by_key(folder).get(wanted):
                return f"{folder}/{name}"
        return None

    def mask_of(self, image: str) -> str | None:
        """Returns the path of an image's mask, or None if it has none. A PNG is preferred."""
        return self._masks_beside(paths.parent(image)).get(local_paths.comparable(stem_of(image)))

    def is_annotated(self, image: str) -> bool:
        """Returns whether an image at this path would have a label file or a mask."""
        return bool(self.label_file_of(image) or self.mask_of(image))

    def has_label_folder(self, image: str) -> bool:
        """Returns whether there are label files where that of an image at this path would be."""
        folders = self._label_folders(paths.parent(image))
        return any(map(self._holds_label_files, folders))

    def label_files_near(self, image_folders: set[str]) -> Iterator[str]:
        """Yields all label files, used or not, that images in these folders could have."""
        searched = {folder for each in image_folders for folder in self._label_folders(each)}
        for folder in sorted(searched):
            for name in sorted(filter(is_named_like_labels, self._file_names_in(folder))):
                yield f"{folder}/{name}"

    def annotated_images(self, image_folder: str) -> list[str]:
        """Returns a path below a folder for each image that a label file or a mask implies.

        Neither the folder nor the images need exist. Their extension is unknown, and given as .jpg.
        """
        stems: set[str] = set()
        for folder in (*_parallel_folders(image_folder, *_LABEL_FOLDERS), image_folder):
            names = filter(is_named_like_labels, _walk(folder))
            stems.update(name.rpartition(".")[0] for name in names)
        for folder in _parallel_folders(image_folder, self._masks_dir):
            stems.update(
                name.rpartition(".")[0] for name in filter(looks_like_image, _walk(folder))
            )
        return [f"{image_folder}/{stem}.jpg" for stem in sorted(stems)]

    def _find_label_folders(self, image_folder: str) -> list[str]:
        """Returns where the label files of a folder's images may be, likeliest first.

        That is the same path with `labels` in place of its last `images`, or the folder itself.
        """
        folders = _parallel_folders(image_folder, *_LABEL_FOLDERS)
        likeliest, others = folders[: len(_LABEL_FOLDERS)], folders[len(_LABEL_FOLDERS) :]
        return list(filter(self._file_names_in, [*likeliest, image_folder, *others]))

    def _index_names(self, folder: str) -> dict[str, str]:
        """Returns a folder's file names by a key that ignores case, if the system does."""
        return {local_paths.comparable(name): name for name in sorted(self._file_names_in(folder))}

    def _list_image_keys(self, folder: str) -> set[str]:
        return set(map(image_key, filter(looks_like_image, self._file_names_in(folder))))

    def _look_for_label_files(self, folder: str) -> bool:
        return any(map(is_named_like_labels, self._file_names_in(folder)))

    def _list_masks(self, image_folder: str) -> dict[str, str]:
        """Returns the masks for the images of a folder, by stem."""
        masks: dict[str, str] = {}
        for folder in _parallel_folders(image_folder, self._masks_dir):
            names = sorted(filter(looks_like_image, self._file_names_in(folder)))
            for name in sorted(names, key=lambda name: not name.lower().endswith(".png")):
                masks.setdefault(local_paths.comparable(stem_of(name)), f"{folder}/{name}")
        return masks


def is_named_like_labels(path: str) -> bool:
    """Returns whether a file may be the label file of an image, judging by its name."""
    name = paths.basename(path)
    if not name.endswith(".txt") or is_litter(name):
        return False
    return not _NOT_A_LABEL_FILE.fullmatch(name.removesuffix(".txt"))


def _parallel_folders(image_folder: str, *names: str) -> list[str]:
    """Returns the folder's path with each of the names, unless empty, in place of `images`."""
    folders = [
        normalize(match["before"] + name + match["after"])
        for pattern in _IMAGES_STEPS
        if (match := pattern.fullmatch(image_folder))
        for name in filter(None, names)
    ]
    return list(dict.fromkeys(folders))


def _list_file_names(folder: str) -> frozenset[str]:
    _, names = input_store(folder).children(folder)
    return frozenset(names)


def _walk(folder: str) -> list[str]:
    store = input_store(folder)
    if not store.is_folder(folder):
        return []
    return list(store.walk(folder, lambda name: is_litter(paths.basename(name))))
