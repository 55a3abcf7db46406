"""Warns where a table is read in its likeliest way, but could mean something else."""

import re
from collections.abc import Sequence

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, log, quoted
from beam_pipeline.core.vocabulary import LABEL_NAMES, fold
from beam_pipeline.sources.formats.table.box_columns import named_box_columns
from beam_pipeline.sources.formats.table.columns import TableColumns, mostly
from beam_pipeline.sources.text.cells import flag, numbers_at_end

_SUGGEST_TAGS = "If an image has several labels, give --label-type tags."
_ROWS_TO_SEE_COUNTING = 4
_SPACED_DIGITS = re.compile("[0-9]+( +[0-9]+)+")
_SPACED_THOUSANDS = re.compile("[0-9]{1,3}( [0-9]{3})+")


def refuse_boxes_as_text(columns: TableColumns, column: int) -> None:
    """Raises UsageError if the label column has cells such as `cat 4 2 20 14 dog 1 1 9 9`."""
    is_named_for_boxes = re.search("box|predictionstring", fold(columns.names[column]))

    def is_boxes(cell: str) -> bool:
        words = cell.split()
        numbers = numbers_at_end(words)
        starts_with_class = numbers == 4 and len(words) % 5 == 0
        return starts_with_class or (numbers >= 4 and bool(is_named_for_boxes))

    if mostly(is_boxes, columns.sampled(column)):
        raise UsageError(
            f"{columns.file}: the column {quoted(columns.names[column])} seems to list boxes in "
            "one cell, which is not supported. Write a row for each box, with the header "
            "filename,xmin,ymin,xmax,ymax,class. For the images alone, give --label-type none."
        )


def refuse_row_numbers(columns: TableColumns, column: int) -> None:
    """Raises UsageError if the labels are an unnamed first column that only counts the rows."""
    table = columns.table
    if table.header or column != 0 or len(table.sample) < _ROWS_TO_SEE_COUNTING:
        return
    cells = [row[0] for row in table.sample]
    if any(cells == [str(first + row) for row in range(len(cells))] for first in (0, 1)):
        raise UsageError(
            f"{columns.file}: the first column only counts the rows, so the labels may be in "
            "another file or in the folders' names. For the images alone, give --label-type none. "
            "If each image is a class of its own, give --label-type class."
        )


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
        message = f"{columns.file}: {quoted(several[0])} is several numbers."
        if all(len(value.split()) % 2 == 0 for value in columns.whole(column)):
            message += " If they are run-length masks, give --rle columns, rows or relative."
        raise UsageError(f"{message} {_SUGGEST_TAGS}")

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
