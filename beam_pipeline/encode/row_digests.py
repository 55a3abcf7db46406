"""The digests by which the ledger recognizes a row: of its name, its files and its labels."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from beam_pipeline.core.features import PAIR
from beam_pipeline.core.typed_json import ROWS_JSON
from beam_pipeline.encode.fetch import FetchedRow
from beam_pipeline.fields.batches import once
from beam_pipeline.fields.declared_size import as_digested
from beam_pipeline.fields.media import MediaFile
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import Annotations
from beam_pipeline.records.digests import file_digest, name_digests
from beam_pipeline.records.ledger import ROW_DIGEST, RowDigests


def labels_digest(label: Any, annotations: Annotations | None) -> int:
    """Digests a row's labels. The paths of its files are left out, since a source may move."""
    text = str(label)
    if annotations:
        given = zip(Annotations._fields, _without_pairs(as_digested(annotations)), strict=True)
        present = {name: value for name, value in given if value or value == 0}
        present.pop("mask", None)
        if present:
            text += ROWS_JSON.encode(present)
    return zlib.crc32(text.encode())


def _without_pairs(annotations: Annotations) -> Annotations:
    if not annotations.values:
        return annotations
    values = annotations.values.items()
    return annotations._replace(
        values={key: one for key, one in values if not key.startswith(PAIR)}
    )


def labels_digests(rows: RowBatch) -> list[int]:
    """Returns the `labels_digest` of each row, several times as fast if it has only a label."""
    digests = list(map(zlib.crc32, map(str.encode, map(str, rows.labels))))
    for row, annotations in rows.annotations.items():
        digests[row] = labels_digest(rows.labels[row], annotations)
    return digests


def file_digests(fetched: FetchedRow) -> tuple[int, int]:
    """Returns the digest of a row's image, or 0 if it cannot be read, and that of its others."""
    if not fetched.files:
        return 0, 0
    return once(fetched.shared, "digests", _digests_of, fetched.files)


def _digests_of(files: Sequence[MediaFile]) -> tuple[int, int]:
    further = 0
    for file in files[1:]:
        further = zlib.crc32(file.data, further)
    return file_digest(files[0].data), further


def row_digests_of(fetched: Sequence[FetchedRow]) -> RowDigests:
    """Returns a ledger entry for each row. The image's digest is 0 if it cannot be read."""
    rows = [one.row for one in fetched]
    files = list(map(file_digests, fetched))
    digests = np.zeros(len(rows), ROW_DIGEST)
    digests["id"] = [row.id for row in rows]
    digests["name"] = name_digests([row.filename for row in rows])
    digests["image"] = [image for image, _ in files]
    digests["mask"] = [further for _, further in files]
    digests["labels"] = [labels_digest(row.label, row.annotations) for row in rows]
    digests["group"] = [row.group for row in rows]
    return digests
