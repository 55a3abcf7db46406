"""Names the folders near a label file, or near another folder, that may hold images."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from beam_pipeline.core.errors import StorageError
from beam_pipeline.core.names import is_litter
from beam_pipeline.sources.detect.folder_words import series_of
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import archive_of, input_store

CELEBA_FOLDERS = (
    *("img_align_celeba", "img_align_celeba/img_align_celeba", "Img/img_align_celeba"),
    *("img_align_celeba_png", "Img/img_align_celeba_png", "img_celeba", "Img/img_celeba"),
)
_MOST_SUBFOLDERS = 30


def folders_near(label_file: str) -> list[str]:
    """Returns the usual places of a label file's images, likeliest first."""
    here = paths.parent(label_file)
    above = paths.parent(here)
    stem = posixpath.splitext(paths.basename(label_file))[0]
    subject = re.sub(r"[_-]?(labels?|annotations?|list)$|^instances_", "", stem) or stem
    named_after_file = (subject, f"{subject}_images", f"images/{subject}")
    names = (*named_after_file, "images", *CELEBA_FOLDERS)
    # `_near` counts on the file's own folder being first, and those named after it next.
    folders = [here, *(paths.join(top, name) for top in (here, above) for name in names)]
    if wider := re.match(r"wider_face_([a-z]+)", stem):
        folders += [paths.join(top, f"WIDER_{wider[1]}/images") for top in (above, here)]
    folders += [above, paths.parent(above), paths.parent(paths.parent(above))]
    return list(dict.fromkeys(folders))


def existing_folders(folders: Sequence[str]) -> Iterator[str]:
    """Yields the folders that exist. Only for the first is a lack of access an error."""
    for folder in folders:
        try:
            if input_store(folder).is_folder(folder):
                yield folder
        except StorageError:  # a guess may lead where the user has no access
            if folder == folders[0]:
                raise


def subfolders_of(folder: str) -> list[str]:
    """Returns the paths of a folder's first few subfolders that the user may enter."""
    children, _ = input_store(folder).children(folder)
    names = [name for name in children if not is_litter(name)]
    below = [paths.join(folder, name) for name in names[:_MOST_SUBFOLDERS]]
    return [sub for sub in below if paths.scheme(sub) or archive_of(sub) or os.access(sub, os.X_OK)]


def sole_folders(archive: str) -> Iterator[str]:
    """Yields the folder that wraps all of an archive's files, then the one within that, and so on.

    It yields nothing for a path that is not a mounted archive.
    """
    store = archive_of(archive)
    if store is None or store.top != archive:
        return
    folder = archive
    while True:
        children = store.index.children(folder[len(archive) + 1 :])
        visible = ((name, is_folder) for name, is_folder in children if not is_litter(name))
        first_two = list(islice(visible, 2))
        if len(first_two) != 1:
            return
        [(name, is_folder)] = first_two
        if not is_folder:
            return
        folder = f"{folder}/{name}"
        yield folder


def other_parts(folder: str) -> list[str]:
    """Returns the neighbours of a folder that are numbered like it, as `part2` is like `part1`."""
    name = paths.basename(folder)
    if not any(map(str.isdecimal, name)):
        return []
    neighbours = subfolders_of(paths.parent(folder))
    return [one for one in neighbours if one != folder and series_of([name, paths.basename(one)])]
