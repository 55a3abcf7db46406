"""Gives each class its number."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, log, quoted, suggestion

BACKGROUNDS = ("background", "__background__")
_CURE = "To number separate conversions alike, give --classes-from or --classes."
_RAISED = f"A box has the class 0, the background's, so every class is raised by 1. {_CURE}"
_KEPT = (
    "No box has the class 0, so the classes keep their numbers, while in a file with a 0 they "
    f"are all raised by 1. {_CURE}"
)
_DIGITS = re.compile("-?[0-9]{1,18}")


class Numbering(NamedTuple):
    """What becomes of each label that a source gave."""

    numbers: Mapping[Any, int] = {}
    reasons: Mapping[Any, str] = {}  # to reject a row, for the labels without a number

    def after(self, old: Sequence[str], own: Sequence[str]) -> tuple[tuple[str, ...], "Numbering"]:
        """From numbers among its `own` names to those of the `old` ones, which the rest follow."""
        known = set(old)
        names = (*old, *(name for name in own if name and name not in known))
        places = {name: number for number, name in enumerate(names)}
        numbers = {label: places[own[number]] for label, number in self.numbers.items()}
        return names, self._replace(numbers=numbers)


@dataclass(frozen=True)
class ClassTable:
    names: Sequence[str]  # "" for a number that no class has
    numbers: dict[str | int, int]  # of each label that the source gave, if it is a known one

    def numbering(self, labels: set[Any], given_names: Sequence[str]) -> Numbering:
        unknown = labels - {*self.numbers}
        # A few may be slips. Many are left out on purpose, and a search for each would be slow.
        near = self.names[:1000] if len(unknown) * min(len(self.names), 1000) <= 10_000 else ()
        reasons = {label: self._reason(label, given_names, near) for label in unknown}
        return Numbering(self.numbers, reasons)

    def _reason(self, label: str | int, given_names: Sequence[str], near: Sequence[str]) -> str:
        is_named = isinstance(label, int) and 0 <= label < len(given_names)
        name = given_names[int(label)] if is_named else label
        return (
            f"the class {quoted(name)} is not one of {listed(self.names, 4)}."
            + suggestion(str(name), near)
        ).rstrip(".")


def names_by_label(classes: Sequence[str], first: int) -> tuple[str, ...]:
    """Returns a name for each stored label, with placeholders for the background and for gaps."""
    named = tuple(name or f"unused_{number}" for number, name in enumerate(classes, first))
    if not named or not first:
        return named
    usual, fallback = BACKGROUNDS
    return (fallback if usual in named else usual, *named)


def names_by_number(by_label: Sequence[str], first: int) -> tuple[str, ...]:
    """Undoes `names_by_label`: returns the names from the first class on, with "" for a gap."""
    return tuple(re.sub(r"^unused_\d+$", "", name) for name in by_label[first:])


def refuse_other_kind(old: Sequence[str], new: Sequence[str]) -> None:
    """Numbers beside names would all be new classes, though they likely mean the old ones."""
    were, are = ({bool(_DIGITS.fullmatch(name)) for name in names if name} for names in (old, new))
    if were.isdisjoint(are):
        raise UsageError(
            f"The dataset's classes are {listed(old, 4)}, but the source's are {listed(new, 4)}. "
            "Write its labels as the dataset has them, or name them in order with --classes."
        )


def number_classes(
    labels: Collection[str | int],
    given_names: Sequence[str],
    chosen: Sequence[str] | None,
    first: int = 0,
) -> ClassTable:
    """Numbers from 0 for `labels`.

    `given_names` are the source's own, by number, and `chosen` are those of --classes.
    `first` is 1 where the stored labels will count from 1, so that integers keep their values.
    """
    spelled = {label: _spelled(label, given_names) for label in labels}
    integers = [label for label in spelled.values() if isinstance(label, int)]
    if integers and _names_other_positions(given_names):
        raise UsageError(
            f"The label {integers[0]} is no position among {listed(given_names, 4)}, which count "
            "from 0. To mean a class by its name, give every label as text."
        )
    if integers and first and not chosen:
        first = int(min(integers) > 0)
        log.warning(_KEPT if first else _RAISED)
    names: Sequence[str]
    if chosen or given_names:
        names = [_normal(name) for name in chosen or given_names]
    elif integers and len(integers) == len(spelled):
        if min(integers) < 0 or max(integers) >= limits.MAX_CLASSES:
            raise UsageError(
                f"The labels run from {min(integers)} to {max(integers)}, but class numbers run "
                f"from 0 to {limits.MAX_CLASSES - 1:,}. Give --classes or --label-type number."
            )
        names = [str(number) for number in range(first, max(integers) + 1)]
    else:
        names = sorted({str(name) for name in spelled.values()})
    by_name: dict[str | int, int] = {name: number for number, name in enumerate(names) if name}
    if all(map(_DIGITS.fullmatch, names)):
        by_name |= {int(name): number for number, name in enumerate(names)}
        padded = (name for name in spelled.values() if _DIGITS.fullmatch(str(name)))
        by_name = {name: by_name[int(name)] for name in padded if int(name) in by_name} | by_name
    elif chosen:
        if first and integers and 0 not in integers and len(names) not in integers:
            log.warning(
                f"No box has the class 0, so 1 is taken to mean {quoted(names[0])}. If the "
                "numbers count from 0, write the classes' names in their place."
            )
        first = 0 if 0 in integers else first
        by_name |= {number + first: number for number in range(len(names))}
    else:
        by_name |= {number: by_name[str(number)] for number in integers if str(number) in by_name}
    _warn_of_twins(names)
    known = {label: by_name[name] for label, name in spelled.items() if name in by_name}
    return ClassTable(names, known)


def _names_other_positions(names: Sequence[str]) -> bool:
    """Then one number could be read as a position, and the next as a name."""
    numbered = ((at, int(name)) for at, name in enumerate(names) if _DIGITS.fullmatch(name))
    return any(at != number and 0 <= number < len(names) for at, number in numbered)


def _spelled(label: str | int, given_names: Sequence[str]) -> str | int:
    if isinstance(label, str):
        return _normal(label)
    return _normal(given_names[label]) if 0 <= label < len(given_names) else int(label)


def _normal(name: str) -> str:
    """macOS spells the accents in a folder's name differently from a typed name."""
    return unicodedata.normalize("NFC", name)


def _warn_of_twins(names: Sequence[str]) -> None:
    groups = defaultdict(list)
    for name in filter(None, names):
        letters = unicodedata.normalize("NFKC", name).casefold()
        groups["".join(letters.split()).rstrip(".")].append(name)
    if twins := [" and ".join(map(quoted, group)) for group in groups.values() if len(group) > 1]:
        log.warning(
            f"Separate classes differ only in case or spacing, or by a dot: {listed(twins, 3)}."
        )
