"""Chooses how some record files are read: by the manifest beside them, or by usual names."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Protocol, TypeAlias

from beam_pipeline.core import names
from beam_pipeline.core.errors import DatasetError, UsageError
from beam_pipeline.core.manifest import ForeignManifest, Manifest, parse_manifest
from beam_pipeline.core.messages import listed, printable
from beam_pipeline.dataset.files import RecordFile, find_record_files
from beam_pipeline.dataset.folder import REPAIR_HINT, finished_manifest
from beam_pipeline.sources.options import NONE, LabelOptions
from beam_pipeline.sources.packed.files import Files, splits_of
from beam_pipeline.sources.records.class_names import ClassRenames
from beam_pipeline.sources.records.foreign import ForeignRecords
from beam_pipeline.sources.records.lines import Outline, Recovered
from beam_pipeline.sources.records.own import OwnRecords
from beam_pipeline.sources.records.values import AsFile, as_png
from beam_pipeline.storage import paths, store_for
from beam_pipeline.storage.archives.mounts import archive_of, input_store, size_of

OPTIONS = ("image_column", "label_column", "label_type", "keep_columns", "mask_column")

Splits: TypeAlias = dict[RecordFile, str | None]


class Recovery(Protocol):
    def recover(self, record: bytes, as_file: AsFile = as_png) -> Recovered:
        """`as_file` is for raw pixels. Raises Rejected."""

    def outline(self) -> Outline:
        """Once every record is read."""

    def reading(self) -> list[str]:
        """Likewise."""


class Reading(NamedTuple):
    recovery: Recovery
    splits: dict[str, str | None]  # by the name of each file that is to be read, in order
    manifest: Manifest | None


def merged(recoveries: Sequence[Recovery]) -> Recovery:
    """Returns one recovery that knows what copies learned from a file each, given in file order.

    Its `outline()` and `reading()` are those of one recovery that read all the files. The copies
    are left unchanged. They may be of a new recovery, or of one that has read the first record.

    Two things remain for the caller:
    - Each file's lines must go through `class_renames(...).apply`, or classes can be confused.
    - After a UsageError from a copy or from here (MergeConflict is one), the files must be read
      in order by one new recovery. That either succeeds, or raises the error to show.
    """
    first, *others = recoveries
    if not isinstance(first, ForeignRecords):
        return first  # Our own records are read by their manifest, so nothing was learned.
    result = copy.deepcopy(first)
    for other in others:
        assert isinstance(other, ForeignRecords)
        result.merge(other)
    return result


def class_renames(of_all_files: Recovery, of_one_file: Recovery) -> ClassRenames:
    """Returns the corrections for one file's lines. `of_all_files` comes from `merged`."""
    if isinstance(of_all_files, ForeignRecords) and isinstance(of_one_file, ForeignRecords):
        return of_all_files.renames_from(of_one_file)
    return ClassRenames({}, {})


def manifest_in(folder: str) -> Manifest | None:
    """Raises DatasetError for an unfinished or damaged output."""
    if not archive_of(folder):
        return finished_manifest(folder, foreign_ok=True)
    store = input_store(path := paths.join(folder, names.MANIFEST))
    try:
        return parse_manifest(store.read(path), paths.shown(path)) if store.info(path) else None
    except ForeignManifest:
        return None


def reading_of(files: Files, is_whole: bool, options: LabelOptions, keeps_all: bool) -> Reading:
    """`is_whole` if the files are all those of a folder."""
    folders = sorted({paths.parent(files.path(name)) for name in files.names})
    manifests = {folder: found for folder in folders if (found := manifest_in(folder))}
    if not manifests:
        recovery = ForeignRecords(options, partial(_listed_names, folders[0]), keeps_all)
        return Reading(recovery, splits_of(files.names), None)
    if len(folders) > 1:
        raise UsageError(
            f"The records are of several datasets: {listed([*map(paths.shown, folders)], 4)}. "
            "Give one."
        )
    (manifest,) = manifests.values()
    for option in OPTIONS:
        if getattr(options, option) not in (None, NONE):
            raise UsageError(
                f"--{option.replace('_', '-')} is for other tools' records. The manifest says what "
                "these hold, and all of it is kept."
            )
    below = paths.join(paths.parent(files.names[0]), "")
    splits: dict[str, str | None] = {}
    for split, part in manifest.splits.items():
        for shard in part.shards:
            if (name := paths.join(below, shard.file)) in files.names or is_whole:
                if size_of(files.path(name)) != shard.num_bytes:
                    raise DatasetError(
                        f"{files.shown(name)} is missing, or of another size. {REPAIR_HINT}"
                    )
                splits[name] = split
    if strays := [name for name in files.names if name not in splits]:
        raise UsageError(
            f"{files.shown(strays[0])} is not in the manifest of "
            f"{printable(paths.shown(folders[0]))}. Move it to another folder."
        )
    return Reading(OwnRecords(manifest), splits, manifest)


def open_records(
    patterns: Sequence[str], options: LabelOptions, keeps_all: bool
) -> tuple[Splits, Reading]:
    """For a tool's PATH."""
    found = find_record_files(patterns)
    top = paths.parent(found[0].path)
    while not all(file.path.startswith(f"{top.rstrip('/')}/") for file in found):
        if top == (top := paths.parent(top)):
            raise UsageError("The files must be in one bucket, or all on disk.")
    files = {file.path[len(top) :].lstrip("/"): file for file in found}
    is_whole = store_for(first := paths.absolute(patterns[0])).is_folder(first)
    reading = reading_of(Files(top, list(files)), is_whole, options, keeps_all)
    return {files[name]: split for name, split in reading.splits.items()}, reading


def _listed_names(folder: str, key: str) -> Sequence[str]:
    """As TensorFlow Datasets saves them."""
    path = paths.join(folder, f"{key.replace('/', '-')}.labels.txt")
    store = input_store(path)
    return store.read(path).decode(errors="replace").splitlines() if store.info(path) else ()
