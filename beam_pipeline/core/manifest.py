"""manifest.json, typed."""

import json
from dataclasses import dataclass, fields
from typing import Any

import msgspec

from beam_pipeline.core.errors import DatasetError
from beam_pipeline.core.features import IMAGE_CONTENTS, FeatureSpec
from beam_pipeline.core.messages import listed, quoted, suggestion
from beam_pipeline.core.names import is_inside
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.core.serial import to_json, typed

FORMAT = "img2tfrecord"
FORMAT_VERSION = 2  # the newest that can be read


class ForeignManifest(DatasetError):
    """Another program's manifest.json."""


@dataclass(frozen=True)
class Shard:
    file: str
    num_records: int
    num_bytes: int
    checksum: str  # of the whole file, in hexadecimal


@dataclass(frozen=True)
class Split:
    num_records: int
    num_bytes: int
    num_rejected: int
    label_counts: dict[str, int]  # records of each class, or records that have each attribute
    box_counts: dict[str, int]
    shards: tuple[Shard, ...]


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """All that is known of a dataset without opening its shards."""

    format: str = FORMAT
    format_version: int = 1
    layout: str
    compression: str
    color: str
    features: dict[str, FeatureSpec]
    label_type: str | None
    classes: tuple[str, ...]  # by label; the boxes' classes where images have none
    box_classes: tuple[str, ...]
    attributes: tuple[str, ...]  # or the names of numeric targets
    num_rejected: int
    num_repaired: int
    boxes_clipped: int
    boxes_dropped: int
    settings: dict[str, Any]
    checksum_algorithm: str = "crc32c"
    splits: dict[str, Split]
    files: tuple[str, ...]  # every file of the dataset but the shards and the manifest

    @property
    def num_records(self) -> int:
        return sum(split.num_records for split in self.splits.values())

    @property
    def image(self) -> ImageOptions:
        """The options by which the pictures were stored."""
        names = {field.name for field in fields(ImageOptions)}
        return ImageOptions(**{name: self.settings[name] for name in names & self.settings.keys()})

    @property
    def image_shape(self) -> tuple[int | None, ...]:
        """Height, width and channels; None for a size that differs between records."""
        return next(s.shape for s in self.features.values() if s.content in IMAGE_CONTENTS)


def version_for(image: ImageOptions) -> int:
    """The oldest format version that will do. A reader of version 1 takes all pixels for 8 bits."""
    return 2 if image.bits == 16 else 1


def all_shards(manifest: Manifest) -> list[Shard]:
    return [shard for split in manifest.splits.values() for shard in split.shards]


def all_files(manifest: Manifest) -> list[str]:
    return [*(shard.file for shard in all_shards(manifest)), *manifest.files]


def find_split(manifest: Manifest, name: str) -> Split:
    wanted = "validation" if name.lower() in ("val", "valid") else name.lower()
    if wanted not in manifest.splits:
        raise DatasetError(
            f"There is no split {quoted(name)}. The splits are: {listed(manifest.splits, 30)}."
            + suggestion(name, manifest.splits)
        )
    return manifest.splits[wanted]


def dump_manifest(manifest: Manifest) -> bytes:
    return to_json(manifest, indent=1)


def parse_manifest(text: bytes, where: str) -> Manifest:
    """Unknown keys are ignored, so a new one with a default needs no new format version."""
    try:
        data = json.loads(text)
    except ValueError as error:
        raise DatasetError(f"{where} is not valid JSON: {error}.") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ForeignManifest(f"{where} was not written by img2tfrecord.")
    if isinstance(version := data.get("format_version"), int) and version > FORMAT_VERSION:
        raise DatasetError(
            f"{where} has format version {version}, but this img2tfrecord reads up to "
            f"{FORMAT_VERSION}. Upgrade img2tfrecord."
        )
    try:
        manifest = typed(data, Manifest)
    except msgspec.ValidationError as error:
        raise DatasetError(f"{where} is damaged: {error}.") from None
    if outside := [name for name in all_files(manifest) if not is_inside(name)]:
        raise DatasetError(f"{where} names {quoted(outside[0])}, which is outside its folder.")
    return manifest
