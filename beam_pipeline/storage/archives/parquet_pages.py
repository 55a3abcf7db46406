"""Reads a Parquet file page by page, since one row group may be larger than memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.storage import paths

_BATCH_BYTES = 16 << 20
_MOST_BATCH_ROWS = 1024


def parquet_file(file: BinaryIO) -> Any:
    """Returns a pyarrow ParquetFile that checks each page's CRC, and reads no further ahead."""
    from pyarrow import parquet

    return parquet.ParquetFile(
        file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
    )


@contextmanager
def naming_damage(path: str) -> Iterator[None]:
    """Turns pyarrow's errors on a damaged file into a UsageError that names the file."""
    from pyarrow import ArrowException

    try:
        yield
    except (ArrowException, OSError, UnicodeError, OverflowError) as error:
        if getattr(error, "errno", None):
            raise
        cause = str(error).strip().rstrip(".")
        raise UsageError(
            printable(f"{paths.shown(path)} is cut short, damaged, or not Parquet ({cause}).")
        ) from None


def batches_of(
    file: Any, columns: Sequence[str] | None = None, row_groups: Sequence[int] | None = None
) -> Iterator[Any]:
    """Yields Arrow record batches of a bounded size, from all row groups or from the given ones."""
    numbers = range(file.num_row_groups) if row_groups is None else row_groups
    groups = map(file.metadata.row_group, numbers)
    row_bytes = max((one.total_byte_size // max(one.num_rows, 1) for one in groups), default=0)
    selection = {"columns": columns, "row_groups": row_groups, "use_threads": False}
    # A dictionary hides how large its rows are, so a first small batch measures them.
    if first := next(file.iter_batches(8, **selection), None):
        row_bytes = max(row_bytes, first.nbytes // len(first))
    rows = max(1, min(_MOST_BATCH_ROWS, _BATCH_BYTES // max(row_bytes, 1)))
    yield from file.iter_batches(rows, **selection)
