"""Scans one TFRecord file: recovers each record's labels, and registers where its image is."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from beam_pipeline.core.errors import DatasetError, Rejected, UsageError
from beam_pipeline.core.features import PAIR
from beam_pipeline.core.messages import printable
from beam_pipeline.core.names import inside_name
from beam_pipeline.dataset.files import compression_of
from beam_pipeline.images.formats import image_file_name
from beam_pipeline.records.framing import HEADER_BYTES, OVERHEAD, read_records
from beam_pipeline.sources.formats.table.blocks import pickled
from beam_pipeline.sources.packed.scan_results import BLOCK_ROWS, ScannedFile
from beam_pipeline.sources.records.lines import Line
from beam_pipeline.sources.records.own import OwnRecords
from beam_pipeline.sources.records.recovery import Recovery
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.index import ArchiveIndex
from beam_pipeline.storage.archives.member import Member
from beam_pipeline.storage.archives.mounts import Mounts, open_input, size_of
from beam_pipeline.storage.archives.ranges import Container


class ScannedLine(NamedTuple):
    """One record's labels, as `LineSource` takes them."""

    line: Line
    folder: str  # where its image is mounted, such as `train.tfrecord/#12`
    problem: str | None


@dataclass
class FileSummary:
    """What opening the source needs to know of one file."""

    recovery: Recovery | None  # with what it learned from this file, if it is one that learns
    # The first line of each combination of having a problem, a label and a mask. They show as
    # well as all lines would whether the file's split is unlabelled.
    examples: dict[tuple[bool, bool, bool], ScannedLine] = field(default_factory=dict)


def scan_file(
    mounts: Mounts, path: str, name: str, split: str | None, recovery: Recovery, learns: bool
) -> ScannedFile[FileSummary]:
    """Scans the source's file of this `name`, and mounts it as a folder of images.

    A recovery that `learns` from the records is copied first, and the copy is returned.
    """
    if learns:
        recovery = copy.deepcopy(recovery)
    scanner = _FileScanner(name, split, recovery, FileSummary(recovery if learns else None))
    if size_of(path):
        with as_usage_error():
            mounts.add(path, ArchiveIndex(scanner.members(mounts, path)))
    return scanner.result()


@contextmanager
def as_usage_error() -> Iterator[None]:
    """Reports a damaged dataset as a fault of the command's input, since here it is the source."""
    try:
        yield
    except DatasetError as error:
        raise UsageError(str(error)) from None


class _FileScanner:
    """Goes through one file's records, and collects their lines in blocks."""

    def __init__(
        self, name: str, split: str | None, recovery: Recovery, summary: FileSummary
    ) -> None:
        self._name, self._split, self._recovery, self._summary = name, split, recovery, summary
        self._stem = paths.basename(name).partition(".")[0]
        self._blocks: list[bytes] = []
        self._lines: list[ScannedLine] = []  # those that are in no block yet

    def members(self, mounts: Mounts, path: str) -> Iterator[tuple[str, Member]]:
        """Yields each image and mask by its path below the file, and keeps the lines meanwhile."""
        file, container = open_input(path)
        shown = printable(paths.shown(path))
        compression = compression_of(self._name, file.read(1 << 16))
        if compression is None:
            raise DatasetError(f"{shown} is not a TFRecord file, or is damaged at its start.")
        file.seek(0)
        in_place = _container_of_records(path, container, compression, mounts)
        start = HEADER_BYTES  # of the record, among the decompressed bytes
        with mounts.spool(path, container, 0 if in_place else size_of(path)) as spool:
            for number, record in enumerate(read_records(file, compression, shown)):
                for member_name, data in self._recover(number, record).items():
                    # Raw pixels, for one, become an image file that the record does not hold.
                    if in_place and (offset := record.find(data)) >= 0:
                        yield member_name, Member.plain(in_place, start + offset, len(data))
                    else:
                        yield member_name, spool.add([data])
                start += len(record) + OVERHEAD

    def _recover(self, number: int, record: bytes) -> dict[str, bytes]:
        """Keeps a record's line, and returns its files by their paths."""
        folder, default_name = f"#{number}", f"{self._stem}-{number}"
        try:
            line, image, mask, pairs, _ = self._recovery.recover(record)
        except Rejected as reason:
            problem = f"{printable(self._name)}, record {number}: {reason}"
            self._keep(Line(default_name, self._split), folder, problem)
            return {}
        mask_path = f"{folder}m/mask.png"
        image_name = image_file_name(line.file_name or default_name, image)
        if line.file_name and isinstance(self._recovery, OwnRecords):
            line.file_name = inside_name(line.file_name)  # which gains no extension
        else:
            line.file_name = image_name
        # A path that ends in .json would be read as a LabelMe file. Its image is found by its stem.
        if not line.file_name.endswith(".json"):
            image_name = line.file_name
        line.split = self._split
        line.mask = f"{self._name}/{mask_path}" if mask else None
        files = {f"{folder}/{image_name}": image, mask_path: mask}
        for name, data in pairs.items():
            pair_path = f"{folder}p/{name}"
            files[pair_path] = data
            line.values[PAIR + name] = f"{self._name}/{pair_path}"
        self._keep(line, folder, None)
        return {member_name: data for member_name, data in files.items() if data}

    def _keep(self, line: Line, folder: str, problem: str | None) -> None:
        scanned = ScannedLine(line, f"{self._name}/{folder}", problem)
        combination = bool(problem), line.label is not None, line.mask is not None
        self._summary.examples.setdefault(combination, scanned)
        self._lines.append(scanned)
        if len(self._lines) == BLOCK_ROWS:
            self._end_block()

    def _end_block(self) -> None:
        self._blocks.append(pickled(self._lines))
        self._lines = []

    def result(self) -> ScannedFile[FileSummary]:
        if self._lines:
            self._end_block()
        return ScannedFile(self._summary, self._blocks)


def _container_of_records(
    path: str, container: Container, compression: str, mounts: Mounts
) -> Container | None:
    """Returns the container from which the images can be read later, or None to copy them now."""
    if container.path != path:  # the file is within an archive
        return None
    if compression == "none":
        return container
    if compression == "gzip" and not mounts.spools_images:
        return container._replace(compression="gz")
    return None
