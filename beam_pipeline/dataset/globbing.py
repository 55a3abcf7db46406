"""Lists the files in a folder or under a glob, on a disk or in an object store.

Files that operating systems and editors leave behind are left out.
"""

import fnmatch
import glob

from beam_pipeline.core import names
from beam_pipeline.storage import paths, store_for


def files_below(folder: str) -> list[str]:
    """Returns the sorted paths of all files in a folder and its subfolders."""
    return [paths.join(folder, name) for name in sorted(store_for(folder).walk(folder, _is_litter))]


def files_matching(pattern: str) -> list[str]:
    """Returns the sorted paths of the files that match an absolute glob."""
    store = store_for(pattern)
    root = paths.parent(pattern)
    while glob.has_magic(root) and not store.is_folder(root) and root != paths.parent(root):
        root = paths.parent(root)
    tail = pattern[len(root) :].lstrip("/")
    if not store.remote and "**" in tail.split("/"):  # `glob` would follow a circle of links
        below = store.walk(root, _is_litter)
        matches = [name for name in below if _matches(name.split("/"), tail.split("/"))]
    elif not store.remote:
        matches = glob.glob(tail, root_dir=root)
        matches = [name for name in matches if store.info(paths.join(root, name))]
    elif "/" in tail or "**" in tail:
        below, flat_pattern = store.walk(root, lambda _: False), tail.replace("**/", "*")
        matches = [name for name in below if fnmatch.fnmatchcase(name, flat_pattern)]
    else:
        _, files = store.children(root)
        matches = [name for name in files if fnmatch.fnmatchcase(name, tail)]
    kept = (name for name in matches if not any(map(names.is_litter, name.split("/"))))
    return [paths.join(root, name) for name in sorted(kept)]


def _is_litter(path: str) -> bool:
    return names.is_litter(paths.basename(path))


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """Returns whether a path's parts match a glob's, where ** stands for any number of them."""
    if not parts or not pattern:
        return not parts and pattern in ([], ["**"])
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatch.fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
