"""Copies the images that unfinished shards need out of sequential containers, on the workers.

A shuffled shard draws from every Parquet file and compressed tar, and those cannot be read by
range. So each is read once, in order, before any shard is made. In OUTPUT/.work's spool folder:

TOKEN-N.wanted     the start and end of each image that is needed from the job's Nth container
TOKEN-N-S.index    where the copies from its section S are
TOKEN-N-S.refusal  in place of the index: the message that says how the container is damaged
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.errors import JobError, UsageError
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.output.workspace import SPOOL, STORE_THREADS, Job
from beam_pipeline.plan.spec import SpooledContainer
from beam_pipeline.storage.archives.cursors import open_cursor
from beam_pipeline.storage.archives.location_column import (
    CONTAINER,
    END,
    SIZE,
    START,
    LocationColumn,
)
from beam_pipeline.storage.archives.ranges import Container
from beam_pipeline.storage.archives.spool import FILE_BYTES, SpoolWriter, check_room

_MOST_SECTIONS = 64


def request_spool(
    job: Job, shards: Sequence[LocationColumn], folder: str
) -> tuple[SpooledContainer, ...]:
    """Writes to the spool's `folder` which images these shards need. Returns their containers."""
    needed = LocationColumn.joined(shards)
    members = needed.members[np.lexsort((needed.members[:, START], needed.members[:, CONTAINER]))]
    check_room(folder, int(members[:, SIZE].sum()))
    by_container = np.split(members, np.flatnonzero(np.diff(members[:, CONTAINER])) + 1)

    def request(number: int) -> SpooledContainer:
        container, wanted = needed.containers[number], by_container[number]
        positions = wanted[:, [START, END]].astype("<i8")
        job.work.store.write(_path(job, f"{number}.wanted"), positions.tobytes())
        sections = int(wanted[:, SIZE].sum()) // FILE_BYTES + 1 if container.parquet_column else 1
        return SpooledContainer(container, min(sections, _MOST_SECTIONS))

    return tuple(ordered_map(request, range(len(needed.containers)), STORE_THREADS))


class _SpoolIndex(NamedTuple):
    """Where the copies from one section of a container are."""

    files: list[str]
    # A row for each image, by its start in the container: that start, its file's number, its
    # offset there, and its size.
    copies: NDArray[np.int64]


@dataclass(frozen=True)
class Spooling:
    """The task of filling a job's spool. Any worker can copy any section."""

    job: Job

    def count_sections(self) -> int:
        return sum(one.sections for one in self.job.spec.spooled) if self.job.is_open() else 0

    def copy_section(self, index: int) -> None:
        job = self.job
        if not job.is_open():
            return
        number, section = _sections(job)[index]
        container, sections = job.spec.spooled[number]
        wanted = np.frombuffer(job.work.store.read(_path(job, f"{number}.wanted")), "<i8")
        files: dict[str, int] = {}
        copies = []
        try:
            cursor, previous = open_cursor(container), None
            with SpoolWriter(lambda: job.work.path(SPOOL), container.signature) as spool:
                for start, end in wanted.reshape(-1, 2).tolist():
                    if start != previous and cursor.section_of(start, sections) == section:
                        copy = spool.add([cursor.read(start, end)])
                        file = files.setdefault(copy.container.path, len(files))
                        copies.append((start, file, copy.start, copy.size))
                    previous = start  # several rows may have one image
        except UsageError as damage:
            job.work.store.write(_path(job, f"{number}-{section}.refusal"), str(damage).encode())
            return
        table = np.array(copies, "<i8").reshape(-1, 4)
        names = "\n".join(path.rpartition("/")[2] for path in files).encode()
        job.work.store.write(
            _path(job, f"{number}-{section}.index"), names + b"\0" + table.tobytes()
        )

    def refusal(self) -> UsageError | None:
        """Returns the error of a container that turned out to be damaged, once all are copied."""
        store, folder = self.job.work.store, self.job.work.path(SPOOL)
        for name in sorted(store.children(folder)[1]):
            if name.endswith(".refusal"):
                return UsageError(store.read(f"{folder}/{name}").decode())
        return None


def in_spool(job: Job, column: LocationColumn) -> LocationColumn:
    """Returns the locations, with their copies in place of the members of sequential containers."""
    numbers = {spooled.container: number for number, spooled in enumerate(job.spec.spooled)}
    containers, members = list(column.containers), column.members.copy()
    for own_number, container in enumerate(column.containers):
        if not container.is_sequential:
            continue
        index = _spool_indexes(job)[numbers[container]]
        rows = np.flatnonzero(column.members[:, CONTAINER] == own_number)
        wanted = members[rows, START]
        copies = index.copies.take(np.searchsorted(index.copies[:, 0], wanted), 0, mode="clip")
        starts, files, offsets, sizes = copies.T
        if not np.array_equal(starts, wanted):
            raise JobError("The spool lacks images of this shard. Run the command again.")
        members[rows, CONTAINER] = len(containers) + files
        members[rows, START], members[rows, END] = offsets, offsets + sizes
        members[rows, SIZE] = sizes
        containers += [Container(path, "", container.signature) for path in index.files]
    return replace(column, containers=containers, members=members)


@lru_cache(maxsize=1)
def _spool_indexes(job: Job) -> list[_SpoolIndex]:
    """Returns an index for each spooled container, with its sections joined."""

    def load(number: int) -> _SpoolIndex:
        files: list[str] = []
        tables = []
        for section in range(job.spec.spooled[number].sections):
            stored = job.work.store.read(_path(job, f"{number}-{section}.index"))
            names, _, data = stored.partition(b"\0")
            table = np.frombuffer(data, "<i8").reshape(-1, 4).copy()
            table[:, 1] += len(files)
            tables.append(table)
            files += [job.work.path(SPOOL, name) for name in names.decode().split()]
        return _SpoolIndex(files, np.concatenate(tables))

    return list(ordered_map(load, range(len(job.spec.spooled)), STORE_THREADS))


def _sections(job: Job) -> list[tuple[int, int]]:
    """Returns each section to copy, after the number of its container."""
    spooled = enumerate(job.spec.spooled)
    return [(number, section) for number, one in spooled for section in range(one.sections)]


def _path(job: Job, name: str) -> str:
    return job.work.path(SPOOL, f"{job.token}-{name}")
