"""One class for each image. In a column, it is a number from 0."""

import operator
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from typing import Any, Self

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.fields.base import (
    AllRows,
    Batch,
    Column,
    Counts,
    Field,
    Names,
    Sketch,
    ValidationWarning,
    Values,
)
from beam_pipeline.fields.class_warnings import class_warnings
from beam_pipeline.fields.label import NO_LABEL, UNLABELLED, Label, instead_of, label_of
from beam_pipeline.fields.numbering import Numbering, by_label, number_classes
from beam_pipeline.fields.rows import RowBatch, SourceInfo
from beam_pipeline.fields.values import stored_text


class Classes(Label, frozen=True):
    label_type = noun = "class"
    names_key = "classes"
    takes_classes = True
    counted, class_content = ("labels", "label_counts", "Classes"), "label"
    contents = ("label", "class_name")

    def checked(self, label: Any) -> str | int:
        return label if isinstance(label, str) else operator.index(label)

    def needs(self) -> str:
        return "a name or a whole number"

    def __str__(self) -> str:
        return f"{self.size:,} classes"

    def class_labels(self, rows: RowBatch) -> set[Any]:
        return set(rows.labels) - {None}

    def numbered(
        self, labels: set[Any], info: SourceInfo, chosen: Sequence[str] | None
    ) -> tuple[Self, Names, Numbering]:
        table = number_classes(labels, info.names, chosen)
        return type(self)(len(table.names)), tuple(table.names), table.numbering(labels, info.names)

    def renumber(self, rows: RowBatch, numbering: Numbering) -> None:
        if reasons := numbering.reasons:
            unknown = {i: reasons[x] for i, x in enumerate(rows.labels) if x in reasons}
            rows.problems = rows.problems | unknown
        rows.labels = list(map(numbering.numbers.get, rows.labels))

    def validation_warnings(
        self, rows: AllRows, info: SourceInfo, names: Names, chosen: bool
    ) -> Iterable[ValidationWarning]:
        if chosen or info.names:  # someone has named the classes
            return ()
        return class_warnings(
            [names[label] for label in rows.classes_present()], rows.usable, names
        )

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        return {"label": FeatureSpec("int64"), "class_name": FeatureSpec("string")}

    @classmethod
    def unmet(cls, layout: str, wanted: Container[str], fields: Sequence[Field]) -> str | None:
        fits = layout != "imagenet" or isinstance(label_of(fields), cls | None)
        return None if fits else instead_of("classes", fields)

    def encode(self, content: str, column: Column, batch: Batch) -> Column:
        if content == "label":
            return [number + batch.first_class for number in column]
        return [stored_text(name or "") for name in batch.class_names]

    def count(self, column: Column) -> Counts:
        return {"labels": Counter(column)}

    def describe(self, names: Names, counts: Counts, first_class: int) -> dict[str, Any]:
        return super().describe(by_label(names, first_class), counts, first_class)

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        if cls.names_in(manifest) and "label" in values:
            (label,) = values["label"]
            sketch.caption = [UNLABELLED if label == NO_LABEL else manifest.classes[label]]
