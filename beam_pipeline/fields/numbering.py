"""Gives each class its number, from the labels that a source's rows have."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import listed, log, quoted, suggestion
from beam_pipeline.fields.filtering import is_filtered

BACKGROUNDS = ("background", "__background__")
_SUGGESTION = "To number separate conversions alike, give --classes-from or --classes."
_RAISED = f"A box has the class 0, the background's, so every class is raised by 1. {_SUGGESTION}"
_KEPT = (
    "No box has the class 0, so the classes keep their numbers, while in a file with a 0 they "
    f"are all raised by 1. {_SUGGESTION}"
)
_NAMED_LABELS = 20
_DIGITS = re.compile("-?[0-9]{1,18}")


class Numbering(NamedTuple):
    """Says what becomes of each label that a source gave: a class number, or a rejection."""

    numbers: Mapping[Any, int] = {}
    reasons: Mapping[Any, str] = {}  # to reject a row, for the labels without a number
    count_from: int | None = None  # the label that means the first class, if labels are positions
    is_count_guessed: bool = False  # whether the labels would fit another `count_from` as well
    source_names: Sequence[str] = ()  # the classes before any was renamed or dropped
    is_narrowed: bool = False  # whether some `reasons` may mark classes that are filtered out
    drops_empty: bool = False  # whether a row is filtered out if it has none of the other classes

    def is_dropped(self, label: Any) -> bool:
        """Returns whether a label is of a class that --only-classes leaves out."""
        return is_filtered(self.reasons.get(label))

    def after(self, old: Sequence[str], new: Sequence[str]) -> tuple[tuple[str, ...], "Numbering"]:
        """Returns the `old` names followed by the other `new` ones, and the numbering among those.

        This numbering is among the `new` names.
        """
        positions = {name: number for number, name in enumerate(old)}
        by_value = {int(name): number for name, number in positions.items() if is_integer(name)}
        names = list(old)
        for name in filter(None, new):
            if name in positions:
                continue
            if is_integer(name) and int(name) in by_value:  # 7 and 007 are one class
                positions[name] = by_value[int(name)]
            else:
                positions[name] = len(names)
                names.append(name)
        if len(names) > len(old):
            _warn_of_similar_names(names)
        numbers = {label: positions[new[number]] for label, number in self.numbers.items()}
        return tuple(names), self._replace(numbers=numbers)


@dataclass(frozen=True)
class ClassTable:
    """The classes of a source, in the order of their numbers."""

    names: Sequence[str]  # "" for a number that no class has
    numbers: dict[str | int, int]  # of each label that the source gave, if it is a known one

    def numbering(self, labels: set[Any], given_names: Sequence[str]) -> Numbering:
        """Returns the numbers of the known `labels`, and reasons to reject the others."""
        unknown = labels - {*self.numbers}
        # A few may be typos. Many are left out on purpose, and a search for each would be slow.
        candidates = self.names[:1000]
        if len(unknown) * len(candidates) > 10_000:
            candidates = ()
        reasons = {label: self._reason(label, given_names, candidates) for label in unknown}
        return Numbering(self.numbers, reasons)

    def _reason(
        self, label: str | int, given_names: Sequence[str], candidates: Sequence[str]
    ) -> str:
        is_named = isinstance(label, int) and 0 <= label < len(given_names)
        name = given_names[int(label)] if is_named else label
        reason = f"the class {quoted(name)} is not one of {listed(self.names, 4)}."
        return (reason + suggestion(str(name), candidates)).rstrip(".")


def is_unknown_class(reason: str) -> bool:
    """Returns whether a row was rejected because --classes lacks one of its classes."""
    return reason.startswith("the class ") and " is not one of " in reason


def is_integer(name: str) -> bool:
    """Returns whether a class is named by a whole number."""
    return _DIGITS.fullmatch(name) is not None


def names_by_label(classes: Sequence[str], first: int) -> tuple[str, ...]:
    """Returns a name for each stored label, with placeholders for the background and for gaps."""
    named = tuple(name or f"unused_{number}" for number, name in enumerate(classes, first))
    if not named or not first:
        return named
    usual, fallback = BACKGROUNDS
    return (fallback if usual in named else usual, *named)


def box_names_by_number(manifest: Manifest, first: int) -> tuple[str, ...]:
    """Undoes `names_by_label`: returns the names from the first class on, with "" for a gap.

    A real class may be named like a placeholder. It shows by having another number, or by having
    boxes that no other class of that name accounts for.
    """
    names = manifest.box_classes[first:]
    occurrences = Counter(names)
    with_boxes = {name for split in manifest.splits.values() for name in split.box_counts}

    def is_gap(number: int, name: str) -> bool:
        return name == f"unused_{number}" and (name not in with_boxes or occurrences[name] > 1)

    return tuple("" if is_gap(number, name) else name for number, name in enumerate(names, first))


def refuse_other_kind(old: Sequence[str], new: Sequence[str]) -> None:
    """Raises UsageError if a dataset's classes are names and a source's numbers, or vice versa.

    They would all become new classes, though they likely mean the old ones.
    """
    old_kinds = {is_integer(name) for name in old if name}
    new_kinds = {is_integer(name) for name in new if name}
    if old_kinds and new_kinds and old_kinds.isdisjoint(new_kinds):
        by_position = " Numbers in a table can also be named, in order, with --classes."
        raise UsageError(
            f"The dataset's classes are {listed(old, 4)}, but the source's are {listed(new, 4)}. "
            f"Write its labels as the dataset has them.{by_position if True in new_kinds else ''}"
        )


def number_classes(
    labels: Collection[str | int],
    given_names: Sequence[str],
    chosen: Sequence[str] | None,
    first: int = 0,
) -> ClassTable:
    """Returns the classes for a source's labels, numbered from 0.

    Args:
        labels: The names or integers that the rows have.
        given_names: The source's own names, by number.
        chosen: The names from --classes.
        first: 1 if the stored labels will count from 1, so that integers can keep their values.
    """
    are_boxes = first == 1
    resolved = {label: _resolved(label, given_names) for label in labels}
    integers = [label for label in resolved.values() if isinstance(label, int)]
    if integers and _names_other_positions(given_names):
        raise UsageError(
            f"The label {integers[0]} is no position among {listed(given_names, 4)}, which count "
            "from 0. To mean a class by its name, give every label as text."
        )
    if integers and first and not chosen:
        first = 1 if min(integers) > 0 else 0
        log.warning(_KEPT if first else _RAISED)
    if chosen or given_names:
        names = [normalized(name) for name in chosen or given_names]
    elif integers and len(integers) == len(resolved):
        names = _names_of_integers(integers, first, are_boxes)
    else:
        names = sorted({str(name) for name in resolved.values()})

    numbers: dict[str | int, int] = {name: number for number, name in enumerate(names) if name}
    if all(map(_DIGITS.fullmatch, names)):  # then 7, "7" and "007" all mean the class "7"
        numbers |= {int(name): number for number, name in enumerate(names)}
        digits = (name for name in resolved.values() if _DIGITS.fullmatch(str(name)))
        numbers = {name: numbers[int(name)] for name in digits if int(name) in numbers} | numbers
    elif chosen:  # an integer is a position among the chosen names
        numbers |= _positions(integers, names, given_names, first)
    else:  # an integer is the name of a class
        numbers |= {label: numbers[str(label)] for label in integers if str(label) in numbers}
    _warn_of_similar_names(names)
    known = {label: numbers[name] for label, name in resolved.items() if name in numbers}
    return ClassTable(names, known)


def _positions(
    integers: Sequence[int], names: Sequence[str], given_names: Sequence[str], first: int
) -> dict[str | int, int]:
    """Returns the position among the `names` of --classes that each unnamed integer means."""
    if 0 in integers or given_names:  # the source counts from 0
        first = 0
    if first and integers and len(names) not in integers:
        log.warning(
            f"No box has the class 0, so 1 is taken to mean {quoted(names[0])}. If the "
            "numbers count from 0, write the classes' names in their place."
        )
    # A class that the source names has a number of its own there, so no other can mean it.
    named = set(map(normalized, given_names))
    positions: dict[str | int, int] = {
        at + first: at for at, name in enumerate(names) if name not in named
    }
    known = set(names)
    for label in sorted(integers):
        if str(label) in known and label in positions and names[positions[label]] != str(label):
            log.warning(
                f"The label {label} is read as a position among the classes, so it means "
                f"{quoted(names[positions[label]])}, and not the class named '{label}'."
            )
            break
    return positions


def _names_of_integers(integers: Sequence[int], first: int, are_boxes: bool) -> list[str]:
    """Returns a name for every number up to the highest label, so that labels keep their values."""
    if min(integers) < 0 or max(integers) >= limits.MAX_CLASSES:
        examples = ",".join(map(str, sorted(set(integers))[:_NAMED_LABELS]))
        numbers = "" if are_boxes else " If they are quantities, give --label-type number."
        raise UsageError(
            f"The labels run from {min(integers)} to {max(integers)}, but class numbers run "
            f"from 0 to {limits.MAX_CLASSES - 1:,}. If they are classes, list them all, as in "
            f"--classes={examples}.{numbers}"
        )
    return [str(number) for number in range(first, max(integers) + 1)]


def _names_other_positions(names: Sequence[str]) -> bool:
    """Returns whether some name is the number of another position among the names.

    One integer label could then be read as a position, and the next as a name.
    """
    return any(
        _DIGITS.fullmatch(name) and int(name) != position and 0 <= int(name) < len(names)
        for position, name in enumerate(names)
    )


def _resolved(label: str | int, given_names: Sequence[str]) -> str | int:
    """Returns a label's normalized name, or its integer if the source has no name for that."""
    if isinstance(label, str):
        return normalized(label)
    return normalized(given_names[label]) if 0 <= label < len(given_names) else int(label)


def normalized(name: str) -> str:
    """Returns the NFC form, since macOS spells a folder's accents differently from typed ones."""
    return unicodedata.normalize("NFC", name)


def _warn_of_similar_names(names: Sequence[str]) -> None:
    groups = defaultdict(list)
    for name in filter(None, names):
        letters = unicodedata.normalize("NFKC", name).casefold()
        groups["".join(letters.split()).rstrip(".")].append(name)
    similar = [" and ".join(map(quoted, group)) for group in groups.values() if len(group) > 1]
    if similar:
        log.warning(
            f"Separate classes differ only in case or spacing, or by a dot: {listed(similar, 3)}."
        )
