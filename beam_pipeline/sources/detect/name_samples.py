"""Tries a sample of a source's image names in a folder, without a search."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from beam_pipeline.core.names import looks_like_image
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store
from beam_pipeline.storage.image_files import image_size

T = TypeVar("T")

_TRIED_ROWS = 12
_MOST_LISTINGS = 1000


def evenly_spaced(count: int, most: int) -> list[int]:
    """Returns up to `most` evenly spaced positions out of `count`, from the first to the last."""
    return sorted({i * (count - 1) // (most - 1) for i in range(most)}) if count else []


def sample_of(items: Sequence[T], most: int = _TRIED_ROWS) -> list[T]:
    """Returns up to `most` evenly spaced items: by default, the few by which a folder is tried."""
    return [items[i] for i in evenly_spaced(len(items), most)]


def count_found(folder: str, names: Sequence[str]) -> int:
    """Returns how many of the listed images exist below a folder."""
    files = [paths.join(folder, name) for name in names]
    threads = len(files) if any(map(paths.scheme, files)) else 1
    return sum(size is not None for size in ordered_map(image_size, files, min(threads, 16)))


def are_rooted_in(folder: str, rooted: Sequence[str]) -> bool:
    """Returns whether names such as `/a/1.jpg` mean files below `folder`, and not below /."""
    if not rooted or count_found("", sample_of(rooted)):
        return False
    names = WithoutLeadingSlash(rooted)
    return bool(count_found(folder, sample_of(names))) or lists_any(folder, names)


class WithoutLeadingSlash(Sequence[str]):
    """A view of the names, which may be too many to copy, as relative paths."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, index: Any) -> Any:
        return self._names[index].lstrip("/")

    def __iter__(self) -> Iterator[str]:
        return (name.lstrip("/") for name in self._names)


def lists_any(folder: str, names: Sequence[str]) -> bool:
    """Returns whether any of the listed images is below a folder.

    A partial download may hold so few that a sample finds none. So this lists the folders that the
    names lead to.
    """
    store = input_store(folder)
    subfolders, _ = store.children(folder)
    first_steps = {"", ".", *subfolders}
    stems_in: dict[str, set[str]] = {}  # the images of each folder that was listed
    for name in names:
        parent, _, file = name.rpartition("/")
        may_list = parent not in stems_in and len(stems_in) < _MOST_LISTINGS
        if may_list and parent.partition("/")[0] in first_steps and not parent.startswith("/"):
            _, files = store.children(paths.join(folder, parent))
            stems_in[parent] = set(map(_stem, filter(looks_like_image, files)))
        if stems_in.get(parent) and _stem(file) in stems_in[parent]:
            return True
    return False


def _stem(name: str) -> str:
    return name.rpartition(".")[0] if looks_like_image(name) else name
