"""Applies --partition, --identity, --landmarks and --boxes: lists that are joined by file name.

Such a "side list" is a file beside the main labels, as CelebA's list_eval_partition.txt is.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, quoted
from beam_pipeline.core.names import partition_name
from beam_pipeline.core.options import PathLike
from beam_pipeline.core.vocabulary import fold
from beam_pipeline.fields.rows import Annotations, Box, Row, Source, SourceInfo
from beam_pipeline.sources.detect.image_folder import find_images
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.formats.table.label_cells import number_reader
from beam_pipeline.sources.formats.table.sniffing import sniff
from beam_pipeline.sources.formats.table.spec import TableSpec
from beam_pipeline.sources.joins.celeba_alignment import check_lists_fit_images, is_aligned
from beam_pipeline.sources.joins.name_lookup import NameLookup
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.text.cells import integer
from beam_pipeline.sources.text.sheets import open_labels_file
from beam_pipeline.storage import paths

_SAMPLED_ROWS = 100  # how many file names are used to find the folder of images


def join_side_lists(base: Source, options: LabelOptions) -> Source:
    """Returns the source with the lists that the options name, or as it is if they name none."""
    return JoinedSource(base, options) if options.side_lists else base


class JoinedSource:
    """Wraps a source, and adds each row's split, identity, landmarks or box from side lists.

    An image that --partition lacks stops the job. One that another list lacks is rejected.
    """

    def __init__(self, base: Source, options: LabelOptions) -> None:
        self._base = base
        info = base.info()
        if options.boxes and info.boxes:
            raise UsageError("--boxes cannot go with a source that has boxes of its own.")
        if options.boxes or options.landmarks:
            # CelebA has aligned and original images, and coordinates fit only one of the two.
            first_rows = islice(base.rows(), _SAMPLED_ROWS)
            names = [paths.join(row.folder, row.filename) for row in first_rows]
            image_folder = find_images(options.images, info.images, names)
            check_lists_fit_images(options, is_aligned(image_folder, names), image_folder)

        self._partition = None
        if options.partition:
            self._partition = _read_partition(_open_list(options.partition, options))
        self._lists: dict[str, NameLookup] = {}  # by the field of Annotations that each fills
        if options.identity:
            self._lists["identity"] = _read_identities(_open_list(options.identity, options))
            info = replace(info, identity=True)
        if options.landmarks:
            table = _open_list(options.landmarks, options)
            self._lists["landmarks"] = _read_landmarks(table, options)
            info = replace(info, landmarks=table.width // 2)
        if options.boxes:
            self._lists["boxes"] = _read_boxes(_open_list(options.boxes, options), options)
            info = replace(info, boxes=True, box_names=["face"])

        self._lookups = [lookup for lookup in (self._partition, *self._lists.values()) if lookup]
        list_names = listed([lookup.name for lookup in self._lookups])
        self._info = replace(info, description=f"{info.description} (with {list_names})")

    def info(self) -> SourceInfo:
        summary = [line for lookup in self._lookups for line in lookup.summary()]
        return replace(self._info, reading=[*self._base.info().reading, *summary])

    def rows(self) -> Iterator[Row]:
        for row in self._base.rows():
            if self._partition and row.filename:
                split = self._partition.get(row.filename)
                if split is None:
                    raise UsageError(
                        f"--partition: {self._partition.name} has no row for "
                        f"{quoted(row.filename)}. It may be cut short."
                    )
                row = row._replace(split=split)
            if self._lists and not row.problem:
                row = self._with_annotations(row)
            yield row

    def _with_annotations(self, row: Row) -> Row:
        """Returns the row with its value from each list, or with a problem if a list lacks it."""
        values = {field: lookup.get(row.filename) for field, lookup in self._lists.items()}
        for field, value in values.items():
            if value is None:
                return row._replace(problem=f"{self._lists[field].name} has no row for it")
        if "boxes" in values:
            x, y, width, height = values["boxes"]
            values["boxes"] = [Box(x, y, x + width, y + height, 0)]  # class 0 is "face"
        return row._replace(annotations=(row.annotations or Annotations())._replace(**values))


def _open_list(path: PathLike, options: LabelOptions) -> TableSpec:
    """Detects a side list's layout, without the options that describe the source's own table."""
    file = open_labels_file(paths.absolute(path), options.text_encoding)
    return sniff(file, LabelOptions(images=options.images))


def _wrong_width(option: str, table: TableSpec, expected: str) -> UsageError:
    """Returns the error for a list whose rows do not have the `expected` values."""
    return table.file.error(
        table.start,
        f"{option} needs a file name and {expected} in each row, "
        f"but this has {counted(table.width - 1, 'value')}.",
    )


def _read_partition(table: TableSpec) -> NameLookup:
    """Reads each image's split, which is a name or one of CelebA's codes 0, 1 and 2."""
    if table.width != 2:
        raise _wrong_width("--partition", table, "a split")
    split_by_cell: dict[str, str] = {}

    def parse(line: int, cells: list[str]) -> str:
        cell = cells[1]
        if cell not in split_by_cell:
            if integer(cell) not in (None, 0, 1, 2):
                raise table.file.error(line, f"the split is {cell}, not 0, 1, 2 or a name.")
            split_by_cell[cell] = partition_name(cell, table.file.where(line))
        return split_by_cell[cell]

    return NameLookup(table, parse)


def _read_identities(table: TableSpec) -> NameLookup:
    if table.width != 2:
        raise _wrong_width("--identity", table, "a number")

    def parse(line: int, cells: list[str]) -> int:
        identity = integer(cells[1])
        if identity is None:
            raise table.file.error(line, f"the identity {quoted(cells[1])} is not a whole number.")
        return identity

    return NameLookup(table, parse)


def _read_landmarks(table: TableSpec, options: LabelOptions) -> NameLookup:
    value_columns = list(range(1, table.width))
    if not value_columns or len(value_columns) % 2:
        raise _wrong_width("--landmarks", table, "x y pairs")
    return NameLookup(table, number_reader(TableColumns(table), value_columns, options))


def _read_boxes(table: TableSpec, options: LabelOptions) -> NameLookup:
    """Reads each image's x, y, width and height. A header that shows corners is refused."""
    if table.width != 5:
        raise _wrong_width("--boxes", table, "x, y, width and height")
    if table.header and not fold(table.header[3]).startswith("w"):
        raise UsageError(
            f"--boxes needs x, y, width and height, but {table.file.name} has "
            f"{quoted(table.header[3])} for the width."
        )
    return NameLookup(table, number_reader(TableColumns(table), [1, 2, 3, 4], options))
