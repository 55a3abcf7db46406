"""Defines RowBatch, the one form in which checked rows are held, moved and stored."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from operator import itemgetter
from typing import Any

import msgspec

from beam_pipeline.core.typed_json import ROWS_JSON
from beam_pipeline.fields.rows import Annotations, Box
from beam_pipeline.storage import paths

# The columns of a RowBatch in which most rows have no value.
_SPARSE = ("folders", "problems", "annotations", "groups", "found_paths")


def _trimmed(annotations: Annotations) -> tuple[Any, ...]:
    """Returns the annotations without the empty slots at their end, but at least the first six.

    Fingerprints digest this, so a new slot must not change those of rows that do not use it.
    """
    used = len(annotations)
    while used > 6 and not annotations[used - 1]:
        used -= 1
    return annotations[:used]


@dataclass
class RowBatch:
    """Checked rows as columns.

    Row i is position i of each list, and key i of each dict. `ids` is empty until planning
    fills it.
    """

    filenames: list[str] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)
    splits: list[str | None] = field(default_factory=list)
    folders: dict[int, str] = field(default_factory=dict)
    problems: dict[int, str] = field(default_factory=dict)
    annotations: dict[int, Annotations] = field(default_factory=dict)
    groups: dict[int, int] = field(default_factory=dict)  # digests of --group-column's values
    ids: list[int] = field(default_factory=list)
    # The paths of the images that are not where their names lead. No fingerprint holds these.
    found_paths: dict[int, str] = field(default_factory=dict)
    # By digest, the whole number that a group spells. Only a partition as it was read has these.
    group_numbers: dict[int, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.filenames)

    def __getstate__(self) -> dict[str, Any]:
        """Joins the file names, since one long string is pickled several times as fast."""
        joined = "\0".join(self.filenames)
        can_be_split = joined.count("\0") == len(self) - 1
        return vars(self) | {"filenames": joined if can_be_split else self.filenames}

    def __setstate__(self, state: dict[str, Any]) -> None:
        names = state["filenames"]
        vars(self).update(state, filenames=names.split("\0") if isinstance(names, str) else names)

    def take(self, rows: Sequence[int]) -> "RowBatch":
        """Returns the rows at these positions."""
        pick = itemgetter(*(rows or [0]))  # twice as fast as a loop, where rows are in no order

        def dense(column: list[Any]) -> list[Any]:
            if not column:
                return []
            return list(pick(column)) if len(rows) > 1 else [column[i] for i in rows]

        def sparse(column: dict[int, Any]) -> dict[int, Any]:
            if len(column) == len(self) and len(rows) > 1:  # every row has a value, as of groups
                return dict(enumerate(pick(column)))
            return {new: column[i] for new, i in enumerate(rows) if i in column} if column else {}

        return RowBatch(
            filenames=dense(self.filenames),
            labels=dense(self.labels),
            splits=dense(self.splits),
            ids=dense(self.ids),
            **{name: sparse(getattr(self, name)) for name in _SPARSE},
        )

    def extend(self, more: "RowBatch") -> None:
        """Appends the rows of `more`."""
        offset = len(self)
        for name in _SPARSE:
            column = getattr(more, name)
            positions = map(offset.__add__, column)
            getattr(self, name).update(zip(positions, column.values(), strict=True))
        self.filenames += more.filenames
        self.labels += more.labels
        self.splits += more.splits
        self.ids += more.ids

    def with_ids(self, ids: Iterable[int]) -> "RowBatch":
        """Returns a shallow copy whose rows have these ids."""
        return replace(self, ids=list(ids))

    def image_names(self) -> list[str]:
        """Returns each row's path below the image folder."""
        if not self.folders:
            return self.filenames
        return [paths.join(self.folders.get(i, ""), name) for i, name in enumerate(self.filenames)]

    def to_json(self) -> bytes:
        """Returns the rows without their splits.

        A shard's fingerprint digests these bytes, for rows without `found_paths`. So they must stay
        those that Python's `json` gave in every release.
        """
        columns: dict[str, list[Any]] = {
            "ids": self.ids,
            "filenames": self.filenames,
            "labels": self.labels,
        }
        for name in _SPARSE:
            sparse = getattr(self, name)
            if any(sparse.values()):
                columns[name] = list(map(sparse.get, range(len(self))))
        first_label = next((label for label in self.labels if label is not None), "")
        if "annotations" in columns:
            columns["annotations"] = [row and _trimmed(row) for row in columns["annotations"]]
        elif isinstance(first_label, int | str):
            with suppress(UnicodeError, TypeError):  # msgspec is far faster, and spells ASCII alike
                text = msgspec.json.encode(columns)
                if text.isascii() and b"\x7f" not in text:
                    return text
        return ROWS_JSON.encode(columns).encode()

    @classmethod
    def from_json(cls, text: bytes, split: str | None = None) -> "RowBatch":
        """Reads what `to_json` wrote. All rows get the same split."""
        columns = json.loads(text)
        sparse: dict[str, Any] = {
            name: {i: value for i, value in enumerate(columns.get(name, ())) if value}
            for name in _SPARSE
        }
        for i, (boxes, *others) in sparse["annotations"].items():
            sparse["annotations"][i] = Annotations([Box(*box) for box in boxes], *others)
        splits = [split] * len(columns["ids"])
        return cls(columns["filenames"], columns["labels"], splits, ids=columns["ids"], **sparse)
