"""Reads every byte of a dataset, and says what is not as it should be."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from beam_pipeline.core import names
from beam_pipeline.core.errors import DatasetError, Rejected
from beam_pipeline.core.manifest import Manifest, Shard, all_shards
from beam_pipeline.core.parallel import ordered_map, usable_cores
from beam_pipeline.dataset.files import RecordFile, find_record_files
from beam_pipeline.dataset.folder import Dataset, find_dataset
from beam_pipeline.dataset.foreign.guessing import check_stored_images
from beam_pipeline.dataset.ledger import has_ledger
from beam_pipeline.dataset.offsets import has_offsets
from beam_pipeline.dataset.samples import read_sample
from beam_pipeline.records.framing import ChecksumReader, index_text, read_records
from beam_pipeline.storage import paths, store_for


@dataclass(frozen=True)
class Verdict:
    files: int
    records: int
    faults: list[str]  # the first of each file
    has_manifest: bool


class _Read(NamedTuple):
    sizes: list[int]
    checksum: str


def verify(patterns: Sequence[str], decode: bool = False) -> Verdict:
    checks: list[Callable[[], int]]
    faults = []
    if dataset := find_dataset(patterns):
        checks = [partial(_check_shard, dataset, s, decode) for s in all_shards(dataset.manifest)]
        files = {name: paths.join(dataset.folder, name) for name in dataset.manifest.files}
        faults = [f"{name} is missing." for name, p in files.items() if not store_for(p).info(p)]
        for name, is_sound in ((names.OFFSETS, has_offsets), (names.LEDGER, has_ledger)):
            is_there = name in files and f"{name} is missing." not in faults
            if is_there and not is_sound(dataset.folder, dataset.manifest):
                faults.append(f"{name} is damaged, or does not fit the manifest.")
    else:
        checks = [partial(_check_file, file, decode) for file in find_record_files(patterns)]
    results = list(ordered_map(_outcome, checks, usable_cores()))
    records = sum(result for result in results if isinstance(result, int))
    faults = [result for result in results if isinstance(result, str)] + faults
    return Verdict(len(checks), records, faults, dataset is not None)


def _outcome(check: Callable[[], int]) -> int | str:
    try:
        return check()
    except DatasetError as fault:
        return str(fault)


def _check_file(file: RecordFile, decode: bool) -> int:
    return len(_read(file, file.name, None, decode).sizes)


def _check_shard(dataset: Dataset, shard: Shard, decode: bool) -> int:
    manifest, store = dataset.manifest, store_for(dataset.folder)
    file = RecordFile(paths.join(dataset.folder, shard.file), manifest.compression)
    if (info := store.info(file.path)) is None:
        raise DatasetError(f"{shard.file} is missing.")
    sizes, checksum = _read(file, shard.file, manifest, decode)
    if Shard(shard.file, len(sizes), info.size, checksum) != shard:
        others = {(other.num_bytes, other.checksum): other.file for other in all_shards(manifest)}
        if (other := others.get((info.size, checksum), shard.file)) != shard.file:
            raise DatasetError(f"{shard.file} holds the records of {other}.")
        if len(sizes) < shard.num_records:
            raise DatasetError(
                f"{shard.file}: record {len(sizes)} is missing: the file ends after "
                f"{len(sizes):,} of its {shard.num_records:,} records."
            )
        raise DatasetError(
            f"{shard.file} has {len(sizes):,} records, {info.size:,} bytes and checksum "
            f"{checksum}, but the manifest says {shard.num_records:,}, {shard.num_bytes:,} and "
            f"{shard.checksum}."
        )
    index = names.index_name(shard.file)
    path = paths.join(dataset.folder, index)
    if index in manifest.files and store.info(path) and store.read(path) != index_text(sizes):
        raise DatasetError(f"{index} does not fit its shard.")
    return len(sizes)


def _read(file: RecordFile, name: str, manifest: Manifest | None, decode: bool) -> _Read:
    sizes: list[int] = []
    with store_for(file.path).open(file.path) as raw:
        summing = ChecksumReader(raw)
        for record in read_records(io.BufferedReader(summing, 1 << 20), file.compression, name):
            try:
                if decode and manifest:
                    read_sample(record, manifest)
                elif decode:
                    check_stored_images(record)
            except Rejected as reason:
                raise DatasetError(f"{name}: record {len(sizes)} is wrong: {reason}.") from None
            sizes.append(len(record))
        return _Read(sizes, summing.finish())
