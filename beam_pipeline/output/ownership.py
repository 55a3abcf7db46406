"""Decides which files in an output folder are ours, and so may be replaced or deleted."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from beam_pipeline.core import names
from beam_pipeline.core.errors import Error
from beam_pipeline.core.manifest import FORMAT, Manifest, all_files, all_shards
from beam_pipeline.core.messages import listed, printable
from beam_pipeline.core.system import local_paths
from beam_pipeline.output.existing_output import ExistingOutput
from beam_pipeline.output.metadata import planned_manifest
from beam_pipeline.output.receipts import recorded_files
from beam_pipeline.output.tfds_files import TFDS_FEATURES, TFDS_INFO, labels_name
from beam_pipeline.output.workspace import Workspace
from beam_pipeline.plan.spec import JobSpec
from beam_pipeline.storage import paths

_FIXED_NAMES = (
    names.RECEIPTS,
    names.REJECTED,
    TFDS_INFO,
    TFDS_FEATURES,
    names.LABEL_MAP,
    names.OFFSETS,
    names.LEDGER,
)


def is_writable_name(name: str) -> bool:
    """Returns whether a name lies directly in the output folder, or in its folder of indexes.

    We write into no other folder, since any other could be a link to elsewhere.
    """
    return names.is_inside(name) and "/" not in name.removeprefix(f"{names.INDEX_FOLDER}/")


def has_index(files: Iterable[str]) -> bool:
    """Returns whether any of these names is that of a shard's index."""
    return any(name.startswith(f"{names.INDEX_FOLDER}/") for name in files)


def owned_files(
    work: Workspace, spec: JobSpec, wanted: list[str], existing: ExistingOutput, error: type[Error]
) -> set[str]:
    """Returns the files in the folder that belong to its dataset, apart from the manifest.

    Raises `error` if any other file or folder has one of the names that are `wanted` for the job.
    """
    folders, files = _list_output(work)
    ours = _names_on_record(work, spec, wanted, existing) - {names.MANIFEST, names.INDEX_FOLDER}
    owned = files & ours
    wanted_keys = set(map(local_paths.comparable, wanted))
    foreign = {
        name for name in (files | folders) - owned if local_paths.comparable(name) in wanted_keys
    }
    if names.INDEX_FOLDER in files and has_index(wanted):
        foreign.add(names.INDEX_FOLDER)
    if names.MANIFEST in folders:
        foreign.add(names.MANIFEST)
    refuse_foreign(work, foreign, error)
    return owned


def refuse_foreign(work: Workspace, foreign: set[str], error: type[Error]) -> None:
    """Raises `error` if there are `foreign` files: somebody else's, in the way of ours."""
    if foreign:
        raise error(
            f"{printable(paths.shown(work.output))} has {listed(sorted(foreign), 3)}, which "
            "img2tfrecord has no record of writing and never replaces. Move them away, or choose "
            "another OUTPUT."
        )


def _list_output(work: Workspace) -> tuple[set[str], set[str]]:
    """Returns the folders and the files in the output folder and in its folder of indexes."""
    folders, files = map(set, work.store.children(work.output))
    if names.INDEX_FOLDER in folders:
        inner_folders, inner_files = work.store.children(work.final(names.INDEX_FOLDER))
        folders |= {f"{names.INDEX_FOLDER}/{name}" for name in inner_folders}
        files |= {f"{names.INDEX_FOLDER}/{name}" for name in inner_files}
    return folders, files


def _names_on_record(
    work: Workspace, spec: JobSpec, wanted: list[str], existing: ExistingOutput
) -> set[str]:
    """Returns the names of the files that the manifest and the receipts show us to have written."""
    receipts = existing.receipts
    recorded = recorded_files(receipts)
    if existing.manifest:
        return recorded | _our_names_in(existing.manifest, wanted)
    if recorded or not receipts:
        return recorded
    # The manifest is lost, and the receipts are the first release's, which name only the shards.
    planned = [shard.fingerprint for shard in spec.shards]
    if [receipt.fingerprint for receipt in receipts] == planned:
        return set(all_files(planned_manifest(spec))) - {names.OFFSETS, names.LEDGER}
    shards = {receipt.shard for receipt in receipts}
    indexes = map(names.index_name, shards)
    return {*shards, *indexes, names.RECEIPTS, names.REJECTED, *_our_sidecars(work)}


def _our_names_in(manifest: Manifest, wanted: list[str]) -> set[str]:
    """Returns the files that a manifest lists, without any that somebody added to it by hand."""
    shards = [shard.file for shard in all_shards(manifest)]
    derived = [*map(names.index_name, shards), *map(labels_name, manifest.features)]
    return set(shards) | set(manifest.files).intersection([*_FIXED_NAMES, *derived, *wanted])


def _our_sidecars(work: Workspace) -> list[str]:
    """Returns TFDS's files if they carry our name, and the label files that they imply."""

    def read(name: str) -> Any:
        return json.loads(work.store.read(work.final(name)))

    sidecars = []
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError, RecursionError):
        if read(TFDS_INFO)["name"] == FORMAT:
            sidecars += [TFDS_INFO, TFDS_FEATURES]
            features = read(TFDS_FEATURES)["featuresDict"]["features"]
            sidecars += [labels_name(key) for key in features if "classLabel" in str(features[key])]
            if "image/encoded" in features and "image/object/class/label" in features:
                sidecars.append(names.LABEL_MAP)
    return sidecars
