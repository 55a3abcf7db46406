"""Whether files hold the bytes that were written. Datasets can agree in every name and size."""

import io

from beam_pipeline.core.errors import DatasetError
from beam_pipeline.core.manifest import Shard
from beam_pipeline.records.framing import ChecksumReader, index_text, read_records
from beam_pipeline.storage import store_for


def checksum_of(content: bytes) -> str:
    return ChecksumReader(io.BytesIO(content)).finish()


def is_intact(shard: Shard, path: str, index: str | None, read: bool = True) -> bool:
    """Whether `path` holds the shard, and `index` fits it.

    `read=False` goes by size, and is for files that are known by other means to be these.
    """
    store = store_for(path)
    info = store.info(path)
    if info is None or info.size != shard.num_bytes or (index and store.info(index) is None):
        return False
    if not read:
        return True
    with store.open(path) as file:
        summing = ChecksumReader(file)
        if index:
            records = read_records(buffered := io.BufferedReader(summing, 1 << 20), "none", path)
            try:
                with buffered:
                    if store.read(index) != index_text(map(len, records)):
                        return False
            except DatasetError:
                return False
        return summing.finish() == shard.checksum
