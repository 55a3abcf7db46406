"""Reads a row's cells as a class, as attributes or as numbers. One that does not fit is named."""

from collections.abc import Callable
from itertools import chain
from operator import itemgetter

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.tables.columns import Columns
from beam_pipeline.sources.tables.spec import TableSpec
from beam_pipeline.sources.tables.values import Numbers, flag, integer, is_missing


def holds_flags(columns: Columns, column: int) -> bool:
    values = columns.sampled(column)
    return 2 * sum(n for value, n in values.items() if flag(value) is not None) >= values.total()


def check_present(table: TableSpec, cells: list[str], column: int) -> None:
    if is_missing(cell := cells[column]):
        name = quoted(table.header[column]) if table.header else "the label"
        raise Rejected(f"{name} is {quoted(cell) + ', which means unknown' if cell else 'empty'}")


def class_reader(
    columns: Columns, column: int, options: LabelOptions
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
    columns: Columns, chosen: list[int], options: LabelOptions
) -> Callable[[int, list[str]], list[float]]:
    table = columns.table
    numbers = Numbers(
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


def attribute_reader(columns: Columns, chosen: list[int]) -> Callable[[int, list[str]], bytes]:
    table, rest = columns.table, range(1, columns.table.width)
    bits = {"1": 1}  # every spelling seen so far
    seen = {"1"}
    absent: list[int] = []
    # In a list of flags alone, a slip in any column means that the list is malformed.
    whole_row = table.delimiter is None and all(holds_flags(columns, i) for i in rest)
    pick = itemgetter(*chosen, chosen[0])  # one more, so that it always gives a tuple

    def learn(line: int, cells: list[str]) -> None:
        for column in rest if whole_row else chosen:
            if is_missing(cell := cells[column]):
                continue
            where = f"{quoted(table.names[column])} is {quoted(cell)}"
            if (value := flag(cell)) is None:
                raise table.file.error(
                    line,
                    f"{where}, but an attribute is 1, or else 0 or -1. "
                    "For other numbers, give --label-type number.",
                )
            if value != 1 and absent and value != absent[0]:
                raise table.file.error(
                    line,
                    f"{where}, but earlier attributes are {absent[0]} when absent, so one of "
                    "the two may mean unknown. Use one of them, or --label-type number.",
                )
            absent.extend([value] if value != 1 and not absent else [])
            bits[cell] = int(value == 1)
            seen.add(cell)
        for column in chosen:
            check_present(table, cells, column)

    def read(line: int, cells: list[str]) -> bytes:
        picked = pick(cells)[:-1]
        if not seen.issuperset(cells[1:] if whole_row else picked):
            learn(line, cells)
        return bytes(map(bits.__getitem__, picked))

    return read
