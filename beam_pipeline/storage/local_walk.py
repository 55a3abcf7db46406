"""Walks a local folder and the folders that it links to, each of them once."""

import posixpath
from collections.abc import Callable, Iterator
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.core.system import local_paths
from beam_pipeline.core.system.files import is_link
from beam_pipeline.storage.paths import shown

MAX_DEPTH = 200


class _Folder(NamedTuple):
    """A folder that the walk has found."""

    prefix: str  # its path below the top, with a final "/"
    real_path: str  # with all links resolved


def walk_once(
    top: str, skip: Callable[[str], bool], children: Callable[[str], tuple[list[str], list[str]]]
) -> Iterator[str]:
    """Yields the relative path of each file below `top`, and follows links to folders.

    Of several ways to a folder, the one through the fewest links is taken. So a link from one
    class's folder to another's takes no image out of its own class.

    Args:
        top: The folder to walk.
        skip: Says whether to leave out a file or folder, given its relative path.
        children: Lists the names of a folder's subfolders and files.
    """
    real_top = local_paths.real(top)
    seen = {real_top}
    stack = [_Folder("", real_top)]
    postponed_links: list[_Folder] = []
    skipped_links = []

    def push(folder: _Folder) -> None:
        is_above_top = real_top.startswith(folder.real_path.rstrip("/") + "/")
        if folder.real_path in seen or is_above_top:
            skipped_links.append(folder.prefix.removesuffix("/"))
        elif folder.prefix.count("/") > MAX_DEPTH:
            raise UsageError(
                f"{quoted(shown(f'{top}/{folder.prefix}'))} is nested over {MAX_DEPTH} folders "
                "deep. Flatten it, or move it away."
            )
        else:
            seen.add(folder.real_path)
            stack.append(folder)

    while stack:
        prefix, real_path = stack.pop()
        folders, files = children(f"{top}/{prefix}")
        yield from (prefix + name for name in files if not skip(prefix + name))
        for name in reversed(folders):  # so that they come off the stack in order
            if skip(prefix + name):
                continue
            path = f"{top}/{prefix}{name}"
            if is_link(path):
                postponed_links.append(_Folder(f"{prefix}{name}/", local_paths.real(path)))
            else:
                push(_Folder(f"{prefix}{name}/", posixpath.join(real_path, name)))
        if not stack:  # all that needs no further link is done, so follow them, shallowest first
            postponed_links.sort(key=lambda link: (link.prefix.count("/"), link.prefix))
            for link in postponed_links:
                push(link)
            postponed_links.clear()
    if skipped_links:
        log.warning(
            f"Skipped {counted(len(skipped_links), 'link')} to a folder that is read under another "
            f"name, or lies above {quoted(shown(top))}: {listed(sorted(skipped_links), 3)}."
        )
