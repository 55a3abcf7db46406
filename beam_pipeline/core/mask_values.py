"""Parses and formats --mask-values, which says which class each value of a mask stands for."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted

KEEP = "keep"  # the option's value for "the values are the classes, whatever they look like"
IGNORE = -1  # the class of a rule whose pixels have no class
COLOUR = 1 << 24  # a colour is held as COLOUR + 0xRRGGBB, and a gray as its plain number

_GRAY_STEP = 0x010101  # the colour of the gray value 1
_MAX_CLASS = 65_534
# A rule is VALUE=CLASS, LOW-HIGH=CLASS or #RRGGBB=CLASS. CLASS may be a range of numbers too.
_RULE = re.compile(
    r"(?:(?P<low>[0-9]{1,5})(?:-(?P<high>[0-9]{1,5}))?|#(?P<colour>[0-9a-fA-F]{6}))"
    r"\s*=\s*(?P<name>\S.*)"
)
_CLASS_RANGE = re.compile(r"(?P<first>[0-9]{1,5})\s*-\s*(?P<last>[0-9]{1,5})")

Rule = tuple[int, int, int]  # the lowest value, the highest value, and the number of their class


class MaskValues(NamedTuple):
    """The parsed value of --mask-values."""

    rules: tuple[Rule, ...] = ()  # in rising order
    names: tuple[str, ...] = ()  # of the classes; empty if those are given as numbers
    by_colour: bool = False  # whether a palette's colours count, and not its indexes


def parse_mask_values(text: str) -> MaskValues:
    """Parses text such as `0=road,1-9=car,#ff0000=bus` or `0=ignore,1-9=0-8`. Raises UsageError."""
    if text == KEEP:
        return MaskValues()
    matches = _without_class_ranges([_match_rule(item) for item in str(text).split(",")])
    classes = list(dict.fromkeys(match["name"] for match in matches if match["name"] != "ignore"))
    are_numbers = _are_class_numbers(classes)
    numbers = {name: int(name) if are_numbers else index for index, name in enumerate(classes)}
    rules = sorted((*_value_range(match), numbers.get(match["name"], IGNORE)) for match in matches)
    _check_no_overlap(rules)
    return MaskValues(
        rules=tuple(rules),
        names=() if are_numbers else tuple(classes),
        by_colour=any(match["colour"] for match in matches),
    )


def _match_rule(item: str) -> re.Match[str]:
    match = _RULE.fullmatch(item.strip())
    if not match:
        raise UsageError(
            f"--mask-values has {quoted(item)}, but takes `keep`, or a list such as "
            "0=background,1-127=leaf,#ff0000=fruit,255=ignore."
        )
    return match


def _without_class_ranges(matches: list[re.Match[str]]) -> list[re.Match[str]]:
    """Spells out each rule such as `1-3=0-2`, as one rule for each value."""
    classes = [match["name"] for match in matches if match["name"] != "ignore"]
    has_names = not all(name.isdecimal() or _CLASS_RANGE.fullmatch(name) for name in classes)
    spelled_out = []
    for match in matches:
        numbers = _CLASS_RANGE.fullmatch(match["name"])
        # Among other names, as in `0=background,1=10-20`, one value's class may look like a range.
        if numbers is None or (has_names and not match["high"]):
            spelled_out.append(match)
            continue
        low, high = _value_range(match)
        first, last = int(numbers["first"]), int(numbers["last"])
        if match["colour"] or high - low != last - first or high < low:
            raise UsageError(
                f"--mask-values has {quoted(match.string)}, but a range of classes needs a rising "
                "range of values of the same length, as in 1-150=0-149."
            )
        spelled_out += (_match_rule(f"{low + i}={first + i}") for i in range(high - low + 1))
    return spelled_out


def _are_class_numbers(classes: list[str]) -> bool:
    """Returns whether the classes are numbers, and not names. Raises UsageError for a mix."""
    numbers = [name for name in classes if re.fullmatch("[0-9]+", name)]
    if not numbers:
        return False
    is_too_large = any(len(number) > 5 or int(number) > _MAX_CLASS for number in numbers)
    if numbers != classes or is_too_large:
        raise UsageError("--mask-values must name all its classes, or number all below 65,535.")
    return True


def _value_range(match: re.Match[str]) -> tuple[int, int]:
    """Returns the lowest and the highest value that a rule covers."""
    if not match["colour"]:
        return int(match["low"]), int(match["high"] or match["low"])
    colour = int(match["colour"], 16)
    is_gray = colour % _GRAY_STEP == 0
    value = colour // _GRAY_STEP if is_gray else COLOUR + colour
    return value, value


def _check_no_overlap(rules: list[Rule]) -> None:
    """Raises UsageError if one of the sorted rules runs backwards, or into the next."""
    next_lows = [low for low, _, _ in rules[1:]]
    next_lows.append(2 * COLOUR)  # above every value
    for (low, high, _), next_low in zip(rules, next_lows, strict=True):
        if not low <= high < next_low:
            raise UsageError(
                f"--mask-values lists {format_mask_value(high)} twice, or a range backwards."
            )


def rules_text(rules: Iterable[Rule], by_colour: bool) -> str:
    """Formats rules as --mask-values takes them, with the classes as numbers."""
    items = []
    for low, high, number in rules:
        values = format_mask_value(low, by_colour) if low == high else f"{low}-{high}"
        items.append(f"{values}={'ignore' if number == IGNORE else number}")
    return ",".join(items)


def format_mask_value(value: int, as_colour: bool = False) -> str:
    """Formats a mask's value as a number or as #rrggbb. `as_colour` gives a gray as #rrggbb too."""
    if value >= COLOUR:
        return f"#{value - COLOUR:06x}"
    return f"#{value * _GRAY_STEP:06x}" if as_colour else str(value)
