"""Receipts: the proof that some rows of a shard were written, and what became of each.

A worker writes a receipt once its file of records is durable, so a stopped job can go on from
there. A finished dataset keeps one receipt for each shard, in receipts.jsonl.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from beam_pipeline.core.manifest import Shard
from beam_pipeline.core.names import is_inside
from beam_pipeline.core.typed_json import to_json, typed
from beam_pipeline.encode.tally import Tally

_REJECTED_ROW = {"filename": str, "reason": str, "id": int, "split": str}
# The fields of a Receipt and its Tally that have other keys in the file format.
_STORED_KEYS = {
    "fingerprint": "recipe",
    "signatures": "stamps",
    "row_digests": "marks",
    "repaired": "mended",
}
_FIELD_NAMES = {key: name for name, key in _STORED_KEYS.items()}


@dataclass(frozen=True)
class Receipt:
    """States that the rows `start` to `end` of a shard are durably in `file`."""

    shard: str
    fingerprint: str  # of the settings and the rows that the shard was planned with
    start: int
    end: int
    file: str | None  # its name in .work/data, or None once it is published as `shard`
    num_bytes: int
    checksum: str
    tally: Tally
    # A dataset's first receipt repeats the manifest's list of files, in case that is lost.
    dataset_files: tuple[str, ...] = ()
    # Until the commit, a whole shard's receipt holds its section of offsets.bin, in base64.
    offsets: str = ""
    # The first receipt also holds a copy of the manifest, which a changed source cannot give again.
    manifest: str = ""

    @property
    def listed(self) -> Shard:
        """The shard as a manifest lists it."""
        return Shard(self.shard, self.tally.records, self.num_bytes, self.checksum)


def dump_receipt(receipt: Receipt) -> bytes:
    """Returns a receipt as one line of JSON."""
    data = _renamed(msgspec.to_builtins(receipt), _STORED_KEYS)
    data["tally"] = _renamed(data["tally"], _STORED_KEYS)
    if not receipt.tally.removed:  # as in every published receipt
        del data["tally"]["removed"]
    return to_json(data, sort_keys=True)


def read_receipts(texts: Iterable[bytes]) -> Iterator[Receipt]:
    """Yields the receipt in each text. It skips damaged ones, whose shards are then made again."""
    for text in texts:
        try:
            receipt = _parse_receipt(text)
            is_valid = _is_well_formed(receipt)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            continue
        if is_valid:
            yield receipt


def recorded_files(receipts: Sequence[Receipt]) -> set[str]:
    """Returns a dataset's files as its receipts list them. The first release's list none."""
    if not receipts or not receipts[0].dataset_files:
        return set()
    return {*receipts[0].dataset_files, *(receipt.shard for receipt in receipts)}


def is_rejected_row(row: object) -> bool:
    """Returns whether a parsed JSON value has the form of a line of rejected.jsonl."""
    if not isinstance(row, dict):
        return False
    regions = row.get("regions", [])
    has_texts = isinstance(regions, list) and all(isinstance(one, str) for one in regions)
    return has_texts and all(isinstance(row.get(key), kind) for key, kind in _REJECTED_ROW.items())


def _parse_receipt(text: bytes) -> Receipt:
    data = _renamed(json.loads(text), _FIELD_NAMES)
    tally = data["tally"] = _renamed(data["tally"], _FIELD_NAMES)
    if "counts" not in tally:  # an older tally has each count as a key of its own
        fields = Tally.__dataclass_fields__
        tally["counts"] = {key: value for key, value in tally.items() if key not in fields}
    return typed(data, Receipt)


def _renamed(data: dict[str, Any], new_keys: dict[str, str]) -> dict[str, Any]:
    return {new_keys.get(key, key): value for key, value in data.items()}


def _is_well_formed(receipt: Receipt) -> bool:
    tally, files = receipt.tally, (receipt.shard, receipt.file or receipt.shard)
    return (
        all(is_inside(name) and "/" not in name for name in files)
        and all(map(is_rejected_row, tally.rejected))
        and all(len(pair) == 2 for pair in tally.repaired)
        and all(len(size) == 2 and min(size) > 0 for size in tally.sizes)
    )
