"""Fills in the options that --append and --sync were not given, from the dataset in OUTPUT."""

from dataclasses import fields, replace
from typing import Any

from beam_pipeline.core.flags import flag_of, inherited_lines
from beam_pipeline.core.messages import listed, quoted
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.fields.layouts import Layout, layout_of
from beam_pipeline.plan.config import Config, ShardOptions
from beam_pipeline.plan.settings import changed_setting
from beam_pipeline.plan.update.base_dataset import BaseDataset
from beam_pipeline.sources.dataset_defaults import DatasetDefaults
from beam_pipeline.sources.options import INPUT_FILES, NONE, LabelOptions

_IMAGE_OPTIONS = [option.name for option in fields(ImageOptions)]


def inherit_settings(config: Config, base: BaseDataset) -> tuple[Config, list[str]]:
    """Returns the completed Config, and the lines of the source summary on what it gained.

    Which of a table's columns apply is decided later, when the source is opened. Splits are left
    to the splitter, which must know whether the user gave them.

    Raises:
        UsageError: If an option that was given contradicts the dataset.
    """
    manifest = base.manifest
    labels = _with_dataset(config.labels, base)
    layout = config.layout or layout_of(manifest)
    if not config.updates:  # a rerun must give the options itself, as for any other dataset
        return replace(config, labels=labels, layout=layout), []

    _refuse_other_layout(config, base)
    stored_shards = ShardOptions(
        compression=manifest.compression, index=bool(manifest.settings.get("index"))
    )
    image = _values_to_take(config, config.image, manifest.image, _IMAGE_OPTIONS, base)
    shards = _values_to_take(config, config.shards, stored_shards, ["compression", "index"], base)
    taken = image | shards
    if config.layout is None and isinstance(layout, str) and layout != "standard":
        taken["layout"] = layout
    if _ignores_labels(labels):
        labels = replace(labels, label_type=NONE)
        taken["label_type"] = NONE

    selection = _selection_to_take(labels)
    labels = replace(labels, **selection)
    summary = inherited_lines(taken | selection)
    if config.layout is None and isinstance(layout, Layout):
        summary.append(f"Taken from the dataset: its layout {quoted(layout.name)}")
    inputs = manifest.source_options.get(INPUT_FILES, ())
    if lacking := [flag_of(name) for name in inputs if not getattr(labels, name, None)]:
        summary.append(f"Not taken from the dataset, which records no paths: {listed(lacking)}")
    completed = replace(
        config,
        labels=labels,
        layout=layout,
        image=replace(config.image, **image),
        shards=replace(config.shards, **shards),
    )
    return completed, summary


def _with_dataset(labels: LabelOptions, base: BaseDataset) -> LabelOptions:
    given = (option.name for option in fields(labels) if getattr(labels, option.name) is not None)
    return replace(labels, dataset=DatasetDefaults(base.folder, base.manifest, frozenset(given)))


def _selection_to_take(labels: LabelOptions) -> dict[str, Any]:
    """Returns the dataset's options for selecting classes and rows, where none were given."""
    dataset = labels.dataset
    assert dataset is not None
    stored = {name: dataset.recorded(name) for name in ("rename_classes", "where", "keep_empty")}
    stored["only_classes"] = dataset.only_classes
    return {name: value for name, value in stored.items() if value and name not in dataset.given}


def _refuse_other_layout(config: Config, base: BaseDataset) -> None:
    name = config.layout.name if isinstance(config.layout, Layout) else config.layout
    if name is not None:
        _refuse_if_different("layout", base.manifest.layout, name, base)


def _values_to_take(
    config: Config, own: Any, stored: Any, names: list[str], base: BaseDataset
) -> dict[str, Any]:
    """Returns the dataset's values for those of the options that were not given, if they differ.

    Args:
        config: The job's settings.
        own: Its ImageOptions or its ShardOptions.
        stored: The dataset's options of the same class.
        names: The fields that all records of a dataset must agree on.
        base: The dataset.
    """
    defaults, taken = type(own)(), {}
    for name in names:
        value, stored_value = getattr(own, name), getattr(stored, name)
        if name not in config.given and value == getattr(defaults, name):
            if stored_value != value:
                taken[name] = stored_value
        elif (name, value) != ("encoding", "auto"):  # the layout has yet to decide what that means
            _refuse_if_different(name, stored_value, value, base)
    return taken


def _refuse_if_different(name: str, stored: Any, given: Any, base: BaseDataset) -> None:
    if cause := changed_setting({name: stored}, {name: given}):
        flags = "--height and --width" if name in ("height", "width") else flag_of(name)
        raise base.refusal(cause, f"Leave out {flags} to take the dataset's")


def _ignores_labels(labels: LabelOptions) -> bool:
    """Returns whether the dataset's `--label-type none` applies to a source of any format.

    If the dataset has more than images, a folder's tables must still be found. Each of those
    takes the option by itself.
    """
    dataset = labels.dataset
    if dataset is None or dataset.recorded("label_type") != NONE:
        return False
    asks_for_labels = labels.describes_a_table or labels.classes or labels.classes_from
    needs_tables = dataset.columns or dataset.recorded("group_column")
    needs_annotations = dataset.annotations(with_class_masks=not labels.masks)
    return not (asks_for_labels or needs_tables or needs_annotations)
