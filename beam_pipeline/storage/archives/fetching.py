"""Hands a shard's members to its worker, which so never lists an archive, and fetches them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, TypeAlias

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.parallel import ordered_map
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.member import Member
from beam_pipeline.storage.archives.ranges import Container

# The member that a listed path means, with its own path if that is another. Or why there is none.
Located: TypeAlias = tuple[str | None, Member] | str
Read: TypeAlias = tuple[str | None, tuple[bytes, int]] | Rejected

_WINDOW_BYTES = 16 << 20  # four windows are held at most
_GAP = 64 << 10  # a request costs more than this many bytes that nobody needs
_RUN_BYTES = 2 << 20
_READERS = 32


def dump_located(found: Iterable[Located | None]) -> bytes:
    """None stands for a path in no archive."""
    containers: dict[Container, int] = {}
    rows = [
        [one[0], containers.setdefault(one[1].container, len(containers)), *one[1][1:-1]]
        if isinstance(one, tuple)
        else one
        for one in found
    ]
    return json.dumps([list(containers), rows], separators=(",", ":")).encode()


def load_located(text: bytes) -> list[Located | None]:
    listed, rows = json.loads(text)
    containers = [Container(*container) for container in listed]
    return [
        (row[0], Member(containers[row[1]], *row[2:])) if isinstance(row, list) else row
        for row in rows
    ]


def read_located(found: Sequence[Located | None]) -> Iterator[Read | None]:
    """In the same order. From a store, members that lie near each other come in one request."""
    if not any(paths.scheme(one[1].container.path) for one in found if isinstance(one, tuple)):
        return (_unpacked(one, None) for one in found)
    fetched = ordered_map(_fetch_window, _windows(found), 2)
    return (_unpacked(one, span) for one, span in chain.from_iterable(fetched))


def _unpacked(found: Located | None, span: bytes | None) -> Read | None:
    if not isinstance(found, tuple):
        return None if found is None else Rejected(found)
    path, member = found
    try:
        return path, (
            member.read() if span is None else member.unpack(span),
            member.container.signature,
        )
    except Rejected as reason:
        return reason.with_traceback(None)


def _windows(found: Sequence[Located | None]) -> Iterator[Sequence[Located | None]]:
    start = size = 0
    for end, one in enumerate(found, 1):
        size += one[1].end - one[1].start if isinstance(one, tuple) else 0
        if size >= _WINDOW_BYTES or end == len(found):
            yield found[start:end]
            start, size = end, 0


def _fetch_window(window: Sequence[Located | None]) -> list[tuple[Located | None, bytes | None]]:
    members = {one[1] for one in window if isinstance(one, tuple)}
    members = {member for member in members if not member.container.is_sequential}
    spans: dict[Any, bytes] = {}
    for some in ordered_map(_fetch_run, _runs(sorted(members)), _READERS):
        spans |= some
    return [(one, spans.get(one[1]) if isinstance(one, tuple) else None) for one in window]


def _runs(members: Iterable[Member]) -> Iterator[list[Member]]:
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


def _fetch_run(run: list[Member]) -> dict[Member, bytes]:
    first = run[0].start
    data = run[0].container.read(first, max(member.end for member in run))
    return {member: data[member.start - first : member.end - first] for member in run}
