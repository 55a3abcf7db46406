"""Interprets --masks, which names a folder and may end in a pattern such as `*_labelIds.png`."""

import re
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.core.names import is_litter, looks_like_image
from beam_pipeline.core.options import PathLike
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

    def holds(self, path: str) -> bool:
        """Returns whether a path is this folder or, if there is a pattern, a mask that it selects.

        A walk that looks for images skips such a path.
        """
        if self.pattern is None:
            return path == self.path
        if not path.startswith(f"{self.path}/"):
            return False
        return self.pattern.fullmatch(paths.basename(path)) is not None

    def list_masks(self) -> list[str]:
        """Returns the masks' sorted names, relative to the folder. Raises UsageError if none."""
        store = input_store(self.path)
        shown = printable(paths.shown(self.path))
        if not store.is_folder(self.path):
            raise UsageError(f"--masks {shown} is not a folder.")
        files = store.walk(self.path, lambda name: is_litter(paths.basename(name)))
        names = sorted(filter(looks_like_image, files))
        if self.pattern:
            names = [name for name in names if self.holds(f"{self.path}/{name}")]
        if not names:
            what = "such pictures" if self.pattern else "pictures"
            raise UsageError(f"--masks: {shown} holds no {what}.")
        return names

    def pairing_name(self, name: str) -> str:
        """Returns the name by which a mask is paired: only what the pattern's star stands for."""
        if self.pattern is None:
            return name
        folder, slash, base_name = name.rpartition("/")
        match = self.pattern.fullmatch(base_name)
        return f"{folder}{slash}{match[1]}.png" if match else name
