"""The options of a conversion, as a dataset's manifest records them."""

from dataclasses import asdict
from typing import Any

from beam_pipeline.core.options import image_settings
from beam_pipeline.fields.record_format import RecordFormat
from beam_pipeline.plan.config import Config
from beam_pipeline.sources.listing.listing import Listing

# Left out where they are not set, as in the fingerprints of datasets that are older than they are.
_LATER_SETTINGS = ("limit", "folds", "balance", "group_column", "drop_duplicates")


def source_options_of(config: Config, listing: Listing) -> dict[str, Any]:
    """Returns how the source was read. Unlike the settings, this is in no shard's fingerprint."""
    return {}


def settings_of(record: RecordFormat, config: Config) -> dict[str, Any]:
    """Returns the options that shape the shards, as the manifest lists them."""
    settings = {"layout": record.layout, **image_settings(record.image), **asdict(config.shards)}
    settings |= {
        "group_column": config.labels.group_column,
        "drop_duplicates": config.drop_duplicates,
    }
    return {key: value for key, value in settings.items() if value or key not in _LATER_SETTINGS}


def changed_setting(before: dict[str, Any], now: dict[str, Any]) -> str | None:
    """Describes the first setting that differs, in words that can follow "a dataset"."""
    if not (changed := [name for name in now | before if before.get(name) != now.get(name)]):
        return None
    name = "bits" if "bits" in changed else changed[0]  # which can change the encoding too
    was, new = ("not set" if one.get(name) is None else one[name] for one in (before, now))
    return f"with other settings ({name.replace('_', '-')} was {was}, and is now {new})"
