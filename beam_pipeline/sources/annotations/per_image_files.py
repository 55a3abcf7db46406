"""Sources in which each image has an annotation file. A part is a group of those."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import printable, size_text
from beam_pipeline.core.parallel import ordered_map
from beam_pipeline.fields.rows import Annotations, Row
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

GROUP_FILES = 2000
_STORE_THREADS = 32


class Item(NamedTuple):
    picture: str
    split: str | None = None
    file: str | None = None  # None for an image without objects
    problem: str | None = None
    mask: str | None = None


def read_annotation(path: str, limit: int = limits.MAX_ANNOTATION_BYTES) -> bytes:
    """Raises Rejected."""
    try:
        data = input_store(path).read_image(path)[0]
    except FileNotFoundError:
        raise Rejected("file not found") from None
    if len(data) > limit:
        raise Rejected(f"the file has {size_text(len(data))}, over the limit of {limit >> 20} MiB")
    return data


def threads_for(folder: str) -> int:
    return _STORE_THREADS if paths.scheme(folder) else 1


class FileGroups:
    """A subclass gives `info` and `parse`. Names in an Item are relative to `top`."""

    def __init__(self, top: str, items: Sequence[Item]) -> None:
        self.top, self._items = top, items
        self.remarks = Counter[str]()  # over all files, once they are read

    def __getstate__(self) -> dict[str, Any]:
        """Each part brings its own items."""
        return vars(self) | {"_items": ()}

    def parse(self, data: bytes, remarks: Counter[str]) -> Annotations:
        """Raises Rejected."""
        raise NotImplementedError

    def parts(self) -> Sequence[Sequence[Item]]:
        items = self._items
        return [items[at : at + GROUP_FILES] for at in range(0, len(items), GROUP_FILES)]

    def read_partition(self, part: Sequence[Item]) -> tuple[list[Row], Counter[str]]:
        remarks, rows = Counter[str](), []
        files = ordered_map(self._read, part, threads_for(self.top))
        for (picture, split, name, problem, mask), data in zip(part, files, strict=True):
            try:
                if isinstance(data, Rejected):
                    raise data
                found = Annotations() if data is None else self.parse(data, remarks)
                found = found._replace(mask=mask) if mask else found
                rows.append(Row(picture, None, split, problem, found))
            except Rejected as reason:
                rows.append(Row(picture, None, split, printable(f"{name}: {reason}")))
        return rows, remarks

    def _read(self, item: Item) -> bytes | Rejected | None:
        try:
            return read_annotation(paths.join(self.top, item.file)) if item.file else None
        except Rejected as reason:
            return reason

    def finish(self, remarks: Sequence[Counter[str]], rows: int) -> None:
        self.remarks = sum(remarks, Counter())

    def rows(self) -> Iterator[Row]:
        remarks = []
        for part in self.parts():
            rows, found = self.read_partition(part)
            remarks.append(found)
            yield from rows
        self.finish(remarks, len(self._items))
