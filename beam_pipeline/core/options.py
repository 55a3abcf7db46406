"""The settings of a conversion. Each field is the `convert` option of the same name."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TypeAlias

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.layouts import LAYOUTS, Layout
from beam_pipeline.core.messages import listed, quoted, suggestion
from beam_pipeline.core.plan import parse_split_spec
from beam_pipeline.core.rows import LABEL_TYPES, Source

PathLike: TypeAlias = str | os.PathLike[str]

FORMATS = ("folders", "csv", "list", "celeba", "mtcnn", "wider", "coco", "box-csv")
RESIZE_MODES = ("stretch", "crop", "pad", "fit")
INTERPOLATIONS = ("auto", "linear", "area", "cubic", "nearest")
COLORS = ("rgb", "gray", "bgr")
ENCODINGS = ("auto", "raw", "jpeg", "png")
COMPRESSIONS = ("none", "gzip")


def check_choice(option: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise UsageError(
            f"{option} is {quoted(value)}, but must be one of {listed(choices)}."
            + suggestion(str(value), choices)
        )


def check_range(option: str, value: int | None, low: int, high: int | None = None) -> None:
    if value is None:
        return
    if not isinstance(value, int) or value < low or (high is not None and value > high):
        bounds = f"from {low}" + (" up" if high is None else f" to {high}")
        raise UsageError(f"{option} is {quoted(repr(value))}, but must be a whole number {bounds}.")


def _check_names(option: str, names: Sequence[str] | None) -> None:
    if names is None:
        return
    if isinstance(names, str):
        raise UsageError(f"{option} must be a list of names, not the string {quoted(names)}.")
    if not names or not all(isinstance(name, str) and name for name in names):
        raise UsageError(f"{option} has an empty name, or one that is not text.")
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise UsageError(f"{option} names {quoted(twice)} twice.")


@dataclass(frozen=True, kw_only=True)
class LabelOptions:
    """How to read the source."""

    images: PathLike | None = None
    format: str | None = None
    attributes: Sequence[str] | None = None
    image_column: str | None = None
    label_column: str | None = None
    label_type: str | None = None
    classes: Sequence[str] | None = None
    text_encoding: str | None = None
    partition: PathLike | None = None
    identity: PathLike | None = None
    landmarks: PathLike | None = None
    boxes: PathLike | None = None

    def __post_init__(self) -> None:
        check_choice("--format", self.format, FORMATS)
        check_choice("--label-type", self.label_type, LABEL_TYPES)
        _check_names("--attributes", self.attributes)
        _check_names("--classes", self.classes)
        if self.attributes and (self.label_column or self.classes or self.label_type == "class"):
            raise UsageError(
                "--attributes cannot go with --label-column, --classes or --label-type class."
            )
        if self.classes and self.label_type not in (None, "class"):
            raise UsageError(f"--classes cannot go with --label-type {self.label_type}.")
        try:
            "".encode(self.text_encoding or "utf-8")
        except LookupError:
            raise UsageError(
                f"--text-encoding {quoted(self.text_encoding)} is unknown. "
                "Try a name such as cp1252, cp932 or utf-16."
            ) from None


@dataclass(frozen=True, kw_only=True)
class ImageOptions:
    """What to store for each image."""

    height: int | None = None
    width: int | None = None
    resize: str = "stretch"
    interpolation: str = "auto"
    color: str = "rgb"
    encoding: str = "auto"
    quality: int = 95

    def __post_init__(self) -> None:
        check_range("--height", self.height, 1, limits.MAX_SIDE)
        check_range("--width", self.width, 1, limits.MAX_SIDE)
        check_range("--quality", self.quality, 1, 100)
        check_choice("--resize", self.resize, RESIZE_MODES)
        check_choice("--interpolation", self.interpolation, INTERPOLATIONS)
        check_choice("--color", self.color, COLORS)
        check_choice("--encoding", self.encoding, ENCODINGS)
        if (self.height is None) != (self.width is None):
            raise UsageError(
                "--height and --width go together. To keep the ratio, give both with --resize fit."
            )
        if self.height is None and (self.resize, self.interpolation) != ("stretch", "auto"):
            raise UsageError("--resize and --interpolation need --height and --width.")
        if (self.height or 0) * (self.width or 0) > limits.MAX_PIXELS:
            raise UsageError(f"--height × --width is over {limits.MAX_PIXELS:,} pixels.")
        if self.color == "bgr" and self.encoding in ("jpeg", "png"):
            raise UsageError(
                f"--color bgr is for raw pixels, and cannot go with --encoding {self.encoding}."
            )

    @property
    def channels(self) -> int:
        return 1 if self.color == "gray" else 3


@dataclass(frozen=True, kw_only=True)
class ShardOptions:
    """How to spread the records over files."""

    split: str | None = None
    records_per_shard: int | None = None
    num_shards: int | None = None
    shuffle: bool = True
    seed: int = 0
    compression: str = "none"
    index: bool = False

    def __post_init__(self) -> None:
        check_range("--records-per-shard", self.records_per_shard, 1)
        check_range("--num-shards", self.num_shards, 1, 99_999)
        check_range("--seed", self.seed, 0)
        check_choice("--compression", self.compression, COMPRESSIONS)
        if self.records_per_shard and self.num_shards:
            raise UsageError("Give --records-per-shard or --num-shards, not both.")
        if self.index and self.compression != "none":
            raise UsageError("--index cannot go with --compression: gzip has no record offsets.")
        if self.split is not None:
            parse_split_spec(self.split)


@dataclass(frozen=True)
class Config:
    """One conversion."""

    source: PathLike | Source
    output: PathLike
    labels: LabelOptions = field(default=LabelOptions(), kw_only=True)
    image: ImageOptions = field(default=ImageOptions(), kw_only=True)
    shards: ShardOptions = field(default=ShardOptions(), kw_only=True)
    layout: str | Layout | None = field(default=None, kw_only=True)
    max_bad: int | str = field(default="1%", kw_only=True)
    workers: int | None = field(default=None, kw_only=True)
    overwrite: bool = field(default=False, kw_only=True)
    repair: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        check_range("--workers", self.workers, 1)
        if not isinstance(self.layout, Layout):
            check_choice("--layout", self.layout, list(LAYOUTS))
        if self.shards.split and self.labels.partition:
            raise UsageError("Give --split or --partition, not both.")
        if not os.fspath(self.output):
            raise UsageError("OUTPUT is empty. Name a folder.")
        self.bad_rows_allowed(0)

    def bad_rows_allowed(self, rows: int) -> int:
        text = str(self.max_bad).strip()
        if re.fullmatch(r"[0-9]+", text):
            return int(text)
        if re.fullmatch(r"[0-9]*\.?[0-9]+%", text) and Fraction(text[:-1]) <= 100:
            return int(rows * Fraction(text[:-1]) / 100)
        raise UsageError(f"--max-bad is {quoted(text)}, but must be a count or a share such as 1%.")
