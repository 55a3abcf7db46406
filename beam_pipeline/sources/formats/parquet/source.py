"""Parquet, with embedded images or with paths. It is read once, and the images set aside."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed
from beam_pipeline.fields.rows import Source
from beam_pipeline.images.formats import image_file_name
from beam_pipeline.sources.detect.evidence import several
from beam_pipeline.sources.detect.file_tree import stem_of, tree_of
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.formats.parquet.schema import (
    class_names,
    holds_bytes,
    image_columns,
    open_parquet,
    rows_of,
)
from beam_pipeline.sources.formats.table import source as table
from beam_pipeline.sources.formats.table.columns import LABEL_NAMES, fold
from beam_pipeline.sources.formats.table.json_objects import cells_of
from beam_pipeline.sources.options import NONE, LabelOptions
from beam_pipeline.sources.packed.files import (
    Files,
    find_files,
    first_bytes,
    has_few_images,
    named_files,
    refuse_images,
)
from beam_pipeline.sources.packed.spool import Spool
from beam_pipeline.sources.packed.table import WITHIN, Packed, PackedSource, choose_image_columns
from beam_pipeline.sources.text.sheets import LINES_OF_A_FILE, cell_of, list_in
from beam_pipeline.storage.archives.index import Index
from beam_pipeline.storage.archives.member import Member
from beam_pipeline.storage.archives.mounts import size_of

OPTIONS = table.OPTIONS


def detect(probe: Probe) -> Evidence | None:
    if probe.is_folder:
        names = probe.once(_in_folder) if has_few_images(probe) else []
    elif (names := probe.once(named_files)) and not names[0].lower().endswith(".parquet"):
        names = names if probe.once(first_bytes).startswith(b"PAR1\x15") else []
    return Evidence(several(names), Strength.PACKED) if names else None


def _in_folder(probe: Probe) -> list[str]:
    return probe.once(tree_of).ending(".parquet")


def open_source(probe: Probe) -> Source:
    files = find_files(probe, _in_folder, "Parquet files")
    reader = _Reader(probe, files)
    for number in range(len(files.names)):
        reader.read(number)
    packed = Packed(files, reader.spool.__iter__, "Parquet", names=reader.names)
    packed.problems = reader.problems
    if reader.unread:
        packed.reading.append(f"Unused columns of bytes: {listed(reader.unread, 200)}.")
    if reader.has_embedded and not reader.has_paths:
        refuse_images(probe, "Parquet files")
    packed.has_paths_alone = not reader.has_embedded
    return PackedSource(packed, reader.options())


class _Reader:
    def __init__(self, probe: Probe, files: Files) -> None:
        self._probe, self._files = probe, files
        self.spool = Spool[tuple[int, dict[str, str]]](probe.context.mounts)
        self.problems: dict[str, str] = {}
        self.has_embedded = self.has_paths = False
        self._image = self._mask = None
        self._listed = set[str]()  # the columns with a list of classes
        with open_parquet(files.path(files.names[0])) as (file, _):
            self._columns, self.names = file.schema_arrow.names, class_names(file)
            if pictures := image_columns(file):
                self._image, self._mask = choose_image_columns(pictures, probe.options, probe.name)
            binary = (one.name for one in file.schema_arrow if holds_bytes(one.type))
            others = dict.fromkeys((*pictures, *binary))
            self.unread = [name for name in others if name not in (self._image, self._mask)]
        self._check_alike()

    def _check_alike(self) -> None:
        """Before any image is set aside."""
        first, *others = self._files.names
        for name in others:
            with open_parquet(self._files.path(name)) as (file, _):
                has_columns = set(file.schema_arrow.names) == set(self._columns)
                if not has_columns or class_names(file) != self.names:
                    raise UsageError(
                        f"{self._files.shown(name)} and {self._files.shown(first)} differ in their "
                        f"{'classes' if has_columns else 'columns'}. Give files of one kind, as "
                        "in 'train-*'."
                    )

    def read(self, number: int) -> None:
        path, mounts = self._files.path(self._files.names[number]), self._probe.context.mounts
        index = Index(self._members(number, path))
        if index.names:
            self.has_embedded = True
            mounts.add(path, index)

    def _members(self, number: int, path: str) -> Iterator[tuple[str, Member]]:
        name, mounts = self._files.names[number], self._probe.context.mounts
        pictures = [column for column in (self._image, self._mask) if column]
        columns = [column for column in self._columns if column not in self.unread]
        with (
            open_parquet(path) as (file, container),
            mounts.spool(path, container, size_of(path) if pictures else 0) as spool,
        ):
            for at, row in enumerate(rows_of(file, columns), 1):
                cells = {}
                for column in pictures:
                    data, own = _picture(row.pop(column))
                    if data is None and (own or column == self._mask):
                        cells[column] = cell_of(own or None)
                        self.has_paths |= bool(own)
                        continue
                    folder = f"#{at}" + "m" * (column == self._mask)
                    own = image_file_name(own or f"{stem_of(name)}-{at}", data or b"")
                    cells[column] = cell_of(cell := f"{name}/{folder}{WITHIN}{own}")
                    if data is None:
                        self.problems[cell] = "its picture is null"
                    else:
                        yield f"{folder}/{own}", spool.add([data])
                cells |= self._spelled(cells_of(row))
                self.spool.append((number * LINES_OF_A_FILE + at, cells))

    def _spelled(self, cells: dict[str, str]) -> dict[str, str]:
        """-1 is no class. In a list, classes go by their names."""
        for column, names in self.names.items():
            if (cell := cells.get(column)) == "-1":
                cells[column] = ""
            elif cell and (items := list_in(cell)) is not None:
                self._listed.add(column)
                known = range(len(names))
                cells[column] = cell_of(
                    [names[n] if type(n) is int and n in known else n for n in items]
                )
        return cells

    def options(self) -> LabelOptions:
        """With what the schema says, where the command says nothing."""
        options = self._probe.options
        if self._image:
            options = replace(options, image_column=self._image)
        if (
            self._mask
            and options.label_type != NONE
            and "masks" in (options.annotations or ["masks"])
        ):
            options = replace(options, mask_column=self._mask)
        if options.attributes or options.label_type not in (None, "class", "tags"):
            return options
        kept = {item.partition("=")[0] for item in options.keep_columns or ()} | {
            options.group_column
        }
        own = [
            name for name in self.names if name in self._columns and name != options.split_column
        ]
        found = [name for name in own if fold(name) in LABEL_NAMES]
        found = found or [name for name in own if name not in kept and fold(name) != "split"]
        if options.label_column:
            found = [name for name in own if fold(name) == fold(options.label_column)]
        if len(found) > 1:
            raise UsageError(
                f"{self._probe.name} has classes in {listed(found)}. Choose with --label-column."
            )
        if not found:
            return options
        kind = options.label_type or ("tags" if found[0] in self._listed else "class")
        # The cells are positions among the names, to which --classes is applied later.
        return replace(options, label_column=found[0], label_type=kind, classes=None)


def _picture(value: Any) -> tuple[bytes | None, str]:
    """Its bytes and its path."""
    if not isinstance(value, dict):
        return value, ""
    return value["bytes"], path if isinstance(path := value.get("path"), str) else ""
