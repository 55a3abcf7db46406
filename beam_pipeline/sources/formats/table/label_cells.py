"""Reads a row's label from its cells: as a class, as numbers, or as attributes.

Each reader is called with a line's number and its cells. A missing label raises Rejected, which
drops that row. A label that does not fit raises a UsageError, which names the line.
"""

from collections.abc import Callable
from functools import cached_property
from itertools import chain
from operator import itemgetter

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.formats.table.fast_attributes import FlagGrid
from beam_pipeline.sources.formats.table.fast_columns import Grid
from beam_pipeline.sources.formats.table.spec import TableSpec
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.text.cells import NumberParser, flag, integer, is_missing

_MAX_STRAY_WORDS = 3  # up to this many different words among numeric labels count as mistakes


def holds_flags(columns: TableColumns, column: int) -> bool:
    """Returns whether at least half of a column's sampled values are flags, such as 1 and -1."""
    counts = columns.sampled(column)
    flags = sum(count for value, count in counts.items() if flag(value) is not None)
    return 2 * flags >= counts.total()


def check_present(table: TableSpec, cells: list[str], column: int) -> None:
    """Raises Rejected if a row's cell in this column is empty or means "unknown"."""
    cell = cells[column]
    if is_missing(cell):
        name = quoted(table.header[column]) if table.header else "the label"
        if cell:
            raise Rejected(f"{name} is {quoted(cell)}, which means unknown")
        raise Rejected(f"{name} is empty")


def class_reader(
    columns: TableColumns, column: int, options: LabelOptions
) -> Callable[[int, list[str]], str | int]:
    """Returns a function that reads a row's class, as a number or as a name.

    Classes are numbers if all cells are integers, or if --classes names none of the cells, which
    are then positions in that list. A cell that --classes names is always a name.
    """
    table = columns.table
    counts = columns.whole(column)
    listed_classes = set(options.classes or ())
    numbers = {value: integer(value) for value in counts}
    words = [value for value, number in numbers.items() if number is None]
    as_numbers = not words or (bool(listed_classes) and listed_classes.isdisjoint(counts))
    rows_with_words = sum(counts[word] for word in words)
    words_are_stray = len(words) <= _MAX_STRAY_WORDS and 2 * rows_with_words < counts.total()
    if as_numbers and not listed_classes:
        _check_zero_padding(table, numbers)

    def read(line: int, cells: list[str]) -> str | int:
        cell = cells[column]
        if cell in listed_classes:
            return cell
        check_present(table, cells, column)
        number = numbers[cell]
        if number is None:
            if words_are_stray and not listed_classes:
                raise table.file.error(
                    line,
                    f"the label is {quoted(cell)}, but most labels are numbers. "
                    "Fix it, or name the classes to keep with --classes.",
                )
            return cell
        if not as_numbers:
            return cell
        if number < 0 and not listed_classes:
            raise table.file.error(
                line,
                f"the label {number} could be a class or mean unlabelled. Name the classes to "
                "keep, as in --classes=-1,1, or give --label-type number.",
            )
        return number

    return read


def _check_zero_padding(table: TableSpec, numbers: dict[str, int | None]) -> None:
    """Raises UsageError if two labels differ only in their leading zeros.

    `7.0` is how pandas writes 7, but `007` may be a code of its own.
    """
    first_spellings: dict[int | None, str] = {}
    for value, number in numbers.items():
        # Only the part before a decimal point or comma is compared.
        digits = value.lstrip("+").replace(",", ".").partition(".")[0]
        first = first_spellings.setdefault(number, digits)
        if first != digits and first.lstrip("0") == digits.lstrip("0"):
            raise UsageError(
                f"{table.file.name} has the labels {quoted(first)} and {quoted(digits)}, which "
                "could be one class or two. Spell them alike, or list every class in --classes."
            )


def number_reader(
    columns: TableColumns, chosen: list[int], options: LabelOptions
) -> Callable[[int, list[str]], list[float]]:
    """Returns a function that reads a row's numbers from the `chosen` columns."""
    table = columns.table
    parser = NumberParser(
        chain.from_iterable(map(columns.sampled, chosen)),
        (cells[column] for _, cells in table.rows() for column in chosen),
        table.delimiter,
        options.decimal,
    )

    def read(line: int, cells: list[str]) -> list[float]:
        values = []
        for column in chosen:
            cell = cells[column]
            try:
                # Bare digits are common, and need none of the parser's slower checks.
                is_bare_digits = len(cell) < 19 and cell.isascii() and cell.isdigit()
                values.append(float(cell) if is_bare_digits else parser.read(cell))
            except ValueError as cause:
                where = f"{quoted(cell)} in column {quoted(table.names[column])}"
                raise table.file.error(line, f"{where} {cause}.") from None
        return values

    return read


class AttributeReader:
    """Reads the `chosen` columns as attributes, each of which is present or absent.

    A file marks absence by 0 or by -1. One that has both is refused, since one of them may mean
    "unknown". Each spelling of a flag is validated once, and then only looked up.
    """

    def __init__(self, columns: TableColumns, chosen: list[int]) -> None:
        self._table = columns.table
        self._chosen = chosen
        value_columns = range(1, self._table.width)
        # In a list of flags alone, a mistake in any column means that the list is malformed.
        is_list = self._table.delimiter is None
        self._checks_whole_row = is_list and all(holds_flags(columns, i) for i in value_columns)
        self._checked = value_columns if self._checks_whole_row else chosen
        # itemgetter gives no tuple for one item, so a spare is added, which `__call__` drops.
        self._pick = itemgetter(*chosen, chosen[0])
        self._bit_of = {"1": 1}  # for every spelling that has been validated
        self._validated = {"1"}  # the same spellings, as a set that tests a row in one call

    def __call__(self, line: int, cells: list[str]) -> bytes:
        """Returns a row's attributes, as one byte of 0 or 1 for each."""
        picked = self._pick(cells)[:-1]
        if not self._validated.issuperset(cells[1:] if self._checks_whole_row else picked):
            for column in self._checked:
                if not is_missing(cells[column]):
                    self._validate_spelling(line, column, cells[column])
            for column in self._chosen:
                check_present(self._table, cells, column)
        return bytes(map(self._bit_of.__getitem__, picked))

    def read_grid(self, grid: Grid) -> list[str]:
        """Returns the attributes of each of a grid's rows, as a string of the digits 0 and 1.

        Raises:
            UsageError: If a cell is no valid flag. A grid has no line numbers, so the caller must
                then read the rows one by one.
        """
        digit_of: dict[str, str] = {}
        for column in self._checked:
            for cell in set(grid.raw(column)) - digit_of.keys():
                self._validate_spelling(0, column, cell.strip())
                digit_of[cell] = str(self._bit_of[cell.strip()])
        digit_columns = (map(digit_of.__getitem__, grid.raw(column)) for column in self._chosen)
        return list(map("".join, zip(*digit_columns, strict=True)))

    def read_flag_grid(self, grid: FlagGrid) -> list[str] | None:
        """Returns what `read_grid` does, or None if grid and file mark absence differently."""
        if grid.absent_spellings <= {str(self._absent_value)}:
            return grid.rows(self._chosen)
        return None

    @cached_property
    def _absent_value(self) -> int | None:
        """Returns the file's mark of an absent attribute: 0 or -1, whichever it has first."""
        values = (flag(cells[i]) for _, cells in self._table.rows() for i in self._checked)
        return next((value for value in values if value in (0, -1)), None)

    def _validate_spelling(self, line: int, column: int, cell: str) -> None:
        """Remembers the bit that a cell stands for, or raises UsageError."""
        where = f"{quoted(self._table.names[column])} is {quoted(cell)}"
        value = flag(cell)
        if value is None:
            raise self._table.file.error(
                line,
                f"{where}, but an attribute is 1, or else 0 or -1. "
                "For other numbers, give --label-type number.",
            )
        if value != 1 and value != self._absent_value:
            raise self._table.file.error(
                line,
                f"{where}, but earlier attributes are {self._absent_value} when absent, so one of "
                "the two may mean unknown. Use one of them, or --label-type number.",
            )
        self._bit_of[cell] = int(value == 1)
        self._validated.add(cell)
