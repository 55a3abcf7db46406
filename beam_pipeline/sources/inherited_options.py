"""Takes from the dataset in OUTPUT those options that apply to a source of any format."""

from dataclasses import replace
from typing import Any

from beam_pipeline.core.flags import inherited_lines
from beam_pipeline.fields.rows import SourceInfo
from beam_pipeline.sources.options import GROUP, LabelOptions


def with_inherited_options(
    options: LabelOptions, info: SourceInfo
) -> tuple[LabelOptions, list[str]]:
    """Adds the dataset's --group-column and --classes, if the opened source has a use for them.

    Returns the options, and the lines of the source summary that say what was added.
    """
    dataset = options.dataset
    if dataset is None:
        return options, []
    taken: dict[str, Any] = {}
    group = dataset.recorded("group_column")
    if group and options.group_column is None:
        kept = [name for name in info.columns if dataset.original_name(name) == group]
        if GROUP in info.columns or group in info.columns:
            taken["group_column"] = group
        elif kept:
            taken["group_column"] = kept[0]
    has_classes = info.label_type in ("class", "tags") or (info.boxes and not info.label_type)
    takes_classes = not (options.classes or options.attributes) and has_classes
    if takes_classes and options.label_type in (None, "class", "tags") and dataset.classes:
        taken["classes"] = dataset.classes
    return replace(options, **taken), inherited_lines(taken)
