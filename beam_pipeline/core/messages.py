"""Holds the package's logger, and formats the values that appear in messages to users."""

import difflib
import logging
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice

log = logging.getLogger("img2tfrecord")


def printable(text: str) -> str:
    """Escapes control codes, so that a name from a user's data cannot drive the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def quoted(value: object) -> str:
    """Returns a value from a user's data in quotes, escaped and cut short to fit a message."""
    text = printable(str(value)[:200])
    return f"'{text}'" if len(text) <= 160 else f"'{text[:157]}...'"


def listed(names: Collection[str], most: int = 8) -> str:
    """Joins up to `most` names with commas, and says how many more there are."""
    shown = ", ".join(printable(name) for name in islice(names, most))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(number: int, noun: str) -> str:
    """Returns a number with its noun in the singular or the plural, such as "1,200 boxes"."""
    plural = noun + ("es" if noun.endswith(("s", "x")) else "s")
    return f"{number:,} {noun if number == 1 else plural}"


def filtered_text(counts: Mapping[str, int]) -> str:
    """Lists how many rows each cause has filtered out, such as "3 for --where age>=18"."""
    return ", ".join(f"{count:,} for {printable(cause)}" for cause, count in counts.items())


def suggestion(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Returns " Did you mean ...?" with the nearest known name, or "" if none is near.

    `cutoff` is the least similarity that counts as near, from 0 to 1.
    """
    by_folded = {candidate.casefold(): candidate for candidate in known}
    near = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=cutoff)
    return f" Did you mean {quoted(by_folded[near[0]])}?" if near else ""


def extra_hint(extra: str) -> str:
    """Returns the end of a sentence that names one of the package's extras, and how to get it."""
    return f'the `{extra}` extra. In a clone of img2tfrecord, run: pip install ".[{extra}]"'


def size_text(num_bytes: float) -> str:
    """Formats a size in decimal units, such as "1.5 MB"."""
    for unit in ("bytes", "kB", "MB", "GB"):
        if num_bytes < 1000:
            return f"{num_bytes:.0f} bytes" if unit == "bytes" else f"{num_bytes:.1f} {unit}"
        num_bytes /= 1000
    return f"{num_bytes:.1f} TB"


def duration_text(seconds: float) -> str:
    """Formats a duration, such as "2.5 s", "3 min 10 s" or "1 h 5 min"."""
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


@contextmanager
def captured_log() -> Iterator[list[tuple[int, str]]]:
    """Captures what this thread logs, instead of showing it. Yields a list of (level, message)."""
    captured: list[tuple[int, str]] = []
    thread = threading.get_ident()

    def capture(record: logging.LogRecord) -> bool:
        """Returns whether to show the record, as a logging filter does."""
        if threading.get_ident() != thread:
            return True
        captured.append((record.levelno, record.getMessage()))
        return False

    old_level = log.level
    log.filters.insert(0, capture)  # first, so that the innermost capture gets the message
    log.setLevel(min(log.getEffectiveLevel(), logging.INFO))  # a worker may log only errors
    try:
        yield captured
    finally:
        log.setLevel(old_level)
        log.removeFilter(capture)
