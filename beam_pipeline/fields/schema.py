"""Schema: the fields that a source has, and the numbering of their classes."""

import operator
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.geometry import Scale
from beam_pipeline.core.messages import quoted
from beam_pipeline.core.options import check_choice
from beam_pipeline.fields.base import Field, Names
from beam_pipeline.fields.base_numbering import BaseClasses, number_field, number_selected
from beam_pipeline.fields.capabilities import HasChecks, HasNames
from beam_pipeline.fields.class_selection import ClassSelection
from beam_pipeline.fields.media import MediaField
from beam_pipeline.fields.numbering import Numbering
from beam_pipeline.fields.pairs import Pair
from beam_pipeline.fields.registry import KINDS, LABELS
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import SourceInfo

if TYPE_CHECKING:
    AnyField = Field
else:  # a union of the kinds, which msgspec distinguishes by their tags
    AnyField = reduce(operator.or_, KINDS)


@dataclass(frozen=True)
class Schema:
    """A source's fields: all that is needed to choose a record's features."""

    fields: tuple[AnyField, ...]
    layout: str  # to use when the caller names none
    further: str = ""  # the `repr` of SourceInfo.fields, on whose parameters the records depend
    fractions: bool = False  # see SourceInfo

    @cached_property
    def media_fields(self) -> tuple[MediaField, ...]:
        """The fields that have a file for each row. The main image is the first."""
        return tuple(field for field in self.fields if isinstance(field, MediaField))

    @property
    def scales(self) -> dict[str, Scale]:
        """The scale of each paired image, by its name."""
        return {field.name: field.scale for field in self.fields if isinstance(field, Pair)}

    @property
    def names_keys(self) -> list[str]:
        """The `names_key` of each field, or "" for one without names."""
        return [field.names_key if isinstance(field, HasNames) else "" for field in self.fields]

    @property
    def row_weight(self) -> int:
        """How many plain rows take as much memory as one of these."""
        return max(field.weight for field in self.fields)

    @property
    def fingerprint(self) -> str:
        """What shapes the records, beyond their features and the names."""
        parameters = "".join(field.fingerprint() for field in self.fields)
        return self.further + parameters + ("/" if self.fractions else "")

    @classmethod
    def of(cls, info: SourceInfo) -> "Schema":
        """Returns the schema that a source declares. Raises UsageError if that is impossible."""
        check_choice("The source's label_type", info.label_type, list(LABELS))
        _check_names(info)
        if unknown := [field for field in info.fields if type(field) not in KINDS]:
            raise UsageError(f"The source's field {unknown[0]!r} is of no registered kind.")
        fields = tuple(field for kind in KINDS for field in _declared(kind, info))
        if (info.instance_masks or info.keypoints) and not info.boxes:
            raise UsageError("Instance masks and keypoints belong to boxes, so give boxes=True.")
        if info.fractions and info.landmarks:
            raise UsageError("Landmarks are pixels, so they cannot go with boxes in fractions.")
        return cls(fields, _default_layout(info), "".join(map(repr, info.fields)), info.fractions)

    def class_labels(self, rows: RowBatch) -> list[set[Any]]:
        """Returns, for each field, the class names or numbers that occur in these rows."""
        return [
            field.class_labels(rows) if isinstance(field, HasNames) else set()
            for field in self.fields
        ]

    def numbered(
        self,
        labels: Sequence[set[Any]],
        info: SourceInfo,
        chosen: Sequence[str] | None,
        base: BaseClasses | None = None,
        selection: ClassSelection | None = None,
    ) -> tuple["Schema", dict[str, Names], list[Numbering]]:
        """Returns the final schema, the names by `names_key`, and a numbering for each field.

        Args:
            labels: The `class_labels` of all rows.
            chosen: The names from --classes. They go to the first field that takes classes.
            base: The classes of the dataset that is added to. They keep their numbers, and
                new names follow them.
            selection: The classes to rename and to keep, in each field whose rows list them.
        """
        if chosen and not self._accepts_classes():
            raise UsageError(f"--classes does not apply to {info.description}.")
        fields: list[Field] = []
        names_by_key, numberings = {}, []
        base_names, count_from = base or BaseClasses()
        for field, field_labels in zip(self.fields, labels, strict=True):
            if not isinstance(field, HasNames):
                fields.append(field)
                numberings.append(Numbering())
                continue
            old = base_names.get(field.names_key, ())
            arguments = (field, field_labels, info, chosen, old, count_from)
            if selection and field.takes_classes and field.lists_classes:
                final, names, numbering = number_selected(*arguments, selection)
            else:
                final, names, numbering = number_field(*arguments)
            if field.takes_classes:
                chosen = count_from = None
            fields.append(final)
            names_by_key[field.names_key] = names
            numberings.append(numbering)
        return replace(self, fields=tuple(fields)), names_by_key, numberings

    def _accepts_classes(self) -> bool:
        if any(isinstance(field, HasChecks) and field.refuses_classes() for field in self.fields):
            return False
        return any(isinstance(field, HasNames) for field in self.fields)

    def renumbered(self, rows: RowBatch, numberings: Sequence[Numbering]) -> RowBatch:
        """Returns a copy of the rows with class numbers. An unknown class rejects its row."""
        rows = replace(rows)
        for field, numbering in zip(self.fields, numberings, strict=True):
            if isinstance(field, HasNames):
                field.renumber(rows, numbering)
        return rows


def _declared(kind: type[Field], info: SourceInfo) -> list[Field]:
    if kind.is_repeatable:
        return [field for field in info.fields if isinstance(field, kind)]
    field = kind.declared(info)
    return [] if field is None else [field]


def _default_layout(info: SourceInfo) -> str:
    if info.layout:
        return info.layout
    if info.boxes:
        return "detection"
    return "segmentation" if info.masks else "standard"


def _check_names(info: SourceInfo) -> None:
    """Raises UsageError unless each list of names is ordered, and classes are distinct strings."""
    for key in ("names", "box_names", "mask_names", "keypoints"):
        names = getattr(info, key)
        are_classes = key != "names" or info.label_type in ("class", "tags")
        is_text = not are_classes or all(isinstance(name, str) for name in names)
        if isinstance(names, str | set | frozenset) or not is_text:
            raise UsageError(f"SourceInfo's {key} must be a list of strings, in a fixed order.")
    counts = Counter(filter(None, info.names) if info.label_type == "class" else ())
    if twice := [name for name, times in counts.items() if times > 1]:
        raise UsageError(f"SourceInfo's names has the class {quoted(twice[0])} twice.")
