"""Walks a local folder and the folders that it links to, each of them once."""

import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.storage.paths import shown

MAX_DEPTH = 200


class _Folder(NamedTuple):
    prefix: str  # its path below the top, with a last "/"
    real: str


def walk_once(
    top: str, skip: Callable[[str], bool], children: Callable[[str], tuple[list[str], list[str]]]
) -> Iterator[str]:
    """Of several ways to a folder, the one through the fewest links is taken.

    So a link from one class to another takes no image out of its own class.
    """
    start = os.path.realpath(top)
    seen, repeats = {start}, []
    waiting, links = [_Folder("", start)], list[_Folder]()

    def enter(folder: _Folder) -> None:
        if folder.real in seen or start.startswith(folder.real.rstrip("/") + "/"):
            repeats.append(folder.prefix[:-1])
        elif folder.prefix.count("/") > MAX_DEPTH:
            raise UsageError(
                f"{quoted(shown(f'{top}/{folder.prefix}'))} is nested over {MAX_DEPTH} folders "
                "deep. Flatten it, or move it away."
            )
        else:
            seen.add(folder.real)
            waiting.append(folder)

    while waiting:
        prefix, real = waiting.pop()
        folders, files = children(f"{top}/{prefix}")
        yield from (prefix + name for name in files if not skip(prefix + name))
        for name in (name for name in reversed(folders) if not skip(prefix + name)):
            if os.path.islink(path := f"{top}/{prefix}{name}"):
                links.append(_Folder(f"{prefix}{name}/", os.path.realpath(path)))
            else:
                enter(_Folder(f"{prefix}{name}/", os.path.join(real, name)))
        if not waiting:
            for link in sorted(links, key=lambda link: (link.prefix.count("/"), link.prefix)):
                enter(link)
            links.clear()
    if repeats:
        log.warning(
            f"Skipped {counted(len(repeats), 'link')} to a folder that is read under another "
            f"name, or lies above {quoted(shown(top))}: {listed(sorted(repeats), 3)}."
        )
