"""What became of some rows, and the receipt for a file of their records."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import google_crc32c

from beam_pipeline.core.errors import Rejected

_PRIME = 2**61 - 1


def fingerprint(total: int, row: int, value: int) -> int:
    """Adds one row's value to a fingerprint. It is a sum, so its parts can be added later."""
    return (total + (2 * row + 1) * value) % _PRIME


def content_value(image: tuple[bytes, int] | Rejected) -> int:
    if isinstance(image, Rejected):
        return google_crc32c.value(str(image).encode(errors="replace"))
    return (len(image[0]) + 1) << 32 | google_crc32c.value(image[0])


@dataclass
class Tally:
    records: int = 0
    rejected: list[dict[str, Any]] = field(default_factory=list)
    mended: list[list[str]] = field(default_factory=list)  # a filename and its flaw
    labels: Counter[int] = field(default_factory=Counter)
    boxes: Counter[int] = field(default_factory=Counter)
    boxes_clipped: int = 0
    boxes_dropped: int = 0
    sizes: list[list[int]] = field(default_factory=list)  # the least and the greatest height, width
    stamps: int = 0  # fingerprint of the image files' metadata, which is quick to check
    contents: int = 0  # fingerprint of their bytes, which decides when the stamps differ

    def add(self, other: "Tally") -> None:
        self.records += other.records
        self.rejected += other.rejected
        self.mended += other.mended
        self.labels.update(other.labels)
        self.boxes.update(other.boxes)
        self.boxes_clipped += other.boxes_clipped
        self.boxes_dropped += other.boxes_dropped
        if sizes := self.sizes + other.sizes:
            self.sizes = [min(sizes), max(sizes)]
        self.stamps = (self.stamps + other.stamps) % _PRIME
        self.contents = (self.contents + other.contents) % _PRIME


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

    def dump(self) -> bytes:
        data = {**vars(self), "tally": vars(self.tally)}
        return json.dumps(data, sort_keys=True).encode() + b"\n"

    @classmethod
    def parse(cls, text: bytes) -> "Receipt | None":
        """None for a damaged receipt, whose shard is then made again."""
        try:
            data = json.loads(text)
            for name in ("labels", "boxes"):
                data["tally"][name] = Counter({int(k): n for k, n in data["tally"][name].items()})
            return cls(**{**data, "tally": Tally(**data["tally"])})
        except (ValueError, KeyError, TypeError, AttributeError):
            return None
