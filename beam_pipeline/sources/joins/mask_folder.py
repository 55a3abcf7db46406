"""Interprets --masks, which names a folder and may end in a pattern such as `*_labelIds.png`."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.core.names import is_litter, looks_like_image
from beam_pipeline.core.options import PathLike
from beam_pipeline.sources.detect.folder_words import without_mask_word
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store


class MaskFolder(NamedTuple):
    """A folder of masks, of which a pattern may select some."""

    path: str
    # This matches a mask's base name. Its group is the part that the mask shares with its image.
    pattern: re.Pattern[str] | None = None

    @classmethod
    def of(cls, option: PathLike) -> "MaskFolder":
        """Parses the value of --masks. A star in the name of an existing folder is no pattern."""
        path = paths.absolute(option)
        before, star, after = paths.basename(path).partition("*")
        if not star or input_store(path).is_folder(path):
            return cls(path)
        return cls(paths.parent(path), re.compile(f"{re.escape(before)}(.+){re.escape(after)}"))

    def is_all_masks(self, path: str) -> bool:
        """Returns whether a path is this folder, and no pattern selects among its files."""
        return self.pattern is None and path == self.path

    def holds(self, path: str) -> bool:
        """Returns whether a path is a mask that the pattern selects."""
        if self.pattern is None or not path.startswith(f"{self.path}/"):
            return False
        return self.pattern.fullmatch(paths.basename(path)) is not None

    def list_masks(self, option: str = "--masks", takes_any_file: bool = False) -> list[str]:
        """Returns the masks' sorted names, relative to the folder. Raises UsageError if none."""
        store = input_store(self.path)
        shown = printable(paths.shown(self.path))
        if not store.is_folder(self.path):
            raise UsageError(f"{option} {shown} is not a folder.")
        files = store.walk(self.path, lambda name: is_litter(paths.basename(name)))
        names = sorted(files if takes_any_file else filter(looks_like_image, files))
        if self.pattern:
            names = [name for name in names if self.holds(f"{self.path}/{name}")]
        if not names:
            what = "such images" if self.pattern else "images"
            raise UsageError(f"{option}: {shown} holds no {what}.")
        return names

    def pairing_name(self, name: str) -> str:
        """Returns the name by which a mask is paired: only what the pattern's star stands for."""
        if self.pattern is None:
            return name
        folder, slash, base_name = name.rpartition("/")
        match = self.pattern.fullmatch(base_name)
        return f"{folder}{slash}{match[1]}.png" if match else name

    def files_beside(self, masks: Sequence[str], files: Sequence[str]) -> list[str]:
        """Returns those of a source's files that accompany the pattern's masks, and are no images.

        Cityscapes has three masks and a JSON file for each image, of which a pattern selects one.

        Args:
            masks: The names of the masks that the pattern selects.
            files: The names of all other files, from the same folder.
        """
        stems = {_stem(self.pairing_name(name)) for name in masks}
        keys = set(map(without_mask_word, stems))
        mask_folders = {name.rpartition("/")[0] for name in masks}
        beside = [name for name in files if name.rpartition("/")[0] in mask_folders]
        elsewhere = sorted(
            _stem(name)
            for name in files
            if looks_like_image(name) and name.rpartition("/")[0] not in mask_folders
        )
        are_images_elsewhere = 2 * sum(_begins_a_stem(key, elsewhere) for key in keys) > len(keys)
        mask_extension = masks[0].rpartition(".")[2] if masks else ""

        def accompanies(name: str) -> bool:
            stem = _stem(name)
            if looks_like_image(name) and (stem in stems or not name.endswith(mask_extension)):
                return False
            key = without_mask_word(stem)
            return are_images_elsewhere or (key != stem and key in keys)

        return list(filter(accompanies, beside))


def _stem(name: str) -> str:
    own_name = name.rpartition("/")[2]
    return own_name.rpartition(".")[0] or own_name


def _begins_a_stem(key: str, stems: Sequence[str]) -> bool:
    """Returns whether one of the sorted stems is the key, or the key and further words."""
    for prefix in (key, f"{key}_", f"{key}-"):
        position = bisect_left(stems, prefix)
        stem = stems[position] if position < len(stems) else ""
        if stem == key or (prefix != key and stem.startswith(prefix)):
            return True
    return False
