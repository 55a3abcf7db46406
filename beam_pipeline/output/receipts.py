"""The receipt for a file of records."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from beam_pipeline.core.serial import to_json, typed
from beam_pipeline.encode.tally import Tally


@dataclass(frozen=True)
class Receipt:
    """Rows `start` to `end` of a shard are durably in `file`."""

    shard: str
    recipe: str
    start: int
    end: int
    file: str | None  # a name among the unfinished work; None once it has its final name
    num_bytes: int
    checksum: str
    tally: Tally


def dump_receipt(receipt: Receipt) -> bytes:
    return to_json(receipt, sort_keys=True)


def read_receipts(texts: Iterable[bytes]) -> Iterator[Receipt]:
    """Without the damaged ones, whose shards are then made again."""
    for text in texts:
        with suppress(ValueError, KeyError, TypeError, AttributeError, msgspec.ValidationError):
            data = json.loads(text)
            # A tally without `counts` has each count as a key of its own.
            own = {k: v for k, v in data["tally"].items() if k not in Tally.__dataclass_fields__}
            data["tally"].setdefault("counts", own)
            yield typed(data, Receipt)
