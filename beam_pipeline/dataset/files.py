"""Finds TFRecord files of any origin by path or glob, and recognizes them by their content."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from beam_pipeline.core import names
from beam_pipeline.core.errors import DatasetError
from beam_pipeline.core.manifest import Manifest, Shard
from beam_pipeline.core.messages import listed, printable
from beam_pipeline.core.options import PathLike
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.dataset.folder import find_files, finished_manifest
from beam_pipeline.records.framing import find_compression, read_records
from beam_pipeline.storage import paths, store_for


class RecordFile(NamedTuple):
    """A TFRecord file, on a disk or in an object store."""

    path: str
    compression: str

    @property
    def name(self) -> str:
        """Its path, as messages show it."""
        return printable(paths.shown(self.path))

    def records(self) -> Iterator[bytes]:
        """Yields its records in order, and checks each."""
        with store_for(self.path).open(self.path) as file:
            yield from read_records(file, self.compression, self.name)


def shard_file(folder: str, manifest: Manifest, shard: Shard) -> RecordFile:
    """Returns the file of one of a dataset's shards."""
    return RecordFile(paths.join(folder, shard.file), manifest.compression)


def records_of(folder: str, manifest: Manifest, shard: Shard) -> Iterator[bytes]:
    """Yields a shard's records. Raises DatasetError if it is missing or damaged."""
    try:
        yield from shard_file(folder, manifest, shard).records()
    except FileNotFoundError:
        raise DatasetError(f"{shard.file} is missing.") from None


def find_record_files(patterns: PathLike | Sequence[PathLike]) -> list[RecordFile]:
    """Returns the record files among those that the patterns name. Other files are left out."""
    candidates = find_files(patterns)
    for folder in {paths.parent(path) for path in candidates}:
        finished_manifest(folder, foreign_ok=True)  # refuses an unfinished output
    files = list(filter(None, ordered_map(_sniff, candidates, 16)))
    if not files:
        shown = listed([paths.shown(path) for path in candidates], 3)
        raise DatasetError(f"Not a TFRecord file, or damaged at its start: {shown}.")
    return files


def _sniff(path: str) -> RecordFile | None:
    compression = compression_of(path, store_for(path).read(path, 1 << 16))
    return RecordFile(path, compression) if compression else None


def compression_of(path: str, head: bytes) -> str | None:
    """Returns a record file's compression from its first bytes, or None if it is no such file."""
    name = paths.basename(path).lower()
    is_named = name.removesuffix(".gz").endswith((".tfrecord", ".tfrecords", ".record", ".tfrec"))
    compression = find_compression(head)
    if compression is None and (is_named or names.is_numbered_shard(name)) and not head.isascii():
        # It is damaged at its start. Reading it will say how.
        compression = "gzip" if head.startswith(b"\x1f\x8b") else "none"
    return compression if head or is_named else None
