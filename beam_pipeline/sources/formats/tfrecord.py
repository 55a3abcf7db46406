"""TFRecords, this program's or another tool's. Where it can be, an image is read by range."""

import re
from collections.abc import Iterator

from beam_pipeline.core.errors import DatasetError, Rejected, UsageError
from beam_pipeline.core.messages import listed, printable
from beam_pipeline.core.names import MANIFEST
from beam_pipeline.dataset.files import compression_of
from beam_pipeline.fields.rows import Source
from beam_pipeline.images.formats import image_file_name
from beam_pipeline.records.framing import OVERHEAD, find_compression, read_records
from beam_pipeline.sources.detect.evidence import several
from beam_pipeline.sources.detect.file_tree import tree_of
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.options import NONE
from beam_pipeline.sources.packed.files import (
    Files,
    find_files,
    first_bytes,
    has_few_images,
    named_files,
    refuse_images,
)
from beam_pipeline.sources.packed.spool import Spool
from beam_pipeline.sources.records import reading
from beam_pipeline.sources.records.lines import Line, LineSource, Outline
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.index import Index
from beam_pipeline.storage.archives.member import Member
from beam_pipeline.storage.archives.mounts import open_input, size_of

OPTIONS = reading.OPTIONS
_NAMED = re.compile(
    r"\.(tfrec(ords?)?|records?)([-_.]?\d+)?(\.gz|\.zz)?$|-\d+-of-\d+(\.gz)?$", re.I
)
_OWN_FILES = (
    ".json",
    ".jsonl",
    ".labels.txt",
    ".idx",
    "offsets.bin",
    "ledger.bin",
    "label_map.pbtxt",
)


def detect(probe: Probe) -> Evidence | None:
    if probe.is_folder:
        tree = probe.once(tree_of)
        is_alone = not tree.pictures or (tree.named(MANIFEST) and has_few_images(probe))
        names = probe.once(_in_folder) if is_alone else []
    elif (names := probe.once(named_files)) and not _NAMED.search(names[0]):
        head = probe.once(first_bytes)
        names = names if head and find_compression(head) else []
    elif names and (head := probe.once(first_bytes)).isascii():
        names = names if head.startswith(b"version https") else []  # such as a list, part-0-of-2
    return Evidence(several(names), Strength.PACKED) if names else None


def _in_folder(probe: Probe) -> list[str]:
    return [name for name in probe.once(tree_of).others if _NAMED.search(name)]


def open_source(probe: Probe) -> Source:
    refuse_images(probe, "records")
    try:
        return _open(probe)
    except DatasetError as error:
        raise UsageError(str(error)) from None


def _open(probe: Probe) -> Source:
    is_own = probe.is_folder and reading.manifest_in(probe.path)
    files = find_files(probe, _in_folder, "TFRecords", _OWN_FILES if is_own else [".labels.txt"])
    if probe.context.output == files.top:
        raise UsageError("OUTPUT is the folder of the records that are read. Name another.")
    found = reading.reading_of(files, probe.is_folder, probe.options, keeps_all=False)
    reader = _Reader(probe, files, found)
    for name in found.splits:
        if size_of(files.path(name)):
            probe.context.mounts.add(files.path(name), Index(reader.members(name)))
    outline = found.recovery.outline()
    if probe.options.label_type == NONE:
        outline = Outline(columns={} if found.manifest else outline.columns)
    lines = [f"Read from {listed(found.splits, 3)}.", *found.recovery.reading(), *files.reading]
    kind = "a dataset of img2tfrecord" if found.manifest else "TFRecords"
    return LineSource(reader.spool.__iter__, outline, probe.options, kind, files.top, lines)


class _Reader:
    def __init__(self, probe: Probe, files: Files, found: reading.Reading) -> None:
        self._mounts, self._files, self._found = probe.context.mounts, files, found
        self.spool = Spool[tuple[Line, str, str | None]](self._mounts)

    def members(self, name: str) -> Iterator[tuple[str, Member]]:
        """Meanwhile, the file's lines go to the spool."""
        file, container = open_input(path := self._files.path(name))
        shown, split = self._files.shown(name), self._found.splits[name]
        if (compression := compression_of(name, file.read(1 << 16))) is None:
            raise DatasetError(f"{shown} is not a TFRecord file, or is damaged at its start.")
        file.seek(0)
        has_ranges, start = compression == "none" and container.path == path, 12
        with self._mounts.spool(path, container, 0 if has_ranges else size_of(path)) as spool:
            for number, record in enumerate(read_records(file, compression, shown)):
                folder, own = f"#{number}", f"{paths.basename(name).partition('.')[0]}-{number}"
                try:
                    line, picture, mask = self._found.recovery.recover(record)
                except Rejected as reason:
                    problem = f"{printable(name)}, record {number}: {reason}"
                    self.spool.append((Line(own, split), f"{name}/{folder}", problem))
                else:
                    line.file_name, line.split = (
                        image_file_name(line.file_name or own, picture),
                        split,
                    )
                    line.mask = (mask and f"{name}/{folder}m/mask.png") or None
                    self.spool.append((line, f"{name}/{folder}", None))
                    parts = {f"{folder}/{line.file_name}": picture, f"{folder}m/mask.png": mask}
                    for member, data in parts.items():
                        if data and has_ranges and (at := record.find(data)) >= 0:
                            yield member, Member.plain(container, start + at, len(data))
                        elif data:
                            yield member, spool.add([data])
                start += len(record) + OVERHEAD
