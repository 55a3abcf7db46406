"""Manipulates local paths and gs:// or s3:// URLs as plain text. No character is a wildcard.

Paths have forward slashes on every system. `absolute` brings a user's path into that form.
"""

import os
import posixpath
import re
from collections.abc import Iterator

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.core.system import local_paths

_SCHEME_CHARS = len("gs://")  # and of "s3://"


def scheme(path: str) -> str:
    """Returns `gs` or `s3` for a URL, or "" for a local path."""
    return path[:2] if path.startswith(("gs://", "s3://")) else ""


def absolute(path: str | os.PathLike[str]) -> str:
    """Returns a user's path as an absolute path or a URL. Raises UsageError for other schemes."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"A path must be a string or a Path, not {quoted(repr(path))}.")
    text = os.fspath(path).removeprefix("file://")
    if scheme(text):
        return text.rstrip("/")
    if re.match(r"[a-zA-Z][\w+]+://", text):
        raise UsageError(f"{quoted(text)}: only local paths, gs:// and s3:// can be used.")
    return local_paths.absolute(text)


def current_folder() -> str:
    """Returns the absolute path of the current folder."""
    return local_paths.absolute(os.curdir)


def join(folder: str, name: str) -> str:
    """Returns `name` below `folder`, unless `name` is itself a URL or an absolute path."""
    if not folder or local_paths.is_absolute(name) or "://" in name:
        return name.removeprefix("file://")
    if not name:
        return folder
    if scheme(folder) and ("./" in name or "//" in name):  # stores take dots literally
        prefix, bucket_and_key = folder[:_SCHEME_CHARS], folder[_SCHEME_CHARS:]
        return prefix + posixpath.normpath(f"{bucket_and_key}/{name}")
    return f"{folder}{name}" if folder == "/" else f"{folder}/{name}"


def parent(path: str) -> str:
    """Returns the folder that holds a path. A root, or a bucket, is its own parent."""
    is_bucket = scheme(path) and "/" not in path[_SCHEME_CHARS:]
    return path if is_bucket or local_paths.is_root(path) else posixpath.dirname(path)


def with_parents(path: str) -> Iterator[str]:
    """Yields a path, and then each folder above it, up to its root."""
    yield path
    while path != parent(path):
        path = parent(path)
        yield path


def basename(path: str) -> str:
    """Returns the last part of a path or URL."""
    return posixpath.basename(path)


def is_below(path: str, folder: str) -> bool:
    """Returns whether a path is a folder itself, or lies anywhere in it."""
    return f"{path}/".startswith(f"{folder}/")


def overlap(first: str, second: str) -> bool:
    """Returns whether two paths are the same, or one lies within the other."""
    return is_below(first, second) or is_below(second, first)


def shown(path: str) -> str:
    """Returns a path as the user would type it from the current folder, for messages."""
    try:
        return path.removeprefix(current_folder() + "/")
    except OSError:  # the current folder has been removed
        return path
