"""A table whose images lie within the files that its rows come from."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, log, quoted
from beam_pipeline.fields.rows import Row, SourceInfo
from beam_pipeline.sources.detect.image_folder import folders_near
from beam_pipeline.sources.formats.table.columns import IMAGE_NAMES, MASK_NAME, TableColumns, fold
from beam_pipeline.sources.formats.table.json_objects import Entries, table_of_entries
from beam_pipeline.sources.formats.table.source import TableSource
from beam_pipeline.sources.options import NONE, LabelOptions
from beam_pipeline.sources.packed.files import Files, splits_of
from beam_pipeline.sources.text.sheets import LINES_OF_A_FILE

WITHIN = "/./"  # in an image's cell, between where it lies and the name that is stored


def choose_image_columns(
    names: Sequence[str], options: LabelOptions, shown: str
) -> tuple[str, str | None]:
    """Among the columns that hold images: that of the images, and that of their masks."""
    for option, name in (("image", options.image_column), ("mask", options.mask_column)):
        if name and name not in names:
            raise UsageError(
                f"--{option}-column: {shown} has no pictures in {quoted(name)}, but in "
                f"{listed(names)}."
            )
    masks = [n for n in names if MASK_NAME.search(fold(n)) and "depth" not in fold(n)]
    rest = [name for name in names if name != options.mask_column]
    plain = [name for name in rest if not MASK_NAME.search(fold(name))] or rest
    images = [name for name in plain if fold(name) in IMAGE_NAMES] or plain
    if len(images) != 1 and not options.image_column:
        raise UsageError(
            f"{shown} has pictures in {listed(names)}. Choose with --image-column, and name any "
            "masks with --mask-column."
        )
    image = options.image_column or images[0]
    masks = [options.mask_column] if options.mask_column else [n for n in masks if n != image]
    if len(masks) > 1 and options.label_type != NONE:
        raise UsageError(f"{shown} has masks in {listed(masks)}. Choose with --mask-column.")
    return image, next(iter(masks), None)


def warn_of_unlabelled(splits: Sequence[str | None]) -> None:
    for split in splits:
        log.warning(
            f"The split {quoted(split)} has no labels, and is left out. To convert it, give its "
            "files alone, with --label-type none."
        )


@dataclass
class Packed:
    """What a format has read. The line of each entry counts on from its file's number."""

    files: Files
    entries: Callable[[], Entries]
    kind: str
    reading: list[str] = field(default_factory=list)
    names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of a column's classes
    problems: dict[str, str] = field(default_factory=dict)  # by the image's cell
    has_paths_alone: bool = False


class PackedSource:
    def __init__(self, packed: Packed, options: LabelOptions, guesses_labels: bool = True) -> None:
        self._packed, files = packed, packed.files
        by_name = splits_of(files.names)
        self._splits = [by_name[name] for name in files.names]
        if len(set(self._splits)) > 1 and not options.split_column:
            options = replace(options, split_column=NONE)
        spec = table_of_entries(
            files.top, packed.entries, options, listed(files.names, 3), files.names, "row"
        )
        self._table = TableSource(TableColumns(spec), options, guesses_labels)
        self._table.kind = packed.kind
        self._lines = lambda: (line for line, _ in spec.rows())
        self._left_out = self._unlabelled_splits()

    def _split_at(self, line: int) -> str | None:
        return self._splits[line // LINES_OF_A_FILE]

    def _unlabelled_splits(self) -> set[str | None]:
        if len(set(self._splits)) < 2 or not (columns := self._table.label_columns):
            return set()
        entries = self._packed.entries()
        labelled = {self._split_at(at) for at, cells in entries if any(map(cells.get, columns))}
        lacking = set(self._splits) - labelled if labelled else set()
        warn_of_unlabelled(sorted(lacking, key=str))
        return lacking

    def info(self) -> SourceInfo:
        info, packed, table = self._table.info(), self._packed, self._table
        if packed.has_paths_alone:
            info = replace(info, images=folders_near(packed.files.path(packed.files.names[0])))
        reading = [*info.reading, *packed.reading, *packed.files.reading]
        if info.label_type in ("class", "tags"):
            info = replace(info, names=packed.names.get(table.label_columns[0], ()))
        return replace(info, box_names=packed.names.get(table.box_column, ()), reading=reading)

    def rows(self) -> Iterator[Row]:
        for line, row in zip(self._lines(), self._table.each_row(), strict=True):
            if (split := self._split_at(line)) not in self._left_out:
                mark = "\0" if self._packed.has_paths_alone else WITHIN
                folder, _, name = row.filename.rpartition(mark)
                problem = self._packed.problems.get(row.filename, row.problem)
                yield Row(name, row.label, row.split or split, problem, row.annotations, folder)
