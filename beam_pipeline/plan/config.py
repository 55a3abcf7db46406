"""The settings of a conversion. Each field is the `convert` option of the same name."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from fractions import Fraction
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.core.options import ImageOptions, PathLike, check_choice, check_range, check_type
from beam_pipeline.fields.layouts import LAYOUTS, Layout, parse_features
from beam_pipeline.plan.function_packing import pack_function
from beam_pipeline.plan.shares import apportion, parse_split_spec, split_sizes
from beam_pipeline.sources.options import LabelOptions

COMPRESSIONS = ("none", "gzip")
FUNCTIONS = ("decode", "transform")


@dataclass(frozen=True, kw_only=True)
class ShardOptions:
    """The options that say how the records are spread over splits and shards."""

    split: str | None = None
    records_per_shard: int | None = None
    num_shards: int | None = None
    shuffle: bool = True
    seed: int = 0
    compression: str = "none"
    index: bool = False
    limit: int | None = None
    folds: int | None = None
    balance: bool = False

    def __post_init__(self) -> None:
        check_range("--records-per-shard", self.records_per_shard, 1)
        check_range("--num-shards", self.num_shards, 1, 99_999)
        check_range("--limit", self.limit, 1)
        check_range("--folds", self.folds, 2, 1000)
        if self.folds and self.split is not None:
            raise UsageError("Give --split or --folds, not both.")
        check_range("--seed", self.seed, 0)
        check_choice("--compression", self.compression, COMPRESSIONS)
        if self.records_per_shard and self.num_shards:
            raise UsageError("Give --records-per-shard or --num-shards, not both.")
        if self.index and self.compression != "none":
            raise UsageError("--index cannot go with --compression: gzip has no record offsets.")
        if not isinstance(self.split, str | None):
            raise UsageError(
                f"split is {quoted(self.split)}, but must be text such as 'train=80%,test=20%'."
            )
        if self.split is not None:
            parse_split_spec(self.split)

    @property
    def has_shares(self) -> bool:
        """Whether --split or --folds decides the splits, in place of the source."""
        return self.split is not None or self.folds is not None

    @property
    def split_names(self) -> list[str]:
        """The names of the splits that --split or --folds asks for."""
        if self.folds:
            return [f"fold{number}" for number in range(self.folds)]
        return list(parse_split_spec(str(self.split)))

    def sizes(self, rows: int) -> dict[str, int]:
        """Returns how many of `rows` each of the splits of --split or --folds gets."""
        if not self.folds:
            return split_sizes(str(self.split), rows)
        return dict(zip(self.split_names, apportion(rows, [1] * self.folds), strict=True))


@dataclass(frozen=True)
class Config:
    """All the settings of one conversion. Invalid ones raise UsageError on construction."""

    source: Any  # a path, a Source, a list of Rows, or a table with Arrow's stream interface
    output: PathLike
    labels: LabelOptions = field(default=LabelOptions(), kw_only=True)
    image: ImageOptions = field(default=ImageOptions(), kw_only=True)
    shards: ShardOptions = field(default=ShardOptions(), kw_only=True)
    layout: str | Layout | None = field(default=None, kw_only=True)
    max_bad: int | str = field(default="1%", kw_only=True)
    workers: int | None = field(default=None, kw_only=True)
    overwrite: bool = field(default=False, kw_only=True)
    repair: bool = field(default=False, kw_only=True)
    append: bool = field(default=False, kw_only=True)
    drop_duplicates: bool = field(default=False, kw_only=True)
    sync: bool = field(default=False, kw_only=True)
    delete: bool = field(default=False, kw_only=True)
    exclude: PathLike | None = field(default=None, kw_only=True)
    features: str | Mapping[str, str] | None = field(default=None, kw_only=True)
    # These two have no option on the command line.
    decode: Callable[[bytes, str], Any] | None = field(default=None, kw_only=True)
    transform: Callable[[dict[str, Any]], Any] | None = field(default=None, kw_only=True)
    # This is no option. It names the image and shard options that the command line gave, so that
    # one which equals its default is not taken from the dataset.
    given: frozenset[str] = field(default=frozenset(), kw_only=True, repr=False, compare=False)

    def __post_init__(self) -> None:
        check_type("labels", self.labels, LabelOptions)
        check_type("image", self.image, ImageOptions)
        check_type("shards", self.shards, ShardOptions)
        if not isinstance(self.output, str | os.PathLike):
            raise UsageError(f"OUTPUT must be a path, not {quoted(repr(self.output))}.")
        for name, function in (("decode", self.decode), ("transform", self.transform)):
            if function is not None and not callable(function):
                raise UsageError(f"{name} must be a function, not {quoted(repr(function))}.")
        check_range("--workers", self.workers, 1)
        if self.features is not None:
            layout = parse_features(self.features)
            if self.layout not in (None, layout):
                raise UsageError("Give --layout or --features, not both.")
            object.__setattr__(self, "layout", layout)
        if not isinstance(self.layout, Layout):
            check_choice("--layout", self.layout, list(LAYOUTS))
        if self.shards.has_shares and self.labels.partition:
            option = "--folds" if self.shards.folds else "--split"
            raise UsageError(f"Give {option} or --partition, not both.")
        modes = [f"--{name}" for name in ("append", "sync", "overwrite") if getattr(self, name)]
        if len(modes) > 1:
            raise UsageError(f"Give {modes[0]} or {modes[1]}, not both.")
        if self.image.crop_boxes and self.labels.keep_empty:
            raise UsageError("--keep-empty cannot go with --crop-boxes: no box, no crop.")
        if self.delete and not self.sync:
            raise UsageError("--delete needs --sync.")
        if not isinstance(self.exclude, str | os.PathLike | None):
            raise UsageError(f"exclude must be a file's path, not {quoted(repr(self.exclude))}.")
        if not os.fspath(self.output):
            raise UsageError("OUTPUT is empty. Name a folder.")
        self.bad_rows_allowed(0)  # which checks --max-bad

    @property
    def updates(self) -> bool:
        """Whether the job builds on the dataset in OUTPUT, as --append and --sync do."""
        return self.append or self.sync

    @property
    def functions(self) -> dict[str, Any]:
        """`decode` and `transform` by name, each as a UserFunction or None."""
        return {name: pack_function(name, getattr(self, name)) for name in FUNCTIONS}

    def bad_rows_allowed(self, rows: int) -> int:
        """Returns how many of `rows` --max-bad allows to be rejected."""
        text = str(self.max_bad).strip()
        if re.fullmatch(r"[0-9]+", text):
            return int(text)
        if re.fullmatch(r"[0-9]*\.?[0-9]+%", text) and Fraction(text[:-1]) <= 100:
            return int(rows * Fraction(text[:-1]) / 100)
        raise UsageError(f"--max-bad is {quoted(text)}, but must be a count or a share such as 1%.")


def config_from_options(options: Mapping[str, Any]) -> Config:
    """Returns the Config for a source, an output and options, all by name. Raises UsageError.

    Each value goes to the field of its name, in the Config or in one of its groups of options.
    Any other name is ignored.
    """

    def values_for(options_class: Any) -> dict[str, Any]:
        names = (option.name for option in fields(options_class))
        return {name: options[name] for name in names if name in options}

    image, shards = values_for(ImageOptions), values_for(ShardOptions)
    return Config(
        **values_for(Config),
        labels=LabelOptions(**values_for(LabelOptions)),
        image=ImageOptions(**image),
        shards=ShardOptions(**shards),
        given=frozenset(image | shards),
    )
