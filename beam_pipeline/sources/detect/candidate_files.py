"""Lists the files that may be a source's images, for a search by their names."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from beam_pipeline.core.errors import StorageError, UsageError
from beam_pipeline.core.messages import captured_log
from beam_pipeline.core.names import is_litter, looks_like_image
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.core.system import local_paths
from beam_pipeline.sources.detect.listed_paths import image_key
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import archive_of, input_store

_MOST_FRUITLESS_FOLDERS = 1000
_STORE_THREADS = 16


def keys_by_folder(folders: Iterable[str]) -> dict[str, frozenset[str]]:
    """Returns the `image_key` of each file in each folder. A folder may be missing or closed."""

    def keys_in(folder: str) -> frozenset[str]:
        try:
            _, files = input_store(folder).children(folder)
        except (StorageError, ValueError):  # a listed folder may be any text
            return frozenset()
        return frozenset(map(image_key, files))

    distinct = list(dict.fromkeys(folders))
    threads = _STORE_THREADS if any(map(paths.scheme, distinct)) else 1
    return dict(zip(distinct, ordered_map(keys_in, distinct, threads), strict=True))


def images_named(keys: Collection[str], folders: Sequence[str], are_given: bool) -> list[str]:
    """Returns the sorted paths of the images below `folders` whose `image_key` is among `keys`.

    Unless the user has given the folders, they may hold anything else besides. Then a subfolder is
    left alone if it cannot be read, or if a long walk in it has met none of the images.
    """
    found: set[str] = set()
    with captured_log():  # links that a walk skips lead to files that it has found
        for folder in outermost(folders):
            if are_given:
                found.update(_walk(folder, keys, may_give_up=False))
                continue
            with suppress(StorageError):
                subfolders, files = input_store(folder).children(folder)
                found.update(f"{folder}/{file}" for file in files if _is_wanted(file, keys))
                for name in subfolders:
                    if not is_litter(name):
                        with suppress(StorageError, UsageError):
                            found.update(_walk(f"{folder}/{name}", keys, may_give_up=True))
    return sorted(found)


def outermost(folders: Sequence[str]) -> list[str]:
    """Returns the folders that no walk of another reaches. A whole disk is never walked."""
    walked = [folder for folder in dict.fromkeys(folders) if not local_paths.is_root(folder)]

    def is_reached(folder: str, other: str) -> bool:
        return folder.startswith(f"{other}/") and archive_of(folder) is archive_of(other)

    return [folder for folder in walked if not any(is_reached(folder, other) for other in walked)]


def _is_wanted(file: str, keys: Collection[str]) -> bool:
    return looks_like_image(file) and image_key(file) in keys and not is_litter(file)


def _walk(folder: str, keys: Collection[str], may_give_up: bool) -> Iterator[str]:
    entered: set[str] = set()

    def skip(name: str) -> bool:
        parent, _, own_name = name.rpartition("/")
        if may_give_up:
            entered.add(parent)
            if len(entered) > _MOST_FRUITLESS_FOLDERS:
                return True
        return is_litter(own_name)

    for name in input_store(folder).walk(folder, skip):
        if _is_wanted(name.rpartition("/")[2], keys):
            may_give_up = False
            yield f"{folder}/{name}"
