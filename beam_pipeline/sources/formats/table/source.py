"""Tables and lists with one row for each image: CSV, TSV, `path label`, CelebA's attributes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, quoted
from beam_pipeline.fields.rows import Row, RowBatch, SourceInfo
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.formats.table import label_cells, validation_warnings
from beam_pipeline.sources.formats.table.annotation_columns import find_extras, with_captions_merged
from beam_pipeline.sources.formats.table.cells import flag, integer, is_number
from beam_pipeline.sources.formats.table.columns import LABEL_NAMES, TableColumns, fold, mostly
from beam_pipeline.sources.formats.table.kept_columns import Kept, asked_columns
from beam_pipeline.sources.formats.table.rows import TableRows
from beam_pipeline.sources.formats.table.sniffing import sniff
from beam_pipeline.sources.formats.table.spec import TableSpec
from beam_pipeline.sources.formats.table.tags import tag_reading
from beam_pipeline.sources.options import NONE, TABLE_OPTIONS, LabelOptions
from beam_pipeline.sources.text.sheets import Typed, list_in
from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage.archives.mounts import input_store

OPTIONS = TABLE_OPTIONS
_REMARKS = re.compile(r"(note|remark|comment)s?|url")
_ROW_NUMBERS = re.compile(r"|id|index|idx|no|row|unnamed[0-9]*")
_FEW_ROWS = 7
_FOLDS = re.compile(r"(k|cv)?fold|split|partition")


def table_of(probe: Probe) -> TableSpec:
    if probe.is_folder:
        raise probe.lacks_files()
    return sniff(probe.file, probe.options)


def columns_of(probe: Probe) -> TableColumns:
    return TableColumns(probe.once(table_of))


def detect(probe: Probe) -> Evidence | None:
    if probe.is_folder:
        return None
    name = "csv" if probe.once(table_of).delimiter else "list"
    return Evidence("one row of labels for each image", Strength.SHAPE, name)


def open_source(probe: Probe) -> "TableSource":
    return TableSource(probe.once(columns_of), probe.options)


class TableSource:
    kind = ""  # for its description
    further_reading: Sequence[str] = ()  # on the files around it

    def __init__(self, columns: TableColumns, options: LabelOptions, guesses: bool = True) -> None:
        """Unless it `guesses`, a column is a label only by its name."""
        self._columns, self._table, self._options = columns, columns.table, options
        self._version = _version(self._table.file)
        self._image = columns.image(options.image_column)
        chosen = []
        if options.label_column:
            chosen = [columns.find("--label-column", options.label_column)]
        self._split = columns.split(options.split_column, [self._image, *chosen])
        kept = asked_columns(columns, options).keys() - set(columns.named(*LABEL_NAMES))
        free = [i for i in range(self._table.width) if i not in (self._image, self._split, *kept)]
        rivals = [i for i in free if self._may_hold_labels(i, len(free))]
        self._extras = extras = find_extras(columns, options, self._image, free, rivals)
        taken = [*extras.annotated, *extras.passed_over]
        chosen = [i for i in chosen if i not in extras.annotated]
        if (taken or not guesses) and not (
            options.label_type or options.attributes
        ):  # only a plain label counts
            rivals = [i for i in rivals if i in columns.named(*LABEL_NAMES)]
        rivals = [i for i in rivals if i not in taken]
        self._labels = [] if options.label_type == NONE else chosen or self._choose_labels(rivals)
        self._names = [columns.names[i] for i in self._labels]
        if self._table.header is None:  # attributes are numbered without the image column
            self._names = [str(i + (i < self._image)) for i in self._labels]
        if twice := [name for name, n in Counter(self._names).items() if n > 1]:
            raise UsageError(f"{columns.file} has two label columns named {quoted(twice[0])}.")
        if self._image in self._labels and not chosen:
            raise UsageError(f"--attributes names the images' column in {columns.file}.")
        self._type = None if options.label_type == NONE else options.label_type or self._tell_type()
        if self._type and not self._labels:
            raise UsageError(f"{columns.file} lists images without labels.")
        if self._type and not options.format:
            validation_warnings.warn_of_unused(columns, self._labels)
        if options.keep_columns or options.group_column:
            used = [self._image, self._split, *self._labels, *extras.annotated]
            extras.kept = Kept(columns, options, used)
        self.label_columns = [columns.names[i] for i in self._labels]
        classes = extras.objects.classes if extras.objects else None
        self.box_column = "" if classes is None else columns.names[classes]
        has_names = self._type in ("class", "tags")
        if has_names:
            columns.whole(self._labels[0])  # here, so that no reader of a part has to
        columns.split_reader(self._split)  # likewise
        columns.keep_only(self._split, self._labels[0] if has_names else None)
        self._rows = TableRows(
            columns, options, self._image, self._labels, self._type, self._split, extras
        )

    def info(self) -> SourceInfo:
        kind = self.kind or ("a list" if self._table.delimiter is None else "a table")
        if self._type == "class" and self._table.header and self._table.width > 2:
            kind += f", labelled by its column {quoted(self._names[0])}"
        roles = {"images": [self._image], "labels": self._labels}
        reading = self._columns.reading({**roles, "splits": [self._split], **self._extras.roles()})
        if self._type == "tags":
            reading.append(tag_reading(self._columns, self._labels[0]))
        info = SourceInfo(
            description=kind,
            label_type=self._type,
            names=() if self._type in ("class", "tags") else self._names,
            images=self._table.folders,
            reading=[*reading, *self.further_reading],
        )
        return self._extras.described(info)

    def rows(self) -> Iterator[Row]:
        return with_captions_merged(self.each_row()) if self._extras.captions else self.each_row()

    def each_row(self) -> Iterator[Row]:
        count = 0
        for count, row in enumerate(self._rows.of(self._table), 1):  # noqa: B007
            yield row
        self._table.check_count(count)

    def parts(self) -> Sequence[TextFile]:
        return [] if self._extras.captions else self._table.parts

    def read_partition(self, part: TextFile) -> tuple[RowBatch | Iterable[Row], dict[int, str]]:
        table = self._table.within(part)
        return self._rows.at_once(table) or self._rows.of(table), table.skipped

    def finish(self, remarks: Sequence[dict[int, str]], rows: int) -> None:
        if _version(self._table.file) != self._version:
            raise UsageError(f"{self._table.file.name} changed while it was being read.")
        for skipped in remarks:
            self._table.skipped.update(skipped)
        self._table.check_count(rows)

    def _choose_labels(self, rest: list[int]) -> list[int]:
        columns, options = self._columns, self._options
        others = [i for i in range(self._table.width) if i not in (self._image, self._split)]
        if options.attributes:
            among = rest if self._table.header else others
            return [columns.find("--attributes", name, among) for name in options.attributes]
        if len(rest) <= 1:
            return rest
        usual = ("tags", "tag") * (options.label_type == "tags") + LABEL_NAMES
        named = [i for i in columns.named(*usual) if i in rest]
        wants_class = options.label_type in ("class", "tags") or bool(options.classes)
        all_flags = all(label_cells.holds_flags(columns, i) for i in rest)
        if not wants_class and all_flags and (not named or self._table.count):
            return rest
        if len(named) == 1 and options.label_type != "attributes":
            return named
        numeric = all(
            mostly(is_number, values) or not values for values in map(columns.sampled, rest)
        )
        if not wants_class and (options.label_type or (numeric and not named)):
            return rest
        raise UsageError(
            f"{columns.file}: cannot tell which of {listed([columns.names[i] for i in rest])} "
            "hold the labels. Name one with --label-column, or several with --attributes."
        )

    def _may_hold_labels(self, column: int, rivals: int) -> bool:
        """Not row numbers, folds, remarks or further images."""
        columns = self._columns
        name, values = fold(columns.names[column]), columns.sampled(column)
        is_unique = len(values) == values.total()
        if _ROW_NUMBERS.fullmatch(name) and is_unique:
            return rivals == 1 and bool(name)
        if not self._table.header and column == 0 and is_unique and len(values) > _FEW_ROWS:
            return rivals == 1 or not all(map(str.isdigit, values))  # as in MXNet's lists
        if _REMARKS.fullmatch(name):
            # Banknotes and musical notes are classes: every row has one, and they repeat.
            are_classes = rivals == 1 and 2 * len(values) <= values.total() == len(
                self._table.sample
            )
            return are_classes or (bool(values) and all(flag(one) is not None for one in values))
        return not _FOLDS.fullmatch(name) and not columns.holds_images(column)

    def _holds_lists(self, column: int) -> bool:
        """Only JSON's own lists. One of numbers could be tags, flags or targets."""
        cells = self._columns.sampled(column)
        lists = [one for cell in cells if isinstance(cell, Typed) and (one := list_in(cell))]
        if not all(isinstance(item, str) for one in lists for item in one):
            raise UsageError(
                f"{self._columns.file}: {quoted(self._columns.names[column])} holds lists of "
                "numbers. Give --label-type tags if each names a class, or else --label-type none "
                "with --keep-columns."
            )
        return bool(lists) and len(self._labels) == 1

    def _tell_type(self) -> str | None:
        options, columns = self._options, self._columns
        if self._labels and self._holds_lists(self._labels[0]):
            return "tags"
        if options.classes and (self._labels or not (self._extras.annotated or options.masks)):
            return "class"
        if not self._labels:
            return None
        if options.attributes or len(self._labels) > 1:
            cells = sum(map(columns.sampled, self._labels), Counter())
            slips = Counter({cell: n for cell, n in cells.items() if flag(cell) is None})
            flags = cells.total() - slips.total()
            # A few slips in an attribute list are errors, and do not make it a list of numbers.
            has_fractions = any(is_number(cell) and integer(cell) is None for cell in slips)
            few = max(1, flags // (20 if has_fractions else 3))
            return "attributes" if slips.total() <= few and flags > slips.total() else "number"
        values = columns.whole(self._labels[0])
        is_named = self._table.header and fold(self._names[0]) not in LABEL_NAMES
        flag_values = {1, -1, 0} if self._table.count else {1, -1}  # a count is CelebA's mark
        if is_named and {integer(value) for value in values} <= flag_values:
            return "attributes"
        fractions = [value for value in values if is_number(value) and integer(value) is None]
        if not fractions or not mostly(is_number, values):
            return "class"
        validation_warnings.warn_of_numbers(columns, self._labels[0], fractions)
        return "number"


def _version(file: TextFile) -> tuple[int, float] | None:
    info = input_store(file.path).info(file.path)
    return None if info is None else (info.size, info.modified)
