"""Finds files by the end of their paths, for names that were written on another machine."""

from collections.abc import Iterable

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import listed


class PathEndings:
    """An index of paths, which finds the one that shares the longest ending with a listed name.

    Endings are whole steps of a path. A group of paths that end alike is divided by its next step
    only when a name leads there, and only once. So all lookups together take linear time, even if
    a million files are all called `img.png`.
    """

    def __init__(self, paths: Iterable[str]) -> None:
        self._root = _Group(list(paths), depth=0)

    def find(self, name: str) -> str | None:
        """Returns the path with the longest ending in common with `name`, if any has its last step.

        Raises:
            Rejected: If several paths fit equally well.
        """
        group = self._root
        for step in reversed(name.replace("\\", "/").split("/")):
            narrower = group.ending_in(step)
            if narrower is None:
                break
            if isinstance(narrower, str):
                return narrower
            group = narrower
        if group is self._root:
            return None
        raise Rejected(f"the file could be any of {listed(group.examples)}")


class _Group:
    """Several paths whose last `depth` steps are the same."""

    __slots__ = ("_by_step", "_depth", "_paths", "examples")

    def __init__(self, paths: list[str], depth: int) -> None:
        self._paths = paths
        self._depth = depth
        self._by_step: dict[str, str | _Group] | None = None
        self.examples = paths[:3]

    def ending_in(self, step: str) -> "str | _Group | None":
        """Returns the one path, or the group of paths, that has this step before the ending."""
        if self._by_step is None:
            self._by_step = self._divide()
        return self._by_step.get(step)

    def _divide(self) -> "dict[str, str | _Group]":
        by_step: dict[str, list[str]] = {}
        for path in self._paths:
            steps = path.rsplit("/", self._depth + 1)
            if len(steps) > self._depth:
                by_step.setdefault(steps[-self._depth - 1], []).append(path)
        self._paths = []
        return {
            step: paths[0] if len(paths) == 1 else _Group(paths, self._depth + 1)
            for step, paths in by_step.items()
        }
