"""Reads a partition of an attribute list, such as CelebA's, as one NumPy array of bytes.

This is a measured hot path. CelebA's list has eight million flags, and making a Python string of
each would take most of the time. So the steps work on the whole text at once:

1. Cut each line into its file name and the rest, and join the rests into one array of bytes.
2. Check that the array holds only the flags `1`, `0` and `-1`, with separators between them.
3. Turn each `-1` into `0`, and delete the separators. That leaves one byte for each flag.
4. Reshape the bytes into one row for each line, and check that each ends in its line break.

If any line is something else, the result is None, and the caller uses a slower reader.
"""

from operator import itemgetter, methodcaller
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.sources.formats.table.fast_columns import has_comment_or_total, plain_text
from beam_pipeline.sources.formats.table.spec import TableSpec

_MINUS, _ZERO, _ONE, _NEWLINE = b"-01\n"


class FlagGrid(NamedTuple):
    """The file names and the flags of a partition's rows."""

    names: list[str]
    digits: NDArray[np.uint8]  # for each row, the characters 0 and 1, and then a line break
    absent_spellings: set[str]  # which of "0" and "-1" the text had

    def rows(self, columns: list[int]) -> list[str]:
        """Returns each row's flags in these columns of the table, as a string of digits."""
        positions = [column - 1 for column in columns]  # `digits` lacks the column of names
        with_line_breaks = self.digits[:, [*positions, -1]]
        return with_line_breaks.tobytes().decode().split()


def flag_grid_of(table: TableSpec) -> FlagGrid | None:
    """Returns a partition's rows, or None unless each line is a file name and then only flags."""
    separator = table.delimiter or " "
    if separator not in " \t,;|":
        return None
    if table.header and table.header[-1] in ("1", "0", "-1"):
        return None  # a repeated header could pass for a row
    text = plain_text(table)
    if text is None or '"' in text:
        return None

    # Step 1. These calls of `map` loop in C. Each line becomes (name, separator, flags).
    cut_lines = list(map(methodcaller("partition", separator), text.split("\n")))
    names = list(map(itemgetter(0), cut_lines))
    joined_names = "\n".join(names)
    if joined_names.split() != names:
        return None  # a name is empty, or holds white space
    if has_comment_or_total(joined_names, lambda: names):
        return None
    flag_bytes = "\n".join(["", *map(itemgetter(2), cut_lines), ""]).encode(errors="replace")
    # A list may align its flags with more spaces. In a table, a spare delimiter is an empty cell.
    if table.delimiter and flag_bytes.count(separator.encode()) != len(names) * (table.width - 2):
        return None

    parsed = _parse_flags(np.frombuffer(flag_bytes, np.uint8), ord(separator))
    if parsed is None:
        return None
    digits, absent_spellings = parsed

    # Step 4. A row has `width` bytes, since its line break makes up for its missing name.
    if len(digits) != len(names) * table.width:
        return None
    digits = digits.reshape(-1, table.width)
    if not (digits[:, -1] == _NEWLINE).all():
        return None
    return FlagGrid(names, digits, absent_spellings)


def _parse_flags(
    text: NDArray[np.uint8], separator: int
) -> tuple[NDArray[np.uint8], set[str]] | None:
    """Returns one digit for each flag, with the line breaks, and the spellings of absent flags.

    Returns None if the text holds anything but flags. It must start and end with a line break.
    """
    is_minus, is_zero, is_one = text == _MINUS, text == _ZERO, text == _ONE
    is_digit = is_zero | is_one
    is_blank = (text == separator) | (text == _NEWLINE)

    # Step 2. For booleans, `a[:-1] > b[1:]` is true where an `a` is not followed by a `b`.
    is_valid = (
        (is_digit | is_minus | is_blank).all()
        and not (is_minus[:-1] > is_one[1:]).any()
        and not (is_digit[:-1] > is_blank[1:]).any()
    )
    if not is_valid:
        return None
    absent_spellings = set()
    if is_minus.any():
        absent_spellings.add("-1")
    if is_zero.any():
        absent_spellings.add("0")

    # Step 3. Subtracting 1 from the byte after each minus makes `-1` into `-0`. The slice also
    # drops the first line break.
    zeroed = text[1:] - is_minus[:-1]
    digits = zeroed.tobytes().translate(None, bytes([separator, _MINUS]))
    return np.frombuffer(digits, np.uint8), absent_spellings
