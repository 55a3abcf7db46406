"""Mounts the archives that a command names, so that the formats see them as folders."""

from collections.abc import Iterator, Sequence

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import log, printable, quoted
from beam_pipeline.core.vocabulary import is_plain_split_word
from beam_pipeline.sources.detect.nearby_folders import sole_folders
from beam_pipeline.sources.options import LabelOptions, input_paths
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.index import ArchiveIndex
from beam_pipeline.storage.archives.member import Member
from beam_pipeline.storage.archives.mounts import ARCHIVES, Mounts


def mount_options(options: LabelOptions, mounts: Mounts) -> None:
    """Mounts the archives on the paths that options such as --images name."""
    for path in input_paths(options):
        mounts.enter(path, options.text_encoding)


def mount_source(path: str, options: LabelOptions, mounts: Mounts) -> str:
    """Mounts the archives on the path of SOURCE, and returns the path that the formats look at.

    An archive that wraps all its files in one folder stands for that folder.
    """
    is_archive = mounts.enter(path, options.text_encoding)
    if not is_archive or options.format == "webdataset":  # there, folders are part of the keys
        return path
    wrapper = next(sole_folders(path), None)
    if wrapper is None:
        return path
    name, archive_stem = paths.basename(wrapper), paths.basename(path).partition(".")[0]
    if name != archive_stem:
        if is_plain_split_word(name.lower()):  # the folder is a split, and no mere wrapper
            return path
        log.info(f"All of {printable(paths.shown(path))} is in {quoted(name)}, so that is SOURCE.")
    return wrapper


def mount_all(top: str, archives: Sequence[str], options: LabelOptions, mounts: Mounts) -> None:
    """Mounts `top` as a folder in which each of its archives is unpacked, under its own name."""

    def members() -> Iterator[tuple[str, Member]]:
        for name in archives:
            path = f"{top}/{name}"
            store = mounts.mount(path, options.text_encoding)
            folder = _without_extension(name)
            # If cats.zip holds only cats/, it unpacks to cats/, and not to cats/cats/.
            own_name = paths.basename(folder)
            is_wrapped = next(sole_folders(path), "") == f"{path}/{own_name}"
            wrapper = f"{own_name}/" if is_wrapped else ""
            for inner in store.index.names:
                yield f"{folder}/{inner.removeprefix(wrapper)}", store.member(f"{path}/{inner}")

    index = ArchiveIndex(members())
    if index.repeated:
        raise UsageError(f"Two archives would both unpack to {quoted(index.repeated[0])}.")
    mounts.add(top, index)


def _without_extension(archive: str) -> str:
    longest = max(len(ending) for ending in ARCHIVES if archive.lower().endswith(ending))
    return archive[:-longest]
