"""Tables and lists with one row for each image: CSV, TSV, `path label`, CelebA's attributes."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import listed, quoted
from beam_pipeline.core.names import partition_name
from beam_pipeline.fields.rows import Row, Source, SourceInfo
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.probe import Evidence, Probe, Strength
from beam_pipeline.sources.roots import folders_near
from beam_pipeline.sources.tables.columns import LABEL_NAMES, Columns, fold
from beam_pipeline.sources.tables.grid import Grid, read_grid
from beam_pipeline.sources.tables.values import (
    Numbers,
    flag,
    integer,
    is_missing,
    is_number,
    path_text,
)

LabelReader = Callable[[int, list[str]], Any]


OPTIONS = ("attributes", "image_column", "label_column", "label_type")


def grid_of(probe: Probe) -> Grid:
    if probe.is_folder:
        raise probe.lacks_files()
    delimited = {"csv": True, "box-csv": True, "list": False}.get(probe.options.format or "")
    known = [name for name in (probe.options.image_column,) if name and not name.isdecimal()]
    return read_grid(probe.file, delimited, known)


def detect(probe: Probe) -> Evidence | None:
    return None if probe.is_folder else Evidence("lines", Strength.SHAPE)


def open_source(probe: Probe) -> Source:
    return TableSource(probe.once(grid_of), probe.options)


class TableSource:
    def __init__(self, grid: Grid, options: LabelOptions) -> None:
        self._grid, self._options = grid, options
        self._columns = columns = Columns(grid.file.name, grid.names, grid.sample)
        spaced = grid.delimiter is None and not options.image_column
        self._image = 0 if spaced else columns.image(options.image_column)
        chosen = []
        if options.label_column:
            chosen = [columns.find("--label-column", options.label_column)]
        self._split = columns.split([self._image, *chosen])
        self._labels = chosen or self._choose_labels()
        self._names = [grid.names[i] for i in self._labels]
        if grid.header is None:  # attributes are numbered without the image column
            self._names = [str(i + (i < self._image)) for i in self._labels]
        if twice := [name for name, n in Counter(self._names).items() if n > 1]:
            raise UsageError(f"{grid.file.name} has two label columns named {quoted(twice[0])}.")
        self._type = options.label_type or self._tell_type()
        if self._type and not self._labels:
            raise UsageError(f"{grid.file.name} lists images without labels.")

    def info(self) -> SourceInfo:
        kind = "a list" if self._grid.delimiter is None else "a table"
        if self._type == "class" and self._grid.header and self._grid.width > 2:
            kind += f", labelled by its column {quoted(self._names[0])}"
        return SourceInfo(
            description=kind,
            label_type=self._type,
            names=() if self._type == "class" else self._names,
            images=folders_near(self._grid.file.path),
        )

    def rows(self) -> Iterator[Row]:
        file, image, split = self._grid.file, self._image, self._split
        read_label = self._label_reader()
        splits: dict[str, str] = {}
        count = 0
        for line, cells in self._grid.rows():
            count += 1
            filename, name = path_text(cells[image]), None
            try:
                if split is not None:
                    if is_missing(text := cells[split]):
                        raise Rejected("the split is empty")
                    if (name := splits.get(text)) is None:
                        name = splits[text] = partition_name(text, file.where(line))
                if not filename:
                    raise Rejected("the file name is empty")
                yield Row(filename, read_label(line, cells), name)
            except Rejected as reason:
                yield Row(filename, None, name, file.problem(line, str(reason)))
        self._grid.check_count(count)

    def _choose_labels(self) -> list[int]:
        columns, options = self._columns, self._options
        rest = columns.remaining([self._image, self._split])
        if options.attributes:
            if self._grid.header is None:
                numbered = [str(i + (i < self._image)) for i in range(self._grid.width)]
                columns = Columns(columns.file, numbered, columns.sample)
            return [columns.find("--attributes", name, rest) for name in options.attributes]
        if len(rest) <= 1:
            return rest
        named = [i for i in columns.named(*LABEL_NAMES) if i in rest]
        wants_class = options.label_type == "class" or bool(options.classes)
        if (
            not wants_class
            and all(map(self._holds_flags, rest))
            and (not named or self._grid.count)
        ):
            return rest
        if len(named) == 1 and options.label_type != "attributes":
            return named
        numeric = [i for i in rest if _mostly(is_number, columns.values(i))]
        if not wants_class and (options.label_type or (numeric == rest and not named)):
            return rest
        raise UsageError(
            f"{columns.file}: cannot tell which of {listed([columns.names[i] for i in rest])} "
            "hold the labels. Name one with --label-column, or several with --attributes."
        )

    def _holds_flags(self, column: int) -> bool:
        return _mostly(lambda cell: flag(cell) is not None, self._columns.values(column))

    def _tell_type(self) -> str | None:
        options = self._options
        if options.classes:
            return "class"
        if not self._labels:
            return None
        if options.attributes or len(self._labels) > 1:
            cells = [cell for i in self._labels for cell in self._columns.values(i)]
            slips = [cell for cell in cells if flag(cell) is None]
            flags = len(cells) - len(slips)
            # A few slips in an attribute list are errors, and do not make it a list of numbers.
            has_fractions = any(is_number(cell) and integer(cell) is None for cell in slips)
            few = max(1, flags // (20 if has_fractions else 3))
            return "attributes" if len(slips) <= few and flags > len(slips) else "number"
        values = self._all_values()
        is_named = self._grid.header and fold(self._names[0]) not in LABEL_NAMES
        flag_values = {1, -1, 0} if self._grid.count else {1, -1}  # a count line is CelebA's mark
        if is_named and {integer(value) for value in values} <= flag_values:
            return "attributes"
        numbers = [value for value in values if is_number(value)]
        fractions = any(integer(value) is None for value in numbers)
        is_numeric = 2 * sum(values[number] for number in numbers) > values.total()
        return "number" if fractions and is_numeric else "class"

    def _all_values(self) -> Counter[str]:
        values = Counter(cells[self._labels[0]] for _, cells in self._grid.rows())
        return Counter({value: n for value, n in values.items() if not is_missing(value)})

    def _label_reader(self) -> LabelReader:
        if self._type is None:
            return lambda line, cells: None
        if self._type == "attributes":
            return self._attribute_reader()
        if self._type == "number":
            return self._number_reader()
        return class_reader(self._grid, self._labels[0], self._all_values(), self._options)

    def _number_reader(self) -> LabelReader:
        read = number_reader(self._grid, self._labels)

        def targets(line: int, cells: list[str]) -> list[float]:
            for column in self._labels:
                _check_present(self._grid, cells, column)
            return read(line, cells)

        return targets

    def _attribute_reader(self) -> LabelReader:
        grid, labels = self._grid, self._labels
        bits = {"1": 1}  # every spelling seen so far
        seen = {"1"}
        absent: list[int] = []
        # In a list of flags alone, a slip in any column means that the list is malformed.
        whole_row = grid.delimiter is None and all(map(self._holds_flags, range(1, grid.width)))

        def learn(line: int, cells: list[str]) -> None:
            for column in range(1, grid.width) if whole_row else labels:
                if is_missing(cell := cells[column]):
                    continue
                where = f"{quoted(grid.names[column])} is {quoted(cell)}"
                if (value := flag(cell)) is None:
                    raise grid.file.error(
                        line,
                        f"{where}, but an attribute is 1, or else 0 or -1. "
                        "For other numbers, give --label-type number.",
                    )
                if value != 1 and absent and value != absent[0]:
                    raise grid.file.error(
                        line,
                        f"{where}, but earlier attributes are {absent[0]} when absent, so one of "
                        "the two may mean unknown. Use one of them, or --label-type number.",
                    )
                absent.extend([value] if value != 1 and not absent else [])
                bits[cell] = int(value == 1)
                seen.add(cell)
            for column in labels:
                _check_present(grid, cells, column)

        def attributes(line: int, cells: list[str]) -> bytes:
            picked = [cells[column] for column in labels]
            if not seen.issuperset(cells[1:] if whole_row else picked):
                learn(line, cells)
            return bytes([bits[cell] for cell in picked])

        return attributes


def class_reader(
    grid: Grid, column: int, values: Counter[str], options: LabelOptions
) -> LabelReader:
    """Reads a class column whose cells are `values`: as numbers if they all are, else as names."""
    named = set(options.classes or ())
    numbers = {value: integer(value) for value in values}
    words = [value for value, number in numbers.items() if number is None]
    as_numbers = not words or (bool(named) and not named.intersection(values))
    odd = len(words) <= 3 and 2 * sum(values[word] for word in words) < values.total()

    def read(line: int, cells: list[str]) -> str | int:
        cell = cells[column]
        if cell in named:
            return cell
        _check_present(grid, cells, column)
        number = numbers[cell]
        if not named and number is None and odd:
            raise grid.file.error(
                line,
                f"the label is {quoted(cell)}, but most labels are numbers. "
                "Mend it, or name the classes to keep with --classes.",
            )
        if not named and as_numbers and number is not None and number < 0:
            raise grid.file.error(
                line,
                f"the label {number} could be a class or mean unlabelled. Name the classes to "
                "keep, as in --classes=-1,1, or give --label-type number.",
            )
        return number if as_numbers and number is not None else cell

    return read


def number_reader(grid: Grid, columns: list[int]) -> Callable[[int, list[str]], list[float]]:
    numbers = Numbers((row[i] for row in grid.sample for i in columns), grid.delimiter)

    def read(line: int, cells: list[str]) -> list[float]:
        values = []
        for column in columns:
            cell = cells[column]
            try:
                plain = len(cell) < 19 and cell.isascii() and cell.isdigit()
                values.append(float(cell) if plain else numbers.read(cell))
            except ValueError as cause:
                where = f"{quoted(cell)} in column {quoted(grid.names[column])}"
                raise grid.file.error(line, f"{where} {cause}.") from None
        return values

    return read


def _check_present(grid: Grid, cells: list[str], column: int) -> None:
    if is_missing(cell := cells[column]):
        name = quoted(grid.header[column]) if grid.header else "the label"
        raise Rejected(f"{name} is {quoted(cell) + ', which means unknown' if cell else 'empty'}")


def _mostly(test: Callable[[str], bool], cells: list[str]) -> bool:
    return 2 * sum(map(test, cells)) >= len(cells)
