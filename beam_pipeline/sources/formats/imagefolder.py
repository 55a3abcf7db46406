"""Hugging Face's imagefolder: a metadata file at the top, or in each split's folder."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, printable, quoted
from beam_pipeline.core.names import is_inside
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.file_tree import folder_of, tree_of
from beam_pipeline.sources.detect.folder_words import named_split
from beam_pipeline.sources.detect.pairing import warn_of
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.detect.split_folders import unused_files
from beam_pipeline.sources.formats.parquet.schema import open_parquet, rows_of
from beam_pipeline.sources.formats.table import source as table
from beam_pipeline.sources.formats.table.cells import path_text
from beam_pipeline.sources.formats.table.columns import TableColumns, fold
from beam_pipeline.sources.formats.table.json_objects import (
    Entries,
    cells_of,
    json_lines,
    table_of_entries,
)
from beam_pipeline.sources.formats.table.sniffing import sniff
from beam_pipeline.sources.text.sheets import LINES_OF_A_FILE
from beam_pipeline.storage import paths

OPTIONS = table.OPTIONS
_NAMES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
_PICTURE_KEY = re.compile(r"(.*_)?file_name")


def detect(probe: Probe) -> Evidence | None:
    found = probe.once(_members) if probe.is_folder else []
    return Evidence(found[0]) if found else None


def _members(probe: Probe) -> list[str]:
    tree = probe.once(tree_of)
    return sorted(
        name
        for name in tree.named(*_NAMES)
        if name.endswith(".parquet") or "file_name" in tree.head(name).partition("\n")[0]
    )


def open_source(probe: Probe) -> Source:
    if not probe.is_folder or not (members := probe.once(_members)):
        raise UsageError(f"{probe.name} is no folder with {listed(_NAMES)} that has a `file_name`.")
    if probe.options.images is not None:
        raise UsageError(
            "--images cannot go with an imagefolder. Give its metadata file as SOURCE."
        )
    if len(set(map(folder_of, members))) < len(members):
        raise UsageError(
            f"A folder has several metadata files: {listed(members)}. Give one as SOURCE."
        )
    tree, named = probe.once(tree_of), set[str]()
    splits = set[str | None]()
    has_own_splits = False
    for _, cells in _entries(probe, members):
        pictures = [cell for key, cell in cells.items() if _PICTURE_KEY.fullmatch(key)]
        named.update(pictures)
        splits.add(_split_of(cells))
        has_own_splits |= "split" in map(fold, cells)
    has_splits = not has_own_splits and (None not in splits or len(splits) > 2)

    def entries() -> Entries:
        for line, cells in _entries(probe, members):
            yield line, (cells | {"split": _split_of(cells) or ""}) if has_splits else cells

    warn_of(
        [name for name in tree.pictures if name not in named], "image", "that no metadata lists"
    )
    spec = table_of_entries(probe.path, entries, probe.options, listed(members, 3), members)
    column = probe.options.image_column or ("file_name" if "file_name" in spec.names else None)
    source = table.TableSource(TableColumns(spec), replace(probe.options, image_column=column))
    source.kind = "a Hugging Face imagefolder"
    source.further_reading = unused_files(tree, [*members, *tree.pictures])
    return source


def _split_of(cells: dict[str, str]) -> str | None:
    path = next((cell for key, cell in cells.items() if _PICTURE_KEY.fullmatch(key)), "")
    return named_split(folder_of(path))


def _entries(probe: Probe, members: Sequence[str]) -> Entries:
    """With the images' paths from the top."""
    for number, name in enumerate(members):
        for line, cells in _rows(probe, paths.join(probe.path, name)):
            for key in (key for key in cells if cells[key] and _PICTURE_KEY.fullmatch(key)):
                if "://" in cells[key] or not is_inside(
                    path := posixpath.normpath(path_text(cells[key]))
                ):
                    raise UsageError(
                        f"{probe.name}/{printable(name)}, line {line}: {quoted(cells[key])} lies "
                        "outside the file's folder. To allow that, give the file as SOURCE."
                    )
                cells[key] = paths.join(folder_of(name), path)
            yield number * LINES_OF_A_FILE + line, cells


def _rows(probe: Probe, path: str) -> Entries:
    if path.endswith(".parquet"):
        return _parquet_rows(path)
    file = probe.open_text(path)
    if path.endswith(".jsonl"):
        return json_lines(file)
    spec = sniff(file, replace(probe.options, format="csv", header_line=1))
    return ((line, dict(zip(spec.names, cells, strict=True))) for line, cells in spec.rows())


def _parquet_rows(path: str) -> Entries:
    with open_parquet(path) as (file, _):
        yield from enumerate(map(cells_of, rows_of(file)), 1)
