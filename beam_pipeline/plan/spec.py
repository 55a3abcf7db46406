"""A job, as the launcher hands it to the workers."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from beam_pipeline.core.manifest import Manifest
from beam_pipeline.fields.catalog import Catalog
from beam_pipeline.fields.record_format import RecordFormat
from beam_pipeline.storage.archives.ranges import Container


@dataclass(frozen=True)
class PlannedShard:
    name: str
    split: str
    rows: int
    fingerprint: str  # a digest of the settings and the rows: of all that makes it, but the images
    # Whether --sync makes it from the published shard of its name. `rows` then counts copies too.
    is_edited: bool = False


@dataclass(frozen=True)
class Sizes:
    """Estimates in bytes, from a sample of the images."""

    record: int
    stored_record: int  # after compression
    largest_image: int


@dataclass(frozen=True)
class Growth:
    """What a job needs to know if it builds on an existing dataset."""

    onto: str  # the checksum of its manifest
    outdated_rejections: tuple[int, ...]  # the ids of rejected rows that are now added or gone
    lost: tuple[str, ...]  # damaged shards that this job cannot make again
    is_unlabelled: bool
    added: int  # rows, of which some may yet be rejected
    updated: int
    removed: int
    labelled_splits: tuple[str, ...]  # those that had no labels, and now gain them
    next_id: int  # for the manifest, if the job removes ids that no later row may get; else 0
    renews_ledger: bool  # whether ledger.bin is to be written even if nothing else changes
    base_manifest: Manifest | None  # by which workers read old records, if they edit any shard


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
    source_options: dict[str, Any] = field(default_factory=dict)  # for the manifest
    excluded: tuple[str, ...] = ()  # likewise
    filtered: dict[str, int] = field(default_factory=dict)  # likewise
    has_regions: bool = False  # whether rows stand for tiles or crops

    @cached_property
    def by_name(self) -> dict[str, PlannedShard]:
        return {shard.name: shard for shard in self.shards}

    @property
    def edited_shards(self) -> list[PlannedShard]:
        return [shard for shard in self.shards if shard.is_edited]

    @property
    def rows(self) -> int:
        return sum(shard.rows for shard in self.shards)

    @property
    def compression(self) -> str:
        return self.settings["compression"]

    @property
    def has_index(self) -> bool:
        return bool(self.settings["index"])
