"""The signs that what was read as classes is something else."""

import re
from collections.abc import Iterator, Sequence

from beam_pipeline.core.messages import quoted
from beam_pipeline.fields.validation import ValidationWarning

_FEW_ROWS = 8  # in a trial of fewer, every row may well have a class of its own


def class_warnings(
    present: Sequence[str], count: int, names: Sequence[str]
) -> Iterator[ValidationWarning]:
    """`present` are those of the `names` that some of `count` rows have."""
    words = {name: re.findall(r"""[^\s,;|+/&\[\]()'"]+""", name) for name in present}
    if len(present) == 1 and count > 1:
        yield ValidationWarning(
            f"Every image has the class {quoted(present[0])}. If that is no label, give "
            "--label-type none, or name a table's right column with --label-column."
        )
    if count >= _FEW_ROWS and len(present) > 0.8 * count:
        yield ValidationWarning(
            f"{count:,} images have {len(present):,} classes, such as {quoted(present[-1])}, so "
            "these may be names, measures or captions. Give --label-type none; or, for a table, "
            "name the right column with --label-column, or give --label-type number or "
            "--annotations captions.",
            is_likely_wrong=2 * sum(len(found) > 3 for found in words.values()) > len(words),
        )
    elif compound := _made_of_others(words):
        yield ValidationWarning(
            f"The class {quoted(compound)} is made of other classes or of their words, so an image "
            "may have several labels. If so, give --label-type tags."
        )
    if all(re.fullmatch("[0-9]{1,18}", name) for name in names):
        moved = [(label, name) for label, name in enumerate(names) if int(name) != label]
        for label, name in moved[-1:]:
            yield ValidationWarning(
                f"The classes are numbers, but are sorted as text and counted from 0: "
                f"{quoted(name)} has the label {label}, while in a table it would keep its value. "
                "Set the order with --classes or --classes-from."
            )


def _made_of_others(words: dict[str, list[str]]) -> str | None:
    """Tags show in classes made of whole classes, or in more classes than they have words."""
    compounds = [name for name, found in words.items() if len(found) > 1]
    alone = {found[0] for found in words.values() if len(found) == 1}
    whole = [name for name in compounds if alone.issuperset(words[name]) or "|" in name]
    vocabulary = {word for found in words.values() for word in found}
    # Names such as `apple scab` and `pear rust` combine words too, but always equally many.
    combine = len(vocabulary) < len(words) and len(set(map(len, words.values()))) > 1
    return next(iter(whole or (compounds if combine else ())), None)
