"""Names and locates the images in one column of a Parquet file, and reads as few as it can.

An image's bytes are needed only if its cell may be null, or if its name lacks an extension,
which its first bytes then give. Otherwise the image is registered as a cell of the file.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from beam_pipeline.core.names import inside_name, looks_like_image
from beam_pipeline.images.formats import image_file_name, image_format
from beam_pipeline.sources.detect.file_tree import stem_of
from beam_pipeline.sources.packed.embedded_images import EmbeddedImages
from beam_pipeline.storage.archives.member import Member
from beam_pipeline.storage.archives.parquet_pages import batches_of
from beam_pipeline.storage.archives.ranges import Container
from beam_pipeline.storage.archives.spool import SpoolWriter

# A name that `inside_name` would leave as it is. Testing this takes a tenth of the time.
_SAFE_NAME = re.compile(r"\w[\w.-]{0,200}(?:/\w[\w.-]{0,200}){0,10}", re.ASCII)


class ImageColumnScanner:
    """Goes through one column of images or masks, in the order of its rows."""

    def __init__(
        self,
        file: Any,
        column: Container,
        file_name: str,
        is_mask: bool,
        spool: SpoolWriter | None,
    ) -> None:
        """Starts at the first row.

        Args:
            file: The open ParquetFile, which nothing else reads meanwhile.
            column: The file as a container, with its `parquet_column` set.
            file_name: The file's name below the source's folder.
            is_mask: Whether the column holds masks.
            spool: Where the images are copied, if the file cannot be read by range later.
        """
        self._column, self._file_name, self._is_mask = column, file_name, is_mask
        self._spool = spool
        self._bytes = _BytesReader(file, column.parquet_column)
        self._extensions: dict[str | None, str] = {}  # by image format
        self.members: list[tuple[str, Member]] = []  # by their paths below the file
        self.has_paths = False  # whether a row names a file in place of embedding it

    def scan(self, first_row: int, paths: Sequence[Any]) -> EmbeddedImages:
        """Returns the images of the next rows, given the `path` in each row's struct."""
        images = EmbeddedImages()
        stem, suffix = stem_of(self._file_name), "m" if self._is_mask else ""
        usual_size = self._bytes.usual_size
        must_read = self._spool is not None or self._bytes.may_be_null(first_row, len(paths))
        for row, path in enumerate(paths, first_row):
            if not isinstance(path, str):
                path = ""
            name = path or f"{stem}-{row + 1}"
            if not _SAFE_NAME.fullmatch(name):
                name = inside_name(name)
            has_extension = looks_like_image(name)
            data = self._bytes.read(row) if must_read or not has_extension else b""
            if data is None and (path or self._is_mask):
                self.has_paths |= bool(path)
                images.folders.append("")
                images.names.append(path)
                continue
            if not has_extension:
                name += self._extension(data or b"")
            folder = f"#{row + 1}{suffix}"
            images.folders.append(f"{self._file_name}/{folder}")
            images.names.append(name)
            if data is None:
                images.problems[row - first_row] = "its image is null"
            elif self._spool is not None:
                self.members.append((f"{folder}/{name}", self._spool.add([data])))
            else:
                member = Member.parquet_cell(self._column, row, usual_size)
                self.members.append((f"{folder}/{name}", member))
        return images

    def _extension(self, data: bytes) -> str:
        kind = image_format(data)
        if kind not in self._extensions:
            self._extensions[kind] = image_file_name("_", data).removeprefix("_")
        return self._extensions[kind]


class _BytesReader:
    """Reads the bytes of rising rows of one column, and skips the row groups between them."""

    def __init__(self, file: Any, column: str) -> None:
        self._file = file
        is_struct = bool(file.schema_arrow.field(column).type.num_fields)
        self._leaf = f"{column}.bytes" if is_struct else column
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        self._group_starts = list(accumulate((group.num_rows for group in groups), initial=0))

        leaves = [file.schema.column(i).path for i in range(file.metadata.num_columns)]
        chunks = [group.column(leaves.index(self._leaf)) for group in groups]
        self._may_have_nulls = list(map(_may_have_nulls, chunks))  # for each row group
        total_size = sum(chunk.total_uncompressed_size for chunk in chunks)
        self.usual_size: int = total_size // max(self._group_starts[-1], 1)

        self._batches: Iterator[Any] | None = None
        self._cells: list[bytes | None] = []  # of the batch that was read last
        self._start = self._end = 0  # the rows of that batch

    def may_be_null(self, first_row: int, count: int) -> bool:
        """Returns whether the file's statistics leave it open that one of these rows is null."""
        first, last = self._group_of(first_row), self._group_of(first_row + count - 1)
        return any(self._may_have_nulls[first : last + 1])

    def read(self, row: int) -> bytes | None:
        if row >= self._end:
            self._advance_to(row)
        return self._cells[row - self._start]

    def _group_of(self, row: int) -> int:
        return bisect_right(self._group_starts, row) - 1

    def _advance_to(self, row: int) -> None:
        group = self._group_of(row)
        if self._batches is None or self._group_starts[group] > self._end:
            later_groups = range(group, self._file.num_row_groups)
            self._batches = batches_of(self._file, [self._leaf], list(later_groups))
            self._end = self._group_starts[group]
        while row >= self._end:
            cells = next(self._batches).column(0)
            self._start, self._end = self._end, self._end + len(cells)
        if cells.type.num_fields:
            (cells,) = cells.flatten()  # unlike `field`, this keeps the nulls of the struct itself
        self._cells = cells.to_pylist()


def _may_have_nulls(column_chunk: Any) -> bool:
    statistics = column_chunk.statistics
    return statistics is None or not statistics.has_null_count or statistics.null_count > 0
