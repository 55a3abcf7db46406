"""The members of one archive by name, in about 130 bytes each."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator

from beam_pipeline.storage.archives.member import Member
from beam_pipeline.storage.archives.ranges import Container

_WIDTH = 7  # a Member's numbers, with that of its container
_AFTER_SLASH = chr(ord("/") + 1)


class Index:
    """Of members with one name the last counts, as it would after unpacking."""

    def __init__(self, members: Iterable[tuple[str, Member]]) -> None:
        names: list[str] = []
        containers: dict[Container, int] = {}
        self._numbers, self._faults = array("q"), dict[int, str]()
        for name, member in members:
            if member.fault:
                self._faults[len(names)] = member.fault
            names.append(name)
            self._numbers.append(containers.setdefault(member.container, len(containers)))
            self._numbers.extend(member[1:_WIDTH])  # type: ignore[arg-type]
        self._containers = list(containers)
        self.names: list[str] = []  # sorted
        self.repeated: list[str] = []
        self._places = array("q")
        for place in sorted(range(len(names)), key=names.__getitem__):
            if self.names and self.names[-1] == names[place]:
                self.repeated.append(self.names.pop())
                self._places.pop()
            self.names.append(names[place])
            self._places.append(place)

    @property
    def is_sequential(self) -> bool:
        """Whether some members can be reached only by reading what comes before them."""
        return any(container.is_sequential for container in self._containers)

    def get(self, name: str) -> Member | None:
        at = bisect_left(self.names, name)
        if at == len(self.names) or self.names[at] != name:
            return None
        place = self._places[at]
        container, *numbers = self._numbers[place * _WIDTH : (place + 1) * _WIDTH]
        return Member._make((self._containers[container], *numbers, self._faults.get(place, "")))

    def in_order(self) -> list[str]:
        """The names as they lie in the archive."""
        return [
            self.names[at] for at in sorted(range(len(self.names)), key=self._places.__getitem__)
        ]

    def span(self, folder: str) -> range:
        """The positions in `names` of all that is below a folder."""
        if not folder:
            return range(len(self.names))
        return range(*(bisect_left(self.names, folder + end) for end in ("/", _AFTER_SLASH)))

    def children(self, folder: str) -> Iterator[tuple[str, bool]]:
        """Each name, and whether it is a folder's."""
        span, prefix = self.span(folder), folder and f"{folder}/"
        at = span.start
        while at < span.stop:
            name, slash, _ = self.names[at][len(prefix) :].partition("/")
            yield name, bool(slash)
            at = bisect_left(self.names, prefix + name + _AFTER_SLASH, at) if slash else at + 1
