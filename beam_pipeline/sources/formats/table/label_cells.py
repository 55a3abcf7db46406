"""Reads a row's cells as a class, as attributes or as numbers. One that does not fit is named."""

from collections.abc import Callable
from functools import cached_property
from itertools import chain
from operator import itemgetter

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.sources.formats.table.cells import NumberParser, flag, integer, is_missing
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.formats.table.fast_attributes import FlagGrid
from beam_pipeline.sources.formats.table.fast_columns import Grid
from beam_pipeline.sources.formats.table.spec import TableSpec
from beam_pipeline.sources.options import LabelOptions


def holds_flags(columns: TableColumns, column: int) -> bool:
    values = columns.sampled(column)
    return 2 * sum(n for value, n in values.items() if flag(value) is not None) >= values.total()


def check_present(table: TableSpec, cells: list[str], column: int) -> None:
    if is_missing(cell := cells[column]):
        name = quoted(table.header[column]) if table.header else "the label"
        raise Rejected(f"{name} is {quoted(cell) + ', which means unknown' if cell else 'empty'}")


def class_reader(
    columns: TableColumns, column: int, options: LabelOptions
) -> Callable[[int, list[str]], str | int]:
    """As numbers if all cells are, else as names."""
    table, values, named = columns.table, columns.whole(column), set(options.classes or ())
    numbers = {value: integer(value) for value in values}
    words = [value for value, number in numbers.items() if number is None]
    as_numbers = not words or (bool(named) and not named.intersection(values))
    odd = len(words) <= 3 and 2 * sum(values[word] for word in words) < values.total()
    if as_numbers and not named:
        _refuse_padded_twins(table, numbers)

    def read(line: int, cells: list[str]) -> str | int:
        cell = cells[column]
        if cell in named:
            return cell
        check_present(table, cells, column)
        number = numbers[cell]
        if not named and number is None and odd:
            raise table.file.error(
                line,
                f"the label is {quoted(cell)}, but most labels are numbers. "
                "Mend it, or name the classes to keep with --classes.",
            )
        if not named and as_numbers and number is not None and number < 0:
            raise table.file.error(
                line,
                f"the label {number} could be a class or mean unlabelled. Name the classes to "
                "keep, as in --classes=-1,1, or give --label-type number.",
            )
        return number if as_numbers and number is not None else cell

    return read


def _refuse_padded_twins(table: TableSpec, numbers: dict[str, int | None]) -> None:
    """`7.0` is how pandas writes 7, but `007` may be a code of its own."""
    spellings: dict[int | None, str] = {}
    for value, number in numbers.items():
        digits = value.lstrip("+").replace(",", ".").partition(".")[0]
        other = spellings.setdefault(number, digits)
        if other != digits and other.lstrip("0") == digits.lstrip("0"):
            raise UsageError(
                f"{table.file.name} has the labels {quoted(other)} and {quoted(digits)}, which "
                "could be one class or two. Spell them alike, or list every class in --classes."
            )


def number_reader(
    columns: TableColumns, chosen: list[int], options: LabelOptions
) -> Callable[[int, list[str]], list[float]]:
    table = columns.table
    numbers = NumberParser(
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
                plain = len(cell) < 19 and cell.isascii() and cell.isdigit()
                values.append(float(cell) if plain else numbers.read(cell))
            except ValueError as cause:
                where = f"{quoted(cell)} in column {quoted(table.names[column])}"
                raise table.file.error(line, f"{where} {cause}.") from None
        return values

    return read


class AttributeReader:
    def __init__(self, columns: TableColumns, chosen: list[int]) -> None:
        self._table, self._chosen = columns.table, chosen
        rest = range(1, self._table.width)
        # In a list of flags alone, a slip in any column means that the list is malformed.
        is_list = self._table.delimiter is None
        self._whole_row = is_list and all(holds_flags(columns, i) for i in rest)
        self._checked = rest if self._whole_row else chosen
        self._pick = itemgetter(*chosen, chosen[0])  # one more, so that it always gives a tuple
        self._bits = {"1": 1}  # every spelling seen so far
        self._seen = {"1"}

    @cached_property
    def _absent(self) -> int | None:
        """0 or -1, whichever the file has first."""
        values = (flag(cells[i]) for _, cells in self._table.rows() for i in self._checked)
        return next((value for value in values if value in (0, -1)), None)

    def __call__(self, line: int, cells: list[str]) -> bytes:
        picked = self._pick(cells)[:-1]
        if not self._seen.issuperset(cells[1:] if self._whole_row else picked):
            for column in self._checked:
                if not is_missing(cells[column]):
                    self._learn(line, column, cells[column])
            for column in self._chosen:
                check_present(self._table, cells, column)
        return bytes(map(self._bits.__getitem__, picked))

    def _learn(self, line: int, column: int, cell: str) -> None:
        where = f"{quoted(self._table.names[column])} is {quoted(cell)}"
        if (value := flag(cell)) is None:
            raise self._table.file.error(
                line,
                f"{where}, but an attribute is 1, or else 0 or -1. "
                "For other numbers, give --label-type number.",
            )
        if value != 1 and value != self._absent:
            raise self._table.file.error(
                line,
                f"{where}, but earlier attributes are {self._absent} when absent, so one of "
                "the two may mean unknown. Use one of them, or --label-type number.",
            )
        self._bits[cell] = int(value == 1)
        self._seen.add(cell)

    def at_once(self, grid: Grid) -> list[str]:
        """Each row's flags as digits. Raises UsageError if a row must be read alone."""
        digits: dict[str, str] = {}
        for column in self._checked:
            for cell in set(grid.raw(column)) - digits.keys():
                self._learn(0, column, cell.strip())
                digits[cell] = str(self._bits[cell.strip()])
        columns = (map(digits.__getitem__, grid.raw(column)) for column in self._chosen)
        return list(map("".join, zip(*columns, strict=True)))

    def of_flags(self, grid: FlagGrid) -> list[str] | None:
        """The same, or None if the grid spells an absent attribute in another way."""
        return grid.rows(self._chosen) if grid.spellings <= {str(self._absent)} else None
