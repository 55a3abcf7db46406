"""An image's declared size that is checked, but that no fingerprint or row digest holds.

Some releases did not read the sizes in tables that list each image's boxes in one row. Their
datasets can be resumed and appended to only while such rows keep their digests. So these tables
give the size in `Annotations.values`, and every other source gives it as `Annotations.size`.
"""

from collections.abc import Sequence
from dataclasses import replace

from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import Annotations

UNDIGESTED_SIZE = "undigested_size"  # a key of `Annotations.values`


def declared_size(annotations: Annotations) -> Sequence[int] | None:
    """Returns the width and the height that a row declares, in either way."""
    if annotations.values and UNDIGESTED_SIZE in annotations.values:
        size: Sequence[int] = annotations.values[UNDIGESTED_SIZE]
        return size
    return annotations.size


def is_size_rejection(reason: str) -> bool:
    """Returns whether a row was rejected for its size, whose correction no fingerprint may show."""
    return reason.startswith("the labels declare ")


def as_digested(annotations: Annotations) -> Annotations:
    """Returns the annotations without a size that digests leave out."""
    if annotations.values and UNDIGESTED_SIZE in annotations.values:
        others = {key: value for key, value in annotations.values.items() if key != UNDIGESTED_SIZE}
        return annotations._replace(values=others or None)
    return annotations


def digested_json(rows: RowBatch, text: bytes) -> bytes:
    """Returns the bytes that a shard's fingerprint digests. `text` is `rows.to_json()`."""
    if UNDIGESTED_SIZE.encode() not in text:
        return text
    annotations = {row: as_digested(one) for row, one in rows.annotations.items()}
    return replace(rows, annotations=annotations).to_json()
