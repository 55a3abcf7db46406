"""Warns of identical images in a finished dataset, from the digests in its ledger."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.manifest import Manifest, Shard, all_shards
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.dataset.ledger import StoredLedger
from beam_pipeline.dataset.record_names import record_names
from beam_pipeline.records.digests import distinct, repeated

_SHOWN_EXAMPLES = 3
_UNKNOWN_IMAGE = 0  # the ledger's digest where it has none

_DigestsByShard = dict[Shard, NDArray[np.uint64]]


def warn_of_copies(folder: str, manifest: Manifest, added: set[str]) -> None:
    """Warns of images that are in two splits, or in both an old shard and one of the `added`."""
    splits = {name: split.shards for name, split in manifest.splits.items()}
    remedy = "--drop-duplicates leaves them out, and `img2tfrecord audit` lists all"
    if manifest.appends:  # that option does not look at the records that a dataset has
        remedy = "`img2tfrecord audit --write-exclude FILE` lists the copies for --sync to remove"
    _warn_of_shared_images(folder, manifest, splits, "identical in two splits", remedy)
    old = [shard for shard in all_shards(manifest) if shard.file not in added]
    new = [shard for shard in all_shards(manifest) if shard.file in added]
    if old and new:
        _warn_of_shared_images(
            folder,
            manifest,
            {"old": old, "new": new},
            "added again under another name",
            "--drop-duplicates would have left them out, and `img2tfrecord audit` lists all",
        )


def _warn_of_shared_images(
    folder: str, manifest: Manifest, sides: Mapping[str, Sequence[Shard]], finding: str, remedy: str
) -> None:
    """Warns of images that occur on more than one of the `sides`, which are named sets of shards.

    In the message, `finding` follows the number of images, and `remedy` is the last sentence.
    """
    if len(sides) < 2:
        return
    ledger = StoredLedger(folder)
    by_side = {side: _image_digests(ledger, shards) for side, shards in sides.items()}
    once_a_side = [distinct(np.concatenate([*digests.values()])) for digests in by_side.values()]
    shared = repeated(np.concatenate(once_a_side))
    shared = shared[shared != _UNKNOWN_IMAGE]
    if len(shared) and manifest.has_regions:
        shared = _of_several_images(shared, ledger, manifest)
    if not len(shared):
        return
    examples = []
    for digest in shared[:_SHOWN_EXAMPLES]:
        copies = []
        for side, digests in by_side.items():
            if place := _first_place(digests, digest):
                shard, position = place
                (name,) = record_names(folder, manifest, shard, [position])
                copies.append(f"{quoted(name)} ({side})")
        examples.append(" = ".join(copies[:2]))
    log.warning(f"{counted(len(shared), 'image')} {finding}, such as {listed(examples)}. {remedy}.")


def _of_several_images(
    digests: NDArray[np.uint64], ledger: StoredLedger, manifest: Manifest
) -> NDArray[np.uint64]:
    """Returns those digests that are not just of the tiles or crops of one image in one split."""
    owners = set()
    for name, split in manifest.splits.items():
        for entries in map(ledger.row_digests, split.shards):
            if entries is not None:
                own = entries[np.isin(entries["image"], digests)]
                owners |= {(*pair, name) for pair in own[["image", "name"]].tolist()}
    return repeated(np.array([digest for digest, _, _ in owners], np.uint64))


def _image_digests(ledger: StoredLedger, shards: Sequence[Shard]) -> _DigestsByShard:
    """Returns the digests of each shard's images, or none for a shard that the ledger lacks."""
    digests = {}
    for shard, entries in zip(shards, ordered_map(ledger.row_digests, shards, 4), strict=True):
        # The copy lets the ledger's other columns be freed.
        digests[shard] = np.empty(0, np.uint64) if entries is None else entries["image"].copy()
    return digests


def _first_place(digests: _DigestsByShard, wanted: np.uint64) -> tuple[Shard, int] | None:
    """Returns the shard and position of the first record with this digest."""
    for shard, in_shard in digests.items():
        positions = np.flatnonzero(in_shard == wanted)
        if len(positions):
            return shard, int(positions[0])
    return None
