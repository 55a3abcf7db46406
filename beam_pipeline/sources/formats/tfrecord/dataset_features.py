"""Gives the features of another tool's records the roles that they have in the dataset in OUTPUT.

Unlike a table's columns, features are not known before the records are read. So they are taken
only from a dataset that was made from such records too.
"""

from typing import Any

from beam_pipeline.sources.options import NONE, LabelOptions
from beam_pipeline.sources.records.recovery import OPTIONS

_FORMAT = "tfrecord"
_FEATURE_OPTIONS = (*OPTIONS, "group_column")


def resolved_options(options: LabelOptions) -> dict[str, Any]:
    """Returns what the manifest must record, so that later records are read with these options."""
    names_features = any(getattr(options, name) not in (None, NONE) for name in _FEATURE_OPTIONS)
    return {"format": _FORMAT} if names_features else {}


def inherited_options(options: LabelOptions) -> dict[str, Any]:
    """Returns those of the dataset's options for features that the user has not given."""
    dataset = options.dataset
    if dataset is None or dataset.recorded("format") != _FORMAT:
        return {}
    names: tuple[str, ...] = _FEATURE_OPTIONS
    if options.label_type == NONE:  # records without labels may well lack all but their images
        names = ("image_column",)
    elif options.label_column or options.classes:
        names = tuple(name for name in names if dataset.recorded(name) != NONE)
    recorded = {name: dataset.recorded(name) for name in names if getattr(options, name) is None}
    return {name: value for name, value in recorded.items() if value is not None}
