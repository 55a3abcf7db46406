"""Parses and evaluates --where, which compares one column with one value."""

import math
import operator
import re
import struct
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted

_OPERATORS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_CONDITION = re.compile(r"(?P<column>[^=<>]+?)\s*(?P<operator>==|[!<>]?=|<|>)\s*(?P<value>.*)")
_SECOND_COMPARISON = re.compile(r"^[=<>]|[<>]|(\s(and|or)\s|[&|,]).*=", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_BOOLEANS = {"true": 1, "false": 0}


@dataclass(frozen=True)
class Condition:
    """One comparison, such as `age>=18`."""

    column: str
    operator: str
    value: str
    is_quoted: bool = False  # whether the value stood in quotes, and so is text

    def __str__(self) -> str:
        value = f'"{self.value}"' if self.is_quoted else self.value
        return f"{self.column}{self.operator}{value}"

    @property
    def cause(self) -> str:
        """The cause under which the rows that fail it are counted."""
        return f"--where {self}"

    def matches(self, value: Any) -> bool:
        """Returns whether a number, a text or a list passes. A missing value never does.

        Raises UsageError if the comparison makes no sense for this kind of value.
        """
        if is_absent(value):
            return False
        if isinstance(value, str):
            return self._matches_text(value)
        if isinstance(value, list | tuple):
            return self._matches_list(value)
        return self._matches_number(value)

    @cached_property
    def _number(self) -> float | None:
        return _BOOLEANS.get(self.value.lower(), _number_in(self.value))

    @property
    def _is_ordering(self) -> bool:
        return self.operator not in ("=", "!=")

    def _compare(self, left: Any, right: Any) -> bool:
        return bool(_OPERATORS[self.operator](left, right))

    def _matches_number(self, number: float) -> bool:
        wanted = self._number
        if wanted is None:
            raise self._error(f"holds numbers, but {quoted(self.value)} is none.")
        # A file that stores 0.1 in 32 bits gives another number back.
        if isinstance(number, float) and number == _as_float32(wanted):
            number = wanted
        return self._compare(number, wanted)

    def _matches_text(self, text: str) -> bool:
        if self._is_ordering and not self.is_quoted and _number_in(self.value) is not None:
            # As text, 9 would come after 18.
            number = _number_in(text)
            if number is None:
                raise self._error(
                    f"has {quoted(text)}, which is no number. Fix or empty such values. To compare "
                    f'as text, put the value in quotes: {self.column}{self.operator}"{self.value}".'
                )
            return self._matches_number(number)
        if self.value.lower() in _BOOLEANS:
            return self._compare(text.lower(), self.value.lower())
        return self._compare(*(unicodedata.normalize("NFC", one) for one in (text, self.value)))

    def _matches_list(self, items: Any) -> bool:
        if self._is_ordering:
            raise self._error("holds lists, which take only = (has the value) and != (lacks it).")
        verdicts = (self.matches(item) for item in items if not is_absent(item))
        return any(verdicts) if self.operator == "=" else all(verdicts)

    def _error(self, words: str) -> UsageError:
        return UsageError(f"--where {quoted(self)}: the column {quoted(self.column)} {words}")


def parse_condition(text: object) -> Condition:
    """Parses one value of --where. Raises UsageError."""
    match = _CONDITION.fullmatch(text.strip()) if isinstance(text, str) else None
    if not match or not match["value"]:
        raise UsageError(
            f"--where is {quoted(text)}, but must be a column, one of {' '.join(_OPERATORS)}, and "
            "a value. Quote it for the shell, as in --where 'age>=18'."
        )
    value = _unquoted(match["value"])
    is_quoted = value != match["value"]
    if not is_quoted and _SECOND_COMPARISON.search(value):
        raise UsageError(
            f"--where is {quoted(text)}, but takes one comparison, with one of "
            f"{' '.join(_OPERATORS)}. Repeat the option for rows that must pass several. If the "
            "value itself has such signs, put it in double quotes."
        )
    comparison = match["operator"].replace("==", "=")
    return Condition(_unquoted(match["column"]), comparison, value, is_quoted)


def is_absent(value: Any) -> bool:
    """Returns whether a value is missing: None, NaN or empty text."""
    if isinstance(value, str):
        return not value
    return value is None or (not isinstance(value, list | tuple) and bool(value != value))


def _unquoted(text: str) -> str:
    match = re.fullmatch(r""""([^"]*)"|'([^']*)'""", text)
    return text[1:-1] if match else text


def _number_in(text: str) -> float | None:
    """Returns the number that a text spells. A whole one stays exact, however large."""
    if re.fullmatch("[-+]?[0-9]{1,100}", text):
        return int(text)
    return float(text) if _NUMBER.fullmatch(text) else None


def _as_float32(number: float) -> float:
    """Returns a fraction as 32 bits hold it. A whole number is left exact."""
    if isinstance(number, int):
        return number
    with suppress(OverflowError):
        return float(struct.unpack("f", struct.pack("f", number))[0])
    return math.nan
