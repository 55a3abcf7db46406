"""Interprets the folder of --masks or --pair, which may end in a pattern such as `*_ids.png`."""

import re
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.core.names import is_litter, looks_like_image
from beam_pipeline.core.options import PathLike
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store


class CompanionFolder(NamedTuple):
    """A folder with a mask or a paired image for each image. A pattern may select among them."""

    path: str
    # This matches a file's base name. Its group is the part that the file shares with its image.
    pattern: re.Pattern[str] | None = None

    @classmethod
    def of(cls, option: PathLike) -> "CompanionFolder":
        """Parses an option's value. A star in the name of an existing folder is no pattern."""
        path = paths.absolute(option)
        before, star, after = paths.basename(path).partition("*")
        if not star or input_store(path).is_folder(path):
            return cls(path)
        return cls(paths.parent(path), re.compile(f"{re.escape(before)}(.+){re.escape(after)}"))

    def selects_folder(self, path: str) -> bool:
        """Returns whether a path is this folder, and no pattern selects among its files."""
        return self.pattern is None and path == self.path

    def selects_file(self, path: str) -> bool:
        """Returns whether a path is a file that the pattern selects."""
        if self.pattern is None or not path.startswith(f"{self.path}/"):
            return False
        return self.pattern.fullmatch(paths.basename(path)) is not None

    def list_files(self, option: str, takes_any_file: bool = False) -> list[str]:
        """Returns the files' sorted names, relative to the folder. Raises UsageError if none.

        Args:
            option: The option that names the folder, for messages.
            takes_any_file: Whether files count that are not named like images.
        """
        store = input_store(self.path)
        shown = printable(paths.shown(self.path))
        if not store.is_folder(self.path):
            raise UsageError(f"{option} {shown} is not a folder.")
        files = store.walk(self.path, lambda name: is_litter(paths.basename(name)))
        names = sorted(files if takes_any_file else filter(looks_like_image, files))
        if self.pattern:
            names = [name for name in names if self.selects_file(f"{self.path}/{name}")]
        if not names:
            what = "such images" if self.pattern else "images"
            raise UsageError(f"{option}: {shown} holds no {what}.")
        return names

    def pairing_name(self, name: str) -> str:
        """Returns the name by which a file is paired: only what the pattern's star stands for."""
        if self.pattern is None:
            return name
        folder, slash, base_name = name.rpartition("/")
        match = self.pattern.fullmatch(base_name)
        return f"{folder}{slash}{match[1]}.png" if match else name
