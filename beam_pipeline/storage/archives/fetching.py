"""Reads images by their locations in containers, so that a worker never lists an archive."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, TypeAlias

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.member import Member
from beam_pipeline.storage.archives.ranges import Container

_WINDOW_BYTES = 16 << 20  # four windows are held at most
_LOCAL_WINDOW_BYTES = 1 << 20
_GAP = 64 << 10  # a request costs more than this many bytes that nobody needs
_RUN_BYTES = 2 << 20
_READERS = 32


class Location(NamedTuple):
    """The bytes that a listed path means, if it lies within a container."""

    member: Member | None = None
    substitute: str | None = None  # the member's own path, if that has another extension
    problem: str | None = None  # why there is no member
    data: bytes | None = None  # the bytes themselves, where no worker could fetch them


# A substitute's path, the bytes and their signature; or the reason why there are none.
ReadResult: TypeAlias = tuple[str | None, bytes, int] | Rejected
Locations: TypeAlias = Sequence[Location | None]  # None stands for a path in no container
_Window: TypeAlias = list[tuple[Location | None, bytes | None]]  # each with its stored bytes


def read_locations(locations: Locations) -> Iterator[ReadResult | None]:
    """Yields a result for each location, in order.

    From a store, members that lie near each other come in one request. From a sequential
    container, the members of each window are read in the order in which they are stored.
    """
    containers = {member.container for member in _members(locations)}
    if any(container.is_sequential for container in containers):
        fetched: Iterator[_Window] = map(_fetch_window, _windows(locations, _WINDOW_BYTES))
    elif any(paths.scheme(container.path) for container in containers):
        fetched = ordered_map(_fetch_window, _windows(locations, _WINDOW_BYTES), 2)
    else:
        fetched = map(_read_local_window, _windows(locations, _LOCAL_WINDOW_BYTES))
    return (_result(location, stored) for location, stored in chain.from_iterable(fetched))


def _members(locations: Locations) -> Iterator[Member]:
    return (location.member for location in locations if location and location.member)


def _result(location: Location | None, stored: bytes | None) -> ReadResult | None:
    if location is None:
        return None
    member, substitute, problem, data = location
    if data is not None:
        return substitute, data, 0
    if member is None:
        return Rejected(problem)
    try:
        data = member.read() if stored is None else member.unpack(stored)
    except Rejected as reason:
        return reason.with_traceback(None)
    return substitute, data, member.container.signature


def _windows(locations: Locations, most_bytes: int) -> Iterator[Locations]:
    start = size = 0
    for end, location in enumerate(locations, 1):
        if location and location.member:
            size += location.member.stored_size
        if size >= most_bytes or end == len(locations):
            yield locations[start:end]
            start, size = end, 0


def _read_local_window(window: Locations) -> _Window:
    """Reads from a disk. Opening each container once saves more than joining ranges would."""
    by_container: dict[Container, list[Member]] = {}
    for member in _members(window):
        by_container.setdefault(member.container, []).append(member)
    stored = {
        container: iter(container.read_local([(one.start, one.end) for one in members]))
        for container, members in by_container.items()
    }
    return [
        (
            location,
            next(stored[location.member.container]) if location and location.member else None,
        )
        for location in window
    ]


def _fetch_window(window: Locations) -> _Window:
    members = sorted(set(_members(window)))
    stored: dict[Member | None, bytes] = {
        member: member.read_stored() for member in members if member.container.is_sequential
    }
    runs = _runs(member for member in members if not member.container.is_sequential)
    for fetched in ordered_map(_fetch_run, runs, _READERS):
        stored.update(fetched)
    return [(location, stored.get(location.member if location else None)) for location in window]


def _runs(members: Iterable[Member]) -> Iterator[list[Member]]:
    """Groups sorted members into runs that are each worth one request."""
    run: list[Member] = []
    for member in members:
        if run and (
            member.container != run[0].container
            or member.start - run[-1].end > _GAP
            or member.end - run[0].start > _RUN_BYTES
        ):
            yield run
            run = []
        run.append(member)
    if run:
        yield run


def _fetch_run(run: list[Member]) -> list[tuple[Member, bytes]]:
    first = run[0].start
    data = run[0].container.read(first, max(member.end for member in run))
    return [(member, data[member.start - first : member.end - first]) for member in run]
