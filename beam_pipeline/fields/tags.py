"""Any number of names for each image. Once all are known, they are stored as attributes."""

import re
from collections.abc import Container, Sequence
from typing import Any, Self

from beam_pipeline.core.errors import UsageError
from beam_pipeline.fields.attributes import Attributes
from beam_pipeline.fields.base import Field, Names
from beam_pipeline.fields.capabilities import Counts
from beam_pipeline.fields.filtering import OTHER_CLASSES, filtered
from beam_pipeline.fields.numbering import Numbering, normalized, number_classes
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import SourceInfo

_MAX_TAGS = 50_000  # every record has a flag for each


class Tags(Attributes, frozen=True):
    """A label that lists an image's tags. A finished dataset knows them only as Attributes."""

    label_type = "tags"
    noun = "tag"
    takes_classes = True

    def validate_label(self, label: Any) -> Any:
        if isinstance(label, str) or not all(isinstance(tag, str) and tag for tag in label):
            raise ValueError
        return list(map(normalized, label))

    def needs(self) -> str:
        return "a list of names"

    def class_labels(self, rows: RowBatch) -> set[Any]:
        return {tag for tags in rows.labels for tag in tags or ()}

    def numbered(
        self, labels: set[Any], info: SourceInfo, chosen: Sequence[str] | None
    ) -> tuple[Self, Names, Numbering]:
        if len(labels) > _MAX_TAGS and not chosen:
            raise UsageError(
                f"There are {len(labels):,} different tags, and each record has a flag for each. "
                "Choose some with --classes. Or, to keep the column as text, give --label-type "
                "none --keep-columns COLUMN=tag_text in place of the options for labels."
            )
        names = chosen or info.names
        if not names and all(re.fullmatch("[0-9]{1,18}", tag) for tag in labels):
            names = sorted(labels, key=lambda tag: (int(tag), tag))
        table = number_classes(labels, (), names)
        return type(self)(len(table.names)), tuple(table.names), table.numbering(labels, ())

    def renumber(self, rows: RowBatch, numbering: Numbering) -> None:
        """Replaces each row's tags by a string of flags, as Attributes has them."""
        numbers, reasons = numbering.numbers, numbering.reasons
        tags_by_row = rows.labels
        rows.labels = [None] * len(tags_by_row)
        rows.problems = dict(rows.problems)
        for row, tags in enumerate(tags_by_row):
            if numbering.is_narrowed and tags is not None:
                tags = [tag for tag in tags if not numbering.is_dropped(tag)]
                if numbering.drops_empty and not tags:
                    rows.problems[row] = filtered(OTHER_CLASSES)
                    continue
            if unknown := [tag for tag in tags or () if tag in reasons]:
                rows.problems[row] = reasons[unknown[0]]
            elif tags is not None:
                bits = bytearray(b"0" * self.size)
                for tag in tags:
                    bits[numbers[tag]] = ord("1")
                rows.labels[row] = bits.decode()

    @classmethod
    def unmet_need(cls, layout: str, wanted: Container[str], fields: Sequence[Field]) -> str | None:
        return None  # Attributes answers for both

    def describe(self, names: Names, counts: Counts, first_class: int) -> dict[str, Any]:
        return {"label_type": Attributes.label_type, self.names_key: names}
