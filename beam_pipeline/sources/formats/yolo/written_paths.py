"""Says what the paths in YOLO's settings and lists may mean, which are often not right as written.

A path may come from another machine, or start with folders that the tree does not have. These
functions only try a few places, since a settings file may lead to folders that nobody has walked.
"""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from beam_pipeline.core.names import looks_like_image
from beam_pipeline.core.system import local_paths
from beam_pipeline.sources.detect.folder_words import split_of
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

_FALSE_FIRST_STEPS = {"..", "data"}  # as Roboflow and CVAT write them
_as_on_disk = lru_cache(4096)(local_paths.as_on_disk)  # a list has many images in each folder


def first_existing(candidates: Iterable[str]) -> str | None:
    """Returns the first path that is a file or a folder, if any is."""
    for path in candidates:
        store = input_store(path)
        if store.info(path) or store.is_folder(path):
            return path
    return None


def usual_paths(written: str, roots: Sequence[str]) -> Iterator[str]:
    """Yields what a written path may mean in a tree that is as its maker left it, likeliest first.

    First comes the path as it stands, unless it is a URL of another store than the dataset's. Then
    come its endings, below each of the roots in turn.
    """
    written = path_text(written)
    scheme = paths.scheme(written)
    if "://" not in written or (scheme and scheme == paths.scheme(roots[0])):
        yield normalize(paths.join(roots[0], written))
    steps = _steps(written)
    is_absolute = written.startswith("/") or ":" in written
    starts = [] if is_absolute else [0]
    for start in range(1, len(steps)):
        if not is_absolute and steps[start - 1] not in _FALSE_FIRST_STEPS:
            break
        starts.append(start)
    yield from _endings_below(roots, steps, starts)


def renamed_paths(written: str, roots: Sequence[str]) -> Iterator[str]:
    """Yields what a written path may mean if its first folders have been renamed or left out.

    The last step that names a split stays, or `train/images` could become another's `images`.
    """
    steps = _steps(path_text(written))
    # An image's own name, such as train_1.jpg, says nothing of the folder that it must be in.
    folder_steps = steps[:-1] if looks_like_image(written) else steps
    split_steps = [index for index, step in enumerate(folder_steps) if split_of(step)]
    last_start = split_steps[-1] if split_steps else len(steps) - 1
    yield from _endings_below(roots, steps, range(last_start + 1))


def _steps(written: str) -> list[str]:
    return [step for step in written.split("/") if step not in ("", ".")]


def _endings_below(roots: Sequence[str], steps: list[str], starts: Sequence[int]) -> Iterator[str]:
    for root in roots:
        for start in starts:
            yield normalize(paths.join(root, "/".join(steps[start:])))


def normalize(path: str) -> str:
    """Resolves `.` and `..` in a path or a URL, and spells its folders as the disk does."""
    if paths.scheme(path):
        prefix = path[: len("gs://")]
        return prefix + posixpath.normpath(path.removeprefix(prefix))
    path = local_paths.without_dots(path)
    if not looks_like_image(path):
        return _as_on_disk(path)
    folder, slash, name = path.rpartition("/")
    return _as_on_disk(folder) + slash + name
