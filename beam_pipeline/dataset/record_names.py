"""Reads the file names of a few of a shard's records, for messages."""

from collections.abc import Sequence
from contextlib import suppress

from beam_pipeline.core.errors import DatasetError
from beam_pipeline.core.manifest import Manifest, Shard
from beam_pipeline.dataset.offsets import name_in, name_key
from beam_pipeline.dataset.selected_records import selected_records


def record_names(
    folder: str, manifest: Manifest, shard: Shard, positions: Sequence[int]
) -> list[str]:
    """Returns the names at these ascending positions, or their places if they cannot be read."""
    key = name_key(manifest)
    if key and positions:
        with suppress(DatasetError):
            records = selected_records(folder, manifest, shard, positions)
            return [name_in(record, key).decode(errors="replace") for record in records]
    return [f"record {position} of {shard.file}" for position in positions]
