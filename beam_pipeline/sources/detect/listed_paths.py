"""Takes apart the paths that label files list, whichever machine or tool has written them."""

import posixpath
import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from beam_pipeline.core.names import looks_like_image

# The first step of a path that does not start in the folder of images. No file has this name.
ELSEWHERE = "\0"
_STARTS_ELSEWHERE = re.compile(r"[/~]|\.\.(/|$)|\w+:")
_SERVED_FILE = "/data/local-files/?d="  # Label Studio's address of a file on its own disk
_UPLOAD_FOLDER = re.compile(r"(^|/)upload(/\d+)?$")
_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}-(?=.)")


class ListedPath(NamedTuple):
    """A listed name, as the steps by which its file is looked for."""

    folders: tuple[str, ...]
    file: str
    is_upload: bool  # whether an annotation tool made up the folders, which then mean nothing

    @property
    def steps(self) -> tuple[str, ...]:
        return (*self.folders, self.file)

    def as_before_upload(self) -> "ListedPath | None":
        """Returns the path without the prefix that Label Studio gives a file, if it has one."""
        prefix = _UPLOAD_PREFIX.match(self.file) if self.is_upload else None
        return self._replace(file=self.file[prefix.end() :]) if prefix else None


def parse_listed(name: str) -> ListedPath:
    """Returns the steps of a relative or absolute path of any system, or of a URL."""
    path = name.replace("\\", "/")
    if _SERVED_FILE in path:
        path = "/" + unquote(path.partition(_SERVED_FILE)[2]).replace("\\", "/")
    elif path.startswith(("http://", "https://")):
        path = unquote(re.split("[?#]", path)[0])
    folder, slash, file = path.rpartition("/")
    folders, is_upload = _parse_folder(folder or slash)
    return ListedPath(folders, file, is_upload)


@lru_cache(maxsize=4096)
def _parse_folder(folder: str) -> tuple[tuple[str, ...], bool]:
    steps = [step for step in posixpath.normpath(folder).split("/") if step not in ("", ".", "..")]
    if _STARTS_ELSEWHERE.match(folder):
        steps.insert(0, ELSEWHERE)
    return tuple(steps), _UPLOAD_FOLDER.search(folder) is not None


def plain_text(text: str) -> str:
    """Returns the one form of all the Unicode spellings of a name."""
    return text if text.isascii() else unicodedata.normalize("NFC", text.replace("\xa0", " "))


def image_key(file: str) -> str:
    """Returns what is compared of a file's name, whose listed extension may be wrong or absent."""
    return plain_text(file.rpartition(".")[0] if looks_like_image(file) else file)
