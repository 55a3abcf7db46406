"""Finds the files of a packed source, which is a file, a folder or a pattern, and their splits."""

import glob
import re
from collections.abc import Callable, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, log, printable, quoted
from beam_pipeline.core.names import is_litter, split_name
from beam_pipeline.core.vocabulary import split_of_hugging_face_shard, split_purpose_of_path
from beam_pipeline.dataset.globbing import names_matching
from beam_pipeline.sources.detect.file_tree import folder_of, tree_of
from beam_pipeline.sources.detect.folder_evidence import has_classes
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.detect.split_folders import describe_unused_files
from beam_pipeline.sources.packed.braces import expand_braces, has_braces
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store, size_of, store_holding

_MOST_ILLUSTRATIONS = 10  # so many loose images may be those of a README
_MOST_EXPANDED = 1_000_000  # names that one pattern's braces may stand for
_ENDING = re.compile(r"(\.(parquet|tfrecords?|tfrec|records?|tar|tgz|gz|bz2|xz|zz))+(?=$|-)", re.I)
_NUMBERING = re.compile(r"[-_.]?\d+-of-\d+.*|[-_.]?\d+(-[0-9a-f-]+)*(\.\w+)?$")
_NUMBER_OF_COUNT = re.compile(r"(?P<stem>.*?)(?P<number>\d+)-of-(?P<count>\d+)")


class Files(NamedTuple):
    """The files of a packed source, in the order in which they are read."""

    top: str  # their folder
    names: Sequence[str]  # relative to `top`
    summary: Sequence[str] = ()  # lines for the source summary, on the folder's unused files

    def path(self, name: str) -> str:
        return f"{self.top.rstrip('/')}/{name}"

    def shown(self, name: str) -> str:
        """Returns a file's path as messages spell it."""
        return printable(paths.shown(self.path(name)))


def has_few_images(probe: Probe) -> bool:
    """Returns whether a folder's loose images are too few to be the dataset."""
    is_few = len(probe.once(tree_of).images) <= _MOST_ILLUSTRATIONS
    return is_few and not probe.once(has_classes)


def named_files(probe: Probe) -> list[str]:
    """Returns the name of a source that is a file, or the names that it matches as a pattern.

    A pattern is a glob, or has braces. Raises UsageError if a file that braces name is missing.
    """
    folder, name = paths.parent(probe.path), paths.basename(probe.path)
    store = store_holding(probe.path)
    if store.info(probe.path):
        return [name]
    if has_braces(folder) and not store.is_folder(folder):
        raise UsageError(
            f"{probe.name} has braces in a folder's name, but they are supported only in the last "
            "part of the path."
        )
    if not (glob.has_magic(name) or has_braces(name)) or not store.is_folder(folder):
        return []
    present = {file for file in store.children(folder)[1] if not is_litter(file)}
    if has_braces(name):
        return _named_by_braces(name, present, probe.name)
    return sorted(names_matching(present, name))


def _named_by_braces(pattern: str, present: set[str], source_name: str) -> list[str]:
    names = list(islice(expand_braces(pattern), _MOST_EXPANDED + 1))
    if len(names) > _MOST_EXPANDED:
        raise UsageError(f"{source_name} names over {_MOST_EXPANDED:,} files.")
    found: set[str] = set()
    missing = []
    for name in names:
        if name in present:
            found.add(name)
        elif glob.has_magic(name) and (matches := names_matching(present, name)):
            found.update(matches)
        else:
            missing.append(name)
    if missing:
        raise UsageError(
            f"{source_name} names {counted(len(names), 'file')}, and its folder lacks "
            f"{len(missing):,}: {listed(missing, 3)}."
        )
    return sorted(found)


def first_bytes(probe: Probe) -> bytes:
    """Returns the start of the first of `named_files` that is not empty."""
    for name in probe.once(named_files):
        path = paths.join(paths.parent(probe.path), name)
        if size_of(path):
            return store_holding(path).read(path, 1 << 16)
    return b""


def find_files(
    probe: Probe,
    in_folder: Callable[[Probe], Sequence[str]],
    kind: str,
    other_endings: Sequence[str] = (),
) -> Files:
    """Returns the source's files. Raises UsageError if there are none.

    Args:
        probe: The source.
        in_folder: Lists the format's files, if the source is a folder.
        kind: What messages call those files.
        other_endings: Those of further files that the format uses, and that are not unused.
    """
    if probe.is_folder:
        names, tree = sorted(probe.once(in_folder)), probe.once(tree_of)
        files = Files(
            probe.path, names, describe_unused_files(tree, [*names, *tree.ending(*other_endings)])
        )
    else:
        files = Files(paths.parent(probe.path), probe.once(named_files))
    if not files.names:
        state = f"holds no {kind}" if probe.is_folder else "does not exist"
        raise UsageError(f"{probe.name} {state}.")
    return files


def warn_of_missing_files(files: Files) -> None:
    """Warns if names such as `train-00001-of-00004` show that some files are not there."""
    numbers_by_series: dict[tuple[str, int], set[str]] = {}
    for match in filter(None, map(_NUMBER_OF_COUNT.match, files.names)):
        series = match["stem"], int(match["count"])
        numbers_by_series.setdefault(series, set()).add(match["number"])
    for (stem, count), numbers in numbers_by_series.items():
        if len(numbers) < count:
            log.warning(
                f"Only {len(numbers):,} of the {count:,} files {printable(stem)}* are read."
            )


def splits_of(names: Sequence[str]) -> dict[str, str | None]:
    """Returns each file's split, which is None for all if the names give no splits.

    Files whose names differ only in their numbers are a series, and share a split. A series that
    has no such word, or the same as another series, is a split under its own name.
    """
    series_by_name = {name: _series(name) for name in names}
    purposes = {series: split_purpose_of_path(series) for series in series_by_name.values()}
    if not any(purposes.values()):
        return _hugging_face_splits(names)
    splits = {}
    for series, purpose in purposes.items():
        alike = sorted(other for other in purposes if purposes[other] == purpose)
        if purpose and len(set(map(folder_of, alike))) > 1:
            raise _several_variants(purpose, alike)
        if purpose and len(alike) == 1:
            splits[series] = purpose
        else:
            own_name = paths.basename(series.rstrip("/")) or "other"
            splits[series] = split_name(own_name, printable(series))
    return {name: splits[series] for name, series in series_by_name.items()}


def _hugging_face_splits(names: Sequence[str]) -> dict[str, str | None]:
    """Returns the splits of files such as `query-00000-of-00001.parquet`, by those names.

    One name alone, such as `data` or `part`, is not taken for a split.
    """
    words = {name: split_of_hugging_face_shard(paths.basename(name)) for name in names}
    if len(set(filter(None, words.values()))) < 2:
        return dict.fromkeys(names)
    splits: dict[str, str | None] = {}
    first_by_split: dict[str, str] = {}
    for name, word in words.items():
        own_name = word or paths.basename(_series(name).rstrip("/")) or "other"
        splits[name] = split = split_name(own_name, printable(name))
        first = first_by_split.setdefault(split, name)
        if folder_of(first) != folder_of(name):
            raise _several_variants(split, [_series(first), _series(name)])
    return splits


def _several_variants(split: str, series: Sequence[str]) -> UsageError:
    """Returns the error, which suggests the folder at which the variants' paths part."""
    first, last = (folder_of(name).split("/") for name in (series[0], series[-1]))
    shared = takewhile(lambda steps: steps[0] == steps[1], zip(first, last, strict=False))
    variant = "/".join(first[: len(list(shared)) + 1])
    example = f", such as {quoted(variant)} within SOURCE" if variant else ""
    return UsageError(
        f"There are several sets of files for the split {split}, which may be variants of one "
        f"dataset: {listed([f'{name}*' for name in series], 4)}. Give one's folder{example}."
    )


def pattern_of_series(path: str) -> str:
    """Returns a glob for a file and the others of its series, or the path if it has no series."""
    folder, name = paths.parent(path), paths.basename(path)
    start = _series(name)
    if not name.startswith(start) or not (number := re.match(r"[-_.]?(?=\d)", name[len(start) :])):
        return path
    pattern = f"{glob.escape(start)}{number[0]}[0-9]*"
    matches = names_matching(input_store(folder).children(folder)[1], pattern)
    is_exact = all(_series(match) == start for match in matches)
    return paths.join(folder, pattern) if is_exact and start and len(matches) > 1 else path


def _series(name: str) -> str:
    """Returns a file's name without its ending and its numbers."""
    folder, slash, basename = name.rpartition("/")
    return folder + slash + _NUMBERING.sub("", _ENDING.sub("", basename), 1)


def refuse_images(probe: Probe, kind: str) -> None:
    """Raises UsageError for --images, which means nothing where the images are embedded."""
    if probe.options.images is not None:
        raise UsageError(
            f"--images is for label files, but the images are within the {kind}. Leave it out."
        )
