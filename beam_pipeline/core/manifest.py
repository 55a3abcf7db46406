"""Defines manifest.json, which describes a finished dataset, and writes and parses it."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from html import escape
from typing import Annotated, Any, TypedDict

import msgspec

from beam_pipeline.core.errors import DatasetError, UsageError
from beam_pipeline.core.features import IMAGE_CONTENTS, MASK_CONTENTS, FeatureSpec
from beam_pipeline.core.geometry import Scale
from beam_pipeline.core.messages import filtered_text, listed, quoted, size_text, suggestion
from beam_pipeline.core.names import is_inside
from beam_pipeline.core.options import COLORS, ImageOptions
from beam_pipeline.core.typed_json import to_json, typed
from beam_pipeline.core.views import is_mutual_pairing
from beam_pipeline.core.vocabulary import stored_split_name

FORMAT = "img2tfrecord"
FORMAT_VERSION = 3  # the newest that can be read

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
_Scalar = str | int | float | bool | None
# These keys came after the first release, and are left out of the file where they are empty.
_OPTIONAL_KEYS = (
    "mask_classes",
    "mask_ignore",
    "mask_values",
    "keypoints",
    "flip_idx",
    "pixel_counts",
    "is_unlabelled",
    "appends",
    "source_options",
    "excluded",
    "next_id",
    "filtered",
    "has_regions",
    "pairs",
)
# These are regular expressions.
_NUMERIC_DTYPES = r"u?int(8|16|32|64)|float(16|32|64)|bool"
_DTYPES_BY_ENCODING = {
    "image": "uint8|uint16",
    "raw": _NUMERIC_DTYPES,
    "list": f"{_NUMERIC_DTYPES}|string",
}


class _SourceOptions(TypedDict, total=False):
    """Those of a manifest's `source_options` that a later job takes over."""

    image_column: str
    label_column: str
    label_type: str
    split_column: str
    group_column: str
    mask_column: str
    decimal: str
    rle: str
    attributes: list[str]
    classes: list[str]
    keep_columns: list[str]
    replaced_splits: list[str]
    input_files: list[str]
    rename_classes: list[str]
    only_classes: list[str]
    where: list[str]
    keep_empty: bool
    unselected_mask_values: str
    unselected_mask_classes: list[str]


class ForeignManifest(DatasetError):
    """The manifest.json was written by another program."""


class DamagedManifest(DatasetError):
    """The manifest.json was cut short or wrongly edited."""


@dataclass(frozen=True)
class Shard:
    """One TFRecord file of a dataset."""

    file: str
    num_records: Count
    num_bytes: Count
    checksum: str  # of the whole file, in hexadecimal


@dataclass(frozen=True)
class Split:
    """One split of a dataset, such as train: its totals, its counts by class, and its shards."""

    num_records: Count
    num_bytes: Count
    num_rejected: Count
    label_counts: dict[str, Count]  # records of each class, or records that have each attribute
    box_counts: dict[str, Count]
    shards: tuple[Shard, ...]
    pixel_counts: dict[str, Count] = field(default_factory=dict)  # of each class, in the masks
    is_unlabelled: bool = False  # whether it lacks the labels that other splits have


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """Everything that is known of a dataset without opening its shards."""

    format: str = FORMAT
    format_version: int = 1
    layout: str
    compression: str
    color: str
    features: dict[str, FeatureSpec]
    label_type: str | None
    classes: tuple[str, ...]  # indexed by label; the boxes' classes where images have none
    box_classes: tuple[str, ...]
    attributes: tuple[str, ...]  # or the names of numeric targets
    mask_classes: tuple[str, ...] = ()  # by their value in a mask
    mask_ignore: int | None = None  # the value of pixels that have no class
    mask_values: str | None = None  # how the source's masks were mapped, as that option says it
    keypoints: tuple[str, ...] = ()
    flip_idx: tuple[int, ...] = ()  # the index of each keypoint's mirror image, if the source says
    num_rejected: Count
    num_repaired: Count
    boxes_clipped: Count
    boxes_dropped: Count
    settings: dict[str, Any]
    source_options: dict[str, Any] = field(default_factory=dict)  # how the source was read
    appends: int = 0  # how many times --append or --sync has changed it
    excluded: tuple[str, ...] = ()  # a digest of each line of --exclude, in hexadecimal
    next_id: Count = 0  # above the ids of removed records, which no new row may get
    # By cause, the rows of its source that the last job to change it has filtered out.
    filtered: dict[str, Count] = field(default_factory=dict)
    has_regions: bool = False  # whether any record is a tile or a crop, named NAME#x0,y0,x1,y1
    pairs: dict[str, Scale] = field(default_factory=dict)  # the scale of each image of --pair
    checksum_algorithm: str = "crc32c"
    splits: dict[str, Split]
    files: tuple[str, ...]  # every file of the dataset but the shards and the manifest

    @property
    def num_records(self) -> int:
        return sum(split.num_records for split in self.splits.values())

    @property
    def image(self) -> ImageOptions:
        """Returns the options by which the images were stored."""
        names = {option.name for option in fields(ImageOptions)}
        return ImageOptions(**{name: self.settings[name] for name in names & self.settings.keys()})

    @property
    def image_shape(self) -> tuple[int | None, ...]:
        """Returns the height, width and channels, with None for a size that varies by record."""
        return next(spec.shape for spec in self.features.values() if spec.content in IMAGE_CONTENTS)

    def _repr_html_(self) -> str:
        """Returns the summary that a notebook shows."""
        rows = [
            f"<tr><th>{escape(name)}<td>{split.num_records:,}<td>{len(split.shards):,}"
            f"<td>{size_text(split.num_bytes)}<td>{split.num_rejected:,}"
            for name, split in self.splits.items()
        ]
        features = [f"{key} ({spec})" for key, spec in self.features.items()]
        named = {"Features": features, "Classes": self.classes, "Attributes": self.attributes}
        lines = [f"{title}: {listed(names, 20)}" for title, names in named.items() if names]
        if self.filtered:
            lines.append(f"Filtered out: {filtered_text(self.filtered)}")
        head = "<tr><th>Split<th>Records<th>Shards<th>Size<th>Rejected"
        return f"<table>{head}{''.join(rows)}</table><p>{'<br>'.join(map(escape, lines))}</p>"

    def class_weights(self, split: str | Sequence[str] = "train") -> dict[int, float]:
        """Returns a weight for each label, for Keras's `fit(class_weight=...)`.

        With these, every class weighs the same in all, and the mean weight of a record is 1.
        A class that the split lacks gets 1.

        Args:
            split: The name of the split whose records are counted, or a list of names.
        """
        is_mtcnn = any(spec.content == "mtcnn_label" for spec in self.features.values())
        if self.label_type != "class" or is_mtcnn:
            raise UsageError("Class weights need a dataset with one class for each image.")
        counts: Counter[str] = Counter()
        for chosen in find_splits(self, split):
            counts += Counter(chosen.label_counts)  # which drops the classes without records
        total = counts.total()
        return {
            label: total / (len(counts) * counts[name]) if counts[name] else 1.0
            for label, name in enumerate(self.classes)
        }


def version_for(image: ImageOptions, has_unlabelled: bool = False, has_pairs: bool = False) -> int:
    """Returns the oldest format version that can describe a dataset.

    Readers of version 1 assume pixels of 8 bits, and would take the -1 of an unlabelled record for
    a label. Those of version 2 know only gray or RGB integers, and would neither decode a paired
    image nor move it with its main one.
    """
    if image.needs_raw or has_pairs:
        return 3
    return 2 if image.bits == 16 or has_unlabelled else 1


def is_mirror_order(order: Sequence[int], count: int) -> bool:
    """Returns whether `order` pairs off `count` points, so that two flips restore each point."""
    return len(order) == count and is_mutual_pairing(order)


def all_shards(manifest: Manifest) -> list[Shard]:
    """Returns the shards of all splits, in order."""
    return [shard for split in manifest.splits.values() for shard in split.shards]


def all_files(manifest: Manifest) -> list[str]:
    """Returns the name of every file of a dataset, except the manifest itself."""
    return [*(shard.file for shard in all_shards(manifest)), *manifest.files]


def find_split(manifest: Manifest, name: str) -> Split:
    """Returns the split that a user names, in any case. Raises DatasetError if there is none."""
    wanted = stored_split_name(name.lower())
    if wanted not in manifest.splits:
        raise DatasetError(
            f"There is no split {quoted(name)}. The splits are: {listed(manifest.splits, 30)}."
            + suggestion(name, manifest.splits)
        )
    return manifest.splits[wanted]


def find_splits(manifest: Manifest, names: str | Sequence[str]) -> list[Split]:
    """Returns the splits for a reader's `split` argument, which is a name or a list of names."""
    name_list: Any = names if isinstance(names, list | tuple) else [names]
    if not name_list or not all(isinstance(name, str) for name in name_list):
        raise UsageError(f"split is {quoted(repr(names))}, but must be a name or a list of names.")
    splits = [find_split(manifest, name) for name in name_list]
    if len(set(map(id, splits))) < len(splits):  # two different names may mean one split
        raise UsageError(f"split names one twice: {listed(name_list, 30)}.")
    return splits


def dump_manifest(manifest: Manifest) -> bytes:
    """Returns the content of manifest.json.

    Optional keys are left out where they are empty, so that a rerun leaves the manifest of an
    older release as it is.
    """
    data = msgspec.to_builtins(manifest)
    for section in (data, *data["splits"].values()):
        for key in _OPTIONAL_KEYS:
            if key in section and not section[key]:
                del section[key]
    return to_json(data, indent=1)


def parse_manifest(text: bytes, where: str) -> Manifest:
    """Parses and validates manifest.json, which errors call `where`. Raises DatasetError.

    Unknown keys are ignored, so a new key with a default needs no new format version.
    """
    try:
        data = json.loads(text)
    except ValueError as error:
        raise DamagedManifest(f"{where} is not valid JSON: {error}.") from None
    except RecursionError:
        raise DamagedManifest(f"{where} is damaged: it is nested too deeply.") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ForeignManifest(f"{where} was not written by img2tfrecord.")
    version = data.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise DatasetError(
            f"{where} has format version {version}, but this img2tfrecord reads up to "
            f"{FORMAT_VERSION}. Upgrade img2tfrecord."
        )
    try:
        manifest = typed(data, Manifest)
        fault = next(_inconsistencies(manifest), None)
    except ValueError as error:
        fault = str(error)
    if fault:
        raise DamagedManifest(f"{where} is damaged: {fault}.")
    if outside := [name for name in all_files(manifest) if not is_inside(name)]:
        raise DatasetError(f"{where} names {quoted(outside[0])}, which is outside its folder.")
    return manifest


def _inconsistencies(manifest: Manifest) -> Iterator[str]:
    """Yields what is wrong with a manifest whose values all have the right types."""
    choices = {"compression": ("none", "gzip"), "color": COLORS, "checksum_algorithm": ("crc32c",)}
    for key, allowed in choices.items():
        if getattr(manifest, key) not in allowed:
            yield f"`{key}` is {quoted(getattr(manifest, key))}, and not one of {listed(allowed)}"
    try:
        typed(manifest.settings, dict[str, _Scalar | list[_Scalar]])
        _ = manifest.image  # ImageOptions checks its values
    except (UsageError, msgspec.ValidationError, TypeError, OverflowError) as error:
        yield f"in `settings`, {str(error).rstrip('.')}"
    try:
        typed(manifest.source_options, _SourceOptions)
    except ValueError as error:
        yield f"in `source_options`, {str(error).rstrip('.')}"
    if sum(spec.content in IMAGE_CONTENTS for spec in manifest.features.values()) != 1:
        yield "`features` must hold exactly one image"
    for key, spec in manifest.features.items():
        if not _is_possible(spec):
            yield f"the feature {quoted(key)} has an impossible dtype, shape, encoding or content"
    by_content = {spec.content: spec for spec in manifest.features.values()}
    if len(set(manifest.features.values())) > len(by_content):
        yield "two features hold the same content in different ways"
    if manifest.flip_idx and not is_mirror_order(manifest.flip_idx, len(manifest.keypoints)):
        yield "`flip_idx` does not pair each keypoint with its mirror image"
    if {spec.pair_name for spec in manifest.features.values()} - {None, *manifest.pairs}:
        yield "`pairs` lacks the scale of a paired image"
    if any(min(*x, *y) < 1 for x, y in manifest.pairs.values()):
        yield "`pairs` has a scale that is not positive"
    if not manifest.splits:
        yield "`splits` is empty"
    for name, split in manifest.splits.items():
        for key in ("num_records", "num_bytes"):
            total = sum(getattr(shard, key) for shard in split.shards)
            if not split.shards or getattr(split, key) != total:
                yield f"`{key}` of the split {quoted(name)} is not the sum over its shards"
    files = all_files(manifest)
    if len(set(files)) < len(files):
        yield "it lists a file twice"


def _is_possible(spec: FeatureSpec) -> bool:
    """Returns whether a conversion could have written a feature with this spec."""
    if spec.content is None or spec.encoding not in _DTYPES_BY_ENCODING:
        return False
    if not re.fullmatch(_DTYPES_BY_ENCODING[spec.encoding], spec.dtype):
        return False
    min_size = 0 if spec.content in ("label", "one_hot") else 1  # a source may name no attributes
    if any(size is not None and not min_size <= size < 2**31 for size in spec.shape):
        return False
    if spec.content in IMAGE_CONTENTS or spec.pair_name:
        if spec.encoding == "image":
            return spec.shape[2:] in ((1,), (3,))
        return len(spec.shape) == 3 and spec.shape[2] is not None and spec.dtype != "string"
    if spec.content in MASK_CONTENTS:
        channel_axis = 2 if spec.content == "mask" else 3  # instance masks start with their number
        return spec.encoding == "image" and spec.shape[channel_axis:] == (1,)
    return len(spec.shape) < 8 and (spec.size or 0) < 2**31
