"""Turns a source that has been read into batches of rows, for a pipeline of the user's own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import log
from beam_pipeline.core.options import PathLike
from beam_pipeline.fields.catalog import Catalog
from beam_pipeline.fields.filtering import is_filtered
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.probe import Context
from beam_pipeline.sources.listing.finalize import finalize_listing
from beam_pipeline.sources.listing.numbered_partitions import NumberedPartitions
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.read_task import ReadTask, begin_reading
from beam_pipeline.sources.scanning import Scanner
from beam_pipeline.storage import store_for
from beam_pipeline.storage.archives.fetching import Location, Locations
from beam_pipeline.storage.archives.mounts import Mounts
from beam_pipeline.storage.scratch import Scratch

_ROWS_PER_BATCH = 256


class ExportedRows(NamedTuple):
    """Some rows with their ids, and all that is needed to encode them on any worker."""

    catalog: Catalog
    batch: RowBatch
    locations: Sequence[Locations]  # for each media field, if containers hold the files


def submit_source(source: PathLike | Source, options: LabelOptions, folder: str) -> ReadTask:
    """Begins to read a source. The task keeps its files in `folder`, which this makes."""
    store_for(folder).make_folder(folder)
    scratch = Scratch(folder)
    try:
        with Mounts(lambda: folder, spools_images=False) as mounts:
            context = Context(scanner=Scanner(mounts, scratch))
            return ReadTask.submit(begin_reading(source, options, context), context)
    except BaseException:
        scratch.close()
        raise


@dataclass(frozen=True)
class RowExport:
    """The steps that follow a ReadTask: one checks the source, and any load its partitions."""

    read_task: ReadTask

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the export without the values that this process has cached."""
        return RowExport, (self.read_task,)

    def check(self) -> int:
        """Numbers the classes and checks the whole source. Returns the number of partitions."""
        for level, message in self.read_task.messages:
            log.log(level, message)
        with self.read_task.mounted():
            listing = finalize_listing(*self.read_task.opened(), self.read_task.scratch)
        self.read_task.scratch.put("exported", (listing.catalog, listing.partitions))
        return len(listing.partitions)

    def load(self, index: int) -> Iterator[ExportedRows]:
        """Yields the rows of one partition, but for those that are filtered out."""
        catalog, partitions = self._checked
        span = partitions.span(index)
        rows = partitions.get(index).with_ids(range(span.start, span.stop))
        rows = rows.take([i for i in range(len(rows)) if not is_filtered(rows.problems.get(i))])
        columns = []
        if self.read_task.stores:
            with self.read_task.mounted():
                columns = catalog.locate(rows)
        for start in range(0, len(rows), _ROWS_PER_BATCH):
            positions = range(start, min(start + _ROWS_PER_BATCH, len(rows)))
            by_field = (column.take(positions).to_list() for column in columns)
            locations = [list(map(self._lasting, one_field)) for one_field in by_field]
            yield ExportedRows(catalog, rows.take(positions), locations)

    def close(self) -> None:
        """Removes the task's folder."""
        self.read_task.scratch.close()

    @cached_property
    def _checked(self) -> tuple[Catalog, NumberedPartitions]:
        catalog, partitions = self.read_task.scratch.get("exported")
        return catalog, partitions

    def _lasting(self, location: Location | None) -> Location | None:
        """Returns a location that outlasts the task's folder: a spooled image comes as bytes."""
        member = location.member if location else None
        if not (location and member):
            return location
        if not member.container.path.startswith(f"{self.read_task.scratch.folder}/"):
            return location
        try:
            return Location(substitute=location.substitute, data=member.read())
        except Rejected as reason:
            return Location(problem=str(reason))
