"""Writes options as a user would type them."""

from collections.abc import Mapping
from typing import Any

from beam_pipeline.core.messages import printable
from beam_pipeline.core.system import shell


def flag_of(name: str) -> str:
    """Returns the flag that sets the field `name`."""
    return f"--{name.replace('_', '-')}"


def as_flags(options: Mapping[str, Any]) -> str:
    """Returns options, given by their fields' names, as text for a shell."""
    return printable(" ".join(_as_flag(name, value) for name, value in options.items()))


def _as_flag(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return flag_of(name if value else f"no_{name}")
    if name == "where" and isinstance(value, list | tuple):  # its values may hold commas
        return " ".join(_as_flag(name, condition) for condition in value)
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    separator = "=" if text.startswith("-") else " "  # or the value would be taken for a flag
    return f"{flag_of(name)}{separator}{shell.quote(text)}"


def inherited_lines(options: Mapping[str, Any]) -> list[str]:
    """Returns the line of the source summary on the options that a dataset gave, if it gave any."""
    return [f"Taken from the dataset: {as_flags(options)}"] if options else []
