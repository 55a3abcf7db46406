"""Tells what a table's columns are for, from their names and their values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, quoted, suggestion
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.sources.tables.values import is_missing

# Folded names, likeliest first.
IMAGE_NAMES = (
    *("filepath", "filepaths", "imagepath", "imgpath", "path", "imageuri", "uri", "filename"),
    *("filenames", "fname", "file", "imagefile", "imagefilename", "imagename", "imgname", "image"),
    *("images", "img", "imageid", "imgid", "photo", "picture", "name", "id"),
)
LABEL_NAMES = (
    *("label", "labels", "class", "classes", "classname", "classid", "classlabel", "labelname"),
    *("labelid", "category", "categoryid", "target", "identity", "identityid"),
)
_SPLIT_NAMES = ("split", "partition", "subset", "usage")
_WEAK_SPLIT_NAMES = ("set", "dataset", "phase", "stage", "mode", "type", "fold")
SPLIT_VALUES = ("train", "training", "val", "valid", "validation", "test", "testing", "dev")
_REMARKS = re.compile(r"(note|remark|comment)s?|url")
_BOOKKEEPING = re.compile(r"|id|index|idx|no|row|unnamed[0-9]*")


def fold(name: str) -> str:
    """A column's name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass(frozen=True)
class Columns:
    file: str
    names: Sequence[str]
    sample: Sequence[Sequence[str]]

    def values(self, column: int) -> list[str]:
        return [row[column] for row in self.sample if not is_missing(row[column])]

    def named(self, *folded: str) -> list[int]:
        return [i for wanted in folded for i, name in enumerate(self.names) if fold(name) == wanted]

    def find(self, option: str, wanted: str, among: Sequence[int] | None = None) -> int:
        """A column by its name, or by its number from 1."""
        among = range(len(self.names)) if among is None else among
        found = [i for i in among if self.names[i] == wanted]
        found = found or [i for i in among if fold(self.names[i]) == (fold(wanted) or None)]
        if len(found) > 1:
            raise UsageError(
                f"{option}: {self.file} has {len(found)} columns named {quoted(wanted)}. "
                "Give the column's number."
            )
        if found:
            return found[0]
        if re.fullmatch("[0-9]+", wanted) and 1 <= int(wanted) <= len(among):
            return among[int(wanted) - 1]
        names = [self.names[i] for i in among if self.names[i]]
        raise UsageError(
            f"{option}: {self.file} has no column {quoted(wanted)}."
            + (suggestion(wanted, names) or f" It has {len(among)}: {listed(names, 50)}.")
        )

    def image(self, wanted: str | None) -> int:
        if wanted:
            return self.find("--image-column", wanted)
        by_name = self.named(*IMAGE_NAMES)
        by_value = [
            i
            for i in range(len(self.names))
            if 2 * sum(map(looks_like_image, self.values(i))) > len(self.values(i))
        ]
        if len(by_value) == 1:
            return by_value[0]
        if found := [i for i in by_name if i in by_value or not by_value]:
            return found[0]
        if not by_value and (len(self.names) <= 2 or not self.names[0]):
            return 0
        raise UsageError(
            f"{self.file}: cannot tell which of {listed(self.names)} names the images. "
            "Say so with --image-column."
        )

    def split(self, taken: Sequence[int]) -> int | None:
        unnamed = [i for i, name in enumerate(self.names) if name == str(i + 1)]
        weak = unnamed if len(self.names) > 2 else []
        found = self.named(*_SPLIT_NAMES) + [
            i
            for i in self.named(*_WEAK_SPLIT_NAMES) + weak
            if self.values(i) and all(value.lower() in SPLIT_VALUES for value in self.values(i))
        ]
        return next((i for i in found if i not in taken), None)

    def remaining(self, taken: Sequence[int | None]) -> list[int]:
        """The columns that could hold labels: not row numbers, remarks or further file names."""
        rest = [i for i in range(len(self.names)) if i not in taken]
        return [
            i
            for i in rest
            if not (_BOOKKEEPING.fullmatch(fold(self.names[i])) and self._is_unique(i, len(rest)))
            and not _REMARKS.fullmatch(fold(self.names[i]))
            and not any(map(looks_like_image, self.values(i)[:1]))
        ]

    def _is_unique(self, column: int, rivals: int) -> bool:
        values = self.values(column)
        return len(set(values)) == len(values) and (rivals > 1 or not self.names[column])
