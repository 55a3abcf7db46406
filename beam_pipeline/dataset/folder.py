"""Opens an output folder, and finds other tools' files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from beam_pipeline.core import names
from beam_pipeline.core.errors import DatasetError
from beam_pipeline.core.manifest import (
    DamagedManifest,
    ForeignManifest,
    Manifest,
    Shard,
    find_splits,
    parse_manifest,
)
from beam_pipeline.core.options import PathLike
from beam_pipeline.dataset.globbing import files_below, files_matching
from beam_pipeline.fields.registry import element_groups
from beam_pipeline.storage import paths, store_for

REPAIR_HINT = "Run the same `img2tfrecord convert` command with --repair to fix it."


def find_manifest(folder: str) -> Manifest | None:
    """Returns a folder's manifest, if it has one. Raises DatasetError if that is not valid."""
    path = paths.join(folder, names.MANIFEST)
    store = store_for(path)
    if store.info(path) is None:
        return None
    manifest = parse_manifest(store.read(path), paths.shown(path))
    _check_elements(manifest, paths.shown(path))
    return manifest


def _check_elements(manifest: Manifest, shown: str) -> None:
    """Raises DamagedManifest unless the features that a reader stacks fit together."""
    forms = {spec.content: replace(spec, content=None) for spec in manifest.features.values()}
    for element in (element for group in element_groups(forms) for element in group):
        parts = [forms[content] for content in element.contents]
        if names_key := element.per_box_names:
            if not getattr(manifest, names_key):
                raise DamagedManifest(f"{shown} is damaged: it lacks `{names_key}`.")
            parts = [replace(part, dtype="") for part in parts]  # these may differ in type
        if len(set(parts)) > 1:
            raise DamagedManifest(
                f"{shown} is damaged: the features of its {element.name} differ in "
                "dtype, shape or encoding."
            )


def finished_manifest(folder: str, foreign_ok: bool = False) -> Manifest | None:
    """Returns the manifest of a finished output, or None if the folder is no output of ours.

    An unfinished output raises DatasetError. So does another program's manifest.json, unless
    `foreign_ok`.
    """
    try:
        manifest = find_manifest(folder)
    except ForeignManifest:
        if not foreign_ok:
            raise
        manifest = None
    except DamagedManifest as damage:
        raise DamagedManifest(f"{damage} {REPAIR_HINT}") from None
    if manifest is not None:
        return manifest
    store = store_for(folder)
    work_folders = (paths.join(folder, name) for name in (names.WORK, names.COMMIT))
    has_work_folder = any(map(store.is_folder, work_folders))
    if has_work_folder or (not foreign_ok and store.info(paths.join(folder, names.RECEIPTS))):
        raise DatasetError(
            f"{paths.shown(folder)} is unfinished: its conversion is still running or was stopped. "
            "Run the same `img2tfrecord convert` command again to finish it."
        )
    return None


def open_dataset(folder: str) -> Manifest:
    """Returns the manifest of a finished output, or raises a DatasetError that says why not."""
    if manifest := finished_manifest(folder):
        return manifest
    store = store_for(folder)
    if not store.is_folder(folder) and not store.info(folder):
        raise DatasetError(f"{paths.shown(folder)} does not exist.")
    raise DatasetError(
        f"{paths.shown(folder)} is not an output folder of img2tfrecord: it has no "
        f"{names.MANIFEST}. For other TFRecord files, use reader.load_records."
    )


def open_splits(folder: str, split: str | Sequence[str]) -> tuple[Manifest, list[Shard]]:
    """Opens a dataset, and checks that every shard of these splits is there and has its size."""
    manifest = open_dataset(folder)
    shards = [shard for chosen in find_splits(manifest, split) for shard in chosen.shards]
    if faults := size_faults(folder, shards):
        file, fault = next(iter(faults.items()))
        raise DatasetError(f"{paths.shown(paths.join(folder, file))} {fault}. {REPAIR_HINT}")
    return manifest, shards


@dataclass(frozen=True)
class Dataset:
    """A finished output folder."""

    folder: str
    manifest: Manifest


def find_dataset(patterns: Sequence[str]) -> Dataset | None:
    """Returns the dataset that a command's PATH names, or None if it means loose record files."""
    folder = paths.absolute(patterns[0]).removesuffix("/manifest.json")
    if len(patterns) > 1 or not store_for(folder).is_folder(folder):
        return None
    manifest = finished_manifest(folder, foreign_ok=True)
    return Dataset(folder, manifest) if manifest else None


def size_faults(folder: str, shards: Iterable[Shard]) -> dict[str, str]:
    """Returns, by file name, what is wrong with each shard that is missing or has a wrong size."""
    present = store_for(folder).infos(folder)
    faults = {}
    for shard in shards:
        if shard.file not in present:
            faults[shard.file] = "is missing"
        elif (size := present[shard.file].size) != shard.num_bytes:
            faults[shard.file] = f"has {size:,} bytes, but the manifest says {shard.num_bytes:,}"
    return faults


def find_files(patterns: PathLike | Sequence[PathLike]) -> list[str]:
    """Returns the files that paths, folders and globs name. An existing path is never a glob."""
    is_many = isinstance(patterns, Iterable) and not isinstance(patterns, str | bytes)
    all_patterns: Any = patterns if is_many else [patterns]
    files: list[str] = []
    for pattern in all_patterns:
        path = paths.absolute(pattern)
        store = store_for(path)
        if store.info(path):
            matches = [path]
        elif store.is_folder(path):
            matches = files_below(path)
        else:
            matches = files_matching(path)
        if not matches:
            folder = path if store.is_folder(path) else paths.parent(path)
            finished_manifest(folder, foreign_ok=True)  # an unfinished output has a better message
            raise DatasetError(f"No file matches {paths.shown(path)}.")
        files += matches
    return files
