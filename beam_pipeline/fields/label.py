"""What the kinds of label have in common: classes, attributes, tags and numeric targets."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from beam_pipeline.core.manifest import Manifest
from beam_pipeline.fields.base import Field, Names, Stationary
from beam_pipeline.fields.capabilities import Counts, Drawable, HasNames, HasStatistics
from beam_pipeline.fields.elements import Element, ElementGroup
from beam_pipeline.fields.numbering import Numbering
from beam_pipeline.fields.rows import Annotations, SourceInfo
from beam_pipeline.fields.stored import StoredDataset

NO_LABEL = -1  # stored in a split that has no labels
UNLABELLED = "(unlabelled)"  # shown for such a record
_LABEL_CONTENTS = ("label", "class_name", "one_hot", "mtcnn_label")


def label_from(*contents: str) -> tuple[ElementGroup, ...]:
    """Returns elements that give the first of these contents that a dataset has as `label`."""
    return tuple((Element("label", (content,), follows_dtype=True),) for content in contents)


def stores_labels(dataset: StoredDataset) -> bool:
    """Returns whether the records hold a label. A layout of the user's own may leave it out."""
    return any(content in dataset.specs for content in _LABEL_CONTENTS)


class Label(Stationary, HasNames, HasStatistics, Drawable, frozen=True):
    """A kind that `Row.label` holds. A source has one at most."""

    label_type: ClassVar[str]  # as SourceInfo spells it
    is_multi_hot: ClassVar[bool] = False  # whether a checked row has a "0" or a "1" for each name
    names_key = "attributes"
    in_every_row = False
    elements: ClassVar[tuple[ElementGroup, ...]] = label_from("label")

    size: int  # how many names it has

    @classmethod
    def declared(cls, info: SourceInfo) -> Self | None:
        return cls(len(info.names)) if info.label_type == cls.label_type else None

    def validate(self, annotations: Annotations) -> Annotations:
        return annotations  # the label is not among them; see `validate_label`

    @abstractmethod
    def validate_label(self, label: Any) -> Any:
        """Returns a row's label in a form that JSON can hold. Raises ValueError or TypeError."""

    @abstractmethod
    def needs(self) -> str:
        """Returns words for what `validate_label` accepts."""

    def __str__(self) -> str:
        return f"{self.noun}s"

    def numbered(
        self, labels: set[Any], info: SourceInfo, chosen: Sequence[str] | None
    ) -> tuple[Self, Names, Numbering]:
        return self, tuple(map(str, info.names)), Numbering()

    def with_name_count(self, count: int) -> Self:
        return type(self)(count)

    def describe(self, names: Names, counts: Counts, first_class: int) -> dict[str, Any]:
        return {"label_type": self.label_type, self.names_key: names}

    @classmethod
    def names_in(cls, manifest: Manifest) -> Names:
        return super().names_in(manifest) if manifest.label_type == cls.label_type else ()

    @classmethod
    def describe_source(cls, dataset: StoredDataset) -> dict[str, Any] | None:
        if dataset.manifest.label_type != cls.label_type:
            return None
        label_type = cls.label_type if stores_labels(dataset) else None
        return {"label_type": label_type, "names": list(dataset.manifest.attributes)}


def label_of(fields: Sequence[Field]) -> Label | None:
    """Returns the field of a source's labels, if it has any."""
    return next((field for field in fields if isinstance(field, Label)), None)


def instead_of(needs: str, fields: Sequence[Field]) -> str:
    """Returns the end of a message that a layout `needs` other labels than the source has."""
    return f"{needs}, but the source has {label_of(fields) or 'no labels'}"
