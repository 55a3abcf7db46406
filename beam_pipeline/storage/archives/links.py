"""Follows the links within an archive, as a file system would once it is unpacked."""

from collections.abc import Mapping

_MAX_HOPS = 40  # links may form a loop


def resolve_links(name: str, links: Mapping[str, str]) -> str | None:
    """Returns a path without links, or None if it leaves the archive or never ends.

    Args:
        name: A path from the archive's top.
        links: Each link's target, relative to the link's own folder.
    """
    resolved: list[str] = []
    pending = name.split("/")[::-1]
    hops = 0
    while pending:
        step = pending.pop()
        if step == "..":
            if not resolved:
                return None
            resolved.pop()
        elif (target := links.get("/".join([*resolved, step]))) is not None:
            hops += 1
            if hops > _MAX_HOPS or target.startswith("/"):
                return None
            pending += target.split("/")[::-1]
        elif step not in ("", "."):
            resolved.append(step)
    return "/".join(resolved)


def is_within(name: str, folder: str) -> bool:
    """Returns whether a path is a folder, or lies below it. The top folder is ""."""
    return not folder or f"{name}/".startswith(f"{folder}/")
