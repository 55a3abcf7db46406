"""The receipt for a file of records."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from beam_pipeline.core.manifest import Shard
from beam_pipeline.core.names import is_inside
from beam_pipeline.core.serial import to_json, typed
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
    """Rows `start` to `end` of a shard are durably in `file`."""

    shard: str
    fingerprint: str
    start: int
    end: int
    file: str | None  # a name among the unfinished work; None once it has its final name
    num_bytes: int
    checksum: str
    tally: Tally
    # In a dataset's first receipt: what the manifest lists, in case that is lost.
    dataset_files: tuple[str, ...] = ()
    offsets: str = ""  # until the commit: a whole shard's section of offsets.bin, in base64
    manifest: str = ""  # in the first receipt of a dataset that has grown: no source could give it

    @property
    def listed(self) -> Shard:
        return Shard(self.shard, self.tally.records, self.num_bytes, self.checksum)


def dump_receipt(receipt: Receipt) -> bytes:
    data = _renamed(msgspec.to_builtins(receipt), _STORED_KEYS)
    data["tally"] = _renamed(data["tally"], _STORED_KEYS)
    return to_json(data, sort_keys=True)


def _renamed(data: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return {names.get(key, key): value for key, value in data.items()}


def read_receipts(texts: Iterable[bytes]) -> Iterator[Receipt]:
    """Without the damaged ones, whose shards are then made again."""
    for text in texts:
        with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
            data = _renamed(json.loads(text), _FIELD_NAMES)
            data["tally"] = _renamed(data["tally"], _FIELD_NAMES)
            # A tally without `counts` has each count as a key of its own.
            own = {k: v for k, v in data["tally"].items() if k not in Tally.__dataclass_fields__}
            data["tally"].setdefault("counts", own)
            if _is_well_formed(receipt := typed(data, Receipt)):
                yield receipt


def is_rejected_row(row: object) -> bool:
    return isinstance(row, dict) and all(
        isinstance(row.get(k), t) for k, t in _REJECTED_ROW.items()
    )


def _is_well_formed(receipt: Receipt) -> bool:
    tally, files = receipt.tally, (receipt.shard, receipt.file or receipt.shard)
    return (
        all(is_inside(name) and "/" not in name for name in files)
        and all(map(is_rejected_row, tally.rejected))
        and all(len(pair) == 2 for pair in tally.repaired)
        and all(len(size) == 2 and min(size) > 0 for size in tally.sizes)
    )
