"""What became of some rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from beam_pipeline.core.messages import counted, listed

_PRIME = 2**61 - 1
_MOST_NAMED = 1000

STAND_IN = "found under another extension than the listed one"


def sum_by_row(values: Iterable[tuple[int, int]]) -> int:
    """Of rows' ids, each with a value. It is a sum, so its parts can be added later."""
    return sum([(2 * row + 1) * value for row, value in values]) % _PRIME


@dataclass
class Noted:
    count: int = 0
    filenames: list[str] = field(default_factory=list)  # the first ones


@dataclass
class Tally:
    records: int = 0
    rejected: list[dict[str, Any]] = field(default_factory=list)
    repaired: list[list[str]] = field(default_factory=list)  # a filename and its flaw
    counts: dict[str, int | dict[int, int]] = field(default_factory=dict)  # what the fields count
    sizes: list[list[int]] = field(default_factory=list)  # the least and the greatest height, width
    signatures: int = 0  # fingerprint of the image files' metadata, which is quick to check
    contents: int = 0  # fingerprint of their bytes, which decides when the signatures differ
    notes: dict[str, Noted] = field(default_factory=dict)  # by words that can follow "3 images"
    # For the ledger, in base64, until a shard is whole.
    row_digests: list[str] = field(default_factory=list)

    def note(self, words: str, filenames: Sequence[str], count: int | None = None) -> None:
        """Something that the user should hear of images that were stored."""
        if filenames:
            noted = self.notes.setdefault(words, Noted())
            noted.count += count or len(filenames)
            noted.filenames += filenames[: _MOST_NAMED - len(noted.filenames)]

    def warnings(self) -> list[str]:
        lines = []
        for words, noted in sorted(self.notes.items()):
            named = noted.filenames[:10]
            more = f" and {noted.count - len(named):,} more" if noted.count > len(named) else ""
            lines.append(f"{counted(noted.count, 'image')} {words}: {listed(named, 10)}{more}.")
        return lines

    def add(self, other: "Tally") -> None:
        self.records += other.records
        self.rejected += other.rejected
        self.repaired += other.repaired
        self.row_digests += other.row_digests
        for words, noted in other.notes.items():
            self.note(words, noted.filenames, noted.count)
        counts: dict[str, Any] = self.counts
        for name, more in other.counts.items():
            if isinstance(more, int):
                counts[name] = counts.get(name, 0) + more
            else:
                each = counts.setdefault(name, {})
                each |= {number: each.get(number, 0) + count for number, count in more.items()}
        if sizes := self.sizes + other.sizes:
            self.sizes = [min(sizes), max(sizes)]
        self.signatures = (self.signatures + other.signatures) % _PRIME
        self.contents = (self.contents + other.contents) % _PRIME
