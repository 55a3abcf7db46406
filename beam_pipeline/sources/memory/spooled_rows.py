"""Copies the images that a source's rows hold themselves to the spool, where workers read them."""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.core.names import inside_name
from beam_pipeline.fields.rows import Row, Source, SourceInfo
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.storage.archives.index import ArchiveIndex
from beam_pipeline.storage.archives.member import Member
from beam_pipeline.storage.archives.mounts import Mounts
from beam_pipeline.storage.archives.ranges import Container
from beam_pipeline.storage.archives.spool import SpoolWriter


def image_as_file(image: Any) -> bytes:
    """Returns the file for a `Row.image`. Raises Rejected, with words to follow "is"."""
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    from beam_pipeline.images.array_file import array_as_file, as_image_array

    return array_as_file(as_image_array(image))


def with_images_spooled(source: Source, options: LabelOptions, mounts: Mounts) -> Source:
    """Returns a source whose rows name files. Its first usable row shows if they hold images."""
    rows, first_rows = iter(source.rows()), []
    for row in rows:
        first_rows.append(Row(*row))
        if not first_rows[-1].problem:
            break
    begun = chain(first_rows, rows)
    if not first_rows or first_rows[-1].image is None:
        return _BegunSource(source, begun, _first_name(first_rows))
    if options.images is not None:
        raise UsageError("The rows hold their images, so `images` cannot name a folder of them.")
    return _SpooledSource(source, begun, mounts)


class _BegunSource:
    """A source whose first rows were looked at. It goes on from those, as they may come once."""

    def __init__(self, source: Source, begun: Iterator[Row], first_name: str | None) -> None:
        self._source, self._first_name = source, first_name
        self._begun: Iterator[Row] | None = begun

    def info(self) -> SourceInfo:
        return self._source.info()

    def rows(self) -> Iterable[Row]:
        begun, self._begun = self._begun, None
        if begun is not None:
            return begun
        # A join looks at the rows first. Those that it took from an iterator would be lost.
        rows = iter(self._source.rows())
        first_rows = list(islice(rows, 1))
        if _first_name(first_rows) != self._first_name:
            raise UsageError(
                "The source's rows() did not start again when it was called a second time, which "
                "`masks`, `pair`, `landmarks` and `boxes` need. Return a list, or a new iterator "
                "at each call."
            )
        return chain(first_rows, rows)


def _first_name(rows: list[Row]) -> str | None:
    return str(Row(*rows[0]).filename) if rows else None


class _SpooledSource:
    """A source whose images are copied to the spool, and whose rows are kept without them."""

    def __init__(self, source: Source, rows: Iterator[Row], mounts: Mounts) -> None:
        self._source, self._top = source, f"{mounts.spool_folder}/rows"
        self._rows: list[Row] = []
        # Nothing shows whether an array has changed since an earlier run. With a new signature,
        # the job compares the images' bytes.
        container = Container(self._top, "", secrets.randbits(32))
        with mounts.spool(self._top, container, 0) as spool:
            index = ArchiveIndex(self._members(rows, spool))
        mounts.add(self._top, index)

    def _members(self, rows: Iterator[Row], spool: SpoolWriter) -> Iterator[tuple[str, Member]]:
        for number, given in enumerate(rows):
            name, label, split, problem, annotations, _, crop, image = (
                given if type(given) is Row else Row(*given)
            )
            name, folder = str(name), f"#{number}"
            if not name.isalnum():
                name = inside_name(name)
            files = {}
            if not problem:
                mask = annotations.mask if annotations else None
                try:
                    files[f"{folder}/{name}"] = _file_of("image", image, name)
                    if annotations and hasattr(mask, "__array__"):
                        files[f"{folder}m/mask"] = _file_of("mask", mask, name)
                        annotations = annotations._replace(mask=f"{folder}m/mask")
                except Rejected as fault:
                    problem, files = str(fault), {}
            self._rows.append(Row(name, label, split, problem, annotations, folder, crop))
            for path, data in files.items():
                yield path, spool.add([data])

    def info(self) -> SourceInfo:
        return replace(self._source.info(), images=[self._top])

    def rows(self) -> Iterable[Row]:
        return self._rows


def _file_of(role: str, value: Any, filename: str) -> bytes:
    if value is None:
        raise UsageError(
            f"{quoted(filename)} has no `image`, but earlier rows have. Give all one, or none."
        )
    try:
        return image_as_file(value)
    except Rejected as fault:
        raise Rejected(f"its {role} is {fault}") from None
