"""A job, as the launcher hands it to the workers."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from beam_pipeline.core.options import image_settings
from beam_pipeline.fields.catalog import Catalog
from beam_pipeline.fields.record_format import RecordFormat
from beam_pipeline.plan.config import Config
from beam_pipeline.storage.archives.ranges import Container

# Left out where they are not set, as in the fingerprints of datasets that are older than they are.
_LATER_SETTINGS = ("limit", "folds", "group_column", "drop_duplicates")


@dataclass(frozen=True)
class PlannedShard:
    name: str
    split: str
    rows: int
    fingerprint: str  # a digest of the settings and the rows: of all that makes it, but the images


@dataclass(frozen=True)
class Sizes:
    """Estimates in bytes, from a sample of the images."""

    record: int
    stored_record: int  # after compression
    largest_image: int


@dataclass(frozen=True)
class Growth:
    """What a job needs to know if its shards join those of an existing dataset."""

    onto: str  # the checksum of its manifest
    repaired: tuple[int, ...]  # the ids of rejected rows that are now added
    lost: tuple[str, ...]  # damaged shards that this job cannot make again
    is_unlabelled: bool


class SpooledContainer(NamedTuple):
    """A sequential container whose images are copied before any shard is made."""

    container: Container
    sections: int  # that different workers can copy


@dataclass(frozen=True)
class JobSpec:
    """All that workers need to make a job's shards, but their rows."""

    record: RecordFormat
    catalog: Catalog
    settings: dict[str, Any]  # see settings_of
    shards: tuple[PlannedShard, ...]
    sizes: Sizes
    bad_rows_allowed: int
    has_members: bool = False  # whether images or masks lie within larger files
    lanes: tuple[tuple[str, ...], ...] = ()  # the shards to make; one worker takes each lane
    cores: int = 0  # that the lanes share; 0 if the runner sees to that
    expected: dict[str, str] = field(default_factory=dict)  # checksums that a repair must arrive at
    growth: Growth | None = None
    spooled: tuple[SpooledContainer, ...] = ()

    @cached_property
    def by_name(self) -> dict[str, PlannedShard]:
        return {shard.name: shard for shard in self.shards}

    @property
    def rows(self) -> int:
        return sum(shard.rows for shard in self.shards)

    @property
    def compression(self) -> str:
        return self.settings["compression"]

    @property
    def has_index(self) -> bool:
        return bool(self.settings["index"])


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
