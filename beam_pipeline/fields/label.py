"""What the kinds of label have in common."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from beam_pipeline.core.manifest import Manifest
from beam_pipeline.fields.base import Batch, Column, Counts, Element, ElementGroup, Field, Names
from beam_pipeline.fields.numbering import Numbering
from beam_pipeline.fields.rows import SourceInfo

NO_LABEL, UNLABELLED = -1, "(unlabelled)"


def label_from(*contents: str) -> tuple[ElementGroup, ...]:
    return tuple((Element("label", (content,), follows_dtype=True),) for content in contents)


class Label(Field, frozen=True):
    """A kind that `Row.label` holds. A source has one at most."""

    label_type: ClassVar[str]
    names_key, in_every_row = "attributes", False
    elements: ClassVar[tuple[ElementGroup, ...]] = label_from("label")

    size: int  # how many names it has

    @classmethod
    def declared(cls, info: SourceInfo) -> Self | None:
        return cls(len(info.names)) if info.label_type == cls.label_type else None

    def checked(self, label: Any) -> Any:
        """The label in a form that JSON holds. Raises ValueError or TypeError."""
        raise NotImplementedError

    def needs(self) -> str:
        """What `checked` takes."""
        raise NotImplementedError

    def __str__(self) -> str:
        return f"{self.noun}s"

    def numbered(
        self, labels: set[Any], info: SourceInfo, chosen: Sequence[str] | None
    ) -> tuple[Self, Names, Numbering]:
        return self, tuple(map(str, info.names)), Numbering()

    def resized(self, names: int) -> Self:
        return type(self)(names)

    def column(self, batch: Batch) -> Column:
        return batch.labels

    def describe(self, names: Names, counts: Counts, first_class: int) -> dict[str, Any]:
        return {"label_type": self.label_type, self.names_key: names}

    @classmethod
    def names_in(cls, manifest: Manifest) -> Names:
        return super().names_in(manifest) if manifest.label_type == cls.label_type else ()


def label_of(fields: Sequence[Field]) -> Label | None:
    return next((found for found in fields if isinstance(found, Label)), None)


def instead_of(needs: str, fields: Sequence[Field]) -> str:
    return f"{needs}, but the source has {label_of(fields) or 'no labels'}"
