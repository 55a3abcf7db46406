"""The keywords of `convert(source, output, ...)`, and the Config that they stand for."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted, suggestion
from beam_pipeline.core.options import PathLike
from beam_pipeline.fields.layouts import Layout
from beam_pipeline.plan.config import Config, config_from_options

# Each of these takes a list of names, or the command line's text with commas between them.
_NAME_LISTS = ("attributes", "classes", "only_classes", "annotations", "keep_columns")


class Options(TypedDict, total=False):
    """Each is the option of `img2tfrecord convert` that has its name, but for the last two."""

    images: PathLike | Sequence[PathLike] | None
    format: str | None
    attributes: Sequence[str] | None
    image_column: str | None
    label_column: str | None
    label_type: str | None
    split_column: str | None
    header_line: int | None
    decimal: str | None
    classes: Sequence[str] | None
    classes_from: PathLike | None
    text_encoding: str | None
    identity: PathLike | None
    landmarks: PathLike | None
    boxes: PathLike | None

    rename_classes: Mapping[str, str] | Sequence[str] | None
    only_classes: Sequence[str] | None
    where: str | Sequence[str] | None
    exclude: PathLike | None
    keep_empty: bool | None

    tile: int | str | tuple[int, int] | None
    overlap: int
    min_visible: str | float
    crop_boxes: bool
    margin: str | float

    annotations: Sequence[str] | None
    masks: PathLike | None
    mask_column: str | None
    rle: str | None
    mask_values: str | None
    keep_columns: Sequence[str] | None
    pair: str | Sequence[str] | Mapping[str, PathLike] | None

    height: int | None
    width: int | None
    resize: str
    interpolation: str
    color: str
    encoding: str
    quality: int
    bits: int
    bands: str | Sequence[int] | None
    value_range: tuple[float, float] | None
    strip_metadata: bool
    layout: str | Layout | None
    features: str | Mapping[str, str] | None

    split: str | None
    folds: int | None
    group_column: str | None
    balance: bool
    drop_duplicates: bool
    partition: PathLike | None
    records_per_shard: int | None
    num_shards: int | None
    shuffle: bool
    limit: int | None
    seed: int
    compression: str
    index: bool

    max_bad: int | str
    workers: int | None
    append: bool
    sync: bool
    delete: bool
    overwrite: bool
    repair: bool

    decode: Callable[[bytes, str], Any] | None
    transform: Callable[[dict[str, Any]], Mapping[str, Any] | None] | None


def config_from_keywords(source: Any, output: PathLike, options: Mapping[str, Any]) -> Config:
    """Returns the Config for a source, an output and `Options`. Raises UsageError."""
    for name in options:
        if name not in Options.__annotations__:
            advice = suggestion(name, Options.__annotations__, cutoff=0.75)
            raise UsageError(f"convert has no option {quoted(name)}.{advice}")

    texts = {name: options[name] for name in _NAME_LISTS if isinstance(options.get(name), str)}
    lists = {name: list(map(str.strip, text.split(","))) for name, text in texts.items()}
    return config_from_options({"source": source, "output": output, **options, **lists})
