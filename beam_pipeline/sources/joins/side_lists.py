"""Further lists, joined to a source by file name: partition, identity, landmarks and boxes."""

import posixpath
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, printable, quoted
from beam_pipeline.core.names import looks_like_image, partition_name
from beam_pipeline.core.options import PathLike
from beam_pipeline.fields.rows import Annotations, Box, Row, Source, SourceInfo
from beam_pipeline.sources.detect.image_folder import find_images
from beam_pipeline.sources.formats.table.cells import integer, path_text
from beam_pipeline.sources.formats.table.columns import TableColumns, fold
from beam_pipeline.sources.formats.table.label_cells import number_reader
from beam_pipeline.sources.formats.table.sniffing import sniff
from beam_pipeline.sources.formats.table.spec import TableSpec
from beam_pipeline.sources.joins.celeba_alignment import check_frame, is_aligned
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.text.sheets import open_labels_file
from beam_pipeline.storage import paths


class _Lookup:
    """One list's value for each file name."""

    def __init__(self, table: TableSpec, read: Callable[[int, list[str]], Any]) -> None:
        self.name = paths.basename(table.file.path)
        self._values: dict[str, Any] = {}
        self._users: dict[str, str] = {}  # the image that each listed name was taken for
        count = 0
        for count, (line, cells) in enumerate(table.rows(), 1):  # noqa: B007
            value = read(line, cells)
            if self._values.setdefault(path_text(cells[0]), value) != value:
                raise table.file.error(line, f"{quoted(cells[0])} was listed above, differently.")
        table.check_count(count)
        self._skipped = table.skipped_lines()

    def reading(self) -> list[str]:
        """Complete once every image has been looked up."""
        lines = list(self._skipped)
        if unused := [name for name in self._values if name not in self._users]:
            lines.append(f"{counted(len(unused), 'row')} for no listed image: {listed(unused, 3)}.")
        return [f"{self.name}: {line}" for line in lines]

    def get(self, filename: str) -> Any:
        """By the whole name; else without the extension; else by the name's last part."""
        name = filename if filename in self._values else self._stand_in(filename)
        if name is None:
            return None
        if (other := self._users.setdefault(name, filename)) != filename:
            raise UsageError(
                f"{printable(self.name)} lists {quoted(name)}, which could be {quoted(other)} or "
                f"{quoted(filename)}. List each image by its whole name."
            )
        return self._values[name]

    def _stand_in(self, filename: str) -> str | None:
        stem = _stem(filename)
        names = self._by_stem.get(stem) or self._by_stem.get(posixpath.basename(stem), [])
        if len(names) > 1:
            raise UsageError(
                f"{printable(self.name)} has no row for {quoted(filename)}, which could be any of "
                f"{listed(names)}. List each image by its whole name."
            )
        return names[0] if names else None

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        by_stem: dict[str, list[str]] = {}
        for name in self._values:
            by_stem.setdefault(_stem(name), []).append(name)
        return by_stem


def _stem(name: str) -> str:
    return posixpath.splitext(name)[0] if looks_like_image(name) else name


def _needs(option: str, table: TableSpec, fits: bool, columns: str) -> None:
    if not fits:
        raise table.file.error(
            table.start,
            f"{option} needs a file name and {columns} in each row, "
            f"but this has {counted(table.width - 1, 'value')}.",
        )


def _partition(table: TableSpec) -> _Lookup:
    _needs("--partition", table, table.width == 2, "a split")
    names: dict[str, str] = {}

    def read(line: int, cells: list[str]) -> str:
        if cells[1] not in names:
            if integer(cells[1]) not in (None, 0, 1, 2):
                raise table.file.error(line, f"the split is {cells[1]}, not 0, 1, 2 or a name.")
            names[cells[1]] = partition_name(cells[1], table.file.where(line))
        return names[cells[1]]

    return _Lookup(table, read)


def _identity(table: TableSpec) -> _Lookup:
    _needs("--identity", table, table.width == 2, "a number")

    def read(line: int, cells: list[str]) -> int:
        if (number := integer(cells[1])) is None:
            raise table.file.error(line, f"the identity {quoted(cells[1])} is not a whole number.")
        return number

    return _Lookup(table, read)


def _landmarks(table: TableSpec, options: LabelOptions) -> _Lookup:
    _needs("--landmarks", table, table.width > 1 and table.width % 2 == 1, "x y pairs")
    return _Lookup(table, number_reader(TableColumns(table), list(range(1, table.width)), options))


def _boxes(table: TableSpec, options: LabelOptions) -> _Lookup:
    _needs("--boxes", table, table.width == 5, "x, y, width and height")
    if table.header and not fold(table.header[3]).startswith("w"):
        raise UsageError(
            f"--boxes needs x, y, width and height, but {table.file.name} has "
            f"{quoted(table.header[3])} for the width."
        )
    return _Lookup(table, number_reader(TableColumns(table), [1, 2, 3, 4], options))


def joined(base: Source, options: LabelOptions) -> Source:
    has_lists = options.partition or options.identity or options.landmarks or options.boxes
    return JoinedSource(base, options) if has_lists else base


class JoinedSource:
    def __init__(self, base: Source, options: LabelOptions) -> None:
        self._base, info = base, base.info()
        if options.boxes and info.boxes:
            raise UsageError("--boxes cannot go with a source that has boxes of its own.")
        if options.boxes or options.landmarks:
            names = [paths.join(row.folder, row.filename) for row in islice(base.rows(), 100)]
            images = find_images(options.images, info.images, names)
            check_frame(options, is_aligned(images, names), images)

        def table(path: PathLike) -> TableSpec:
            file = open_labels_file(paths.absolute(path), options.text_encoding)
            return sniff(file, LabelOptions(images=options.images))

        self._partition = _partition(table(options.partition)) if options.partition else None
        self._lists = {}
        if options.identity:
            self._lists["identity"] = _identity(table(options.identity))
            info = replace(info, identity=True)
        if options.landmarks:
            self._lists["landmarks"] = _landmarks(points := table(options.landmarks), options)
            info = replace(info, landmarks=points.width // 2)
        if options.boxes:
            self._lists["boxes"] = _boxes(table(options.boxes), options)
            info = replace(info, boxes=True, box_names=["face"])
        self._lookups = [lookup for lookup in (self._partition, *self._lists.values()) if lookup]
        joined = [lookup.name for lookup in self._lookups]
        self._info = replace(info, description=f"{info.description} (with {listed(joined)})")

    def info(self) -> SourceInfo:
        own = [line for lookup in self._lookups for line in lookup.reading()]
        return replace(self._info, reading=[*self._base.info().reading, *own])

    def rows(self) -> Iterator[Row]:
        for row in self._base.rows():
            if self._partition and row.filename:
                if (split := self._partition.get(row.filename)) is None:
                    raise UsageError(
                        f"--partition: {self._partition.name} has no row for "
                        f"{quoted(row.filename)}. It may be cut short."
                    )
                row = row._replace(split=split)
            yield self._annotated(row) if self._lists and not row.problem else row

    def _annotated(self, row: Row) -> Row:
        found = {field: lookup.get(row.filename) for field, lookup in self._lists.items()}
        for field, value in found.items():
            if value is None:
                return row._replace(problem=f"{self._lists[field].name} has no row for it")
        if "boxes" in found:
            x, y, width, height = found["boxes"]
            found["boxes"] = [Box(x, y, x + width, y + height, 0)]
        return row._replace(annotations=(row.annotations or Annotations())._replace(**found))
