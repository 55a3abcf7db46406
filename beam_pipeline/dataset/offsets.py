"""Finds where a shard's records lie: in offsets.bin, or else in the shard itself."""

import zlib
from contextlib import suppress

from beam_pipeline.core import names
from beam_pipeline.core.manifest import Manifest, Shard, all_shards
from beam_pipeline.dataset.files import RecordFile
from beam_pipeline.records.example import parse_example
from beam_pipeline.records.offsets import Section, find_sections, matches_shard, section_of
from beam_pipeline.storage import paths, store_for

_HEAD_BYTES = 1 << 16


def first_line(path: str) -> bytes:
    """Returns a file's first line with its newline, or no bytes if the file is missing."""
    store, size = store_for(path), _HEAD_BYTES
    if store.info(path) is None:
        return b""
    head = store.read(path, size)
    while b"\n" not in head and len(head) == size:
        size *= 8
        head = store.read(path, size)
    return head[: head.find(b"\n") + 1]


class StoredOffsets:
    """Reads a dataset's offsets.bin, which has the sizes and name hashes of each shard."""

    def __init__(self, folder: str) -> None:
        self._path = paths.join(folder, names.OFFSETS)
        self._sections: dict[tuple[str, str], Section] | None = None

    def section(self, shard: Shard) -> bytes | None:
        """Returns a shard's section, unless it is missing, damaged or for an older shard."""
        sections = self._read_sections() if self._sections is None else self._sections
        while entry := sections.get((shard.file, shard.checksum)):
            with suppress(FileNotFoundError):
                store = store_for(self._path)
                data = store.read(self._path, entry.size, entry.start) if entry.size else b""
                if zlib.crc32(data) == entry.crc and matches_shard(data, shard):
                    return data
            # An append replaces the file, and the section then lies elsewhere in it.
            sections = self._read_sections()
            if sections.get((shard.file, shard.checksum)) == entry:
                break
        return None

    def _read_sections(self) -> dict[tuple[str, str], Section]:
        sections = {}
        with suppress(FileNotFoundError):
            sections = find_sections(first_line(self._path))
        self._sections = sections
        return sections


def has_offsets(folder: str, manifest: Manifest) -> bool:
    """Returns whether offsets.bin has a valid section for every shard."""
    stored = StoredOffsets(folder)
    return all(stored.section(shard) is not None for shard in all_shards(manifest))


def name_key(manifest: Manifest) -> str | None:
    """Returns the key of the feature that holds file names, if the layout has one."""
    return next(
        (key for key, spec in manifest.features.items() if spec.content == "filename"), None
    )


def name_in(record: bytes, key: str | None) -> bytes:
    """Returns the file name that a record has under `key`, or no bytes."""
    kind, values = (parse_example(record) or {}).get(key or "", (None, ()))
    return values[0] if key and kind == "bytes" and values else b""


def scanned_section(file: RecordFile, key: str | None) -> bytes:
    """Returns the section that offsets.bin would have. It reads, and so checks, every record."""
    sizes, filenames = [], []
    for record in file.records():
        sizes.append(len(record))
        filenames.append(name_in(record, key))
    return section_of(sizes, filenames)
