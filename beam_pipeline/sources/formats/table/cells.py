"""The cells of a label file, as people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice, takewhile

_MISSING = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "<na>", "?", "-", "–", "—", "\\n"))
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]|#{3,}")
_NUMBER = re.compile(r"[-+−]?(?:[0-9][0-9.,'’ \xa0\u202f]*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?")
_INTEGER = re.compile(r"([-+−]?[0-9]{1,18})(?:[.,](?:0{1,2}|0{4,}))?")
_EXPONENT = re.compile(r"[-+]?[0-9](?:[.,][0-9]+)?[eE]\+0[0-9]")
_THOUSANDS = r"[-+]?[1-9][0-9]{0,2}(?:%s[0-9]{3})+"
_MARKS = {"point": ".", "comma": ","}
_WORDS = {"true": 1, "yes": 1, "y": 1, "false": 0, "no": 0, "n": 0}


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING or (
        cell[0] == "#" and _SPREADSHEET_ERROR.fullmatch(cell) is not None
    )


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def numbers_at_end(words: list[str]) -> int:
    return len(list(takewhile(is_number, reversed(words))))


def integer(cell: str) -> int | None:
    """Also of `3.0` and `3.000e+00`, which is how pandas and NumPy write integers."""
    if match := _INTEGER.fullmatch(cell):
        return int(match[1].replace("−", "-"))
    if _EXPONENT.fullmatch(cell) and (value := float(cell.replace(",", "."))).is_integer():
        return int(value)
    return None


def flag(cell: str) -> int | None:
    """1, 0 or -1."""
    value = _WORDS.get(cell.lower(), integer(cell))
    return value if value in (1, 0, -1) else None


def path_text(cell: str) -> str:
    if cell[:1] in "\"'" and len(cell) > 2 and cell[-1] == cell[0]:
        cell = cell[1:-1]
    return cell.replace("\\", "/")


class NumberParser:
    """Reads one file's numbers. Whether `1,234` has decimals is told from its other numbers."""

    def __init__(
        self, sample: Iterable[str], whole: Iterable[str], delimiter: str | None, given: str | None
    ) -> None:
        self._sample, self._whole, self._delimiter = sample, whole, delimiter
        self._given = given

    @cached_property
    def _shown_mark(self) -> str | None:
        """By the `sample`, or else by the first number of the `whole` file that shows one."""

        def marks(cells: Iterable[str]) -> Iterator[str]:
            return filter(None, (_decimal_mark(_plain(cell)) for cell in cells if is_number(cell)))

        found = set(marks(self._sample)) or set(islice(marks(self._whole), 1))
        return found.pop() if len(found) == 1 else None

    def _mark_of(self, text: str) -> str:
        if self._given:
            if _decimal_mark(text) not in (None, _MARKS[self._given]):
                raise ValueError(f"is not written with a decimal {self._given}")
            return _MARKS[self._given]
        if "." not in text and "," not in text:
            return "."
        if mark := _decimal_mark(text) or self._shown_mark:
            return mark
        # Semicolons are the separator of places that write a decimal comma.
        if (mark := "," if self._delimiter == ";" else ".") not in text:
            raise ValueError(
                "could have decimals or thousands. Give --decimal point or --decimal comma"
            )
        return mark

    def read(self, cell: str) -> float:
        """Raises ValueError with the cause."""
        if not is_number(cell):
            raise ValueError("is not a number")
        mark = self._mark_of(text := _plain(cell))
        whole, _, decimals = text.partition(mark)
        other = "," if mark == "." else "."
        if other in whole and not re.fullmatch(_THOUSANDS % re.escape(other), whole):
            raise ValueError("is not a number")
        try:
            value = float(whole.replace(other, "") + (f".{decimals}" if decimals else ""))
        except ValueError:
            raise ValueError("is not a number") from None
        if not math.isfinite(value) or abs(value) > 3.4e38:
            raise ValueError("is too large for a float32")
        return value


def _plain(cell: str) -> str:
    return re.sub(r"['’ \xa0\u202f](?=[0-9]{3}(?![0-9]))", "", cell).replace("−", "-")


def _decimal_mark(text: str) -> str | None:
    """The decimal mark, if this number alone shows it."""
    marks = [c for c in text if c in ".,"]
    if len(marks) > 1:
        return marks[-1] if marks[0] != marks[-1] else ("," if marks[0] == "." else ".")
    if not marks or re.fullmatch(_THOUSANDS % "[.,]", text):
        return None
    return marks[0]
