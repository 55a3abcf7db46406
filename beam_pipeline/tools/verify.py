"""Reads every byte of a dataset, and reports the files that are damaged or missing."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from beam_pipeline.core import names
from beam_pipeline.core.errors import DatasetError, Rejected
from beam_pipeline.core.manifest import Manifest, Shard, all_shards
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.core.system.resources import usable_cores
from beam_pipeline.dataset.files import RecordFile, find_record_files, shard_file
from beam_pipeline.dataset.folder import Dataset, find_dataset
from beam_pipeline.dataset.foreign.samples import check_stored_images
from beam_pipeline.dataset.ledger import has_ledger
from beam_pipeline.dataset.offsets import has_offsets
from beam_pipeline.dataset.samples import read_sample
from beam_pipeline.records.framing import ChecksumReader, index_text, read_records
from beam_pipeline.storage import paths, store_for


@dataclass(frozen=True)
class Verdict:
    """What `verify` found."""

    files: int  # how many record files were checked
    records: int  # in the files without a fault
    faults: list[str]  # the first of each file
    has_manifest: bool

    def __bool__(self) -> bool:
        return not self.faults


class _FileContents(NamedTuple):
    record_sizes: list[int]
    checksum: str


def verify(patterns: Sequence[str], decode: bool = False) -> Verdict:
    """Checks a dataset against its manifest, or any record files against their own checksums.

    With `decode`, every image is decoded too.
    """
    dataset = find_dataset(patterns)
    checks: list[Callable[[], int]]  # each returns a file's number of records
    if dataset:
        shards = all_shards(dataset.manifest)
        checks = [partial(_check_shard, dataset, shard, decode) for shard in shards]
        other_faults = _faults_beside_shards(dataset)
    else:
        checks = [partial(_check_file, file, decode) for file in find_record_files(patterns)]
        other_faults = []
    results = list(ordered_map(_outcome, checks, usable_cores()))
    records = sum(result for result in results if isinstance(result, int))
    faults = [result for result in results if isinstance(result, str)]
    return Verdict(len(checks), records, faults + other_faults, dataset is not None)


def _faults_beside_shards(dataset: Dataset) -> list[str]:
    """Returns the faults of the other files that the manifest lists."""
    store, listed_files = store_for(dataset.folder), dataset.manifest.files
    missing = [name for name in listed_files if not store.info(paths.join(dataset.folder, name))]
    faults = [f"{name} is missing." for name in missing]
    for name, is_valid in ((names.OFFSETS, has_offsets), (names.LEDGER, has_ledger)):
        is_present = name in listed_files and name not in missing
        if is_present and not is_valid(dataset.folder, dataset.manifest):
            faults.append(f"{name} is damaged, or does not fit the manifest.")
    return faults


def _outcome(check: Callable[[], int]) -> int | str:
    """Returns the number of records that a check read, or else its fault."""
    try:
        return check()
    except DatasetError as fault:
        return str(fault)


def _check_file(file: RecordFile, decode: bool) -> int:
    """Returns the number of records in a file without a manifest. Raises DatasetError."""
    return len(_read(file, file.name, None, decode).record_sizes)


def _check_shard(dataset: Dataset, shard: Shard, decode: bool) -> int:
    """Returns the number of records in a shard. Raises DatasetError for its first fault."""
    manifest, store = dataset.manifest, store_for(dataset.folder)
    file = shard_file(dataset.folder, manifest, shard)
    info = store.info(file.path)
    if info is None:
        raise DatasetError(f"{shard.file} is missing.")
    sizes, checksum = _read(file, shard.file, manifest, decode)
    actual = Shard(shard.file, len(sizes), info.size, checksum)
    if actual != shard:
        raise DatasetError(_explain_difference(actual, shard, manifest))
    index = names.index_name(shard.file)
    path = paths.join(dataset.folder, index)
    if index in manifest.files and store.info(path) and store.read(path) != index_text(sizes):
        raise DatasetError(f"{index} does not fit its shard.")
    return len(sizes)


def _explain_difference(actual: Shard, expected: Shard, manifest: Manifest) -> str:
    """Returns the likeliest reason why a shard is not as the manifest describes it."""
    by_content = {(shard.num_bytes, shard.checksum): shard.file for shard in all_shards(manifest)}
    owner = by_content.get((actual.num_bytes, actual.checksum))
    if owner not in (None, expected.file):
        return f"{expected.file} holds the records of {owner}."
    if actual.num_records < expected.num_records:
        return (
            f"{expected.file}: record {actual.num_records} is missing: the file ends after "
            f"{actual.num_records:,} of its {expected.num_records:,} records."
        )
    return (
        f"{expected.file} has {actual.num_records:,} records, {actual.num_bytes:,} bytes and "
        f"checksum {actual.checksum}, but the manifest says {expected.num_records:,}, "
        f"{expected.num_bytes:,} and {expected.checksum}."
    )


def _read(file: RecordFile, name: str, manifest: Manifest | None, decode: bool) -> _FileContents:
    """Reads a whole file, and checks each record. `name` stands for the file in errors."""
    sizes: list[int] = []
    with store_for(file.path).open(file.path) as raw:
        checksummed = ChecksumReader(raw)
        for record in read_records(io.BufferedReader(checksummed, 1 << 20), file.compression, name):
            try:
                if decode and manifest:
                    read_sample(record, manifest)
                elif decode:
                    check_stored_images(record)
            except Rejected as reason:
                raise DatasetError(f"{name}: record {len(sizes)} is wrong: {reason}.") from None
            sizes.append(len(record))
        return _FileContents(sizes, checksummed.finish())
