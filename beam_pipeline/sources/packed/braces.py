"""Expands the braces by which WebDataset names its shards, as in `train-{000..009}.tar`."""

import re
from collections.abc import Iterable, Iterator

_BRACES = re.compile(
    r"\{(?:(?P<first>\d{1,18})\.\.(?P<last>\d{1,18})|(?P<choices>[^{}]*,[^{}]*))\}"
)


def has_braces(pattern: str) -> bool:
    """Returns whether a name has a range such as `{0..9}`, or a choice such as `{train,val}`."""
    return _BRACES.search(pattern) is not None


def expand_braces(pattern: str) -> Iterator[str]:
    """Yields the names that a pattern stands for, one at a time, since a range may be huge."""
    match = _BRACES.search(pattern)
    if match is None:
        yield pattern
        return
    for value in _values(match):
        yield from expand_braces(pattern[: match.start()] + value + pattern[match.end() :])


def _values(match: re.Match[str]) -> Iterable[str]:
    if match["choices"]:
        return match["choices"].split(",")
    ends = match["first"], match["last"]
    # As in a shell, a leading zero at either end gives all numbers the same width.
    is_padded = any(len(end) > 1 and end.startswith("0") for end in ends)
    width = max(map(len, ends)) if is_padded else 0
    low, high = sorted(map(int, ends))
    return (str(number).zfill(width) for number in range(low, high + 1))
