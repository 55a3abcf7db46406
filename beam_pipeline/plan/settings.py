"""The options of a conversion, as a dataset's manifest records them."""

from dataclasses import asdict
from typing import Any

from beam_pipeline.core.options import image_settings
from beam_pipeline.fields.catalog import Catalog
from beam_pipeline.fields.record_format import RecordFormat
from beam_pipeline.plan.config import FUNCTIONS, Config
from beam_pipeline.plan.splitting import listed_splits
from beam_pipeline.sources.listing.class_reference import numbering_options
from beam_pipeline.sources.listing.listing import Listing
from beam_pipeline.sources.options import INPUT_FILES, OTHER_INPUTS

REPLACED_SPLITS = "replaced_splits"  # the source's own, where --split or --folds took their place
# Left out where they are not set, as in the fingerprints of datasets that are older than they are.
_LATER_SETTINGS = ("limit", "folds", "balance", "group_column", "drop_duplicates")
_RECORDED_LABEL_OPTIONS = (
    *("format", "text_encoding", "header_line", "decimal"),
    *("image_column", "label_column", "attributes", "label_type", "classes", "split_column"),
    *("keep_columns", "annotations", "mask_column", "mask_values", "rle"),
    *("rename_classes", "only_classes", "where", "keep_empty"),
)


def source_options_of(config: Config, listing: Listing) -> dict[str, Any]:
    """Returns how the source was read. Unlike the settings, this is in no shard's fingerprint.

    It holds no path, since one may hold a credential, and a manifest must not depend on where the
    source lies.
    """
    labels, catalog = config.labels, listing.catalog
    options = {name: getattr(labels, name) for name in _RECORDED_LABEL_OPTIONS}
    options |= catalog.resolved_options
    options[INPUT_FILES] = [name for name in OTHER_INPUTS if getattr(labels, name)] or None
    if labels.classes_from is not None:
        options["classes"] = _names_chosen(catalog)
    if config.shards.has_shares and any(listing.split_names):
        options[REPLACED_SPLITS] = sorted(listed_splits(listing))
    if options.get("group_column") == labels.group_column:  # the settings have it
        options.pop("group_column", None)
    if labels.dataset:
        # An added source does not speak for the dataset, except where it shows the label column.
        names = ("label_column", "label_type") if options["label_column"] else ()
        options = {name: options[name] for name in names}
    recorded = {
        name: value if isinstance(value, str | int) else list(value)
        for name, value in options.items()
        if value is not None
    }
    return recorded | numbering_options(catalog)


def _names_chosen(catalog: Catalog) -> list[str] | None:
    """Returns the names that --classes-from gave, which --classes can give as well."""
    for key in ("classes", "attributes", "box_classes", "mask_classes"):
        if names := catalog.names.get(key):
            return list(names) if all(names) else None
    return None


def settings_of(record: RecordFormat, config: Config) -> dict[str, Any]:
    """Returns the options that shape the shards, as the manifest lists them."""
    settings = {"layout": record.layout, **image_settings(record.image), **asdict(config.shards)}
    settings |= {
        "group_column": config.labels.group_column,
        "drop_duplicates": config.drop_duplicates,
    }
    settings |= {name: function.digest for name, function in config.functions.items() if function}
    return {key: value for key, value in settings.items() if value or key not in _LATER_SETTINGS}


def changed_setting(before: dict[str, Any], now: dict[str, Any]) -> str | None:
    """Describes the first setting that differs, in words that can follow "a dataset"."""
    if not (changed := [name for name in now | before if before.get(name) != now.get(name)]):
        return None
    # These two can change the encoding too.
    name = next((one for one in ("bits", "bands") if one in changed), changed[0])
    if name in FUNCTIONS:
        if name not in now:
            return f"that was made with a {name} function, which only `convert` in Python can give"
        if name not in before:
            return f"that was made without a {name} function"
        return f"that was made with another {name} function, or with other values or modules for it"
    was, new = ("not set" if one.get(name) is None else one[name] for one in (before, now))
    return f"with other settings ({name.replace('_', '-')} was {was}, and is now {new})"
