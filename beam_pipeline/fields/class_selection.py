"""Applies --rename-classes and --only-classes to the classes of one field."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from beam_pipeline.fields.base import Names
from beam_pipeline.fields.filtering import OTHER_CLASSES, filtered
from beam_pipeline.fields.numbering import Numbering


class SelectedClasses(NamedTuple):
    """What becomes of a field's classes."""

    names: Names
    numbers: Mapping[int, int]  # the new number of each class that is kept, by its old one
    is_narrowed: bool  # whether --only-classes applies to this field


@dataclass(frozen=True)
class ClassSelection:
    """The values of --rename-classes and --only-classes, in NFC. It is false without either."""

    renames: Mapping[str, str] = field(default_factory=dict)
    only: Names = ()
    keeps_empty: bool = False  # whether a row stays that is left without a box or a tag
    keeps_numbers: bool = False  # whether --classes-from has decided the numbers already

    def __bool__(self) -> bool:
        return bool(self.renames or self.only)

    def renamed(self, names: Sequence[str]) -> Names:
        """Returns the new name of each class. Several may be equal."""
        return tuple(self.renames.get(name, name) for name in names)

    def with_merged(self, chosen: Sequence[str]) -> Names:
        """Returns the names of --classes, followed by those that are renamed to one of them."""
        merged = (old for old, new in self.renames.items() if new in chosen and old not in chosen)
        return (*chosen, *merged)

    def apply(self, names: Names, base: Names = ()) -> SelectedClasses:
        """Returns the classes that are left of `names`, where "" is an unused number.

        --only-classes applies if the field has one of its names, here or in the `base` dataset.
        """
        renamed = self.renamed(names)
        known = {*renamed, *base}
        only = tuple(name for name in self.only if name in known)
        final = only if only and not self.keeps_numbers else self._merged(names)
        kept = set(only or filter(None, final))
        positions = {name: number for number, name in enumerate(final)}
        numbers = {old: positions[name] for old, name in enumerate(renamed) if name in kept}
        return SelectedClasses(final, numbers, is_narrowed=bool(only))

    def _merged(self, names: Names) -> Names:
        """Returns the new names. Classes keep their numbers, unless a merge leaves one free."""
        renamed = self.renamed(names)
        used = list(filter(None, renamed))
        if len(set(used)) == len(used):
            return renamed
        # A merged class takes the place of the one that had its name, or else of its first.
        pairs = list(zip(names, renamed, strict=True))
        unchanged = {old for old, new in pairs if old == new}
        in_place = (new for old, new in pairs if new and (old == new or new not in unchanged))
        return tuple(dict.fromkeys(in_place))

    def renumbered(
        self, numbering: Numbering, selected: SelectedClasses, positions: Collection[Any]
    ) -> Numbering:
        """Returns a numbering among the selected classes, given one among the source's.

        `positions` are the labels that were read as positions in --classes.
        """
        numbers = {
            label: selected.numbers[number]
            for label, number in numbering.numbers.items()
            if number in selected.numbers
        }
        if not selected.is_narrowed:
            return numbering._replace(numbers=numbers)
        # A name that --classes lacks is one more of the other classes. A number that it has no
        # position for stays a fault, since it may show that the numbers count from another start.
        faults = {label: why for label, why in numbering.reasons.items() if label in positions}
        others = {*numbering.numbers, *numbering.reasons} - numbers.keys()
        return numbering._replace(
            numbers=numbers,
            reasons=dict.fromkeys(others, filtered(OTHER_CLASSES)) | faults,
            is_narrowed=True,
            drops_empty=not self.keeps_empty,
        )
