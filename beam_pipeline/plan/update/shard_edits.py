"""Says how --sync writes a shard again: which records it replaces, removes and copies."""

import hashlib
import json
from dataclasses import dataclass

import numpy as np

from beam_pipeline.core.manifest import Shard
from beam_pipeline.core.typed_json import to_json, typed
from beam_pipeline.records.ledger import ROW_DIGEST, RowDigests


@dataclass(frozen=True)
class ShardEdit:
    """The changes to one shard. All other records are copied, and all keep their order."""

    old: Shard
    replaced: list[int]  # ascending positions in the old shard; the job has a row for each
    removed: list[int]  # ascending too
    ledger: bytes  # the row digests of all the old records
    signatures: int  # the copied rows' part of the receipt's sum of file signatures

    @property
    def num_records(self) -> int:
        """How many records the new shard has."""
        return self.old.num_records - len(self.removed)

    @property
    def old_digests(self) -> RowDigests:
        """The ledger's entry for each old record."""
        return np.frombuffer(self.ledger, ROW_DIGEST)

    def apply(self, old: np.ndarray, replacements: np.ndarray) -> np.ndarray:
        """Returns a value for each new record, given those of the old and the replacing records."""
        values = old.copy()
        values[self.replaced] = replacements
        return np.delete(values, self.removed)

    def fingerprint(self, of_rows: str) -> str:
        """Returns the new shard's fingerprint, given that of the rows that it encodes."""
        # Signatures stay out, since a file that was only touched makes the same shard.
        plan = to_json([of_rows, self.old, self.replaced, self.removed])
        return hashlib.sha256(plan + self.ledger).hexdigest()[:32]

    def to_json(self) -> bytes:
        """Returns the edit as `from_json` reads it."""
        return to_json(self)

    @classmethod
    def from_json(cls, text: bytes) -> "ShardEdit":
        """Reads what `to_json` wrote."""
        return typed(json.loads(text), cls)
