"""Reads sources in which each image has an annotation file of its own, such as VOC and YOLO.

A partition of such a source is a group of images with their files.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import printable, size_text
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.fields.rows import Annotations, Row
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

FILES_PER_PARTITION = 2000
_OBJECT_STORE_THREADS = 32


class ImageEntry(NamedTuple):
    """An image, with the files that detection has paired with it."""

    image: str
    split: str | None = None
    annotation_file: str | None = None  # None for an image without objects
    problem: str | None = None  # the reason to reject the image, if one is known already
    mask: str | None = None


def read_annotation(path: str, limit: int = limits.MAX_ANNOTATION_BYTES) -> bytes:
    """Returns the bytes of an annotation file. Raises Rejected if it is missing or too large."""
    try:
        data, _ = input_store(path).read_image(path)
    except FileNotFoundError:
        raise Rejected("file not found") from None
    if len(data) > limit:
        raise Rejected(f"the file has {size_text(len(data))}, over the limit of {limit >> 20} MiB")
    return data


def threads_for(folder: str) -> int:
    """Returns how many threads should read small files: many for an object store, else one."""
    return _OBJECT_STORE_THREADS if paths.scheme(folder) else 1


class PerImageFileSource:
    """The base of a partitioned source with an annotation file for each image.

    A subclass provides `info` and `parse`.

    Attributes:
        top: The folder that the entries' annotation files are relative to.
        remarks: How often `parse` has seen each thing that the source summary should mention.
            It is empty until all files are read.
    """

    def __init__(self, top: str, entries: Sequence[ImageEntry]) -> None:
        self.top = top
        self.remarks = Counter[str]()
        self._entries = entries

    def __getstate__(self) -> dict[str, Any]:
        """Leaves the entries out of the pickle, since each partition brings its own."""
        return vars(self) | {"_entries": ()}

    def parse(self, data: bytes, remarks: Counter[str]) -> Annotations:
        """Parses one annotation file, and adds to `remarks`. Raises Rejected if it is invalid."""
        raise NotImplementedError

    def parts(self) -> Sequence[Sequence[ImageEntry]]:
        """Returns the entries in groups, each of which a worker can read alone."""
        starts = range(0, len(self._entries), FILES_PER_PARTITION)
        return [self._entries[start : start + FILES_PER_PARTITION] for start in starts]

    def read_partition(self, partition: Sequence[ImageEntry]) -> tuple[list[Row], Counter[str]]:
        """Returns a row for each entry of a group, and the remarks on their files."""
        rows = []
        remarks = Counter[str]()
        contents = ordered_map(self._read_file, partition, threads_for(self.top))
        for entry, data in zip(partition, contents, strict=True):
            try:
                if isinstance(data, Rejected):
                    raise data
                annotations = Annotations() if data is None else self.parse(data, remarks)
            except Rejected as reason:
                problem = printable(f"{entry.annotation_file}: {reason}")
                rows.append(Row(entry.image, None, entry.split, problem))
                continue
            if entry.mask:
                annotations = annotations._replace(mask=entry.mask)
            rows.append(Row(entry.image, None, entry.split, entry.problem, annotations))
        return rows, remarks

    def _read_file(self, entry: ImageEntry) -> bytes | Rejected | None:
        """Reads an entry's file, if it has one. An error is returned, so that the rest are read."""
        if not entry.annotation_file:
            return None
        try:
            return read_annotation(paths.join(self.top, entry.annotation_file))
        except Rejected as reason:
            return reason

    def finish(self, remarks: Sequence[Counter[str]], rows: int) -> None:
        """Adds up the remarks of all partitions, for `info` to report."""
        self.remarks = sum(remarks, Counter())

    def rows(self) -> Iterator[Row]:
        """Yields all rows, by reading the partitions one after another in this process."""
        all_remarks = []
        for partition in self.parts():
            rows, remarks = self.read_partition(partition)
            all_remarks.append(remarks)
            yield from rows
        self.finish(all_remarks, len(self._entries))
