"""Defines Tally, which counts what became of the rows of a batch, a shard or a whole job."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from beam_pipeline.core.messages import counted, listed
from beam_pipeline.fields.filtering import is_filtered

SUM_MODULUS = 2**61 - 1  # of the sums of signatures and of contents
_MAX_NAMED = 1000  # file names that are kept for each note

STAND_IN = "found under another extension than the listed one"


def sum_by_row(values: Iterable[tuple[int, int]]) -> int:
    """Returns a digest of (row id, value) pairs. It is a sum, so partial ones can be added."""
    return sum([(2 * row + 1) * value for row, value in values]) % SUM_MODULUS


@dataclass
class Noted:
    """The images that one note applies to."""

    count: int = 0
    filenames: list[str] = field(default_factory=list)  # the first ones


@dataclass
class Tally:
    """The outcome of some rows. Receipts store it as JSON, so its attributes keep their names."""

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
    # What the records that --sync has taken out had counted: by a key of Split, and by name.
    removed: dict[str, dict[str, int]] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        """How many rows were written, rejected or filtered out."""
        return self.records + len(self.rejected)

    @property
    def filtered(self) -> int:
        """How many of the entries in `rejected` are of rows that a transform has filtered out."""
        return sum(is_filtered(row["reason"]) for row in self.rejected)

    def rejections(self) -> list[dict[str, Any]]:
        """Returns the rejected rows in the order of their ids, as users see them.

        The tiles or crops of one image that have one reason are a single rejection.
        """
        entries: list[dict[str, Any]] = []
        regions_of: dict[tuple[str, str, str], list[str]] = {}
        for row in sorted(self.rejected, key=lambda row: row["id"]):
            if is_filtered(row["reason"]):
                continue
            key = (row["filename"], row["split"], row["reason"])
            if "regions" not in row:
                entries.append(row)
            elif key in regions_of:
                regions_of[key] += row["regions"]
            else:
                regions_of[key] = list(row["regions"])
                entries.append(row | {"regions": regions_of[key]})
        return entries

    def note(self, words: str, filenames: Sequence[str], count: int | None = None) -> None:
        """Records a warning about stored images. `count` is for when not all of them are named."""
        if filenames:
            noted = self.notes.setdefault(words, Noted())
            noted.count += count or len(filenames)
            noted.filenames += filenames[: _MAX_NAMED - len(noted.filenames)]

    def warnings(self) -> list[str]:
        """Returns a line for each note, which names its first images."""
        lines = []
        for words, noted in sorted(self.notes.items()):
            named = noted.filenames[:10]
            more = f" and {noted.count - len(named):,} more" if noted.count > len(named) else ""
            lines.append(f"{counted(noted.count, 'image')} {words}: {listed(named, 10)}{more}.")
        return lines

    def add(self, other: "Tally") -> None:
        """Adds the outcome of other rows to this one."""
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
                by_class = counts.setdefault(name, {})
                for number, count in more.items():
                    by_class[number] = by_class.get(number, 0) + count
        for key, by_name in other.removed.items():
            own = self.removed.setdefault(key, {})
            for name, count in by_name.items():
                own[name] = own.get(name, 0) + count
        if sizes := self.sizes + other.sizes:
            self.sizes = [min(sizes), max(sizes)]
        self.signatures = (self.signatures + other.signatures) % SUM_MODULUS
        self.contents = (self.contents + other.contents) % SUM_MODULUS
