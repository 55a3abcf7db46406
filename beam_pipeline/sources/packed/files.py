"""The files of a packed source, which is one file, a folder or a glob, and the split of each."""

import fnmatch
import glob
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, log, printable
from beam_pipeline.core.names import is_litter, split_name
from beam_pipeline.sources.detect.evidence import has_classes
from beam_pipeline.sources.detect.file_tree import folder_of, tree_of
from beam_pipeline.sources.detect.folder_words import named_split
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.detect.split_folders import unused_files
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store, size_of

_ILLUSTRATIONS = 10  # so many images may be those of a README
_ENDING = re.compile(r"(\.(parquet|tfrecords?|tfrec|records?|tar|tgz|gz|bz2|xz|zz))+(?=$|-)", re.I)
_NUMBERING = re.compile(r"[-_.]?\d+-of-\d+.*|[-_.]?\d+(-[0-9a-f-]+)*(\.\w+)?$")
_COUNTED = re.compile(r"(.*?)(\d+)-of-(\d+)")


class Files(NamedTuple):
    top: str
    names: Sequence[str]
    reading: Sequence[str] = ()

    def path(self, name: str) -> str:
        return f"{self.top.rstrip('/')}/{name}"

    def shown(self, name: str) -> str:
        return printable(paths.shown(self.path(name)))


def has_few_images(probe: Probe) -> bool:
    return len(probe.once(tree_of).pictures) <= _ILLUSTRATIONS and not probe.once(has_classes)


def named_files(probe: Probe) -> list[str]:
    """For `Probe.once`, of what is no folder: its own name, or those that it matches as a glob."""
    folder, name = paths.parent(probe.path), paths.basename(probe.path)
    store = input_store(probe.path)
    if store.info(probe.path):
        return [name]
    if not glob.has_magic(name) or not store.is_folder(folder):
        return []
    return sorted(n for n in fnmatch.filter(store.children(folder)[1], name) if not is_litter(n))


def first_bytes(probe: Probe) -> bytes:
    """For `Probe.once`: of the first of `named_files` that has any."""
    files = (paths.join(paths.parent(probe.path), name) for name in probe.once(named_files))
    return next((input_store(path).read(path, 1 << 16) for path in files if size_of(path)), b"")


def find_files(
    probe: Probe, in_folder: Callable[[Probe], Sequence[str]], kind: str, read: Sequence[str] = ()
) -> Files:
    """`read` are the endings of other files that the format uses."""
    if probe.is_folder:
        names, tree = sorted(probe.once(in_folder)), probe.once(tree_of)
        files = Files(probe.path, names, unused_files(tree, [*names, *tree.ending(*read)]))
    else:
        files = Files(paths.parent(probe.path), probe.once(named_files))
    if not files.names:
        state = f"holds no {kind}" if probe.is_folder else "does not exist"
        raise UsageError(f"{probe.name} {state}.")
    for gap in _gaps(files.names):
        log.warning(gap)
    return files


def _gaps(names: Sequence[str]) -> list[str]:
    series: dict[tuple[str, int], set[str]] = {}
    for match in filter(None, map(_COUNTED.match, names)):
        series.setdefault((match[1], int(match[3])), set()).add(match[2])
    return [
        f"Only {len(found):,} of the {count:,} files {printable(stem)}* are read."
        for (stem, count), found in series.items()
        if len(found) < count
    ]


def splits_of(names: Sequence[str]) -> dict[str, str | None]:
    """Files whose names differ only in their numbers share one."""
    series = {name: _series(name) for name in names}
    found = {one: named_split(one) for one in series.values()}
    if not any(found.values()):
        return dict.fromkeys(names)
    splits = {}
    for one, split in found.items():
        alike = sorted(other for other in found if found[other] == split)
        if split and len(set(map(folder_of, alike))) > 1:
            raise UsageError(
                f"There are several sets of files for the split {split}, which may be variants of "
                f"one dataset: {listed([f'{name}*' for name in alike], 4)}. Give one's folder."
            )
        own = paths.basename(one.rstrip("/")) or "other"
        splits[one] = split if split and len(alike) == 1 else split_name(own, printable(one))
    return {name: splits[one] for name, one in series.items()}


def _series(name: str) -> str:
    folder, slash, own = name.rpartition("/")
    return folder + slash + _NUMBERING.sub("", _ENDING.sub("", own), 1)


def refuse_images(probe: Probe, kind: str) -> None:
    if probe.options.images is not None:
        raise UsageError(f"--images is for label files, but the pictures are within the {kind}.")
