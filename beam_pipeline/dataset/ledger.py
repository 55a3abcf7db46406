"""Reads a shard's row digests, which say what source row each of its records was made from.

A row digest has the row's id, and hashes of its file name, image, mask, labels and group. They are
stored in the dataset's ledger.bin. Without it, the ids and names can be recovered from the records.
"""

from contextlib import suppress
from functools import cached_property

import numpy as np

from beam_pipeline.core import names
from beam_pipeline.core.errors import DatasetError, Rejected
from beam_pipeline.core.manifest import Manifest, Shard, all_shards
from beam_pipeline.core.regions import split_region
from beam_pipeline.dataset.files import records_of
from beam_pipeline.dataset.offsets import first_line
from beam_pipeline.dataset.samples import stored_values
from beam_pipeline.fields.values import shown_text
from beam_pipeline.records.digests import name_digests, region_digest
from beam_pipeline.records.ledger import (
    ROW_DIGEST,
    RowDigests,
    find_starts,
    row_digests_in,
    section_size,
)
from beam_pipeline.storage import paths, store_for


class StoredLedger:
    """Reads a dataset's ledger.bin, which has a section of row digests for each shard."""

    def __init__(self, folder: str) -> None:
        self._path = paths.join(folder, names.LEDGER)

    @cached_property
    def _starts(self) -> dict[tuple[str, str], int]:
        """The offset of each section, by its shard's file name and checksum."""
        return find_starts(first_line(self._path))

    def section(self, shard: Shard) -> bytes:
        """Returns a shard's section without checking it, or no bytes if there is none."""
        with suppress(FileNotFoundError, KeyError):
            start = self._starts[shard.file, shard.checksum]
            return store_for(self._path).read(self._path, section_size(shard.num_records), start)
        return b""

    def row_digests(self, shard: Shard) -> RowDigests | None:
        """Returns a shard's row digests, or None if its section is missing or damaged."""
        return row_digests_in(self.section(shard), shard)


def has_ledger(folder: str, manifest: Manifest) -> bool:
    """Returns whether ledger.bin has a valid section for every shard."""
    stored = StoredLedger(folder)
    return all(stored.row_digests(shard) is not None for shard in all_shards(manifest))


def scanned_row_digests(folder: str, manifest: Manifest, shard: Shard) -> RowDigests:
    """Returns row digests with only ids and names, which it gets by reading every record."""
    ids, filenames = [], []
    for record in records_of(folder, manifest, shard):
        try:
            values = stored_values(record, manifest)
            filenames.append(shown_text(values["filename"][0]))
        except (Rejected, LookupError):
            raise DatasetError(f"The records of {shard.file} hold no file names.") from None
        # A layout without `id` may have `source_id`, which is the row's number unless the source
        # gave an id of its own.
        (row_id,) = values.get("id") or values.get("source_id") or [0]
        # Nine digits always fit the 32 bits that a row digest has for the id.
        is_number = isinstance(row_id, int) or (row_id.isdigit() and len(row_id) < 10)
        ids.append(int(row_id) if is_number else 0)
    if len(ids) != shard.num_records:
        raise DatasetError(f"{shard.file} is not as the manifest says.")
    row_digests = np.zeros(len(ids), ROW_DIGEST)
    if manifest.has_regions:
        parts = list(map(split_region, filenames))
        filenames = [name for name, _ in parts]
        row_digests["labels"] = [region_digest(region) for _, region in parts]
    row_digests["id"], row_digests["name"] = ids, name_digests(filenames)
    return row_digests
