"""Checks that files hold the bytes that were written.

Names and sizes are not enough for that, since two datasets can agree in all of them.
"""

import io

from beam_pipeline.core.errors import DatasetError
from beam_pipeline.core.manifest import Manifest, Shard, dump_manifest
from beam_pipeline.records.framing import ChecksumReader, index_text, read_records
from beam_pipeline.storage import store_for

_BUFFER_BYTES = 1 << 20


def checksum_of(content: bytes) -> str:
    """Returns the checksum of some bytes, in the form that a manifest has for its shards."""
    return ChecksumReader(io.BytesIO(content)).finish()


def manifest_checksum(manifest: Manifest) -> str:
    """Returns a checksum that identifies one state of a dataset."""
    return checksum_of(dump_manifest(manifest))


def is_intact(shard: Shard, path: str, index: str | None, read: bool = True) -> bool:
    """Returns whether `path` holds the shard, and the file `index`, if any, is its index.

    `read=False` goes by size alone. It is for files that are known by other means to be these.
    """
    store = store_for(path)
    info = store.info(path)
    if info is None or info.size != shard.num_bytes:
        return False
    if index and store.info(index) is None:
        return False
    if not read:
        return True
    with store.open(path) as file:
        checksum = ChecksumReader(file)
        if index:  # one pass gives both the records' lengths and the checksum
            try:
                with io.BufferedReader(checksum, _BUFFER_BYTES) as buffered:
                    lengths = map(len, read_records(buffered, "none", path))
                    if store.read(index) != index_text(lengths):
                        return False
            except DatasetError:
                return False
        return checksum.finish() == shard.checksum
