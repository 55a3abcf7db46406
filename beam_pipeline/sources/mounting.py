"""Enters the archives that a command names, so that the formats see folders."""

from collections.abc import Iterator, Sequence

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import log, printable, quoted
from beam_pipeline.sources.detect.folder_words import PLAIN_SPLIT
from beam_pipeline.sources.detect.image_folder import sole_folders
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.index import Index
from beam_pipeline.storage.archives.member import Member
from beam_pipeline.storage.archives.mounts import ARCHIVES, Mounts


def mount_options(options: LabelOptions, mounts: Mounts) -> None:
    lists = (options.partition, options.identity, options.landmarks, options.boxes)
    for path in filter(None, (options.images, options.masks, *lists)):
        mounts.enter(paths.absolute(path), options.text_encoding)


def mount_source(path: str, options: LabelOptions, mounts: Mounts) -> str:
    """An archive that wraps all its files in one folder stands for that folder."""
    if not mounts.enter(path, options.text_encoding):
        return path
    if options.format == "webdataset" or (folder := next(sole_folders(path), None)) is None:
        return path
    name, stem = paths.basename(folder), paths.basename(path).partition(".")[0]
    if name != stem and PLAIN_SPLIT.fullmatch(name.lower()):
        return path
    if name != stem:
        log.info(f"All of {printable(paths.shown(path))} is in {quoted(name)}, so that is SOURCE.")
    return folder


def mount_all(top: str, archives: Sequence[str], options: LabelOptions, mounts: Mounts) -> None:
    """Makes `top` a folder in which each of its archives is unpacked, under its name."""

    def members() -> Iterator[tuple[str, Member]]:
        for name in archives:
            store = mounts.mount(path := f"{top}/{name}", options.text_encoding)
            stem = name[: -max(len(end) for end in ARCHIVES if name.lower().endswith(end))]
            own = paths.basename(stem)
            wrapper = f"{own}/" if next(sole_folders(path), "") == f"{path}/{own}" else ""
            for inner in store.index.names:
                yield f"{stem}/{inner.removeprefix(wrapper)}", store.member(f"{path}/{inner}")

    if (index := Index(members())).repeated:
        raise UsageError(f"Two archives would both unpack to {quoted(index.repeated[0])}.")
    mounts.add(top, index)
