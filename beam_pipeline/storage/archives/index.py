"""Looks up the members of one archive by name, using about 130 bytes of memory for each."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator

from beam_pipeline.core.messages import counted, listed, log
from beam_pipeline.storage.archives.links import is_within, resolve_links
from beam_pipeline.storage.archives.member import Member
from beam_pipeline.storage.archives.ranges import Container

# A Member is packed as its container's number and its six integer fields, from `start` to `crc`.
NUMBERS_PER_MEMBER = 7
# In sorted names, those below the folder `a` run from "a/" up to "a" plus this character.
_AFTER_SLASH = chr(ord("/") + 1)


class ArchiveIndex:
    """The members of an archive, sorted by name, so that a folder is a range of them.

    An archive may have millions of members, so they are packed into one array of integers. Of
    several members with one name, the last counts, as it would after unpacking.

    Attributes:
        names: The members' names, sorted.
        repeated: The names of the members that a later one replaced.
    """

    def __init__(self, members: Iterable[tuple[str, Member]]) -> None:
        # A member's *ordinal* is its position in the archive. These are in that order.
        listed_names: list[str] = []
        self._numbers = array("q")
        self._faults: dict[int, str] = {}
        container_numbers: dict[Container, int] = {}
        for name, member in members:
            if member.fault:
                self._faults[len(listed_names)] = member.fault
            listed_names.append(name)
            container = container_numbers.setdefault(member.container, len(container_numbers))
            self._numbers.append(container)
            self._numbers.extend(member[1:NUMBERS_PER_MEMBER])  # type: ignore[arg-type]
        self._containers = list(container_numbers)

        self._folder_links: dict[str, str] = {}
        self._link_names: list[str] = []  # their names, sorted
        self.names: list[str] = []
        self.repeated: list[str] = []
        self._ordinals = array("q")  # for each of `names`
        # The sort is stable, so the last member of a name comes last here too.
        for ordinal in sorted(range(len(listed_names)), key=listed_names.__getitem__):
            name = listed_names[ordinal]
            if self.names and self.names[-1] == name:
                self.repeated.append(self.names.pop())
                self._ordinals.pop()
            self.names.append(name)
            self._ordinals.append(ordinal)

    def add_folder_links(self, links: dict[str, str]) -> None:
        """Makes paths lead through these links. A target is relative to its link's own folder."""
        self._folder_links, self._link_names = links, sorted(links)

    @property
    def is_sequential(self) -> bool:
        """Returns whether some members can be reached only by reading what comes before them."""
        return any(container.is_sequential for container in self._containers)

    def ordinal_of(self, name: str) -> int | None:
        """Returns the position in the archive of the member with this name, or None."""
        if self._folder_links:
            name = self._resolved(name)
        position = bisect_left(self.names, name)
        if position == len(self.names) or self.names[position] != name:
            return None
        return self._ordinals[position]

    def is_faulty(self, ordinal: int) -> bool:
        return ordinal in self._faults

    def packed(self) -> tuple[list[Container], "array[int]"]:
        """Returns the containers, and the numbers of all members in the order of their ordinals."""
        return self._containers, self._numbers

    def get(self, name: str) -> Member | None:
        """Returns the member of this name, or None."""
        ordinal = self.ordinal_of(name)
        if ordinal is None:
            return None
        start = ordinal * NUMBERS_PER_MEMBER
        container, *numbers = self._numbers[start : start + NUMBERS_PER_MEMBER]
        return Member._make((self._containers[container], *numbers, self._faults.get(ordinal, "")))

    def in_order(self) -> list[str]:
        """Returns the names in the order in which their members lie in the archive."""
        positions = sorted(range(len(self.names)), key=self._ordinals.__getitem__)
        return [self.names[position] for position in positions]

    def is_folder(self, name: str) -> bool:
        """Returns whether a path leads to a folder. The top folder is ""."""
        name = self._resolved(name)
        return not name or bool(_span(self.names, name) or _span(self._link_names, name))

    def children(self, folder: str) -> Iterator[tuple[str, bool]]:
        """Yields the name of each entry directly in a folder, and whether it is a folder too."""
        folder = self._resolved(folder)
        yield from _children(self.names, folder)
        for name, _ in _children(self._link_names, folder):
            if not _span(self.names, f"{folder}/{name}".lstrip("/")):
                yield name, True

    def walk(self, top: str, skip: Callable[[str], bool]) -> Iterator[str]:
        """Yields the relative path of each file below `top`, unless `skip` says to leave it out.

        As on a disk, each folder is entered once, by the way through the fewest links.
        """
        real_top = self._resolved(top)
        seen: set[str] = set()
        pending = [("", real_top)]  # each folder's relative path, and its path without links
        postponed_links: list[tuple[str, str]] = []
        skipped_links = []
        while pending:
            prefix, folder = pending.pop()
            if folder in seen or (prefix and is_within(real_top, folder)):
                skipped_links.append(prefix.removesuffix("/"))
            else:
                seen.add(folder)
                for name, is_folder in self.children(folder):
                    if skip(prefix + name):
                        continue
                    if not is_folder:
                        yield prefix + name
                    elif (path := f"{folder}/{name}".lstrip("/")) in self._folder_links:
                        postponed_links.append((f"{prefix}{name}/", self._resolved(path)))
                    else:
                        pending.append((f"{prefix}{name}/", path))
            if not pending:  # the shallowest link comes off the stack first
                pending = sorted(postponed_links, key=lambda link: (link[0].count("/"), link))[::-1]
                postponed_links = []
        if skipped_links:
            log.warning(
                f"Skipped {counted(len(skipped_links), 'link')} to a folder that is read by "
                f"another path, or that holds the link: {listed(sorted(skipped_links), 3)}."
            )

    def _resolved(self, name: str) -> str:
        """Returns a path without links. One that leads nowhere is returned as it is."""
        resolved = resolve_links(name, self._folder_links) if self._folder_links else None
        return name if resolved is None else resolved


def _span(names: list[str], folder: str) -> range:
    """Returns the positions in sorted names of everything below a folder."""
    if not folder:
        return range(len(names))
    return range(bisect_left(names, folder + "/"), bisect_left(names, folder + _AFTER_SLASH))


def _children(names: list[str], folder: str) -> Iterator[tuple[str, bool]]:
    """Yields each next step below a folder in sorted names, and whether more steps follow it."""
    span = _span(names, folder)
    prefix = f"{folder}/" if folder else ""
    position = span.start
    while position < span.stop:
        name, slash, _ = names[position][len(prefix) :].partition("/")
        yield name, bool(slash)
        if slash:  # jump past everything below that subfolder
            position = bisect_left(names, prefix + name + _AFTER_SLASH, position)
        else:
            position += 1
