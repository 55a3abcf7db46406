"""Numbers a field's classes so that those of the dataset that is added to keep their meaning.

Named classes are matched by name. A bare integer is the harder case. It may be the name of a class,
or a position in --classes that counts from 0 or from 1, and a few rows need not show which.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, quoted
from beam_pipeline.fields.base import Names
from beam_pipeline.fields.capabilities import HasNames
from beam_pipeline.fields.class_selection import ClassSelection
from beam_pipeline.fields.numbering import Numbering, is_integer, normalized, refuse_other_kind
from beam_pipeline.fields.rows import SourceInfo


class BaseClasses(NamedTuple):
    """How the dataset that is added to has numbered its classes."""

    names: Mapping[str, Names] = {}  # by each field's `names_key`
    labels_count_from: int | None = None  # as in Catalog, if the manifest records it


class NumberedField(NamedTuple):
    """A field with its final names, and the number of each of its labels."""

    field: HasNames
    names: Names
    numbering: Numbering


def number_field(
    field: HasNames,
    labels: set[Any],
    info: SourceInfo,
    chosen: Sequence[str] | None,
    old: Names,
    count_from: int | None,
) -> NumberedField:
    """Numbers a field's classes. The `old` ones keep their numbers, and new ones follow them.

    Args:
        field: The field, as the source declares it.
        labels: The `class_labels` of all rows.
        info: What the source says of itself.
        chosen: The names from --classes.
        old: The field's names in the dataset that is added to, if there is one.
        count_from: The label that has meant the first of those, if labels were positions.
    """
    integers = field.integer_labels(labels, info)
    has_only_integers = bool(labels) and len(integers) == len(labels)
    is_same_list = all(normalized(a) == b for a, b in zip(chosen or (), old, strict=False))

    if has_only_integers and count_from is not None and is_same_list:
        names = tuple(map(normalized, chosen or old))
        numbering = _by_position(integers, names, field.reserved_names, count_from)
    elif has_only_integers and not chosen and (by_value := _by_value(integers, old, field)):
        names, numbering = by_value
    else:
        field, names, numbering = field.numbered(labels, info, chosen)
        if chosen:
            numbering = _with_count_from(numbering, integers, names, field.reserved_names)
        if not (old and field.takes_classes):
            return NumberedField(field, names, numbering)
        refuse_other_kind(old[field.reserved_names :], names[field.reserved_names :])

    names, numbering = numbering.after(old, names)
    return NumberedField(field.with_name_count(len(names)), names, numbering)


def number_selected(
    field: HasNames,
    labels: set[Any],
    info: SourceInfo,
    chosen: Sequence[str] | None,
    old: Names,
    count_from: int | None,
    selection: ClassSelection,
) -> NumberedField:
    """Does what `number_field` does, for the classes that `selection` renames and keeps.

    The dataset has only the selected names, so the source's labels are first read without it.
    """
    if chosen and not field.integer_labels(labels, info):
        chosen = selection.with_merged(tuple(map(normalized, chosen)))
    field, source_names, numbering = number_field(
        field, labels, info, chosen, (), count_from if chosen else None
    )
    selected = selection.apply(source_names, old)
    positions = () if numbering.count_from is None else field.integer_labels(labels, info)
    names, numbering = selected.names, selection.renumbered(numbering, selected, positions)
    if old:
        refuse_other_kind(old, names)
        names, numbering = numbering.after(old, names)
    numbering = numbering._replace(source_names=source_names)
    return NumberedField(field.with_name_count(len(names)), names, numbering)


def _by_position(
    integers: Mapping[Any, int], names: Names, reserved: int, count_from: int
) -> Numbering:
    """Reads integers as positions among those `names` that follow the `reserved` ones."""
    if count_from and 0 in integers.values():
        raise UsageError(
            f"In the dataset, the label 1 means {quoted(names[reserved])}, but the source has the "
            "label 0. Write the classes' names in place of their numbers."
        )
    numbers, reasons = {}, {}
    for label, integer in integers.items():
        if 0 <= integer - count_from < len(names) - reserved:
            numbers[label] = integer - count_from + reserved
        else:
            reasons[label] = f"the class {quoted(integer)} is not one of {listed(names, 4)}"
    return Numbering(numbers, reasons, count_from)


def _by_value(
    integers: Mapping[Any, int], old: Names, field: HasNames
) -> tuple[Names, Numbering] | None:
    """Reads integers as names. Returns None if no old class is named so, or a new one cannot be."""
    old_values = [int(name) for name in old if is_integer(name)]
    new_values = set(integers.values()) - set(old_values)
    if not old_values or not all(0 <= value < limits.MAX_CLASSES for value in new_values):
        return None
    first, count = old_values[0], len(old) - field.reserved_names
    if first in (0, 1) and old_values == list(range(first, first + count)):
        # Labels have kept their values so far, so they go on doing so.
        new_values |= set(range(first + count, max(new_values, default=0)))
    values = sorted({*integers.values(), *new_values})
    positions = {value: position for position, value in enumerate(values)}
    numbers = {label: positions[value] for label, value in integers.items()}
    return tuple(map(str, values)), Numbering(numbers)


def _with_count_from(
    numbering: Numbering, integers: Mapping[Any, int], names: Names, reserved: int
) -> Numbering:
    """Notes from where the integers count, if they were read as positions among the `names`."""
    known = [label for label in integers if label in numbering.numbers]
    if not known or all(map(is_integer, names[reserved:])):
        return numbering
    count_from = integers[known[0]] - (numbering.numbers[known[0]] - reserved)
    # A 0 shows that they count from 0, and the last position that they count from 1.
    is_guessed = count_from == 1 and len(names) - reserved not in integers.values()
    return numbering._replace(count_from=count_from, is_count_guessed=is_guessed)
