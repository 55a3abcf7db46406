"""Formats the lines of text about a dataset that `convert` and `inspect` both print."""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

from beam_pipeline.core.features import COLUMN, FeatureSpec
from beam_pipeline.core.flags import as_flags, flag_of
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import counted, listed, printable, quoted, size_text
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.fields.layouts import LAYOUTS
from beam_pipeline.plan.config import ShardOptions
from beam_pipeline.sources.options import INPUT_FILES, LabelOptions

_STORED_AS = {"raw": "raw bytes", "image": "an image file", "list": ""}  # by encoding


def table(rows: list[list[str]], left: int = 1) -> list[str]:
    """Returns rows as indented lines. The first `left` columns are aligned left, the rest right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [
            cell.ljust(widths[column]) if column < left else cell.rjust(widths[column])
            for column, cell in enumerate(row)
        ]
        lines.append("  " + "  ".join(cells).rstrip())
    return lines


def split_row(name: str, num_records: int, num_shards: int, num_bytes: int) -> list[str]:
    """Returns the cells of one split in a table of splits."""
    records, shards = counted(num_records, "record"), counted(num_shards, "shard")
    return [name, records, shards, size_text(num_bytes)]


def split_lines(manifest: Manifest) -> list[str]:
    """Returns a table of the dataset's splits, with their sizes."""
    rows = [
        split_row(name, split.num_records, len(split.shards), split.num_bytes)
        for name, split in manifest.splits.items()
    ]
    return [
        f"{line}  unlabelled" if split.is_unlabelled else line
        for line, split in zip(table(rows), manifest.splits.values(), strict=True)
    ]


def feature_lines(features: Mapping[str, FeatureSpec], notes: Mapping[str, str] = {}) -> list[str]:
    """Returns a table of each feature's key, its type and shape, and how it is stored.

    A feature's entry in `notes` replaces the usual words for how it is stored.
    """
    rows = [
        [key, str(FeatureSpec(spec.dtype, spec.shape)), notes.get(key, _STORED_AS[spec.encoding])]
        for key, spec in features.items()
    ]
    return table(rows, left=3)


def options_of(manifest: Manifest) -> dict[str, Any]:
    """Returns the options of a dataset's first conversion, by their fields' names.

    Those at their defaults are left out. So are paths, which no manifest records.
    """
    source_options = manifest.source_options
    defaults = asdict(ImageOptions()) | asdict(ShardOptions())
    settings = {
        name: value
        for name, value in manifest.settings.items()
        if value is not None and value != defaults.get(name)
    }
    if manifest.layout not in LAYOUTS:  # only Python can give it
        settings.pop("layout", None)
    columns = [
        spec.content.removeprefix(COLUMN)
        for spec in manifest.features.values()
        if spec.content and spec.content.startswith(COLUMN)
    ]
    if columns and "keep_columns" not in source_options:  # older releases did not record it
        settings["keep_columns"] = columns
    option_names = {option.name for option in fields(LabelOptions)}
    return settings | {
        name: source_options[name] for name in source_options if name in option_names
    }


def option_lines(manifest: Manifest) -> list[str]:
    """Returns the lines that show the options of a dataset's first conversion as flags."""
    lines = ["Made with:", f"  {as_flags(options_of(manifest))}".rstrip()]
    if inputs := manifest.source_options.get(INPUT_FILES):
        lines.append(f"  and with paths for {listed(list(map(flag_of, inputs)))}")
    if manifest.layout not in LAYOUTS:
        lines.append(f"  and from Python, with the layout {quoted(manifest.layout)}")
    return [line for line in lines if line]


def literal(text: str) -> str:
    """Returns text as a Python string literal that is safe to print."""
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else ascii(text)


def load_call(manifest: Manifest, path: str) -> str:
    """Returns the code of a call to `reader.load` that works for this dataset."""
    arguments = [literal(path)]
    if "train" not in manifest.splits:
        arguments.append(f"split={literal(next(iter(manifest.splits)))}")
    arguments += ["batch_size=64", "shuffle=True"]
    if None in manifest.image_shape:  # images of several sizes cannot be batched
        arguments += ["height=224", "width=224"]
    return f"ds = reader.load({', '.join(arguments)})"
