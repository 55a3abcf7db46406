"""Opens Parquet files, on a disk, in an object store or within an archive."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import open_input, size_of
from beam_pipeline.storage.archives.parquet_pages import naming_damage, parquet_file
from beam_pipeline.storage.archives.ranges import Container

# The buffers are small, or reading a label column would fetch the images around it.
_LOCAL_BUFFER = 1 << 13
_STORE_BUFFER = 1 << 16
_BYTES_PER_REQUEST = 2 << 20  # a request to a store takes about as long as this many bytes do


@contextmanager
def open_parquet(path: str, skips_images: bool = False) -> Iterator[tuple[Any, Container]]:
    """Opens a pyarrow ParquetFile. Within the block, damage raises a UsageError that names it.

    A store is asked for large ranges, unless the caller `skips_images` and the row groups are so
    large that a small request for each one's labels is quicker.
    """
    stream, container = open_input(path, _LOCAL_BUFFER)
    with naming_damage(path):
        file = parquet_file(stream)
        is_in_store = paths.scheme(path) and container.path == path
        if skips_images and is_in_store:
            has_large_groups = size_of(path) > file.num_row_groups * _BYTES_PER_REQUEST
            if has_large_groups:
                file = parquet_file(_with_small_buffer(container))
        yield file, container


def _with_small_buffer(container: Container) -> Any:
    stream: Any = container.open()
    return io.BufferedReader(stream.detach(), _STORE_BUFFER)
