"""Copies a pandas, Polars or Arrow table to the spool as Parquet, which is then the source."""

from dataclasses import replace
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.sources.formats.parquet.schema import holds_bytes
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.storage import paths, store_for
from beam_pipeline.storage.archives.mounts import Mounts
from beam_pipeline.storage.base import NewFile

_GROUP_BYTES = 64 << 20
_UNNAMED_INDEX = "__index_level_"  # starts the column in which pandas gives its row numbers


def is_arrow_table(source: object) -> bool:
    return hasattr(source, "__arrow_c_stream__")


def spool_table(table: Any, options: LabelOptions, mounts: Mounts) -> tuple[str, LabelOptions]:
    """Returns the path of the copy, and options by which its paths start in the working folder."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    path = f"{mounts.spool_folder}/table.parquet"
    file = store_for(path).create(path)
    try:
        stream = pa.RecordBatchReader.from_stream(table)
        columns = [one for one in stream.schema if not one.name.startswith(_UNNAMED_INDEX)]
        schema = pa.schema(map(_writable, columns), stream.schema.metadata)
        with pq.ParquetWriter(_Sink(file), schema) as writer:
            for batch in stream:
                group_rows = max(1, _GROUP_BYTES * batch.num_rows // max(1, batch.nbytes))
                writer.write_batch(_as_written(batch, schema), group_rows)
    except (pa.ArrowException, ValueError, TypeError, KeyError) as error:
        file.discard()
        raise UsageError(
            f"The table cannot be read: {printable(str(error))}. If its cells hold arrays, give a "
            "list of Row(filename, label, image=array)."
        ) from None
    file.commit()
    if options.images is None and not any(holds_bytes(column.type) for column in columns):
        options = replace(options, images=paths.current_folder())
    return path, options


def _writable(column: Any) -> Any:
    """Returns a column in a type that Parquet can hold, which Polars' categories are not."""
    import pyarrow as pa

    is_coded = pa.types.is_dictionary(column.type)
    has_views = is_coded and pa.types.is_string_view(column.type.value_type)
    return column.with_type(pa.dictionary(pa.int64(), pa.large_string())) if has_views else column


def _as_written(batch: Any, schema: Any) -> Any:
    batch = batch.select(schema.names)
    return batch if batch.schema.equals(schema) else batch.cast(schema)


class _Sink:
    """A new file of any store, with as much of a Python file as pyarrow needs."""

    closed = False

    def __init__(self, file: NewFile) -> None:
        self._file = file

    def write(self, data: Any) -> None:
        self._file.write(bytes(data))
