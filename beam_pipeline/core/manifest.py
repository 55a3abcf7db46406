"""manifest.json, typed."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Annotated, Any

import msgspec

from beam_pipeline.core.errors import DatasetError, UsageError
from beam_pipeline.core.features import IMAGE_CONTENTS, MASK_CONTENTS, FeatureSpec
from beam_pipeline.core.messages import listed, quoted, suggestion
from beam_pipeline.core.names import is_inside
from beam_pipeline.core.options import COLORS, ImageOptions
from beam_pipeline.core.serial import to_json, typed

FORMAT = "img2tfrecord"
FORMAT_VERSION = 2  # the newest that can be read

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
_Scalar = str | int | float | bool | None
_LATER_KEYS = (
    "mask_classes",
    "mask_ignore",
    "mask_values",
    "keypoints",
    "pixel_counts",
    "is_unlabelled",
    "appends",
)
_NUMBERS = r"u?int(8|16|32|64)|float(16|32|64)|bool"
_DTYPES = {"image": "uint8|uint16", "raw": _NUMBERS, "list": f"{_NUMBERS}|string"}  # by encoding


class ForeignManifest(DatasetError):
    """Another program's manifest.json."""


class DamagedManifest(DatasetError):
    """A manifest.json that was cut or wrongly edited."""


@dataclass(frozen=True)
class Shard:
    file: str
    num_records: Count
    num_bytes: Count
    checksum: str  # of the whole file, in hexadecimal


@dataclass(frozen=True)
class Split:
    num_records: Count
    num_bytes: Count
    num_rejected: Count
    label_counts: dict[str, Count]  # records of each class, or records that have each attribute
    box_counts: dict[str, Count]
    shards: tuple[Shard, ...]
    pixel_counts: dict[str, Count] = field(default_factory=dict)  # of each class, in the masks
    is_unlabelled: bool = False  # in a dataset that has labels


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
    mask_classes: tuple[str, ...] = ()  # by their value in a mask
    mask_ignore: int | None = None  # the value of pixels that have no class
    mask_values: str | None = None  # how the source's masks were mapped, as that option says it
    keypoints: tuple[str, ...] = ()
    num_rejected: Count
    num_repaired: Count
    boxes_clipped: Count
    boxes_dropped: Count
    settings: dict[str, Any]
    appends: int = 0  # how often it has grown
    checksum_algorithm: str = "crc32c"
    splits: dict[str, Split]
    files: tuple[str, ...]  # every file of the dataset but the shards and the manifest

    @property
    def num_records(self) -> int:
        return sum(split.num_records for split in self.splits.values())

    @property
    def image(self) -> ImageOptions:
        """The options by which the images were stored."""
        names = {option.name for option in fields(ImageOptions)}
        return ImageOptions(**{name: self.settings[name] for name in names & self.settings.keys()})

    @property
    def image_shape(self) -> tuple[int | None, ...]:
        """Height, width and channels; None for a size that differs between records."""
        return next(s.shape for s in self.features.values() if s.content in IMAGE_CONTENTS)

    def class_weights(self, split: str | Sequence[str] = "train") -> dict[int, float]:
        """By label, for Keras's `fit(class_weight=...)`: every class then weighs the same in all.

        The mean weight of a record is 1. A class that the split lacks gets 1.
        """
        if self.label_type != "class" or any(
            s.content == "mtcnn_label" for s in self.features.values()
        ):
            raise UsageError("Class weights need a dataset with one class for each picture.")
        counts = sum((Counter(one.label_counts) for one in find_splits(self, split)), Counter())
        return {
            label: counts.total() / (len(counts) * counts[name]) if counts[name] else 1.0
            for label, name in enumerate(self.classes)
        }


def version_for(image: ImageOptions, has_unlabelled: bool = False) -> int:
    """The oldest that will do. Version 1's readers take pixels for 8 bits, and -1 for a label."""
    return 2 if image.bits == 16 or has_unlabelled else 1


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


def find_splits(manifest: Manifest, names: str | Sequence[str]) -> list[Split]:
    given: Any = names if isinstance(names, list | tuple) else [names]
    if not given or not all(isinstance(name, str) for name in given):
        raise UsageError(f"split is {quoted(repr(names))}, but must be a name or a list of names.")
    splits = [find_split(manifest, name) for name in given]
    if len(set(map(id, splits))) < len(splits):
        raise UsageError(f"split names one twice: {listed(given, 30)}.")
    return splits


def dump_manifest(manifest: Manifest) -> bytes:
    """Without the keys that it has no use for, so that a rerun leaves an older dataset as it is."""
    data = msgspec.to_builtins(manifest)
    for part in (data, *data["splits"].values()):
        for key in [key for key in _LATER_KEYS if key in part and not part[key]]:
            del part[key]
    return to_json(data, indent=1)


def parse_manifest(text: bytes, where: str) -> Manifest:
    """Unknown keys are ignored, so a new one with a default needs no new format version."""
    try:
        data = json.loads(text)
    except ValueError as error:
        raise DamagedManifest(f"{where} is not valid JSON: {error}.") from None
    except RecursionError:
        raise DamagedManifest(f"{where} is damaged: it is nested too deeply.") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ForeignManifest(f"{where} was not written by img2tfrecord.")
    if isinstance(version := data.get("format_version"), int) and version > FORMAT_VERSION:
        raise DatasetError(
            f"{where} has format version {version}, but this img2tfrecord reads up to "
            f"{FORMAT_VERSION}. Upgrade img2tfrecord."
        )
    try:
        manifest = typed(data, Manifest)
        fault = next(_faults(manifest), None)
    except ValueError as error:
        fault = str(error)
    if fault:
        raise DamagedManifest(f"{where} is damaged: {fault}.")
    if outside := [name for name in all_files(manifest) if not is_inside(name)]:
        raise DatasetError(f"{where} names {quoted(outside[0])}, which is outside its folder.")
    return manifest


def _faults(manifest: Manifest) -> Iterator[str]:
    """What has the right type, and still cannot be so."""
    choices = {"compression": ("none", "gzip"), "color": COLORS, "checksum_algorithm": ("crc32c",)}
    for key, allowed in choices.items():
        if getattr(manifest, key) not in allowed:
            yield f"`{key}` is {quoted(getattr(manifest, key))}, and not one of {listed(allowed)}"
    try:
        typed(manifest.settings, dict[str, _Scalar | list[_Scalar]])
        _ = manifest.image
    except (UsageError, msgspec.ValidationError, TypeError, OverflowError) as error:
        yield f"in `settings`, {str(error).rstrip('.')}"
    if sum(spec.content in IMAGE_CONTENTS for spec in manifest.features.values()) != 1:
        yield "`features` must hold exactly one picture"
    for key, spec in manifest.features.items():
        if not _is_possible(spec):
            yield f"the feature {quoted(key)} has an impossible dtype, shape, encoding or content"
    by_content = {spec.content: spec for spec in manifest.features.values()}
    if len(set(manifest.features.values())) > len(by_content):
        yield "two features hold the same content in different ways"
    if not manifest.splits:
        yield "`splits` is empty"
    for name, split in manifest.splits.items():
        for key in ("num_records", "num_bytes"):
            if not split.shards or getattr(split, key) != sum(
                getattr(s, key) for s in split.shards
            ):
                yield f"`{key}` of the split {quoted(name)} is not the sum over its shards"
    if len(set(files := all_files(manifest))) < len(files):
        yield "it lists a file twice"


def _is_possible(spec: FeatureSpec) -> bool:
    if spec.content is None or spec.encoding not in _DTYPES:
        return False
    if not re.fullmatch(_DTYPES[spec.encoding], spec.dtype):
        return False
    least = 0 if spec.content in ("label", "one_hot") else 1  # a source may name no attributes
    if any(size is not None and not least <= size < 2**31 for size in spec.shape):
        return False
    if spec.content in IMAGE_CONTENTS:
        return spec.shape[2:] in ((1,), (3,)) and spec.dtype != "string"
    if spec.content in MASK_CONTENTS:
        sizes = 3 + MASK_CONTENTS.index(spec.content)
        return spec.encoding == "image" and spec.shape[sizes - 1 :] == (1,)
    return len(spec.shape) < 8 and (spec.size or 0) < 2**31
