"""The digests by which the ledger recognizes a row: of its name, its files and its labels."""

import zlib
from collections.abc import Sequence

import numpy as np

from beam_pipeline.core.typed_json import ROWS_JSON
from beam_pipeline.encode.fetch import FetchedRow
from beam_pipeline.fields.catalog import CheckedRow
from beam_pipeline.fields.declared_size import as_digested
from beam_pipeline.records.digests import file_digest, name_digests
from beam_pipeline.records.ledger import ROW_DIGEST, RowDigests


def labels_digest(row: CheckedRow) -> int:
    """Digests a row's labels. The mask's path is left out, since it changes when a source moves."""
    text = str(row.label)
    if row.annotations:
        given = as_digested(row.annotations)._asdict()
        del given["mask"]
        if present := {name: value for name, value in given.items() if value or value == 0}:
            text += ROWS_JSON.encode(present)
    return zlib.crc32(text.encode())


def row_digests_of(fetched: Sequence[FetchedRow]) -> RowDigests:
    """Returns a ledger entry for each row. The image's digest is 0 if it cannot be read."""
    rows = [one.row for one in fetched]
    digests = np.zeros(len(rows), ROW_DIGEST)
    digests["id"] = [row.id for row in rows]
    digests["name"] = name_digests([row.filename for row in rows])
    digests["picture"] = [file_digest(one.files[0].data) if one.files else 0 for one in fetched]
    digests["mask"] = list(map(_further_files_digest, fetched))
    digests["labels"] = list(map(labels_digest, rows))
    digests["group"] = [row.group for row in rows]
    return digests


def _further_files_digest(fetched: FetchedRow) -> int:
    crc = 0
    for file in fetched.files[1:]:
        crc = zlib.crc32(file.data, crc)
    return crc
