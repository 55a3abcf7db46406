"""Warns where a table is read in its likeliest way, but could mean something else."""

import re
from collections.abc import Sequence

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, log, quoted
from beam_pipeline.core.vocabulary import LABEL_NAMES, fold
from beam_pipeline.sources.formats.table.box_columns import named_box_columns
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.text.cells import flag

_SUGGEST_TAGS = "If an image has several labels, give --label-type tags."
_SPACED_DIGITS = re.compile("[0-9]+( +[0-9]+)+")
_SPACED_THOUSANDS = re.compile("[0-9]{1,3}( [0-9]{3})+")


def warn_of_numbers(columns: TableColumns, column: int, fractions: Sequence[str]) -> None:
    """Warns if a column that is read as numbers may hold classes or tags.

    Spaces, commas and points can also separate several labels, or the parts of a class's code.

    Args:
        columns: The table's columns.
        column: The label column.
        fractions: Its values that look like numbers but are not integers. There is at least one.

    Raises:
        UsageError: If a value such as `3 17` cannot be one number.
    """
    spaced = [value for value in fractions if _SPACED_DIGITS.fullmatch(value)]
    several = [value for value in spaced if not _SPACED_THOUSANDS.fullmatch(value)]
    if several:
        raise UsageError(
            f"{columns.file}: {quoted(several[0])} is several numbers. {_SUGGEST_TAGS}"
        )

    name = fold(columns.names[column])
    # Where commas separate the cells, a comma within one is hardly a decimal comma.
    may_be_list = "," in fractions[0] and columns.table.delimiter == ","
    is_usual_for_numbers = name in ("label", "target") and not may_be_list
    if spaced or (name in LABEL_NAMES and not is_usual_for_numbers):
        example = spaced[0] if spaced else fractions[0]
        log.warning(
            f"{quoted(example)} is read as one number. If it names a class, give "
            f"--label-type class. {_SUGGEST_TAGS}"
        )


def warn_of_unused(columns: TableColumns, labels: Sequence[int]) -> None:
    """Warns of unused columns that change what a table with one row for each image means.

    These are the four columns of a box, and a column that says whether a row's label applies.
    """
    box = named_box_columns(columns)
    if box and set(box.columns).isdisjoint(labels):
        log.warning(
            f"The columns {listed([columns.names[i] for i in box.columns])} look like a box, "
            "which is not stored. To store it, give --format box-csv."
        )
    for column in set(columns.named("confidence", "present")) - set(labels):
        if any(flag(value) in (0, -1) for value in columns.whole(column)):
            log.warning(
                f"Where {quoted(columns.names[column])} is 0, a row may say that its label is "
                "absent, but the label is stored. If so, remove those rows."
            )
