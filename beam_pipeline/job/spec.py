"""A job, as the launcher hands it to the workers."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from beam_pipeline.core.options import ShardOptions
from beam_pipeline.core.record_format import RecordFormat
from beam_pipeline.sources.catalog import Catalog


@dataclass(frozen=True)
class PlannedShard:
    name: str
    split: str
    rows: int
    recipe: str  # a digest of the settings and the rows: of all that makes it, but the images


@dataclass(frozen=True)
class Sizes:
    """Estimates in bytes, from a sample of the images."""

    record: int
    stored_record: int  # after compression
    largest_record: int
    largest_image: int


@dataclass(frozen=True)
class JobSpec:
    record: RecordFormat
    catalog: Catalog
    options: ShardOptions
    shards: tuple[PlannedShard, ...]
    sizes: Sizes
    bad_rows_allowed: int
    lanes: tuple[tuple[str, ...], ...] = ()  # the shards to make; one worker takes each lane
    threads: int = 1  # that decode within a shard

    @cached_property
    def by_name(self) -> dict[str, PlannedShard]:
        return {shard.name: shard for shard in self.shards}

    @property
    def rows(self) -> int:
        return sum(shard.rows for shard in self.shards)

    def dump(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def parse(cls, text: bytes) -> "JobSpec":
        data = json.loads(text)
        return cls(
            RecordFormat.from_json(data["record"]),
            Catalog.from_json(data["catalog"]),
            ShardOptions(**data["options"]),
            tuple(PlannedShard(**shard) for shard in data["shards"]),
            Sizes(**data["sizes"]),
            data["bad_rows_allowed"],
            tuple(map(tuple, data["lanes"])),
            data["threads"],
        )


def settings_of(record: RecordFormat, options: ShardOptions) -> dict[str, Any]:
    """The options that shape the shards, as the manifest lists them."""
    return {"layout": record.layout, **asdict(record.image), **asdict(options)}
