"""Warnings, where a table's likeliest reading is not its only one."""

import re
from collections.abc import Sequence

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, log, quoted
from beam_pipeline.sources.formats.table.box_columns import named_sides
from beam_pipeline.sources.formats.table.cells import flag
from beam_pipeline.sources.formats.table.columns import LABEL_NAMES, TableColumns, fold

_SEVERAL = "If an image has several labels, give --label-type tags."


def warn_of_numbers(columns: TableColumns, column: int, fractions: Sequence[str]) -> None:
    """Spaces, commas and points also set several labels apart, or the parts of a class's code."""
    spaced = [value for value in fractions if re.fullmatch("[0-9]+( +[0-9]+)+", value)]
    for value in spaced:
        if not re.fullmatch("[0-9]{1,3}( [0-9]{3})+", value):
            raise UsageError(f"{columns.file}: {quoted(value)} is several numbers. {_SEVERAL}")
    name, has_commas = fold(columns.names[column]), "," in fractions[0]
    is_usual = name in ("label", "target") and not (has_commas and columns.table.delimiter == ",")
    if spaced or (name in LABEL_NAMES and not is_usual):
        log.warning(
            f"{quoted((spaced or fractions)[0])} is read as one number. If it names a class, give "
            f"--label-type class. {_SEVERAL}"
        )


def warn_of_unused(columns: TableColumns, labels: Sequence[int]) -> None:
    """Of a table with one row for each image."""
    if (sides := named_sides(columns)) and not set(sides.columns) & set(labels):
        log.warning(
            f"The columns {listed([columns.names[i] for i in sides.columns])} look like a box, "
            "which is not stored. To store it, give --format box-csv."
        )
    for column in set(columns.named("confidence", "present")) - set(labels):
        if any(flag(value) in (0, -1) for value in columns.whole(column)):
            log.warning(
                f"Where {quoted(columns.names[column])} is 0, a row may say that its label is "
                "absent, but the label is stored. If so, remove those rows."
            )
