"""Finds files by the end of their paths, for names that were written on another machine."""

from collections.abc import Callable, Sequence
from typing import NamedTuple


class Ending(NamedTuple):
    """The paths that share the longest ending with a name."""

    steps: int  # the length of that ending
    paths: Sequence[str]


class PathEndings:
    """An index of paths, which finds those that share the longest ending with a name.

    Endings are whole steps of a path. A group of paths that end alike is divided by its next step
    only when a name leads there, and only once. So all lookups together take linear time, even if
    a million files are all called `img.png`.

    Args:
        paths: The paths, with forward slashes.
        key: Returns the form in which a step is compared, given the step and how many follow it.
    """

    def __init__(
        self, paths: Sequence[str], key: Callable[[str, int], str] = lambda step, _: step
    ) -> None:
        self._root = _Group(paths)
        self._key = key

    def longest_ending(self, steps: Sequence[str]) -> Ending | None:
        """Returns the longest ending that any path has in common with a name's `steps`, if any."""
        group, length = self._root, 0
        for step in reversed(steps):
            narrower = self._divided(group, length).get(self._key(step, length))
            if narrower is None:
                break
            length += 1
            if isinstance(narrower, str):
                return Ending(self._common_length(narrower, steps, length), [narrower])
            group = narrower
        return Ending(length, group.paths) if length else None

    def _divided(self, group: "_Group", length: int) -> "dict[str, str | _Group]":
        """Returns a group's paths by the step before their common ending, which has `length`."""
        if group.by_step is None:
            by_step: dict[str, list[str]] = {}
            for path in group.paths:
                steps = path.rsplit("/", length + 1)
                if len(steps) > length:
                    by_step.setdefault(self._key(steps[-length - 1], length), []).append(path)
            group.by_step = {
                step: paths[0] if len(paths) == 1 else _Group(paths)
                for step, paths in by_step.items()
            }
        return group.by_step

    def _common_length(self, path: str, steps: Sequence[str], length: int) -> int:
        """Returns how many last steps a path and a name share, given that `length` are known."""
        own = path.split("/")
        while length < min(len(own), len(steps)):
            if self._key(own[-length - 1], length) != self._key(steps[-length - 1], length):
                break
            length += 1
        return length


class _Group:
    """Several paths that end alike."""

    __slots__ = ("by_step", "paths")

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = paths
        self.by_step: dict[str, str | _Group] | None = None
