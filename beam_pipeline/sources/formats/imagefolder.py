"""Reads Hugging Face's imagefolder, which has a metadata file at its top or for each split."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, printable, quoted
from beam_pipeline.core.names import is_inside
from beam_pipeline.core.vocabulary import fold, split_purpose_of_path
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.file_tree import folder_of, tree_of
from beam_pipeline.sources.detect.pairing import warn_left_out
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.detect.split_folders import as_source, describe_unused_files
from beam_pipeline.sources.formats.parquet.opening import open_parquet
from beam_pipeline.sources.formats.table import source as table
from beam_pipeline.sources.formats.table.blocks import Entry, flattened
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.formats.table.json_objects import json_lines, table_of_entries
from beam_pipeline.sources.formats.table.sniffing import sniff
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.sources.text.sheets import LINES_OF_A_FILE, Untyped, cell_of
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.parquet_pages import batches_of

OPTIONS = table.OPTIONS
_METADATA_NAMES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
_IMAGE_KEY = re.compile(r"(.*_)?file_name")


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for a folder that has a metadata file."""
    metadata_files = probe.once(_metadata_files) if probe.is_folder else []
    return Evidence(metadata_files[0]) if metadata_files else None


def _metadata_files(probe: Probe) -> list[str]:
    tree = probe.once(tree_of)
    return sorted(
        name
        for name in tree.named(*_METADATA_NAMES)
        if name.endswith(".parquet") or "file_name" in tree.head(name).partition("\n")[0]
    )


def open_source(probe: Probe) -> Source:
    """Opens the rows of all metadata files as one table."""
    metadata_files = _checked_metadata_files(probe)
    tree = probe.once(tree_of)
    listed_images, splits_by_folder = _survey(_entries(probe, metadata_files))
    unlisted = [name for name in tree.images if name not in listed_images]
    warn_left_out(unlisted, "image", "that no metadata lists")

    entries = _entries(probe, metadata_files)
    if splits_by_folder:
        entries = _with_split_column(entries)
    spec = table_of_entries(probe, entries, listed(metadata_files, 3), metadata_files)
    options = probe.options
    if not options.image_column and "file_name" in spec.names:
        options = replace(options, image_column="file_name")
    source = table.TableSource(TableColumns(spec), options)
    source.description = "a Hugging Face imagefolder"
    source.further_summary = describe_unused_files(tree, [*metadata_files, *tree.images])
    return source


def _checked_metadata_files(probe: Probe) -> list[str]:
    names = probe.once(_metadata_files) if probe.is_folder else []
    if not names:
        raise UsageError(
            f"{probe.name} is no folder with {listed(_METADATA_NAMES)} that has a `file_name`."
        )
    for name, following in pairwise(sorted(names, key=folder_of)):
        if folder_of(name) == folder_of(following):
            raise UsageError(
                f"A folder has several metadata files: {listed([name, following])}. Keep only "
                f"one, or give {_as_source(probe, name)}."
            )
    return names


def _as_source(probe: Probe, metadata_file: str) -> str:
    split = split_purpose_of_path(folder_of(metadata_file))
    return as_source(paths.join(probe.path, metadata_file), split)


def _survey(entries: Iterable[Entry]) -> tuple[set[str], bool]:
    """Returns the images that the rows list, and whether their folders give their splits."""
    images: set[str] = set()
    keys: set[str] = set()
    splits: set[str | None] = set()
    for _, values in entries:
        images.update(_images_in(values))
        keys.update(values)
        splits.add(_split_of(values))
    has_split_column = "split" in map(fold, keys)
    # If some images are in no split's folder, a single folder named like a split may be a class.
    folders_are_splits = None not in splits or len(splits) > 2
    return images, folders_are_splits and not has_split_column


def _images_in(values: dict[str, Any]) -> list[str]:
    return [path for key, path in values.items() if _IMAGE_KEY.fullmatch(key)]


def _split_of(values: dict[str, Any]) -> str | None:
    first_image = next(iter(_images_in(values)), "")
    return split_purpose_of_path(folder_of(first_image))


def _with_split_column(entries: Iterable[Entry]) -> Iterator[Entry]:
    for line, values in entries:
        yield line, values | {"split": Untyped(_split_of(values) or "")}


def _entries(probe: Probe, metadata_files: Sequence[str]) -> Iterator[Entry]:
    """Yields the rows of all metadata files, with the images' paths made relative to the top."""
    for number, name in enumerate(metadata_files):
        for line, values in _entries_of_file(probe, paths.join(probe.path, name)):
            for key in filter(_IMAGE_KEY.fullmatch, values):
                cell = cell_of(values[key])
                values[key] = Untyped(cell and _path_from_top(probe, name, line, cell))
            yield number * LINES_OF_A_FILE + line, values


def _path_from_top(probe: Probe, metadata_file: str, line: int, cell: str) -> str:
    path = posixpath.normpath(path_text(cell))
    if "://" in cell or not is_inside(path):
        raise UsageError(
            f"{probe.name}/{printable(metadata_file)}, line {line}: {quoted(cell)} lies "
            f"outside the file's folder. To allow that, give {_as_source(probe, metadata_file)}."
        )
    return paths.join(folder_of(metadata_file), path)


def _entries_of_file(probe: Probe, path: str) -> Iterator[Entry]:
    if path.endswith(".parquet"):
        with open_parquet(path) as (file, _):
            rows = (row for batch in batches_of(file) for row in batch.to_pylist())
            yield from enumerate(map(flattened, rows), 1)
    elif path.endswith(".jsonl"):
        yield from json_lines(probe.open_text(path))
    else:
        spec = sniff(probe.open_text(path), replace(probe.options, format="csv", header_line=1))
        for line, cells in spec.rows():
            yield line, dict(zip(spec.names, map(Untyped, cells), strict=True))
