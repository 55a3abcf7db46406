"""Finds the folder where a label file's relative paths start."""

import os
import posixpath
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from beam_pipeline.core.errors import Rejected, StorageError, UsageError
from beam_pipeline.core.messages import listed, log, printable, quoted
from beam_pipeline.core.names import is_litter, looks_like_image
from beam_pipeline.core.options import PathLike
from beam_pipeline.core.parallel import ordered_map
from beam_pipeline.images.formats import image_format
from beam_pipeline.sources.formats.table.cells import path_text
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import ARCHIVES, archive_of, input_store
from beam_pipeline.storage.image_files import image_size, read_image_file

CELEBA_FOLDERS = (
    *("img_align_celeba", "img_align_celeba/img_align_celeba", "Img/img_align_celeba"),
    *("img_align_celeba_png", "Img/img_align_celeba_png", "img_celeba", "Img/img_celeba"),
)
_TRIED_ROWS = 12
_MOST_SUBFOLDERS = 30
_MOST_LISTINGS = 1000
_LISTING = threading.Lock()  # several threads may ask, and one lists the folders


def folders_near(label_file: str) -> list[str]:
    """The usual places of a label file's images, likeliest first."""
    here = paths.parent(label_file)
    above = paths.parent(here)
    stem = posixpath.splitext(paths.basename(label_file))[0]
    subject = re.sub(r"[_-]?(labels?|annotations?|list)$|^instances_", "", stem) or stem
    own = (subject, f"{subject}_images", f"images/{subject}")
    folders = [here, *(paths.join(here, name) for name in (*own, "images", *CELEBA_FOLDERS))]
    folders += [paths.join(above, name) for name in (*own, "images", *CELEBA_FOLDERS)]
    if wider := re.match(r"wider_face_([a-z]+)", stem):
        folders += [paths.join(top, f"WIDER_{wider[1]}/images") for top in (above, here)]
    folders += [above, paths.parent(above), paths.parent(paths.parent(above))]
    return list(dict.fromkeys(folders))


def spread(count: int, most: int) -> list[int]:
    """Up to `most` positions out of `count`, from the first to the last."""
    return sorted({i * (count - 1) // (most - 1) for i in range(most)}) if count else []


def count_found(folder: str, names: Sequence[str]) -> int:
    files = [paths.join(folder, name) for name in names]
    threads = len(files) if any(map(paths.scheme, files)) else 1
    return sum(size is not None for size in ordered_map(image_size, files, min(threads, 16)))


class ImageTest:
    """Whether a cell names an image: by its extension, or else because there is such a file."""

    def __init__(self, label_file: str, given: PathLike | None) -> None:
        self._label_file = label_file
        self._folders = None if given is None else [paths.absolute(given)]

    def __call__(self, cell: str) -> bool:
        name = path_text(cell)
        if looks_like_image(name) or not _may_be_a_path(name):
            return looks_like_image(name)
        forms = dict.fromkeys((name, name.lstrip("/") or name))
        with _LISTING:
            if self._folders is None:
                near = folders_near(self._label_file)
                self._folders = list(dict.fromkeys([*_existing(near), *_subfolders(near[0])]))
        return any(_is_image(paths.join(place, form)) for place in self._folders for form in forms)


def _may_be_a_path(name: str) -> bool:
    return 0 < len(name) < 1000 and "://" not in name and name.isprintable()


def _is_image(path: str) -> bool:
    """A file called `labels` or `notes` beside the table is none."""
    try:
        return image_size(path) is not None and image_format(read_image_file(path)[0]) is not None
    except (Rejected, StorageError):
        return False


def start_at_root(folder: str, rooted: Sequence[str]) -> bool:
    """Whether these names, such as `/a/1.jpg`, mean files below `folder`."""
    tried = [rooted[i] for i in spread(len(rooted), _TRIED_ROWS)]
    return bool(rooted) and not count_found("", tried) and _holds_any(folder, _Unrooted(rooted))


class _Unrooted(Sequence[str]):
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, at: Any) -> Any:
        return self._names[at].lstrip("/")

    def __iter__(self) -> Iterator[str]:
        return (name.lstrip("/") for name in self._names)


def _holds_any(folder: str, names: Sequence[str]) -> bool:
    """By listing the folders that the names lead to, since a download may hold few of them."""
    if count_found(folder, [names[i] for i in spread(len(names), _TRIED_ROWS)]):
        return True
    store = input_store(folder)
    tops = {"", ".", *store.children(folder)[0]}
    stems: dict[str, set[str]] = {}
    for name in names:
        below, _, file = name.rpartition("/")
        is_new = below not in stems and len(stems) < _MOST_LISTINGS
        if is_new and below.partition("/")[0] in tops and below[:1] != "/":
            files = store.children(paths.join(folder, below))[1]
            stems[below] = set(map(_stem, filter(looks_like_image, files)))
        if stems.get(below) and _stem(file) in stems[below]:
            return True
    return False


def _stem(name: str) -> str:
    return name.rpartition(".")[0] if looks_like_image(name) else name


def find_images(given: PathLike | None, usual: Sequence[str], names: Sequence[str]) -> str:
    """The folder under which some of the listed `names` exist, perhaps without a leading /."""
    try:
        return _find_images(given, usual, names)
    except UsageError:
        if any(name.startswith("/") for name in names):
            with suppress(UsageError):
                return _find_images(given, usual, _Unrooted(names))
        raise


def _find_images(given: PathLike | None, usual: Sequence[str], names: Sequence[str]) -> str:
    tried = [names[i] for i in spread(len(names), _TRIED_ROWS)]
    usual = [paths.absolute(folder) for folder in usual] or [os.getcwd()]
    if given is not None:
        folder = paths.absolute(given)
        for place in dict.fromkeys((folder, *sole_folders(folder))):
            if _holds_any(place, names):
                return place
        raise _not_found(tried, folder, usual)
    best, most = "", 0
    for folder in _existing(usual):
        if (found := count_found(folder, tried)) > most:
            best, most = folder, found
        if 2 * most > len(tried):
            _warn_of_rival(best, usual[1:4] if best == usual[0] else (), tried)
            return best
    others = [folder for folder in _subfolders(usual[0]) if count_found(folder, tried) > most]
    # Masks often have the images' names, with another extension.
    others = [one for one in others if len(others) > 1 and _has_as_spelled(one, tried)] or others
    if len(others) > 1:
        raise UsageError(
            f"The listed images could be those in {listed([paths.shown(f) for f in others])}. "
            "Choose with --images."
        )
    if others or best:
        return others[0] if others else best
    if not paths.scheme(usual[0]) and count_found(os.getcwd(), tried):
        return os.getcwd()
    with suppress(StorageError):
        if partial := next((one for one in _existing(usual) if _holds_any(one, names)), None):
            return partial
    packed = [n for n in input_store(usual[0]).children(usual[0])[1] if n.endswith(ARCHIVES)]
    raise UsageError(
        f"Cannot find the images: {quoted(tried[0])} is not in {printable(paths.shown(usual[0]))} "
        "or in the usual folders near it. Say where they are with --images"
        + (f", which also takes an archive such as {quoted(packed[0])}." if packed else ".")
    )


def sole_folders(archive: str) -> Iterator[str]:
    """The folder that an archive wraps all its files in, then the one that this does, and so on."""
    folder, store = archive, archive_of(archive)
    while store and store.top == archive:
        children = store.index.children(folder[len(archive) + 1 :])
        first = list(islice((one for one in children if not is_litter(one[0])), 2))
        if len(first) != 1 or not first[0][1]:
            return
        yield (folder := f"{folder}/{first[0][0]}")


def _has_as_spelled(folder: str, names: Sequence[str]) -> bool:
    return any(input_store(path := paths.join(folder, name)).info(path) for name in names)


def _warn_of_rival(best: str, others: Sequence[str], tried: Sequence[str]) -> None:
    """Beside test.csv, there may be both 0.jpg and test/0.jpg."""
    if any(name.startswith("/") or paths.scheme(name) for name in tried):
        return
    for folder in _existing([best, *others]) if others else ():
        if folder != best and 2 * count_found(folder, tried) > len(tried):
            log.warning(
                f"The images are read from {printable(paths.shown(best))}, but the same names "
                f"are in {printable(paths.shown(folder))}. Choose with --images."
            )


def _not_found(tried: Sequence[str], folder: str, usual: Sequence[str]) -> UsageError:
    shown = printable(paths.shown(folder))
    if not input_store(folder).is_folder(folder):
        message = f"--images {shown} is not a folder."
    else:
        example = quoted(paths.shown(paths.join(folder, tried[0])))
        message = f"--images {shown} has none of the {len(tried)} images tried, such as {example}."
    nearby = _existing([*_subfolders(folder), paths.parent(folder), *usual])
    if better := next((other for other in nearby if count_found(other, tried)), None):
        message += f" They are in {printable(paths.shown(better))}."
    return UsageError(message)


def _existing(folders: Sequence[str]) -> Iterator[str]:
    for folder in folders:
        try:
            if input_store(folder).is_folder(folder):
                yield folder
        except StorageError:  # a guess may lead where the user has no access
            if folder == folders[0]:
                raise


def _subfolders(folder: str) -> list[str]:
    names = [name for name in input_store(folder).children(folder)[0] if not is_litter(name)]
    below = [paths.join(folder, name) for name in names[:_MOST_SUBFOLDERS]]
    return [sub for sub in below if paths.scheme(sub) or archive_of(sub) or os.access(sub, os.X_OK)]
