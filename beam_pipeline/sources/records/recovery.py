"""Chooses how record files are read: by the manifest beside them, or else by the usual keys."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Protocol, TypeAlias

from beam_pipeline.core import names
from beam_pipeline.core.errors import DatasetError, UsageError
from beam_pipeline.core.flags import flag_of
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

# The label options that apply to other tools' records.
OPTIONS = ("image_column", "label_column", "label_type", "keep_columns", "mask_column")

Splits: TypeAlias = dict[RecordFile, str | None]  # the split of each file, in the order to read


class Recovery(Protocol):
    """Turns records back into images and labels. It may learn from each record that it reads."""

    def recover(self, record: bytes, as_file: AsFile = as_png) -> Recovered:
        """Returns a record's labels, image and mask. Raises Rejected for a bad record.

        `as_file` encodes the image if the record holds raw pixels.
        """

    def outline(self) -> Outline:
        """Returns what holds for all the records. Call it once every record is read."""

    def summary_lines(self) -> list[str]:
        """Returns the lines of the source summary. Call it once every record is read."""


class RecordSet(NamedTuple):
    """Says how to read a set of record files."""

    recovery: Recovery
    splits: dict[str, str | None]  # by the name of each file that is to be read, in order
    manifest: Manifest | None  # None for another tool's records


def merged(recoveries: Sequence[Recovery]) -> Recovery:
    """Returns one recovery that knows what copies learned from a file each, given in file order.

    Its `outline()` and `summary_lines()` are those of one recovery that read all the files. The
    copies are left unchanged. They may be of a new recovery, or of one that has read the first
    record.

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
    """Returns our manifest from a folder, which may be inside an archive, if it has one.

    Raises DatasetError for an unfinished or damaged output.
    """
    if not archive_of(folder):
        return finished_manifest(folder, foreign_ok=True)
    path = paths.join(folder, names.MANIFEST)
    store = input_store(path)
    if not store.info(path):
        return None
    try:
        return parse_manifest(store.read(path), paths.shown(path))
    except ForeignManifest:
        return None


def record_set_of(
    files: Files, is_whole: bool, options: LabelOptions, keeps_all: bool
) -> RecordSet:
    """Returns how to read the files: as our own dataset, or as another tool's records.

    Args:
        files: The record files.
        is_whole: Whether they stand for a whole folder, so that no shard may be missing.
        options: The user's choices of features, which only other tools' records allow.
        keeps_all: Whether to keep all other features of another tool's records as columns.
    """
    folders = sorted({paths.parent(files.path(name)) for name in files.names})
    manifests = [manifest for manifest in map(manifest_in, folders) if manifest]
    if not manifests:
        recovery = ForeignRecords(options, partial(_listed_names, folders[0]), keeps_all)
        return RecordSet(recovery, splits_of(files.names), None)
    if len(folders) > 1:
        raise UsageError(
            f"The records are of several datasets: {listed([*map(paths.shown, folders)], 4)}. "
            "Give one."
        )
    (manifest,) = manifests
    _refuse_feature_options(options)
    splits = _splits_in_manifest(files, is_whole, manifest)
    if strays := [name for name in files.names if name not in splits]:
        raise UsageError(
            f"{files.shown(strays[0])} is not in the manifest of "
            f"{printable(paths.shown(folders[0]))}. Move it to another folder."
        )
    return RecordSet(OwnRecords(manifest), splits, manifest)


def _refuse_feature_options(options: LabelOptions) -> None:
    for option in OPTIONS:
        if getattr(options, option) not in (None, NONE):
            raise UsageError(
                f"{flag_of(option)} is for other tools' records. The manifest says what "
                "these hold, and all of it is kept."
            )


def _splits_in_manifest(files: Files, is_whole: bool, manifest: Manifest) -> dict[str, str | None]:
    """Returns the split of each shard to read, in the manifest's order, and checks its size."""
    folder = paths.join(paths.parent(files.names[0]), "")
    splits: dict[str, str | None] = {}
    for split_name, split in manifest.splits.items():
        for shard in split.shards:
            name = paths.join(folder, shard.file)
            if is_whole or name in files.names:
                if size_of(files.path(name)) != shard.num_bytes:
                    raise DatasetError(
                        f"{files.shown(name)} is missing, or of another size. {REPAIR_HINT}"
                    )
                splits[name] = split_name
    return splits


def open_records(
    patterns: Sequence[str], options: LabelOptions, keeps_all: bool
) -> tuple[Splits, RecordSet]:
    """Returns the record files that a command's PATH arguments name, and how to read them."""
    record_files = find_record_files(patterns)
    top = _common_folder([file.path for file in record_files])
    by_name = {file.path[len(top) :].lstrip("/"): file for file in record_files}
    first_pattern = paths.absolute(patterns[0])
    is_whole = store_for(first_pattern).is_folder(first_pattern)
    record_set = record_set_of(Files(top, list(by_name)), is_whole, options, keeps_all)
    return {by_name[name]: split for name, split in record_set.splits.items()}, record_set


def _common_folder(file_paths: Sequence[str]) -> str:
    """Returns the deepest folder that holds all the files."""
    folder = paths.parent(file_paths[0])
    while not all(path.startswith(f"{folder.rstrip('/')}/") for path in file_paths):
        parent = paths.parent(folder)
        if parent == folder:
            raise UsageError("The files must be in one bucket, or all on disk.")
        folder = parent
    return folder


def _listed_names(folder: str, key: str) -> Sequence[str]:
    """Returns a feature's class names from the file that TensorFlow Datasets saves, if any."""
    path = paths.join(folder, f"{key.replace('/', '-')}.labels.txt")
    store = input_store(path)
    return store.read(path).decode(errors="replace").splitlines() if store.info(path) else ()
