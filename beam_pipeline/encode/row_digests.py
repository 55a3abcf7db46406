"""What the ledger notes of a row."""

import zlib
from collections.abc import Sequence

import numpy as np

from beam_pipeline.core.serial import ROWS_JSON
from beam_pipeline.fields.catalog import Entry
from beam_pipeline.records.digests import file_digest, name_digests
from beam_pipeline.records.ledger import ROW_DIGEST, RowDigests


def labels_digest(entry: Entry) -> int:
    """Not of the mask's path, which changes when a source is moved."""
    text = str(entry.label)
    if found := entry.annotations:
        given = {name: value for name, value in found._asdict().items() if value or value == 0}
        given.pop("mask", None)
        text += ROWS_JSON.encode(given) if given else ""
    return zlib.crc32(text.encode())


def row_digests_of(entries: Sequence[Entry], pictures: Sequence[bytes | None]) -> RowDigests:
    """The entries are fetched. None stands for a file that cannot be read."""
    row_digests = np.zeros(len(entries), ROW_DIGEST)
    row_digests["id"] = [entry.id for entry in entries]
    row_digests["name"] = name_digests([entry.filename for entry in entries])
    row_digests["picture"] = [0 if data is None else file_digest(data) for data in pictures]
    row_digests["mask"] = [zlib.crc32(entry.mask_file or b"") for entry in entries]
    row_digests["labels"] = list(map(labels_digest, entries))
    row_digests["group"] = [entry.group for entry in entries]
    return row_digests
