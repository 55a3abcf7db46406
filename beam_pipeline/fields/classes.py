"""One class for each image. In a checked row, it is a number from 0."""

import operator
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, Self

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.fields.base import Field, Names
from beam_pipeline.fields.batches import Column, EncodeBatch
from beam_pipeline.fields.capabilities import CountKeys, Counts, HasChecks
from beam_pipeline.fields.class_warnings import class_warnings
from beam_pipeline.fields.label import (
    NO_LABEL,
    UNLABELLED,
    Label,
    instead_of,
    label_of,
    stores_labels,
)
from beam_pipeline.fields.numbering import Numbering, names_by_label, number_classes
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import SourceInfo
from beam_pipeline.fields.sketch import Sketch
from beam_pipeline.fields.stored import StoredDataset, StoredRecord, Values
from beam_pipeline.fields.validation import AllRows, ValidationWarning
from beam_pipeline.fields.values import json_value, stored_text


class Classes(Label, HasChecks, frozen=True):
    """The label of a classification dataset, stored as a number and perhaps also as a name."""

    label_type = noun = "class"
    names_key = "classes"
    takes_classes = True
    counted = CountKeys("labels", "label_counts", "Classes")
    counted_from = ("label", "mtcnn_label", "class_name")
    class_content = "label"
    contents = ("label", "class_name")

    def validate_label(self, label: Any) -> str | int:
        return label if isinstance(label, str) else operator.index(label)

    def needs(self) -> str:
        return "a name or a whole number"

    def __str__(self) -> str:
        return f"{self.size:,} classes"

    def class_labels(self, rows: RowBatch) -> set[Any]:
        return set(rows.labels) - {None}

    def integer_labels(self, labels: set[Any], info: SourceInfo) -> Mapping[Any, int]:
        return {} if info.names else {label: label for label in labels if isinstance(label, int)}

    def numbered(
        self, labels: set[Any], info: SourceInfo, chosen: Sequence[str] | None
    ) -> tuple[Self, Names, Numbering]:
        table = number_classes(labels, info.names, chosen)
        return type(self)(len(table.names)), tuple(table.names), table.numbering(labels, info.names)

    def renumber(self, rows: RowBatch, numbering: Numbering) -> None:
        if reasons := numbering.reasons:
            unknown = {i: reasons[label] for i, label in enumerate(rows.labels) if label in reasons}
            rows.problems = rows.problems | unknown
        rows.labels = list(map(numbering.numbers.get, rows.labels))

    def validation_warnings(
        self, rows: AllRows, info: SourceInfo, names: Names, chosen: bool
    ) -> Iterable[ValidationWarning]:
        if chosen or info.names:  # someone has named the classes
            return ()
        present = [names[label] for label in rows.classes_present()]
        return class_warnings(present, rows.usable, names)

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        return {"label": FeatureSpec("int64"), "class_name": FeatureSpec("string")}

    @classmethod
    def unmet_need(cls, layout: str, wanted: Container[str], fields: Sequence[Field]) -> str | None:
        fits = layout != "imagenet" or isinstance(label_of(fields), cls | None)
        return None if fits else instead_of("classes", fields)

    def encode(self, content: str, batch: EncodeBatch) -> Column:
        if content == "label":
            return [row.listed.label + batch.first_class for row in batch.rows]
        return [stored_text(row.listed.class_name or "") for row in batch.rows]

    def count(self, batch: EncodeBatch) -> Counts:
        return {"labels": Counter([row.listed.label for row in batch.rows])}

    @classmethod
    def count_stored(cls, values: Values, manifest: Manifest) -> Counter[str]:
        name = _stored_class(values, manifest)
        return Counter() if name is None else Counter([name])

    def describe(self, names: Names, counts: Counts, first_class: int) -> dict[str, Any]:
        return super().describe(names_by_label(names, first_class), counts, first_class)

    @classmethod
    def describe_source(cls, dataset: StoredDataset) -> dict[str, Any] | None:
        if dataset.manifest.label_type != cls.label_type or not stores_labels(dataset):
            return None
        names = dataset.manifest.classes[dataset.first_class :]
        return {"label_type": cls.label_type, "names": list(names)}

    @classmethod
    def decode(cls, record: StoredRecord) -> dict[str, Any]:
        """Returns the class by name, or None in an unlabelled split."""
        return {"label": _stored_class(record.values, record.dataset.manifest)}

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        if cls.names_in(manifest) and "label" in values:
            (label,) = values["label"]
            sketch.caption = [UNLABELLED if label == NO_LABEL else manifest.classes[label]]


def _stored_class(values: Values, manifest: Manifest) -> str | None:
    """Returns the name of a record's class, or None in an unlabelled split."""
    if "label" in values:
        number: int = values["label"][0]
        return None if number == NO_LABEL else manifest.classes[number]
    if "mtcnn_label" in values:
        code: int = values["mtcnn_label"][0]
        return manifest.classes[code]  # negative codes count from the end
    return json_value(values["class_name"][0]) or None
