"""Warns of identical images in a finished dataset, from the digests in its ledger."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from beam_pipeline.core.errors import DatasetError
from beam_pipeline.core.manifest import Manifest, Shard, all_shards
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.core.parallel import ordered_map
from beam_pipeline.dataset.access import Records
from beam_pipeline.dataset.files import RecordFile
from beam_pipeline.dataset.ledger import StoredLedger, records_of
from beam_pipeline.dataset.offsets import StoredOffsets, name_in, name_key
from beam_pipeline.records.digests import distinct, repeated

_SHOWN = 3


def warn_of_copies(folder: str, manifest: Manifest, added: set[str]) -> None:
    """Of one file in two splits; and in a dataset that grew, among the old and `added` shards."""
    splits = {name: split.shards for name, split in manifest.splits.items()}
    _warn(folder, manifest, splits, "identical in two splits", "leaves them out")
    everything = all_shards(manifest)
    if added and (old := [shard for shard in everything if shard.file not in added]):
        sides = {"old": old, "new": [shard for shard in everything if shard.file in added]}
        _warn(folder, manifest, sides, "added again under another name", "would have left them out")


def _warn(
    folder: str, manifest: Manifest, sides: Mapping[str, Sequence[Shard]], words: str, does: str
) -> None:
    if len(sides) < 2:
        return
    ledger = StoredLedger(folder)

    def pictures(shards: Sequence[Shard]) -> Iterator[np.ndarray]:
        for row_digests in ordered_map(ledger.row_digests, shards, 4):
            yield np.empty(0, np.uint64) if row_digests is None else row_digests["picture"].copy()

    by_side = {name: list(pictures(shards)) for name, shards in sides.items()}
    shared = repeated(np.concatenate([distinct(np.concatenate(some)) for some in by_side.values()]))
    if not len(shared := shared[shared != 0]):
        return
    examples = []
    for digest in shared[:_SHOWN]:
        places = []
        for side, columns in by_side.items():
            hits = (
                (s, np.flatnonzero(c == digest)) for s, c in zip(sides[side], columns, strict=True)
            )
            for shard, at in islice(((shard, at) for shard, at in hits if len(at)), 1):
                places.append(f"{_name(folder, manifest, shard, int(at[0]))} ({side})")
        examples.append(" = ".join(places[:2]))
    log.warning(
        f"{counted(len(shared), 'picture')} {words}, such as {listed(examples)}. "
        f"--drop-duplicates {does}, and `img2tfrecord audit` lists all."
    )


def _name(folder: str, manifest: Manifest, shard: Shard, at: int) -> str:
    with suppress(DatasetError):
        if key := name_key(manifest):
            if manifest.compression == "none":
                file = RecordFile(f"{folder}/{shard.file}", "none")
                record = Records([(file, shard)], key, None, StoredOffsets(folder)).read(at)
            else:
                record = next(islice(records_of(folder, manifest, shard), at, None))
            return quoted(name_in(record, key).decode(errors="replace"))
    return f"record {at} of {shard.file}"
