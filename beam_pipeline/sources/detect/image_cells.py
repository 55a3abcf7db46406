"""Detects whether a table's cell names an image."""

import threading
from collections.abc import Sequence

from beam_pipeline.core.errors import Rejected, StorageError
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.core.options import PathLike
from beam_pipeline.images.formats import image_format
from beam_pipeline.sources.detect.nearby_folders import (
    existing_folders,
    folders_near,
    subfolders_of,
)
from beam_pipeline.sources.options import absolute_folders
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.storage import paths
from beam_pipeline.storage.image_files import image_size, read_image_file

_LISTING_LOCK = threading.Lock()  # several threads may ask, and one lists the folders


class ImageTest:
    """Says whether a cell names an image: by its extension, or because there is such a file.

    Such files are looked for under `given`, which is --images, or else near the label file.
    """

    def __init__(self, label_file: str, given: PathLike | Sequence[PathLike] | None) -> None:
        self._label_file = label_file
        self._folders = list(absolute_folders(given)) or None

    def __call__(self, cell: str) -> bool:
        name = path_text(cell)
        if looks_like_image(name):
            return True
        if not _may_be_a_path(name):
            return False
        forms = dict.fromkeys((name, name.lstrip("/") or name))
        with _LISTING_LOCK:
            if self._folders is None:
                near = folders_near(self._label_file)
                self._folders = list(
                    dict.fromkeys([*existing_folders(near), *subfolders_of(near[0])])
                )
        return any(_is_image(paths.join(place, form)) for place in self._folders for form in forms)


def _may_be_a_path(name: str) -> bool:
    return 0 < len(name) < 1000 and "://" not in name and name.isprintable()


def _is_image(path: str) -> bool:
    """Returns whether a file has an image's content, which `labels` or `notes` would not."""
    try:
        return image_size(path) is not None and image_format(read_image_file(path)[0]) is not None
    except (Rejected, StorageError):
        return False
