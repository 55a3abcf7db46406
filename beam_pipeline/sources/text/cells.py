"""Parses single cells of a label file, as people and spreadsheets write them.

A cell may hold a number, a flag (yes or no), a path, or a mark for a missing value.
"""

import math
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice, takewhile

_MISSING = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "<na>", "?", "-", "–", "—", "\\n"))
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#{3,}")  # such as #DIV/0! and ###
_NUMBER = re.compile(r"[-+−]?(?:[0-9][0-9.,'’ \xa0\u202f]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")
# Zeros may follow the decimal mark, but not exactly three, since `3.000` may be three thousand.
_INTEGER = re.compile(r"([-+−]?[0-9]{1,18})(?:[.,](?:0{1,2}|0{4,}))?")
_SCIENTIFIC = re.compile(r"[-+]?[0-9](?:[.,][0-9]+)?[eE]\+0[0-9]")
_THOUSANDS = r"[-+]?[1-9][0-9]{0,2}(?:%s[0-9]{3})+"  # %s stands for the mark between the groups
_DECIMAL_MARKS = {"point": ".", "comma": ","}  # by the value of --decimal
_FLAG_WORDS = {"true": 1, "yes": 1, "y": 1, "false": 0, "no": 0, "n": 0}
MAX_FLOAT32 = 3.4e38


def is_missing(cell: str) -> bool:
    """Returns whether a cell is empty, says "unknown" as `N/A` does, or is a spreadsheet error."""
    return cell.lower() in _MISSING or (
        cell[0] == "#" and _SPREADSHEET_ERROR.fullmatch(cell) is not None
    )


def is_number(cell: str) -> bool:
    """Returns whether a cell looks like a number, with any marks for decimals and thousands."""
    return _NUMBER.fullmatch(cell) is not None


def numbers_at_end(words: list[str]) -> int:
    """Returns how many words in a row are numbers, counting from the last."""
    return len(list(takewhile(is_number, reversed(words))))


def integer(cell: str) -> int | None:
    """Returns the integer that a cell holds, or None.

    It also accepts `3.0` and `3.000e+00`, which is how pandas and NumPy write integers.
    """
    if match := _INTEGER.fullmatch(cell):
        return int(match[1].replace("−", "-"))
    if _SCIENTIFIC.fullmatch(cell):
        value = float(cell.replace(",", "."))
        if value.is_integer():
            return int(value)
    return None


def flag(cell: str) -> int | None:
    """Returns 1, 0 or -1 for one of those numbers or a word such as `yes`, and otherwise None."""
    value = _FLAG_WORDS.get(cell.lower(), integer(cell))
    return value if value in (1, 0, -1) else None


def path_text(cell: str) -> str:
    """Returns the path in a cell, without quotes around it and with forward slashes."""
    if cell[:1] in "\"'" and len(cell) > 2 and cell[-1] == cell[0]:
        cell = cell[1:-1]
    return cell.replace("\\", "/")


class NumberParser:
    """Parses one file's numbers, whether it writes a decimal point or a decimal comma.

    `1,234` alone could be either, so its meaning is inferred from the file's other numbers.

    Args:
        sample: The numeric cells of the first rows.
        whole: Those of the whole file. They are read only if the sample shows no decimal mark.
        delimiter: The table's delimiter.
        given: The value of --decimal: "point", "comma" or None.
    """

    def __init__(
        self, sample: Iterable[str], whole: Iterable[str], delimiter: str | None, given: str | None
    ) -> None:
        self._sample = sample
        self._whole = whole
        self._delimiter = delimiter
        self._decimal_option = given

    def read(self, cell: str) -> float:
        """Returns the number in a cell.

        Raises:
            ValueError: With the end of a sentence about the cell, such as "is not a number".
        """
        if not is_number(cell):
            raise ValueError("is not a number")
        text = _normalized(cell)
        decimal_mark = self._decimal_mark_for(text)
        thousands_mark = "," if decimal_mark == "." else "."
        digits, _, decimals = text.partition(decimal_mark)
        if thousands_mark in digits:
            if not re.fullmatch(_THOUSANDS % re.escape(thousands_mark), digits):
                raise ValueError("is not a number")
            digits = digits.replace(thousands_mark, "")
        try:
            value = float(f"{digits}.{decimals}" if decimals else digits)
        except ValueError:
            raise ValueError("is not a number") from None
        if not math.isfinite(value) or abs(value) > MAX_FLOAT32:
            raise ValueError("is too large for a float32")
        return value

    def _decimal_mark_for(self, text: str) -> str:
        """Returns the decimal mark by which to read a number, or raises ValueError."""
        if self._decimal_option:
            required_mark = _DECIMAL_MARKS[self._decimal_option]
            if _evident_decimal_mark(text) not in (None, required_mark):
                raise ValueError(f"is not written with a decimal {self._decimal_option}")
            return required_mark
        if "." not in text and "," not in text:
            return "."
        if mark := _evident_decimal_mark(text) or self._file_decimal_mark:
            return mark
        # Semicolons are the delimiter in places that write a decimal comma.
        likely_mark = "," if self._delimiter == ";" else "."
        if likely_mark not in text:
            raise ValueError(
                "could have decimals or thousands. Give --decimal point or --decimal comma"
            )
        return likely_mark

    @cached_property
    def _file_decimal_mark(self) -> str | None:
        """Returns the one mark that the sample shows, or else the first that the file shows."""
        marks = set(_evident_decimal_marks(self._sample))
        if not marks:
            marks = set(islice(_evident_decimal_marks(self._whole), 1))
        return marks.pop() if len(marks) == 1 else None


def _normalized(cell: str) -> str:
    """Returns a number with an ASCII minus, and no spaces or apostrophes between thousands."""
    return re.sub(r"['’ \xa0\u202f](?=[0-9]{3}(?![0-9]))", "", cell).replace("−", "-")


def _evident_decimal_marks(cells: Iterable[str]) -> Iterator[str]:
    """Yields the decimal mark of each cell that is a number and shows one."""
    numbers = map(_normalized, filter(is_number, cells))
    return filter(None, map(_evident_decimal_mark, numbers))


def _evident_decimal_mark(text: str) -> str | None:
    """Returns the decimal mark if this number alone shows it, as `1,5` does and `1,500` not."""
    marks = [character for character in text if character in ".,"]
    if not marks:
        return None
    if len(marks) == 1:
        return None if re.fullmatch(_THOUSANDS % "[.,]", text) else marks[0]
    if marks[0] != marks[-1]:  # as in 1,234.5
        return marks[-1]
    return "," if marks[0] == "." else "."  # a repeated mark stands between thousands
