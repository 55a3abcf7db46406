"""Which files in an output folder are ours, and so may be replaced or deleted."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from beam_pipeline.core import names
from beam_pipeline.core.errors import Error
from beam_pipeline.core.manifest import FORMAT, DamagedManifest, Manifest, all_files, all_shards
from beam_pipeline.core.messages import listed, printable
from beam_pipeline.dataset.folder import find_manifest
from beam_pipeline.output.receipts import Receipt
from beam_pipeline.output.summary import outline
from beam_pipeline.output.tfds_files import TFDS_FEATURES, TFDS_INFO, labels_name
from beam_pipeline.output.workspace import Workspace
from beam_pipeline.plan.spec import JobSpec
from beam_pipeline.storage import paths


@dataclass(frozen=True)
class Previous:
    """What is known of the dataset that an output folder holds, or held."""

    manifest: Manifest | None
    receipts: list[Receipt]
    damage: str = ""  # why a manifest of ours cannot be used


def find_previous(work: Workspace) -> Previous:
    """Raises DatasetError for a manifest.json that may not be replaced."""
    receipts = work.committed_receipts()
    try:
        manifest = find_manifest(work.output)
    except DamagedManifest as damage:
        if receipts or f'"{FORMAT}"'.encode() in work.store.read(work.final(names.MANIFEST), 64):
            return Previous(None, receipts, str(damage))
        raise
    shards, recorded = all_shards(manifest) if manifest else [], _recorded(receipts)
    if recorded and (strange := [shard.file for shard in shards if shard.file not in recorded]):
        cause = f"{names.RECEIPTS} knows no shard {listed(strange, 3)}"
        return Previous(None, receipts, f"{names.MANIFEST} is damaged: {cause}.")
    return Previous(manifest, receipts)


def is_own_name(name: str) -> bool:
    """We write into no folder but the indexes', and any other could be a link to elsewhere."""
    return names.is_inside(name) and "/" not in name.removeprefix(f"{names.INDEX_FOLDER}/")


def has_index(files: Iterable[str]) -> bool:
    return any(name.startswith(f"{names.INDEX_FOLDER}/") for name in files)


def owned_files(
    work: Workspace, spec: JobSpec, wanted: list[str], previous: Previous, error: type[Error]
) -> set[str]:
    """The files of the dataset that is there. Raises `error` if another has a `wanted` name."""
    folders, files = work.store.children(work.output)
    present = set(files)
    if names.INDEX_FOLDER in folders:
        inner = work.store.children(work.final(names.INDEX_FOLDER))
        folders = folders + [f"{names.INDEX_FOLDER}/{name}" for name in inner[0]]
        present |= {f"{names.INDEX_FOLDER}/{name}" for name in inner[1]}
    owned = present & _claimed(work, spec, wanted, previous) - {names.MANIFEST, names.INDEX_FOLDER}
    foreign = (present | set(folders)) & set(wanted) - owned
    if names.INDEX_FOLDER in files and has_index(wanted):
        foreign.add(names.INDEX_FOLDER)
    if names.MANIFEST in folders:
        foreign.add(names.MANIFEST)
    refuse_foreign(work, foreign, error)
    return owned


def refuse_foreign(work: Workspace, foreign: set[str], error: type[Error]) -> None:
    if foreign:
        raise error(
            f"{printable(paths.shown(work.output))} has {listed(sorted(foreign), 3)}, which "
            "img2tfrecord has no record of writing and never replaces. Move them away, or choose "
            "another OUTPUT."
        )


def _recorded(receipts: list[Receipt]) -> set[str]:
    """The dataset's files, if its receipts list them."""
    if not receipts or not receipts[0].dataset_files:
        return set()
    return {*receipts[0].dataset_files, *(receipt.shard for receipt in receipts)}


def _listed_by_us(manifest: Manifest, wanted: list[str]) -> set[str]:
    """Not the names that somebody added by hand."""
    shards = [shard.file for shard in all_shards(manifest)]
    usual = [
        names.RECEIPTS,
        names.REJECTED,
        TFDS_INFO,
        TFDS_FEATURES,
        names.LABEL_MAP,
        names.OFFSETS,
        names.LEDGER,
    ]
    derived = [*map(names.index_name, shards), *map(labels_name, manifest.features)]
    return {*shards, *set(manifest.files).intersection([*usual, *derived, *wanted])}


def _claimed(work: Workspace, spec: JobSpec, wanted: list[str], previous: Previous) -> set[str]:
    receipts, recorded = previous.receipts, _recorded(previous.receipts)
    if previous.manifest:
        return recorded | _listed_by_us(previous.manifest, wanted)
    if recorded or not receipts:
        return recorded
    # The first release's receipts name only the shards.
    claimed = {receipt.shard for receipt in receipts}
    if [receipt.fingerprint for receipt in receipts] == [
        shard.fingerprint for shard in spec.shards
    ]:
        return set(all_files(outline(spec))) - {names.OFFSETS, names.LEDGER}
    indexes = map(names.index_name, claimed)
    return {*claimed, *indexes, names.RECEIPTS, names.REJECTED, *_signed_sidecars(work)}


def _signed_sidecars(work: Workspace) -> list[str]:
    """The files for TensorFlow Datasets carry our name, and tell which others went with them."""

    def read(name: str) -> Any:
        return json.loads(work.store.read(work.final(name)))

    found = []
    try:
        if read(TFDS_INFO)["name"] == FORMAT:
            found += [TFDS_INFO, TFDS_FEATURES]
            features = read(TFDS_FEATURES)["featuresDict"]["features"]
            found += [labels_name(key) for key in features if "classLabel" in str(features[key])]
            if "image/encoded" in features and "image/object/class/label" in features:
                found.append(names.LABEL_MAP)
    except (FileNotFoundError, ValueError, LookupError, TypeError, RecursionError):
        pass
    return found
