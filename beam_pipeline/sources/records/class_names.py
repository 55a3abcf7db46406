"""Collects the names of the classes that another tool's records refer to by number."""

from collections.abc import Sequence
from typing import NamedTuple

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.sources.records.lines import Line


class ClassNames:
    """Gives each class number a unique name: its text in the records, or else the number."""

    def __init__(self, listed: Sequence[str] = ()) -> None:
        """`listed` holds the names of the classes 0, 1, 2, ..., if a file gives them."""
        self._names: dict[int, str] = {}
        self._first_texts: dict[int, str | None] = {}  # the text that each number first came with
        self._taken_names = set[str]()
        # Each distinct (number, text), in the order of appearance, for `merge` to replay.
        self._history: dict[tuple[int, str | None], None] = {}
        for number, text in enumerate(listed):
            self.name(number, text)

    def name(self, number: int | None, text: str | None) -> str:
        """Returns the name of the class that a record gives by a number, a text or both.

        Raises Rejected if the number is out of range, and UsageError if it had another text before.
        """
        if number is None:
            return text or ""
        if (number, text) not in self._history:
            self._add(number, text)
        return self._names[number]

    def _add(self, number: int, text: str | None) -> None:
        if number >= limits.MAX_CLASSES or number < 0:
            raise Rejected(f"its class is {number}, not from 0 to {limits.MAX_CLASSES - 1:,}")
        known = self._first_texts.setdefault(number, text)
        if text and known and text != known:
            raise UsageError(
                f"The class {number} is named both {quoted(known)} and {quoted(text)}, so the "
                "files number their classes differently. Convert each set of them alone."
            )
        self._history[number, text] = None
        if number not in self._names:
            name = text or str(number)
            # ImageNet has two classes named `crane`.
            self._names[number] = f"{name} ({number})" if name in self._taken_names else name
            self._taken_names.add(name)

    def merge(self, other: "ClassNames") -> None:
        """Adds the classes that `other` met in later records."""
        for number, text in other._history:
            self.name(number, text)

    def renames_from(self, other: "ClassNames") -> dict[str, str]:
        """Returns {its name: our name} for each class that `other` names differently.

        `other` must have been passed to `merge` before.
        """
        return {
            name: self._names[number]
            for number, name in other._names.items()
            if name != self._names[number]
        }

    @property
    def has_zero(self) -> bool:
        return 0 in self._names

    def by_number(self, first: int) -> list[str]:
        """Returns the names of the classes from number `first` to the highest.

        A number that no record has gets an empty name, unless all classes go by their numbers.
        """
        numbers = range(first, max(self._names, default=-1) + 1)
        has_texts = any(self._first_texts.values())
        return [self._names.get(number, "" if has_texts else str(number)) for number in numbers]


class ClassRenames(NamedTuple):
    """Corrects the class names in the lines of a file that was read on its own.

    A name can depend on earlier files: of two classes named `crane`, the first to appear keeps
    that name, and the second becomes `crane (518)`.
    """

    labels: dict[str, str]
    box_labels: dict[str, str]

    def apply(self, line: Line) -> None:
        """Changes the line in place. Call it once for each line."""
        if isinstance(line.label, str):
            line.label = self.labels.get(line.label, line.label)
        if self.box_labels:
            line.boxes = [
                (xmin, ymin, xmax, ymax, self.box_labels.get(name, name))
                for xmin, ymin, xmax, ymax, name in line.boxes
            ]
