"""Finds the labels of a table that is added to a dataset, where no known name decides it.

A first conversion takes a table's only spare column for its labels. Here that could be the age in
a table without labels, so a column needs evidence that it is the one which the dataset means.
"""

from collections.abc import Sequence

import numpy as np

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.manifest import all_shards
from beam_pipeline.core.messages import listed, printable, quoted
from beam_pipeline.core.system import shell
from beam_pipeline.core.vocabulary import LABEL_NAMES, fold
from beam_pipeline.dataset.ledger import StoredLedger, scanned_row_digests
from beam_pipeline.records.digests import name_digests
from beam_pipeline.sources.dataset_defaults import DatasetDefaults
from beam_pipeline.sources.formats.table.columns import TableColumns, mostly
from beam_pipeline.sources.formats.table.label_columns import is_fraction
from beam_pipeline.sources.text.cells import flag, integer, is_number, path_text

_USUAL_NAMES = (*LABEL_NAMES, "cls", "jsoncls", "jsonlabel", "tags", "tag")


def find_dataset_labels(
    columns: TableColumns, dataset: DatasetDefaults, candidates: Sequence[int], image: int
) -> list[int] | None:
    """Returns the columns of the dataset's labels, or None to choose as a first conversion does.

    Raises:
        UsageError: If there are `candidates`, and none is evidently the dataset's label column.
    """
    manifest = dataset.manifest
    if not candidates or manifest.label_type is None:
        return None
    if not columns.table.header and not dataset.recorded("label_column"):
        return None
    if manifest.label_type == "class":
        found = _class_columns(columns, dataset, candidates, image)
    elif not columns.table.header or columns.named(*map(fold, manifest.attributes)):
        return None  # its attributes or targets are compared with the dataset's later
    elif manifest.label_type == "attributes":  # or tags, which are stored as those
        is_stated = "label_type" in dataset.given and len(candidates) == 1
        found = [i for i in candidates if is_stated or _is_usual(columns.names[i])]
    else:
        found = []
    if len(found) != 1:
        raise _refusal(columns, dataset, found or candidates)
    return found


def refuse_other_class_column(
    columns: TableColumns, dataset: DatasetDefaults, candidates: Sequence[int]
) -> None:
    """Raises UsageError if a table of boxes lacks the dataset's column of classes, or its like."""
    recorded = dataset.recorded("label_column")
    if not recorded or not columns.table.header:
        return
    names = [columns.names[column] for column in candidates]
    has_usual_name = _is_usual(recorded) and any(map(_is_usual, names))
    if not has_usual_name and not any(_holds_classes(columns, dataset, i) for i in candidates):
        raise UsageError(
            f"{columns.file} has no column {quoted(recorded)}, from which the dataset has its "
            f"classes. If one of {listed(names)} holds them, name it with --label-column."
        )


def dataset_label_type(
    columns: TableColumns, dataset: DatasetDefaults, labels: Sequence[int]
) -> str | None:
    """Returns the type that the dataset gives to the labels in these columns, if it gives one.

    A few rows may look like another type, as the whole numbers of a numeric target do.
    """
    manifest = dataset.manifest
    if not labels or manifest.label_type is None:
        return None
    if manifest.label_type == "class":
        has_fractions = any(map(is_fraction, columns.sampled(labels[0])))
        may_be_numbers = has_fractions and dataset.recorded("label_type") != "class"
        is_quantity = may_be_numbers and not _holds_classes(columns, dataset, labels[0])
        return "class" if len(labels) == 1 and not is_quantity else None
    names = {fold(columns.names[column]) for column in labels}
    are_named_alike = not columns.table.header or names <= set(map(fold, manifest.attributes))
    if dataset.recorded("label_type") == "tags" or not are_named_alike:
        return "tags" if manifest.label_type == "attributes" and len(labels) == 1 else None
    return manifest.label_type


def _class_columns(
    columns: TableColumns, dataset: DatasetDefaults, candidates: Sequence[int], image: int
) -> list[int]:
    """Returns the candidates with the best evidence of holding the dataset's classes."""
    fitting = [column for column in candidates if _holds_classes(columns, dataset, column)]
    usual = [column for column in candidates if _is_usual(columns.names[column])]
    # Any column may hold 0 and 1, or yes and no, but hardly the classes' own words.
    with_words = [column for column in fitting if mostly(_is_word, columns.sampled(column))]
    if with_words:
        return [column for column in with_words if column in usual] or with_words
    if recorded := dataset.recorded("label_column"):
        is_synonym = _is_usual(recorded)
        return [column for column in usual if is_synonym and column in fitting]
    if usual:
        return usual
    # The table that the dataset was made from has its label column, whatever that is called.
    return fitting if fitting and _lists_known_rows(columns, dataset, image) else []


def _is_usual(name: str) -> bool:
    return fold(name) in _USUAL_NAMES


def _is_word(cell: str) -> bool:
    return not is_number(cell) and flag(cell) is None


def _holds_classes(columns: TableColumns, dataset: DatasetDefaults, column: int) -> bool:
    """Returns whether most of a column's first cells are the dataset's classes, or number them."""
    classes = set(dataset.manifest.classes)

    def is_class(cell: str) -> bool:
        number = integer(cell)
        return cell in classes or (number is not None and 0 <= number < len(classes))

    return mostly(is_class, columns.sampled(column))


def _lists_known_rows(columns: TableColumns, dataset: DatasetDefaults, image: int) -> bool:
    """Returns whether the dataset has a record of any file name in the table."""
    names = name_digests([path_text(cell) for cell in columns.whole(image)])
    ledger = StoredLedger(dataset.folder)
    for shard in all_shards(dataset.manifest):
        records = ledger.row_digests(shard)
        if records is None:
            records = scanned_row_digests(dataset.folder, dataset.manifest, shard)
        if np.isin(records["name"], names).any():
            return True
    return False


def _refusal(
    columns: TableColumns, dataset: DatasetDefaults, candidates: Sequence[int]
) -> UsageError:
    names = [columns.names[column] for column in candidates]
    manifest = dataset.manifest
    if recorded := dataset.recorded("label_column"):
        cause = f"has no column {quoted(recorded)}, from which the dataset has its labels"
    elif manifest.label_type == "class":
        cause = f"has no column that evidently holds the classes {listed(manifest.classes, 4)}"
    else:
        cause = f"has none of the dataset's labels {listed(manifest.attributes, 4)}"
    advice = "If its rows have no labels, give --label-type none."
    if manifest.label_type != "class" and not recorded:
        advice += f" If they are in {listed(names)}, name the columns as the dataset does."
    elif len(names) == 1:
        flag_text = f"--label-column {printable(shell.quote(names[0]))}"
        advice += f" If {quoted(names[0])} holds them, give {flag_text}."
    else:
        advice += f" If one of {listed(names)} holds them, name it with --label-column."
    return UsageError(f"{columns.file} {cause}. {advice}")
