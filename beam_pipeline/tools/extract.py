"""Writes the images of records as files, with their labels in a form that `convert` reads."""

import json
import os
import posixpath
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from beam_pipeline.core.errors import DatasetError, Rejected, UsageError
from beam_pipeline.core.manifest import Manifest, all_shards
from beam_pipeline.core.messages import listed, log, printable, quoted
from beam_pipeline.core.names import split_name
from beam_pipeline.core.serial import to_json
from beam_pipeline.dataset.access import Records
from beam_pipeline.dataset.files import RecordFile
from beam_pipeline.dataset.offsets import StoredOffsets, name_key
from beam_pipeline.images.formats import image_file_name, true_name
from beam_pipeline.sources.formats.extracted import FORMAT, IMAGES, LINES, MASKS, OUTLINE, Header
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.records.lines import Recovered
from beam_pipeline.sources.records.reading import Splits, open_records
from beam_pipeline.storage import paths


class Choice(NamedTuple):
    split: str | None = None
    name: str | None = None
    most: int | None = None


class Extracted(NamedTuple):
    pictures: int
    faults: list[str]  # of the records that were passed over


def extract(patterns: Sequence[str], out: str, choice: Choice, options: LabelOptions) -> Extracted:
    if paths.scheme(out := paths.absolute(out)):
        raise UsageError("DIR must be a local folder.")
    for name in (OUTLINE, LINES, IMAGES, MASKS):
        if os.path.lexists(path := paths.join(out, name)):
            raise UsageError(
                f"{printable(paths.shown(path))} exists, and nothing is replaced. Name another DIR."
            )
    splits, reading = open_records(patterns, options, keeps_all=True)
    chosen = _of_split(splits, choice.split)
    folder, faults = _Folder(Path(out)), list[str]()
    for file, number, record in _records(chosen, reading.manifest, choice.name):
        try:
            one = reading.recovery.recover(record)
        except Rejected as reason:
            faults.append(f"{file.name}, record {number}: {reason}")
            continue
        stem = paths.basename(file.path).partition(".")[0]
        name = one.line.file_name or f"{stem}-{number}"
        if choice.name in (None, name, image_file_name(name, one.picture)):
            one.line.split = chosen[file]
            folder.add(name, one)
            if folder.count == choice.most:
                break
    if not folder.count:
        wanted = "holds a picture" if choice.name is None else f"is named {quoted(choice.name)}"
        raise DatasetError(f"No record {wanted}." + "".join(f" {one}." for one in faults[:1]))
    folder.finish(Header(FORMAT, 1, reading.recovery.outline()))
    for line in reading.recovery.reading():
        log.info(line)
    return Extracted(folder.count, faults)


def _of_split(splits: Splits, wanted: str | None) -> Splits:
    split = wanted and split_name(wanted, "--split")
    if split and split not in splits.values():
        known = listed(sorted({*filter(None, splits.values())})) or "none"
        raise DatasetError(f"There is no split {quoted(wanted)}. The splits are: {known}.")
    return {file: own for file, own in splits.items() if split in (None, own)}


def _records(
    files: Splits, manifest: Manifest | None, name: str | None
) -> Iterator[tuple[RecordFile, int, bytes]]:
    """With a `name`, perhaps only the records that have it."""
    key = manifest and manifest.compression == "none" and name_key(manifest)
    if name is None or not (manifest and key):
        yield from ((file, *one) for file in files for one in enumerate(file.records()))
        return
    shards = {shard.file: shard for shard in all_shards(manifest)}
    offsets = StoredOffsets(paths.parent(next(iter(files)).path))
    for file in files:
        shard = shards[paths.basename(file.path)]
        records = Records([(file, shard)], key, None, offsets if offsets.section(shard) else None)
        yield from ((file, number, records.read(number)) for number in records.named(name))


class _Folder:
    """It makes every folder and file itself, so no link can lead out of it."""

    def __init__(self, top: Path) -> None:
        self._top, self.count = top, 0
        self._taken, self._folders, self._repeats = set[str](), set[str](), Counter[str]()

    def add(self, name: str, one: Recovered) -> None:
        if not self.count:
            self._top.mkdir(parents=True, exist_ok=True)
            self._write(OUTLINE, to_json(Header(FORMAT, 1, None)))
            self._write(LINES, b"")
        line = one.line
        line.file_name = self._free(f"{IMAGES}/{true_name(name, one.picture)}")
        self._write(line.file_name, one.picture)
        if one.mask:
            own = line.file_name.removeprefix(f"{IMAGES}/")
            line.mask = self._free(f"{MASKS}/{true_name(own, one.mask)}")
            self._write(line.mask, one.mask)
        with (self._top / LINES).open("a", encoding="utf-8") as file:
            file.write(json.dumps(msgspec.to_builtins(line), ensure_ascii=False) + "\n")
        self.count += 1

    def _free(self, name: str) -> str:
        """Also on a disk that ignores case, and where a file has the name of a needed folder."""
        *folders, own = name.split("/")
        path = ""
        for step in folders:
            while _key(path + step) in self._taken:
                step += "~"
            self._folders.add(_key(path + step))
            path += f"{step}/"
        stem, ending = posixpath.splitext(own)
        first = _key(name := path + own)
        while _key(name) in self._taken or _key(name) in self._folders:
            self._repeats[first] += 1
            name = f"{path}{stem}~{self._repeats[first] + 1}{ending}"
        self._taken.add(_key(name))
        return name

    def _write(self, name: str, data: bytes) -> None:
        (path := self._top / name).parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(data)

    def finish(self, header: Header) -> None:
        (self._top / OUTLINE).write_bytes(to_json(header, indent=1))


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
