"""Reads TFRecords, this program's or another tool's. Where it can, it reads an image in place."""

import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.flags import inherited_lines
from beam_pipeline.core.messages import listed
from beam_pipeline.core.names import MANIFEST
from beam_pipeline.fields.rows import Row, Source, SourceInfo
from beam_pipeline.records.framing import find_compression
from beam_pipeline.sources.detect.file_tree import tree_of
from beam_pipeline.sources.detect.folder_evidence import name_files
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.formats.tfrecord.dataset_features import (
    inherited_options,
    resolved_options,
)
from beam_pipeline.sources.formats.tfrecord.scan import (
    FileSummary,
    ScannedLine,
    as_usage_error,
    scan_file,
)
from beam_pipeline.sources.options import NONE
from beam_pipeline.sources.packed.files import (
    Files,
    find_files,
    first_bytes,
    has_few_images,
    named_files,
    refuse_images,
    warn_of_missing_files,
)
from beam_pipeline.sources.packed.scan_results import BlockHandle, ScannedFile, summary_and_blocks
from beam_pipeline.sources.records import recovery as record_recovery
from beam_pipeline.sources.records.class_names import ClassRenames
from beam_pipeline.sources.records.lines import LineSource, Outline
from beam_pipeline.sources.records.recovery import (
    RecordSet,
    Recovery,
    class_renames,
    manifest_in,
    merged,
    record_set_of,
)
from beam_pipeline.sources.scanning import Scan
from beam_pipeline.storage.archives.shared_mounts import save_mounts

OPTIONS = record_recovery.OPTIONS
_RECORD_FILE_NAME = re.compile(
    r"\.(tfrec(ords?)?|records?)([-_.]?\d+)?(\.gz|\.zz)?$|-\d+-of-\d+(\.gz)?$", re.I
)
# The endings of the files that belong beside the records, and so are not reported as unused.
_FOREIGN_SIDE_FILES = (".labels.txt",)
_OWN_SIDE_FILES = (
    *(".json", ".jsonl", ".labels.txt", ".idx"),
    *("offsets.bin", "ledger.bin", "label_map.pbtxt"),
)

_Scanned = tuple[FileSummary, list[BlockHandle]]  # of one file


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for record files, or for a folder that has them in place of images."""
    if probe.is_folder:
        tree = probe.once(tree_of)
        is_alone = not tree.images or (tree.named(MANIFEST) and has_few_images(probe))
        names = probe.once(_files_in_folder) if is_alone else []
    else:
        names = probe.once(named_files)
        if names and not _may_be_records(names[0], probe.once(first_bytes)):
            return None
    return Evidence(name_files(names), Strength.PACKED) if names else None


def _may_be_records(name: str, head: bytes) -> bool:
    if not _RECORD_FILE_NAME.search(name):
        return bool(head and find_compression(head))
    # A list may be named `part-0-of-2` too. A Git LFS pointer is taken, to be refused as one.
    return not head.isascii() or head.startswith(b"version https")


def _files_in_folder(probe: Probe) -> list[str]:
    return list(filter(_RECORD_FILE_NAME.search, probe.once(tree_of).others))


def scans(probe: Probe) -> list[Scan[ScannedFile[FileSummary]]]:
    """Returns a scan of each file."""
    records = probe.once(_records)
    return [_scan(probe, name, records.recovery) for name in records.splits]


def open_source(probe: Probe) -> Source:
    """Opens the scanned files, with classes that are numbered alike in all of them."""
    files = probe.once(_files)
    warn_of_missing_files(files)
    records = probe.once(_records)
    recovery, scanned = _scan_all(probe)
    outline = recovery.outline()
    inherited = {} if records.manifest else inherited_options(probe.options)
    options = replace(probe.options, **inherited)
    if options.label_type == NONE:
        outline = Outline(columns={} if records.manifest else outline.columns)

    partitions = []
    for summary, handles in scanned:
        renames = class_renames(recovery, summary.recovery or recovery)
        partitions += [_Partition(handle, renames) for handle in handles]
    # LineSource goes through its lines at once, to find the unlabelled splits. A few will do.
    examples = [line for summary, _ in scanned for line in summary.examples.values()]
    description = "a dataset of img2tfrecord" if records.manifest else "TFRecords"
    lines = [f"Read from {listed(records.splits, 3)}.", *recovery.summary_lines(), *files.summary]
    inherited.pop("group_column", None)  # the summary names that for all formats alike
    lines += inherited_lines(inherited)
    template = LineSource(lambda: examples, outline, options, description, files.top, lines)
    template.lines = tuple  # which, unlike the lambda, can be pickled
    resolved = {} if records.manifest else resolved_options(options)
    return _RecordSource(template, partitions, resolved)


def _files(probe: Probe) -> Files:
    refuse_images(probe, "records")
    with as_usage_error():
        is_own = probe.is_folder and manifest_in(probe.path)
    side_files = _OWN_SIDE_FILES if is_own else _FOREIGN_SIDE_FILES
    return find_files(probe, _files_in_folder, "TFRecords", side_files)


def _records(probe: Probe) -> RecordSet:
    """Returns how the files are read: by their manifest, or by the usual names of features."""
    files = probe.once(_files)
    if probe.context.output == files.top:
        raise UsageError("OUTPUT is the folder of the records that are read. Name another.")
    with as_usage_error():
        records = record_set_of(files, probe.is_folder, probe.options, keeps_all=False)
        if records.manifest is None and (inherited := inherited_options(probe.options)):
            options = replace(probe.options, **inherited)
            records = record_set_of(files, probe.is_folder, options, keeps_all=False)
    return records


def _scan(probe: Probe, name: str, recovery: Recovery) -> Scan[ScannedFile[FileSummary]]:
    files, records = probe.once(_files), probe.once(_records)
    learns = records.manifest is None
    return Scan(scan_file, files.path(name), (name, records.splits[name], recovery, learns))


def _scan_all(probe: Probe) -> tuple[Recovery, list[_Scanned]]:
    """Returns a recovery that has learned from all files, and each file's scan."""
    records, scanner = probe.once(_records), probe.context.scanner
    recovery = records.recovery
    try:
        scanned = [summary_and_blocks(scanner, scan) for scan in scans(probe)]
        learned = [summary.recovery for summary, _ in scanned if summary.recovery]
        return merged(learned or [recovery]), scanned
    except UsageError:
        if records.manifest or len(records.splits) == 1:
            raise
    # Read on its own, a file may be taken otherwise than after the files before it. So they are
    # read again in order, which either succeeds or raises the error that users should see.
    scanned = []
    for name in records.splits:
        scan = _scan(probe, name, recovery)
        scanner.run(scan)
        # This scan may find other images than the first did, whose index may be saved already.
        save_mounts(scanner.mounts, scanner.scratch, scanner.mounts.stores.keys() - {scan.path})
        summary, handles = summary_and_blocks(scanner, scan)
        scanned.append((summary, handles))
        recovery = summary.recovery or recovery
    return recovery, scanned


class _Partition(NamedTuple):
    block: BlockHandle
    renames: ClassRenames  # from its file's names for the classes to those of all files

    def lines(self) -> list[ScannedLine]:
        lines: list[ScannedLine] = self.block.load()
        for scanned in lines:
            self.renames.apply(scanned.line)
        return lines


@dataclass(frozen=True)
class _RecordSource:
    """Gives the rows of scanned record files. Each block is a partition."""

    template: LineSource  # without lines
    partitions: Sequence[_Partition]
    resolved_options: dict[str, Any]

    def info(self) -> SourceInfo:
        return replace(self.template.info(), resolved_options=self.resolved_options)

    def rows(self) -> Iterator[Row]:
        for partition in self.partitions:
            yield from self._rows_of(partition)

    def parts(self) -> Sequence[int]:
        return range(len(self.partitions))

    def read_partition(self, part: int) -> tuple[Iterator[Row], None]:
        return self._rows_of(self.partitions[part]), None

    def finish(self, remarks: Sequence[None], rows: int) -> None:
        """Does nothing, since the scans have already completed the source summary."""

    def _rows_of(self, partition: _Partition) -> Iterator[Row]:
        source = copy.copy(self.template)
        source.lines = partition.lines
        return source.rows()
