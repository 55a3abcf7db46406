"""Resolves the paths that YOLO's settings and lists hold, which are often not right as written.

A path may come from another machine, or start with a `..` or a `data` that the tree does not have.
"""

import posixpath
from collections.abc import Iterator, Sequence

from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

_DROPPABLE_STEPS = {"..", "data"}  # at the start of a relative path


def locate(written: str, roots: Sequence[str]) -> str | None:
    """Returns the likeliest file or folder that a written path means, or None if none exists."""
    for path in candidate_paths(written, roots):
        store = input_store(path)
        if store.info(path) or store.is_folder(path):
            return path
    return None


def candidate_paths(written: str, roots: Sequence[str]) -> Iterator[str]:
    """Yields what a written path may mean, likeliest first.

    First comes the path as it stands, unless it is a URL of another store than the dataset's. Then
    come its endings, below each of the roots in turn.
    """
    written = path_text(written)
    scheme = paths.scheme(written)
    if "://" not in written or (scheme and scheme == paths.scheme(roots[0])):
        yield normalize(paths.join(roots[0], written))
    endings = _endings(written)
    for root in roots:
        for ending in endings:
            yield normalize(paths.join(root, ending))


def _endings(written: str) -> list[str]:
    """Returns the relative paths that remain when leading steps are dropped, longest first."""
    steps = [step for step in written.split("/") if step not in ("", ".")]
    is_absolute = written.startswith("/") or ":" in written
    endings = [] if is_absolute else ["/".join(steps)]
    for start in range(1, len(steps)):
        if not is_absolute and steps[start - 1] not in _DROPPABLE_STEPS:
            break
        endings.append("/".join(steps[start:]))
    return endings


def normalize(path: str) -> str:
    """Resolves `.` and `..` in a path, and keeps the double slash of `gs://` or `s3://`."""
    prefix = path[: len("gs://")] if paths.scheme(path) else ""
    return prefix + posixpath.normpath(path.removeprefix(prefix))
