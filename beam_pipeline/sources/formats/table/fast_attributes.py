"""Reads a part of an attribute list without making a string of each flag.

It gives up unless every line is a name and then flags that are spelled 1, and -1 or 0.
"""

from operator import itemgetter, methodcaller
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.sources.formats.table.fast_columns import is_skippable, plain_text
from beam_pipeline.sources.formats.table.spec import TableSpec

_MINUS, _ZERO, _ONE, _END = b"-01\n"


class FlagGrid(NamedTuple):
    names: list[str]
    digits: NDArray[np.uint8]  # a row's characters 0 and 1, and then a line break
    spellings: set[str]

    def rows(self, columns: list[int]) -> list[str]:
        """Each row's digits in these of the table's columns."""
        picked = self.digits[:, [*(column - 1 for column in columns), -1]]
        return picked.tobytes().decode().split()


def flag_grid_of(table: TableSpec) -> FlagGrid | None:
    gap = table.delimiter or " "
    if (table.header and table.header[-1] in ("1", "0", "-1")) or gap not in " \t,;|":
        return None
    if (text := plain_text(table)) is None or '"' in text:
        return None
    pairs = list(map(methodcaller("partition", gap), text.split("\n")))
    names = list(map(itemgetter(0), pairs))
    joined = "\n".join(names)
    if joined.split() != names or is_skippable(joined, lambda: names):
        return None
    data = "\n".join(["", *map(itemgetter(2), pairs), ""]).encode(errors="replace")
    if table.delimiter and data.count(gap.encode()) != len(names) * (table.width - 2):
        return None
    found = _digits(np.frombuffer(data, np.uint8), ord(gap))
    if found is None or len(found[0]) != len(names) * table.width:
        return None
    digits = found[0].reshape(-1, table.width)
    return FlagGrid(names, digits, found[1]) if (digits[:, -1] == _END).all() else None


def _digits(data: NDArray[np.uint8], gap: int) -> tuple[NDArray[np.uint8], set[str]] | None:
    """`data` starts and ends with a line break."""
    minus, zero, one = data == _MINUS, data == _ZERO, data == _ONE
    digit, blank = zero | one, (data == gap) | (data == _END)
    is_sound = (
        (digit | minus | blank).all()
        and not (minus[:-1] > one[1:]).any()
        and not (digit[:-1] > blank[1:]).any()
    )
    if not is_sound:
        return None
    spellings = {text for text, found in (("-1", minus), ("0", zero)) if found.any()}
    kept = (data[1:] - minus[:-1]).tobytes().translate(None, bytes([gap, _MINUS]))
    return np.frombuffer(kept, np.uint8), spellings
