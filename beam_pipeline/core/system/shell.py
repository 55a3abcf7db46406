"""Quotes words for the user's shell, so that a command in a message can be pasted."""

import re
import shlex
from collections.abc import Iterable

from beam_pipeline.core.system import IS_WINDOWS

_PLAIN_ON_WINDOWS = re.compile(r"[\w%+=:,./\\-]+")


def quote(word: str) -> str:
    """Returns text as one word. On Windows that takes double quotes: cmd.exe knows no others."""
    if not IS_WINDOWS:
        return shlex.quote(word)
    return word if _PLAIN_ON_WINDOWS.fullmatch(word) else in_quotes(word)


def in_quotes(word: str) -> str:
    """Returns text as one word in quotes, also where it needs none."""
    if not IS_WINDOWS:
        return "'" + word.replace("'", "'\"'\"'") + "'"
    # Backslashes are special only before a quote, where each must be doubled.
    escaped = re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""')
    return f'"{escaped}"'


def join(words: Iterable[str]) -> str:
    """Returns the command line of these words."""
    return " ".join(map(quote, words))
