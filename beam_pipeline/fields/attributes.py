"""Named flags for each image. In a checked row, they are a string of "0" and "1"."""

import struct
from collections import Counter
from collections.abc import Container, Sequence
from typing import Any

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.fields.base import Field
from beam_pipeline.fields.batches import Column, EncodeBatch
from beam_pipeline.fields.capabilities import CountKeys, Counts, HasChecks
from beam_pipeline.fields.label import (
    UNLABELLED,
    Label,
    instead_of,
    label_from,
    label_of,
    stores_labels,
)
from beam_pipeline.fields.sketch import Sketch
from beam_pipeline.fields.stored import StoredRecord, Values

_DIGITS = b"01" + b"?" * 254  # translates the bytes 0 and 1 to digits, and any other to "?"
_ONE_HOT_PAIRS = struct.pack("<4d", 1, 0, 0, 1)  # for the flag 0, and then for the flag 1


class Attributes(Label, HasChecks, frozen=True):
    """The label of a multi-label dataset, stored as 0 or 1, or a one-hot pair, for each name."""

    label_type = "attributes"
    is_multi_hot = True
    noun = "attribute"
    counted = CountKeys("labels", "label_counts", "Attributes present")
    contents = ("label", "one_hot")
    counted_from = contents
    elements = label_from(*contents)

    def validate_label(self, label: Any) -> str:
        if not isinstance(label, bytes):
            label = bytes(int(value) if value in (0, 1) else 2 for value in label)
        bits: str = label.translate(_DIGITS).decode()
        if "?" in bits or len(bits) != self.size:
            raise ValueError
        return bits

    def needs(self) -> str:
        return f"{self.size} values of 0 or 1"

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        return {
            "label": FeatureSpec("int64", (self.size,)),
            "one_hot": FeatureSpec("float64", (self.size, 2), "raw"),
        }

    @classmethod
    def unmet_need(cls, layout: str, wanted: Container[str], fields: Sequence[Field]) -> str | None:
        fits = "one_hot" not in wanted or isinstance(label_of(fields), cls)
        return None if fits else instead_of("attributes", fields)

    def _flags(self, batch: EncodeBatch) -> Any:
        """Returns an array of 0 and 1, rows by attributes, which is faster than a loop per row."""
        import numpy as np

        digits = "".join([row.listed.label for row in batch.rows]).encode()
        return (np.frombuffer(digits, np.uint8) - ord("0")).reshape(len(batch.rows), self.size)

    def encode(self, content: str, batch: EncodeBatch) -> Column:
        import numpy as np

        flags = self._flags(batch)
        if content == "label":
            return list(flags.tolist())
        pairs = np.frombuffer(_ONE_HOT_PAIRS, "<f8").reshape(2, 2)
        return [row.tobytes() for row in pairs.take(flags, axis=0)]

    def count(self, batch: EncodeBatch) -> Counts:
        return {"labels": dict(enumerate(self._flags(batch).sum(axis=0).tolist()))}

    @classmethod
    def count_stored(cls, values: Values, manifest: Manifest) -> Counter[str]:
        """Returns 0 or 1 for every attribute, since the manifest lists absent ones too."""
        flags = _stored_flags(values)
        if flags is None:
            return Counter()
        return Counter(dict(zip(manifest.attributes, flags, strict=True)))

    @classmethod
    def decode(cls, record: StoredRecord) -> dict[str, Any]:
        """Returns the flags, or no label in an unlabelled split."""
        if not stores_labels(record.dataset):
            return {}
        flags = _stored_flags(record.values)
        return {} if flags is None else {"label": flags}

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        flags = values["one_hot"][1::2] if "one_hot" in values else values.get("label")
        if not cls.names_in(manifest) or flags is None:
            return
        present = [name for name, flag in zip(manifest.attributes, flags, strict=True) if flag == 1]
        if present:
            sketch.caption = present
        else:
            sketch.caption = ["(none)" if all(flag == 0 for flag in flags) else UNLABELLED]


def _stored_flags(values: Values) -> list[int] | None:
    """Returns a record's flags, or None in an unlabelled split."""
    flags = values["label"] if "label" in values else values["one_hot"][1::2]
    return list(map(int, flags)) if all(flag >= 0 for flag in flags) else None
