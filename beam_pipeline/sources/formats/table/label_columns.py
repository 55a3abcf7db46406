"""Chooses which of a table's columns hold its labels, and infers the type of those labels."""

import re
from collections import Counter
from collections.abc import Sequence

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, quoted
from beam_pipeline.core.system import shell
from beam_pipeline.core.vocabulary import LABEL_NAMES, fold
from beam_pipeline.sources.formats.table import label_cells, validation_warnings
from beam_pipeline.sources.formats.table.columns import TableColumns, mostly
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.text.cells import flag, integer, is_number
from beam_pipeline.sources.text.sheets import Typed, list_in

# The folded names of columns that seldom hold labels.
_REMARKS = re.compile(r"(note|remark|comment)s?|url")
_ROW_NUMBERS = re.compile(r"|id|index|idx|no|row|unnamed[0-9]*")
_FOLDS = re.compile(r"(k|cv)?fold|split|partition")
_FEW_ROWS = 7  # among so few, labels may well all differ


def may_hold_labels(columns: TableColumns, column: int, is_last_left: bool) -> bool:
    """Returns False for a column of row numbers, folds, remarks or further images.

    A column that `is_last_left`, after those with other roles, gets the benefit of the doubt.
    """
    table, name, values = columns.table, fold(columns.names[column]), columns.sampled(column)
    is_unique = len(values) == values.total()
    if _ROW_NUMBERS.fullmatch(name) and is_unique:
        return is_last_left and bool(name)
    if not table.header and column == 0 and is_unique and len(values) > _FEW_ROWS:
        return is_last_left or not all(map(str.isdigit, values))  # MXNet's lists number their rows
    if _REMARKS.fullmatch(name):
        # Banknotes and musical notes are classes: every row has one, and they repeat.
        are_classes = is_last_left and 2 * len(values) <= values.total() == len(table.sample)
        are_flags = bool(values) and all(flag(value) is not None for value in values)
        return are_classes or are_flags
    return not _FOLDS.fullmatch(name) and not columns.holds_images(column)


def choose_label_columns(
    columns: TableColumns, options: LabelOptions, candidates: list[int], numbered: Sequence[int]
) -> list[int]:
    """Returns the label columns where --label-column names none, or raises UsageError.

    Args:
        columns: The table's columns.
        options: The user's options.
        candidates: The columns that may hold labels.
        numbered: The columns that the numbers in --attributes count, in a table without a header.
    """
    if options.attributes:
        among = candidates if columns.table.header else numbered
        return [columns.find("--attributes", name, among) for name in options.attributes]
    if len(candidates) <= 1:
        return candidates
    usual_names = ("tags", "tag", *LABEL_NAMES) if options.label_type == "tags" else LABEL_NAMES
    named = [column for column in columns.named(*usual_names) if column in candidates]
    wants_class = options.label_type in ("class", "tags") or bool(options.classes)
    all_flags = all(label_cells.holds_flags(columns, column) for column in candidates)
    if not wants_class and all_flags and (not named or columns.table.count):
        return candidates
    if len(named) == 1 and options.label_type != "attributes":
        return named
    samples = map(columns.sampled, candidates)
    all_numeric = all(mostly(is_number, values) or not values for values in samples)
    if not wants_class and (options.label_type or (all_numeric and not named)):
        return candidates
    raise UsageError(
        f"{columns.file}: cannot tell which of {listed([columns.names[i] for i in candidates])} "
        "hold the labels. Name one with --label-column, or several with --attributes."
    )


def infer_label_type(
    columns: TableColumns, options: LabelOptions, labels: Sequence[int], has_annotations: bool
) -> str | None:
    """Returns the type of the labels in these columns, where --label-type does not give it."""
    if not labels:
        # Without annotations for --classes to name, it asks for labels that the table lacks.
        return "class" if options.classes and not has_annotations else None
    if _holds_lists(columns, labels[0]) and len(labels) == 1:
        return "tags"
    if options.classes:
        return "class"
    if len(labels) == 1 and not options.attributes:
        validation_warnings.refuse_boxes_as_text(columns, labels[0])
        if not options.label_column and not options.format:
            validation_warnings.refuse_row_numbers(columns, labels[0])
    if options.attributes or len(labels) > 1:
        return "attributes" if _are_attributes(columns, labels) else "number"
    return _type_of_one_column(columns, labels[0])


def _holds_lists(columns: TableColumns, column: int) -> bool:
    """Returns whether a column holds typed lists of names, such as JSON's.

    Raises UsageError for lists of numbers, which could be tags, flags or targets.
    """
    typed_cells = (cell for cell in columns.sampled(column) if isinstance(cell, Typed))
    lists = list(filter(None, map(list_in, typed_cells)))
    if not all(isinstance(item, str) for items in lists for item in items):
        raise UsageError(
            f"{columns.file}: {quoted(columns.names[column])} holds lists of "
            "numbers. Give --label-type tags if each names a class, or to keep them as they are, "
            f"--label-type none --keep-columns {shell.quote(f'{columns.names[column]}=numbers')}."
        )
    return bool(lists)


def _are_attributes(columns: TableColumns, labels: Sequence[int]) -> bool:
    """Returns whether nearly all sampled cells are flags.

    A few other cells in an attribute list are errors, and do not make it a list of numbers.
    """
    cells = sum(map(columns.sampled, labels), Counter())
    others = Counter({cell: count for cell, count in cells.items() if flag(cell) is None})
    flag_count = cells.total() - others.total()
    has_fractions = any(map(is_fraction, others))
    most_others = max(1, flag_count // (20 if has_fractions else 3))
    return others.total() <= most_others and flag_count > others.total()


def _type_of_one_column(columns: TableColumns, column: int) -> str:
    table, values = columns.table, columns.whole(column)
    has_own_name = table.header and fold(columns.names[column]) not in LABEL_NAMES
    flag_values = {1, -1, 0} if table.count else {1, -1}  # a count of rows is CelebA's mark
    if has_own_name and {integer(value) for value in values} <= flag_values:
        return "attributes"
    fractions = list(filter(is_fraction, values))
    if not fractions or not mostly(is_number, values):
        return "class"
    validation_warnings.warn_of_numbers(columns, column, fractions)
    return "number"


def is_fraction(cell: str) -> bool:
    """Returns whether a cell looks like a number, but not like a whole one."""
    return is_number(cell) and integer(cell) is None
