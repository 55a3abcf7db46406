"""Groups the files of a WebDataset's tar into samples.

The files of one sample share their name up to its first dot. The rest is the file's field:
`0017.jpg` and `0017.cls` are the fields `jpg` and `cls` of the sample with the key `0017`.
"""

import re
from collections.abc import Iterable

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.core.names import is_litter, looks_like_image
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import archive_of
from beam_pipeline.storage.archives.store import ArchiveStore

Sample = dict[str, str]  # the name of each field's file in the tar

_METADATA = re.compile(r"__[^/]*__(/|$)")  # such names are reserved for what is no sample
_ANY_IMAGE_KINDS = ("image", "img")  # these hold an image file of any format


def mounted_tar(path: str) -> ArchiveStore:
    """Returns the tar that is mounted at a path. Raises UsageError if none is."""
    archive = archive_of(path)
    if archive is None or archive.top != path:
        raise UsageError(f"{printable(paths.shown(path))} is not named like a tar.")
    return archive


def group_samples(names: Iterable[str]) -> dict[str, Sample]:
    """Returns the samples by key, in the order of their first files."""
    samples: dict[str, Sample] = {}
    for name in names:
        folder, slash, basename = name.rpartition("/")
        key, _, field = basename.partition(".")
        if not field or _METADATA.match(name) or _is_litter(name):
            continue
        sample = samples.setdefault(folder + slash + key, {})
        if field.lower() in sample:  # of two that differ only in case, the second is another field
            sample[f"{field}~"] = name
        else:
            sample[field.lower()] = name
    return samples


def names_outside_samples(names: Iterable[str]) -> list[str]:
    """Returns the files that belong to no sample, apart from litter."""
    return [
        name
        for name in names
        if (not name.rpartition("/")[2].partition(".")[2] or _METADATA.match(name))
        and not _is_litter(name)
    ]


def is_image_field(field: str) -> bool:
    return looks_like_image(f".{field}") or is_untyped_image_field(field)


def is_untyped_image_field(field: str) -> bool:
    """Returns whether a field is named for an image, and not for its format, as `image` is."""
    return field.rpartition(".")[2] in _ANY_IMAGE_KINDS


def _is_litter(name: str) -> bool:
    return any(map(is_litter, name.split("/")))
