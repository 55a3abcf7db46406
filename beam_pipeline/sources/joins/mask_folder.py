"""What --masks names: a folder, and perhaps a pattern such as `*_labelIds.png`."""

import re
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.core.names import is_litter, looks_like_image
from beam_pipeline.core.options import PathLike
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store


class MaskFolder(NamedTuple):
    path: str
    pattern: re.Pattern[str] | None = None  # of a mask's own name. Its group is the image's

    @classmethod
    def of(cls, given: PathLike) -> "MaskFolder":
        before, star, after = paths.basename(path := paths.absolute(given)).partition("*")
        if not star or input_store(path).is_folder(path):
            return cls(path)
        return cls(paths.parent(path), re.compile(f"{re.escape(before)}(.+){re.escape(after)}"))

    def holds(self, path: str) -> bool:
        """Whether a walk may skip this path, as the masks' own."""
        if self.pattern is None:
            return path == self.path
        return path.startswith(f"{self.path}/") and bool(
            self.pattern.fullmatch(paths.basename(path))
        )

    def masks(self) -> list[str]:
        store, shown = input_store(self.path), printable(paths.shown(self.path))
        if not store.is_folder(self.path):
            raise UsageError(f"--masks {shown} is not a folder.")
        below = store.walk(self.path, lambda name: is_litter(paths.basename(name)))
        names = sorted(filter(looks_like_image, below))
        if self.pattern:
            names = [name for name in names if self.holds(f"{self.path}/{name}")]
        if not names:
            raise UsageError(f"--masks: {shown} holds no {'such ' * bool(self.pattern)}pictures.")
        return names

    def plain(self, name: str) -> str:
        """A mask's name with only what the star stands for."""
        folder, slash, own = name.rpartition("/")
        match = self.pattern and self.pattern.fullmatch(own)
        return f"{folder}{slash}{match[1]}.png" if match else name
