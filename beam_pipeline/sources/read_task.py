"""Divides the reading of a source into steps that any worker can take.

scan each file ─▶ open the source ─▶ read each partition

The steps hand each other their results through a Scratch. A refusal is kept there as well, with
all that was logged, for the launcher to raise and to show as if it had read the source itself.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.memory import without_collector
from beam_pipeline.core.messages import captured_log
from beam_pipeline.core.options import PathLike
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.probe import Context
from beam_pipeline.sources.format import SourceSpec
from beam_pipeline.sources.listing.class_reference import ClassReference
from beam_pipeline.sources.memory.arrow_table import is_arrow_table, spool_table
from beam_pipeline.sources.options import LabelOptions, with_absolute_paths
from beam_pipeline.sources.reading import (
    OpenedSource,
    open_resolved,
    read_here,
    read_partition,
    resolve_classes,
)
from beam_pipeline.sources.registry import detect_source, scans_of
from beam_pipeline.sources.scanning import Scan, Scanner, archive_scan
from beam_pipeline.storage import paths, store_for
from beam_pipeline.storage.archives.mounts import TARS, Mounts, archives_above
from beam_pipeline.storage.archives.shared_mounts import save_mounts, saved_stores
from beam_pipeline.storage.archives.store import ArchiveStore
from beam_pipeline.storage.scratch import Scratch

LARGE_BYTES = 32 << 20  # a smaller file is scanned in the time that workers would take to start

Messages = list[tuple[int, str]]  # what was logged, with each message's level


class UnopenedSource(NamedTuple):
    """A source that is opened on a worker, once its files are scanned."""

    source: str | SourceSpec  # a path, if even its detection must wait for the scans
    options: LabelOptions
    reference: ClassReference | None
    scans: list[Scan[Any]]


def begin_reading(
    source: PathLike | Source, options: LabelOptions, context: Context
) -> OpenedSource | UnopenedSource:
    """Opens a source here, unless that takes a pass over several files or over a large one."""
    options, reference = resolve_classes(options)
    if is_arrow_table(source):
        source, options = spool_table(source, options, context.mounts)
    if not isinstance(source, str | os.PathLike):
        return open_resolved(source, options, reference, context)
    path = paths.absolute(source)
    if tars := _large_tars([path, *options.image_folders, options.masks]):
        scans = [archive_scan(tar, options.text_encoding) for tar in tars]
        return UnopenedSource(path, with_absolute_paths(options), reference, scans)
    with without_collector():
        spec = detect_source(path, options, context)
    scans = scans_of(spec, context)
    if len(scans) > 1 or any(_is_large(scan.path) for scan in scans):
        return UnopenedSource(spec, options, reference, scans)
    return open_resolved(spec, options, reference, context)


def _large_tars(named: list[PathLike | None]) -> list[str]:
    """Returns the large tars on the way to these paths. Listing one reads all of it."""
    outermost = (next(archives_above(f"{paths.absolute(path)}/"), "") for path in named if path)
    return [
        top for top in dict.fromkeys(outermost) if top.lower().endswith(TARS) and _is_large(top)
    ]


def _is_large(path: str) -> bool:
    is_bucket = paths.parent(path) == path
    info = None if is_bucket else store_for(path).info(path)
    return info is not None and info.size > LARGE_BYTES


class _ScanRequest(NamedTuple):
    source: UnopenedSource
    context: Context  # without its scanner
    spool_folder: str
    spools_images: bool


class _Opening(NamedTuple):
    result: OpenedSource | UsageError
    partitions: int
    mounted: list[str]  # the paths of the containers whose indexes are saved
    messages: Messages


@dataclass(frozen=True)
class ReadTask:
    """The reading of one source. All that a Beam graph holds of it is the name of a folder."""

    scratch: Scratch
    has_scans: bool

    @classmethod
    def submit(cls, source: OpenedSource | UnopenedSource, context: Context) -> "ReadTask":
        """Saves what `begin_reading` returned in the context's scratch space."""
        scratch, mounts = context.scanner.scratch, context.mounts
        if isinstance(source, OpenedSource):
            _save_opening(source, mounts, scratch, [], [])
            return cls(scratch, has_scans=False)
        portable = replace(context, scanner=Scanner(), probes={})
        without_scans = source._replace(scans=[])
        request = _ScanRequest(without_scans, portable, mounts.spool_folder, mounts.spools_images)
        scratch.put("request", request)
        scratch.put("mounted-by-detection", save_mounts(mounts, scratch))
        scratch.put("scan-keys", [scan.key for scan in source.scans])
        scratch.put_pieces("scans", source.scans)
        return cls(scratch, has_scans=True)

    def count_scans(self) -> int:
        return len(self.scratch.get("scan-keys")) if self.has_scans else 0

    def scan(self, number: int) -> None:
        """Runs one scan, and saves its result, its mounts and what it logged."""
        known = self.scratch.get("mounted-by-detection")
        with self._mounts_for_opening(known) as mounts, captured_log() as messages:
            with without_collector():
                Scanner(mounts, self.scratch).run(self.scratch.get("scans", number))
            mounted = save_mounts(mounts, self.scratch, known)
        self.scratch.put(f"scanned-{number}", (mounted, messages))

    def open(self) -> int:
        """Opens the source, once all files are scanned. Returns how many partitions are to read."""
        if self.has_scans:
            self._open_scanned()
        result = self._opening.result
        return 0 if isinstance(result, UsageError) else len(result.partitions)

    def read(self, index: int) -> None:
        """Reads one partition of the opened source into the scratch space."""
        with self.mounted():
            read_partition(self.opened()[0], index, self.scratch)

    def run_here(self) -> None:
        """Takes every step in this process."""
        for number in range(self.count_scans()):
            self.scan(number)
        for index in range(self.open()):
            self.read(index)

    def opened(self) -> tuple[OpenedSource, int]:
        """Returns the source and the number of its partitions, or raises its refusal."""
        if isinstance(self._opening.result, UsageError):
            raise self._opening.result
        return self._opening.result, self._opening.partitions

    @property
    def messages(self) -> Messages:
        """What workers logged while they scanned and opened the source."""
        return self._opening.messages

    @cached_property
    def stores(self) -> list[ArchiveStore]:
        """The containers that were mounted while the source was opened."""
        return saved_stores(self._opening.mounted, self.scratch)

    @contextmanager
    def mounted(self) -> Iterator[None]:
        """Makes the source's containers readable in this process."""
        with Mounts() as mounts:
            mounts.attach(self.stores)
            yield

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the task without the values that this process has cached."""
        return ReadTask, (self.scratch, self.has_scans)

    @cached_property
    def _opening(self) -> _Opening:
        opening: _Opening = self.scratch.get("opening")
        return opening

    def _mounts_for_opening(self, mounted: list[str]) -> Mounts:
        request: _ScanRequest = self.scratch.get("request")
        mounts = Mounts(lambda: request.spool_folder, request.spools_images)
        mounts.attach(saved_stores(mounted, self.scratch))
        return mounts

    def _open_scanned(self) -> None:
        scratch = self.scratch
        request: _ScanRequest = scratch.get("request")
        keys, mounted = scratch.get("scan-keys"), [*scratch.get("mounted-by-detection")]
        messages: Messages = []
        names = [f"scanned-{number}" for number in range(len(keys))]
        for paths_of_scan, logged in ordered_map(
            scratch.get, names, 16 if scratch.is_remote else 1
        ):
            mounted += paths_of_scan
            messages += logged
        source, options, reference, _ = request.source
        # Scans that only listed archives have no result that a format could ask for.
        finished = set(keys) if isinstance(source, SourceSpec) else set()
        with self._mounts_for_opening(mounted) as mounts, captured_log() as logged:
            context = replace(
                request.context, scanner=Scanner(mounts, scratch, finished), probes={}
            )
            try:
                opened = open_resolved(source, options, reference, context)
                _save_opening(opened, mounts, scratch, mounted, messages, logged)
            except UsageError as refusal:
                scratch.put("opening", _Opening(refusal, 0, [], messages + logged))


def _save_opening(
    opened: OpenedSource, mounts: Mounts, scratch: Scratch, saved: list[str], *logs: Messages
) -> None:
    """Saves an opened source for the other steps, with its mounts and what was logged.

    A source without partitions is read first, since no other process could read it.
    """
    partitions = len(opened.partitions)
    if not partitions:
        opened, partitions = read_here(opened, scratch)
    mounted = saved + save_mounts(mounts, scratch, set(saved))
    messages = [message for logged in logs for message in logged]
    scratch.put("opening", _Opening(opened, partitions, mounted, messages))
