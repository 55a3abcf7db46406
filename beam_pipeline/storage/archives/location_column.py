"""The locations of many images as one array, which is cheap to reorder, to pickle and to store."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core import limits
from beam_pipeline.storage.archives.fetching import Location
from beam_pipeline.storage.archives.index import NUMBERS_PER_MEMBER
from beam_pipeline.storage.archives.member import Member
from beam_pipeline.storage.archives.mounts import archive_of
from beam_pipeline.storage.archives.ranges import Container
from beam_pipeline.storage.archives.store import ArchiveStore
from beam_pipeline.storage.image_files import locate

# The columns of `LocationColumn.members`: a container's number, and then a Member's fields.
CONTAINER, START, END, SIZE, METHOD, PACKED_SIZE, CRC = range(NUMBERS_PER_MEMBER)
NO_CONTAINER = -1


@dataclass
class LocationColumn:
    """A list of `Location | None`, stored as one array of integers."""

    containers: list[Container]
    members: NDArray[np.int64]  # a row for each image
    substitutes: dict[int, str] = field(default_factory=dict)  # by position; see Location
    problems: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of_paths(cls, paths: Sequence[str | None], may_substitute: bool) -> "LocationColumn":
        """Returns what `locate` gives for each path, in a fraction of the time."""
        column = cls([], np.full((len(paths), NUMBERS_PER_MEMBER), NO_CONTAINER, np.int64))
        found: dict[ArchiveStore, tuple[list[int], list[int]]] = {}  # positions, and ordinals
        unusual = []
        for position, path in enumerate(paths):
            if not path or (archive := archive_of(path)) is None:
                continue
            if (ordinal := archive.ordinal_of_readable(path)) is None:
                unusual.append(position)
                continue
            if archive not in found:
                found[archive] = [], []
            found[archive][0].append(position)
            found[archive][1].append(ordinal)
        for archive, (positions, ordinals) in found.items():
            containers, numbers = archive.index.packed()
            members = np.frombuffer(numbers, np.int64).reshape(-1, NUMBERS_PER_MEMBER)[ordinals]
            members[:, CONTAINER] += len(column.containers)
            column.members[positions] = members
            column.containers += containers
        is_too_large = column.members[:, [SIZE, PACKED_SIZE]].max(axis=1) > limits.MAX_IMAGE_BYTES
        for position in unusual + np.flatnonzero(is_too_large).tolist():
            column._set(position, locate(str(paths[position]), may_substitute))
        return cls.joined([column])

    def _set(self, position: int, location: Location | None) -> None:
        self.members[position] = NO_CONTAINER
        if location and location.member:
            container, *numbers, _ = location.member
            self.members[position] = len(self.containers), *numbers
            self.containers.append(container)
        if location and location.substitute:
            self.substitutes[position] = location.substitute
        if location and location.problem:
            self.problems[position] = location.problem

    @classmethod
    def joined(cls, columns: Sequence["LocationColumn"]) -> "LocationColumn":
        """Returns the columns one after another. It lists each container in use, once."""
        numbers: dict[Container, int] = {}
        whole = cls([], np.concatenate([column.members for column in columns]))
        start = 0
        for column in columns:
            own = whole.members[start : start + len(column.members), CONTAINER]
            renumbered = np.full(len(column.containers) + 1, NO_CONTAINER)
            for old in np.unique(own[own != NO_CONTAINER]).tolist():
                renumbered[old] = numbers.setdefault(column.containers[old], len(numbers))
            own[:] = renumbered[own]
            whole.substitutes |= {start + at: text for at, text in column.substitutes.items()}
            whole.problems |= {start + at: text for at, text in column.problems.items()}
            start += len(column.members)
        whole.containers = list(numbers)
        return whole

    def take(self, positions: Sequence[int]) -> "LocationColumn":
        def sparse(texts: dict[int, str]) -> dict[int, str]:
            return {new: texts[old] for new, old in enumerate(positions) if old in texts}

        taken = LocationColumn(self.containers, self.members[list(positions)])
        if self.substitutes or self.problems:
            taken.substitutes, taken.problems = sparse(self.substitutes), sparse(self.problems)
        return taken

    def only_sequential(self) -> "LocationColumn":
        """Returns the members that lie in sequential containers."""
        numbers = [at for at, container in enumerate(self.containers) if container.is_sequential]
        members = self.members[np.isin(self.members[:, CONTAINER], numbers)]
        return self.joined([LocationColumn(self.containers, members)])

    def to_list(self) -> list[Location | None]:
        containers = self.containers
        locations: list[Any] = [
            None if number == NO_CONTAINER else Location(Member(containers[number], *numbers))
            for number, *numbers in self.members.tolist()
        ]
        for position, substitute in self.substitutes.items():
            locations[position] = Location(locations[position].member, substitute)
        for position, problem in self.problems.items():
            locations[position] = Location(problem=problem)
        return locations

    def to_bytes(self) -> bytes:
        """Returns a line of JSON, followed by the array."""
        head = [self.containers, list(self.substitutes.items()), list(self.problems.items())]
        return json.dumps(head).encode() + b"\n" + self.members.astype("<i8").tobytes()

    @classmethod
    def from_bytes(cls, stored: bytes) -> "LocationColumn":
        head, _, array = stored.partition(b"\n")
        containers, substitutes, problems = json.loads(head)
        members = np.frombuffer(array, "<i8").reshape(-1, NUMBERS_PER_MEMBER).astype(np.int64)
        listed = [Container(*container) for container in containers]
        return cls(listed, members, dict(substitutes), dict(problems))
