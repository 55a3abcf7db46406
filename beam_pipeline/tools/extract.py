"""Writes the images of records as files, with their labels in a form that `convert` reads."""

import json
import os
import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from beam_pipeline.core.errors import DatasetError, Rejected, UsageError
from beam_pipeline.core.features import PAIR
from beam_pipeline.core.manifest import Manifest, all_shards
from beam_pipeline.core.messages import listed, log, printable, quoted
from beam_pipeline.core.names import inside_name, split_name
from beam_pipeline.core.regions import original_name
from beam_pipeline.core.system import local_paths
from beam_pipeline.core.system.local_paths import disk_key
from beam_pipeline.core.typed_json import to_json
from beam_pipeline.dataset.access import IndexedRecords
from beam_pipeline.dataset.files import RecordFile
from beam_pipeline.dataset.offsets import StoredOffsets, name_key
from beam_pipeline.images.formats import image_file_name, name_with_true_extension
from beam_pipeline.sources.formats.extracted import (
    FORMAT,
    IMAGES,
    LINES,
    MASKS,
    OUTLINE,
    PAIRS,
    Header,
)
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.records.lines import Recovered
from beam_pipeline.sources.records.recovery import Splits, open_records
from beam_pipeline.storage import paths


class Choice(NamedTuple):
    """Which records to extract: those of a split, those of a file name, or only the first few."""

    split: str | None = None
    name: str | None = None
    most: int | None = None


class Extracted(NamedTuple):
    """How many images were written, and why any records were skipped."""

    images: int
    faults: list[str]


def extract(patterns: Sequence[str], out: str, choice: Choice, options: LabelOptions) -> Extracted:
    """Extracts the chosen records of a dataset, or of other tools' files, to the folder `out`."""
    out = paths.absolute(out)
    choice = choice._replace(name=choice.name and local_paths.with_slashes(choice.name))
    if paths.scheme(out):
        raise UsageError("DIR must be a local folder.")
    for name in (OUTLINE, LINES, IMAGES, MASKS, PAIRS):
        path = paths.join(out, name)
        if os.path.lexists(path):
            raise UsageError(
                f"{printable(paths.shown(path))} exists, and nothing is replaced. Name another DIR."
            )
    splits, reading = open_records(patterns, options, keeps_all=True)
    chosen = _of_split(splits, choice.split)
    folder = _Folder(out)
    faults: list[str] = []
    for file, number, record in _records(chosen, reading.manifest, choice.name):
        try:
            recovered = reading.recovery.recover(record)
        except Rejected as reason:
            faults.append(f"{file.name}, record {number}: {reason}")
            continue
        stem = paths.basename(file.path).partition(".")[0]
        name = recovered.line.file_name or f"{stem}-{number}"
        if choice.name in (None, name, original_name(name), image_file_name(name, recovered.image)):
            recovered.line.split = chosen[file]
            folder.add(name, recovered)
            if folder.count == choice.most:
                break
    if not folder.count:
        wanted = "holds an image" if choice.name is None else f"is named {quoted(choice.name)}"
        first_fault = f" {faults[0]}." if faults else ""
        raise DatasetError(f"No record {wanted}.{first_fault}")
    folder.finish(Header(FORMAT, 1, reading.recovery.outline()))
    for line in reading.recovery.summary_lines():
        log.info(line)
    return Extracted(folder.count, faults)


def _of_split(splits: Splits, wanted: str | None) -> Splits:
    """Returns the files of the wanted split, or all files if none is named."""
    split = wanted and split_name(wanted, "--split")
    if split and split not in splits.values():
        known = listed(sorted({*filter(None, splits.values())})) or "none"
        raise DatasetError(f"There is no split {quoted(wanted)}. The splits are: {known}.")
    return {file: name for file, name in splits.items() if split in (None, name)}


def _records(
    files: Splits, manifest: Manifest | None, name: str | None
) -> Iterator[tuple[RecordFile, int, bytes]]:
    """Yields each record with its file and its number there.

    With a `name`, other records are skipped if the dataset can be searched without reading them.
    """
    key = manifest and manifest.compression == "none" and name_key(manifest)
    # The name of an image stands for all its tiles or crops, which only a scan finds.
    means_regions = name and manifest and manifest.has_regions and original_name(name) == name
    if name is None or means_regions or not (manifest and key):
        for file in files:
            yield from ((file, number, record) for number, record in enumerate(file.records()))
        return
    shards = {shard.file: shard for shard in all_shards(manifest)}
    offsets = StoredOffsets(paths.parent(next(iter(files)).path))
    for file in files:
        shard = shards[paths.basename(file.path)]
        records = IndexedRecords(
            [(file, shard)], key, None, offsets if offsets.section(shard) else None
        )
        yield from ((file, number, records.read(number)) for number in records.named(name))


class _Folder:
    """The folder being written. It makes every subfolder and file, so no link can lead out."""

    def __init__(self, top: str) -> None:
        self._top, self.count = top, 0
        # Each of these holds paths by their `disk_key`.
        self._files: set[str] = set()
        self._folders: set[str] = set()
        self._repeats: Counter[str] = Counter()

    def add(self, name: str, recovered: Recovered) -> None:
        """Writes a record's files and its line."""
        if not self.count:
            self._write(OUTLINE, to_json(Header(FORMAT, 1, None)))
            self._write(LINES, b"")
        line = recovered.line
        line.file_name = self._unused_path(
            f"{IMAGES}/{name_with_true_extension(name, recovered.image)}"
        )
        self._write(line.file_name, recovered.image)
        image_name = line.file_name.removeprefix(f"{IMAGES}/")
        if recovered.mask:
            line.mask = self._write_beside(MASKS, image_name, recovered.mask)
        for pair, data in recovered.pairs.items():
            folder = f"{PAIRS}/{inside_name(pair)}"
            line.values[PAIR + pair] = self._write_beside(folder, image_name, data)
        with self._path(LINES).open("a", encoding="utf-8", newline="\n") as file:
            file.write(json.dumps(msgspec.to_builtins(line), ensure_ascii=False) + "\n")
        self.count += 1

    def _write_beside(self, folder: str, image_name: str, data: bytes) -> str:
        """Writes a file that belongs to an image under that one's name, and returns its path."""
        path = self._unused_path(f"{folder}/{name_with_true_extension(image_name, data)}")
        self._write(path, data)
        return path

    def _unused_path(self, name: str) -> str:
        """Reserves and returns `name`, or a variant with ~ if that is in use.

        It works on a disk that ignores case, and where a file has the name of a needed folder.
        Whatever Windows forbids in a name is replaced there.
        """
        *folders, filename = map(local_paths.storable_name, name.split("/"))
        path = ""
        for step in folders:
            while disk_key(path + step) in self._files:
                step += "~"
            self._folders.add(disk_key(path + step))
            path += f"{step}/"
        stem, ending = posixpath.splitext(filename)
        name = path + filename
        first = disk_key(name)
        while disk_key(name) in self._files or disk_key(name) in self._folders:
            self._repeats[first] += 1
            name = f"{path}{stem}~{self._repeats[first] + 1}{ending}"
        self._files.add(disk_key(name))
        return name

    def _path(self, name: str) -> Path:
        return Path(local_paths.openable(f"{self._top}/{name}"))

    def _write(self, name: str, data: bytes) -> None:
        (path := self._path(name)).parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(data)

    def finish(self, header: Header) -> None:
        """Writes the outline of the labels, which marks the folder as finished."""
        self._path(OUTLINE).write_bytes(to_json(header, indent=1))
