"""Translates Ultralytics' settings for semantic segmentation into the terms of a source's masks."""

from collections.abc import Mapping, Sequence

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.mask_values import IGNORE, rules_text
from beam_pipeline.core.messages import counted, quoted
from beam_pipeline.sources.detect.mask_class_table import MaskClasses

_IGNORE_LABEL = 255  # Ultralytics' masks have 8 bits, and this is their value for no class
_IGNORE_WORDS = ("ignore_label", "")  # the second is a null


def class_masks(class_names: Sequence[str], label_mapping: Mapping[str, str]) -> MaskClasses:
    """Returns the masks' classes, from `names` and `label_mapping`. Raises UsageError.

    A single name is that of the foreground, as for Ultralytics. A value that `label_mapping` does
    not list stays as it is.
    """
    names = [name or f"unused_{number}" for number, name in enumerate(class_names)]
    if len(names) == 1:
        names.insert(0, "__background__" if names == ["background"] else "background")
    if not label_mapping:
        return MaskClasses(names)

    classes = {value: value for value in (*range(len(names)), _IGNORE_LABEL)}
    for written_value, written_class in label_mapping.items():
        value = _integer(written_value)
        number = _IGNORE_LABEL if written_class in _IGNORE_WORDS else _integer(written_class)
        if number != _IGNORE_LABEL and not 0 <= number < len(names):
            raise UsageError(
                f"`label_mapping` has the class {number}, but `names` has only "
                f"{counted(len(names), 'class')}."
            )
        if value >= 0:  # Cityscapes' mapping lists -1, which no mask can hold
            classes[value] = number
    rules = [
        (value, value, IGNORE if number == _IGNORE_LABEL else number)
        for value, number in sorted(classes.items())
    ]
    return MaskClasses(names, rules_text(rules, by_colour=False))


def _integer(text: str) -> int:
    digits = text.removeprefix("-")
    if not (digits.isascii() and digits.isdigit() and len(digits) <= 5):
        raise UsageError(
            f"`label_mapping` has {quoted(text)}, but takes numbers, and `ignore_label` as a class."
        )
    return int(text)
