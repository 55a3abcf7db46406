"""The options that say how to read a source, and the checks that they fit together."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from beam_pipeline.core.conditions import Condition, parse_condition
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.mask_values import parse_mask_values
from beam_pipeline.core.messages import quoted
from beam_pipeline.core.options import PathLike, check_choice, check_flags, check_range
from beam_pipeline.fields.registry import LABELS
from beam_pipeline.sources.dataset_defaults import DatasetDefaults
from beam_pipeline.sources.known_formats import FORMATS_BY_NAME
from beam_pipeline.storage import paths

FORMATS = tuple(FORMATS_BY_NAME)  # the values of --format
# The options that a format refuses, unless its module lists them in `OPTIONS`.
TABLE_OPTIONS = (
    *("attributes", "image_column", "label_column", "label_type"),
    *("header_line", "split_column", "decimal", "keep_columns", "mask_column", "rle"),
)
NONE = "none"  # for --label-type, --split-column and --where
ALL = "all"  # for --keep-columns
GROUP = "(group)"  # the column of --group-column, where that is not kept
COMPARED = "(where)"  # starts the name of a column that is delivered only for --where
ANNOTATIONS = ("boxes", "masks", "keypoints", "captions")
RUN_LENGTH_ORDERS = ("columns", "rows", "relative")  # the values of --rle
OTHER_INPUTS = ("masks", "partition", "identity", "landmarks", "boxes")  # than --images
INPUT_FILES = "input_files"  # the key in `source_options` that names those which were given


def _check_names(option: str, names: Sequence[str] | None) -> None:
    """Raises UsageError unless `names` is None, or a list of distinct names."""
    if names is None:
        return
    if isinstance(names, str):
        raise UsageError(f"{option} must be a list of names, not the string {quoted(names)}.")
    if not names or not all(isinstance(name, str) and name for name in names):
        raise UsageError(f"{option} has an empty name, or one that is not text.")
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise UsageError(f"{option} names {quoted(twice)} twice.")


def parse_renames(items: Sequence[str]) -> dict[str, str]:
    """Returns the new name of each class, from the items of --rename-classes."""
    renames: dict[str, str] = {}
    for item in items:
        old, _, new = (part.strip() for part in item.rpartition("="))
        if not (old and new):
            raise UsageError(
                f"--rename-classes has {quoted(item)}, but takes OLD=NEW, as in "
                "truck=vehicle,bus=vehicle."
            )
        if renames.setdefault(old, new) != new:
            raise UsageError(f"--rename-classes gives {quoted(old)} two new names.")
    return renames


def absolute_folders(images: PathLike | Sequence[PathLike] | None) -> tuple[str, ...]:
    """Returns the distinct absolute paths in a value of --images, which may be one or several."""
    if images is None:
        return ()
    is_several = isinstance(images, Sequence) and not isinstance(images, str | bytes)
    several: Any = images if is_several else [images]
    return tuple(dict.fromkeys(map(paths.absolute, several)))


@dataclass(frozen=True, kw_only=True)
class LabelOptions:
    """How to read the source. Each field is the `convert` option of the same name."""

    images: PathLike | Sequence[PathLike] | None = None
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
    header_line: int | None = None
    split_column: str | None = None
    decimal: str | None = None
    classes_from: PathLike | None = None
    keep_columns: Sequence[str] | None = None
    masks: PathLike | None = None
    mask_column: str | None = None
    mask_values: str | None = None
    annotations: Sequence[str] | None = None
    group_column: str | None = None
    rle: str | None = None
    rename_classes: Mapping[str, str] | Sequence[str] | None = None
    only_classes: Sequence[str] | None = None
    where: str | Sequence[str] | None = None
    keep_empty: bool | None = None
    pair: str | Sequence[str] | Mapping[str, PathLike] | None = None
    # These are no options. The planner sets the first if the caller decodes the files, so that any
    # file may be an image, and the second if the source is added to a dataset.
    takes_any_file: bool | None = field(default=None, repr=False)
    dataset: DatasetDefaults | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        check_choice("--format", self.format, list(FORMATS))
        check_choice("--label-type", self.label_type, [*LABELS, NONE])
        check_choice("--decimal", self.decimal, ("point", "comma"))
        check_choice("--rle", self.rle, RUN_LENGTH_ORDERS)
        check_range("--header-line", self.header_line, 0)
        if isinstance(self.images, list | tuple) and not self.images:
            raise UsageError("--images is an empty list. Name a folder, or leave it out.")
        _check_names("--attributes", self.attributes)
        _check_names("--classes", self.classes)
        if self.keep_columns == ALL:
            object.__setattr__(self, "keep_columns", [ALL])
        _check_names("--keep-columns", self.keep_columns)
        _check_names("--annotations", self.annotations)
        for kind in self.annotations or ():
            check_choice("--annotations", kind, ANNOTATIONS)
        if self.mask_values is not None:
            parse_mask_values(self.mask_values)
        self._check_selection()
        self._check_pairs()
        self._check_label_options_agree()
        self._check_text_encoding()

    def _check_selection(self) -> None:
        """Checks the options that select classes and rows, and turns each into a list of texts."""
        renames: Any = self.rename_classes
        if isinstance(renames, Mapping):
            renames = [f"{old}={new}" for old, new in renames.items()]
        elif isinstance(renames, str):
            renames = renames.split(",")
        object.__setattr__(self, "rename_classes", renames or None)
        _check_names("--rename-classes", renames or None)
        _check_names("--only-classes", self.only_classes)
        check_flags(keep_empty=self.keep_empty)
        if self.where is not None and not isinstance(self.where, list | tuple):
            object.__setattr__(self, "where", [self.where])
        _ = self.renames, self.conditions  # which refuse what they cannot parse

    @property
    def renames(self) -> dict[str, str]:
        """The new name of each class that --rename-classes names."""
        return parse_renames(list(self.rename_classes or ()))

    @property
    def conditions(self) -> list[Condition]:
        """The comparisons of --where, all of which a row must pass."""
        texts = (text for text in self.where or () if text != NONE)
        return list(dict.fromkeys(map(parse_condition, texts)))

    def _check_pairs(self) -> None:
        """Checks --pair, and turns it into a list of texts."""
        items: Any = self.pair
        if isinstance(items, Mapping):
            items = [f"{name}={os.fspath(folder)}" for name, folder in items.items()]
        elif not isinstance(items, list | tuple | None):
            items = [items]
        object.__setattr__(self, "pair", items or None)
        for item in items or ():
            name, equals, folder = str(item).partition("=")
            if not re.fullmatch(r"\w[\w .-]*", name) or (equals and not folder):
                raise UsageError(
                    f"--pair is {quoted(item)}, but takes NAME=DIR, as in hr=photos/large, or the "
                    "name of a table's column."
                )
        _check_names("--pair", [str(item).partition("=")[0] for item in items or ()] or None)

    @property
    def pairs(self) -> dict[str, str]:
        """The absolute folder or pattern of each --pair, by its name; "" for a column."""
        parts = (str(item).partition("=") for item in self.pair or ())
        return {name: folder and paths.absolute(folder) for name, _, folder in parts}

    def _check_label_options_agree(self) -> None:
        has_classes = self.label_type in LABELS and LABELS[self.label_type].takes_classes
        if self.attributes and (self.label_column or self.classes or has_classes):
            raise UsageError(
                "--attributes cannot go with --label-column, --classes or --label-type class."
            )
        if self.classes and self.label_type and not has_classes:
            raise UsageError(f"--classes cannot go with --label-type {self.label_type}.")
        if self.label_type == NONE and (self.attributes or self.label_column):
            raise UsageError("--label-type none cannot go with --attributes or --label-column.")
        other_labels = self.attributes or (self.label_type and not has_classes)
        if self.classes_from is not None and (self.classes or other_labels):
            raise UsageError(
                "--classes-from cannot go with --classes, --attributes or another --label-type."
            )

    def _check_text_encoding(self) -> None:
        try:
            "".encode(self.text_encoding or "utf-8")
        except LookupError:
            raise UsageError(
                f"--text-encoding {quoted(self.text_encoding)} is unknown. "
                "Try a name such as cp1252, cp932 or utf-16."
            ) from None

    @property
    def image_folders(self) -> tuple[str, ...]:
        """The absolute path of each folder or archive that --images names; none without it."""
        return absolute_folders(self.images)

    @property
    def side_lists(self) -> list[PathLike]:
        """The lists that --partition, --identity, --landmarks and --boxes join to the source."""
        lists = (self.partition, self.identity, self.landmarks, self.boxes)
        return [path for path in lists if path]

    @property
    def describes_a_table(self) -> bool:
        """Whether the caller has said what the columns are, which no evidence overrules."""
        columns = (self.attributes, self.image_column, self.label_column, self.mask_column)
        return any((*columns, self.label_type, self.rle))


def input_paths(options: LabelOptions) -> list[str]:
    """Returns the absolute paths of the files and folders that are read along with SOURCE."""
    pair_folders = filter(None, options.pairs.values())
    return [*options.image_folders, *_other_inputs(options).values(), *pair_folders]


def _other_inputs(options: LabelOptions) -> dict[str, str]:
    values = {name: getattr(options, name) for name in OTHER_INPUTS}
    return {name: paths.absolute(path) for name, path in values.items() if path}


def with_absolute_paths(options: LabelOptions) -> LabelOptions:
    """Returns options that mean the same in a process with another working directory."""
    others: dict[str, Any] = _other_inputs(options)
    pairs = [f"{name}={folder}" if folder else name for name, folder in options.pairs.items()]
    return replace(options, images=options.image_folders or None, pair=pairs, **others)


def split_column_type(item: str) -> tuple[str, type | None]:
    """Splits an item of --keep-columns, such as `age:float`, from the type that it asks for."""
    rest, _, name = item.rpartition(":")
    kind = {"int": int, "float": float, "str": str}.get(name.strip())
    return (rest, kind) if rest and kind else (item, None)


def kept_column_names(options: LabelOptions) -> list[str]:
    """Returns the source's own names of the columns of --keep-columns."""
    items = options.keep_columns or ()
    return [*items, *(split_column_type(item)[0].partition("=")[0] for item in items)]
