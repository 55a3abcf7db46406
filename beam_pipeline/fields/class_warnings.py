"""Detects signs that what was read as classes is something else, such as captions or tags."""

import re
from collections.abc import Iterator, Sequence

from beam_pipeline.core.messages import quoted
from beam_pipeline.fields.validation import ValidationWarning

_FEW_ROWS = 8  # in a trial of fewer, every row may well have a class of its own


def class_warnings(
    present: Sequence[str], count: int, names: Sequence[str]
) -> Iterator[ValidationWarning]:
    """Yields warnings for a source of `count` rows. `present` are the `names` that they use."""
    words = {name: re.findall(r"""[^\s,;|+/&\[\]()'"]+""", name) for name in present}
    if len(present) == 1 and count > 1:
        yield ValidationWarning(
            f"Every image has the class {quoted(present[0])}. If that is no label, give "
            "--label-type none, or name a table's right column with --label-column."
        )
    if count >= _FEW_ROWS and len(present) > 0.8 * count:
        sentences = sum(len(class_words) > 3 for class_words in words.values())
        yield ValidationWarning(
            f"{count:,} images have {len(present):,} classes, such as {quoted(present[-1])}, so "
            "these may be names, measures or captions. Give --label-type none; or, for a table, "
            "name the right column with --label-column, or give --label-type number or "
            "--annotations captions.",
            is_likely_wrong=2 * sentences > len(words),
        )
    elif compound := _made_of_others(words):
        yield ValidationWarning(
            f"The class {quoted(compound)} is made of other classes or of their words, so an image "
            "may have several labels. If so, give --label-type tags."
        )
    if all(re.fullmatch("[0-9]{1,18}", name) for name in names):
        moved = [(label, name) for label, name in enumerate(names) if int(name) != label]
        if moved:
            label, name = moved[-1]
            yield ValidationWarning(
                f"The classes are numbers, but are sorted as text and counted from 0: "
                f"{quoted(name)} has the label {label}, while in a table it would keep its value. "
                "Set the order with --classes or --classes-from."
            )


def _made_of_others(words: dict[str, list[str]]) -> str | None:
    """Returns a class that looks like several tags, given the words of each class.

    Tags show in a class that is made of whole classes, or in there being more classes than words.
    """
    compounds = [name for name, parts in words.items() if len(parts) > 1]
    single_words = {parts[0] for parts in words.values() if len(parts) == 1}
    for name in compounds:
        if single_words.issuperset(words[name]) or "|" in name:
            return name
    vocabulary = {word for parts in words.values() for word in parts}
    # Names such as `apple scab` and `pear rust` combine words too, but always equally many.
    lengths_differ = len(set(map(len, words.values()))) > 1
    if compounds and len(vocabulary) < len(words) and lengths_differ:
        return compounds[0]
    return None
