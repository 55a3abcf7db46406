"""Gives a table's columns the roles that they have in the dataset to which its rows are added."""

from dataclasses import replace
from typing import Any, NamedTuple

from beam_pipeline.core.flags import inherited_lines
from beam_pipeline.core.vocabulary import fold
from beam_pipeline.sources.dataset_defaults import DatasetDefaults
from beam_pipeline.sources.formats.table.box_columns import named_box_columns
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.formats.table.run_length_columns import find_run_lengths
from beam_pipeline.sources.options import NONE, LabelOptions


class Inherited(NamedTuple):
    """A table's options, once the dataset has filled in what the user did not give."""

    options: LabelOptions
    summary: list[str]  # lines for the source summary


def inherit_columns(columns: TableColumns, options: LabelOptions) -> Inherited:
    """Adds those of the dataset's options whose columns the table has."""
    dataset = options.dataset
    if dataset is None:
        return Inherited(options, [])
    candidates = {
        "image_column": _if_present(columns, dataset.recorded("image_column")),
        "mask_column": _if_present(columns, dataset.recorded("mask_column")),
        "split_column": _if_present(columns, dataset.recorded("split_column"), may_be_none=True),
        "keep_columns": _kept_columns(columns, dataset) or None,
        "decimal": dataset.recorded("decimal"),
    }
    if options.label_type == NONE and "label_type" in dataset.given:
        del candidates["mask_column"]
    elif dataset.recorded("rle") and find_run_lengths(columns, options) is not None:
        candidates["rle"] = dataset.recorded("rle")
        candidates["classes"] = dataset.classes
    taken = {
        name: value
        for name, value in candidates.items()
        if value is not None and getattr(options, name) is None
    }
    taken |= _label_options(columns, options, dataset)
    summary = inherited_lines({name: value for name, value in taken.items() if value is not None})

    # The summary names the group column for all formats alike, once the source is open.
    group = options.group_column or _if_present(columns, dataset.recorded("group_column"))
    return Inherited(replace(options, group_column=group, **taken), summary)


def has_column(columns: TableColumns, name: str) -> bool:
    """Returns whether a table has the column that had this name in another table.

    A number means the same column only among tables without a header.
    """
    if not columns.table.header:
        return name in columns.names
    return name in columns.names or bool(fold(name) and columns.named(fold(name)))


def _if_present(columns: TableColumns, name: str | None, may_be_none: bool = False) -> str | None:
    if name and (has_column(columns, name) or (may_be_none and name == NONE)):
        return name
    return None


def _kept_columns(columns: TableColumns, dataset: DatasetDefaults) -> list[str]:
    """Returns the items of --keep-columns for those of the dataset's columns that a table has."""
    items = []
    for stored in dataset.columns:
        spellings = [dataset.original_name(stored), stored]
        if not columns.table.header:
            spellings.append(stored.removeprefix("column_"))
        name = next((name for name in spellings if has_column(columns, name)), None)
        if name is not None:
            is_renamed = name != stored or name not in columns.names
            items.append(f"{name}={stored}" if is_renamed else name)
    return items


def _label_options(
    columns: TableColumns, options: LabelOptions, dataset: DatasetDefaults
) -> dict[str, Any]:
    """Returns the options that name the dataset's label columns, if the table has those.

    They overrule what a format such as Parquet has guessed. None in the result undoes a guess.
    """
    if not dataset.decides_labels or options.label_type == NONE:
        return {}
    if dataset.recorded("label_type") == NONE:
        asks_for_labels = "label_type" in dataset.given or options.classes
        without_labels = {"label_type": NONE, "label_column": None, "attributes": None}
        return {} if asks_for_labels else without_labels

    column, names = dataset.recorded("label_column"), list(dataset.manifest.attributes)
    if not columns.table.header:
        names = dataset.recorded("attributes") or []
    found: dict[str, Any] = {"label_column": None, "attributes": None}
    if column == NONE:  # all boxes or run lengths are of one class
        has_objects = named_box_columns(columns) or find_run_lengths(columns, options) is not None
        return {"label_column": NONE} if has_objects else {}
    if column and has_column(columns, column):
        found["label_column"] = column
    elif _are_label_columns(columns, options, dataset, names):
        found["attributes"] = names
    elif not column:
        return {}
    if "label_type" not in dataset.given:
        found["label_type"] = None
    return found


def _are_label_columns(
    columns: TableColumns, options: LabelOptions, dataset: DatasetDefaults, names: list[str]
) -> bool:
    """Returns whether the table has a column for each of the dataset's attributes or targets."""
    wants_names = options.classes or options.label_type in ("class", "tags")
    if wants_names or dataset.recorded("label_type") == "tags":
        return False
    return bool(names) and all(has_column(columns, name) for name in names)
