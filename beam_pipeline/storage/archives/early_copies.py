"""Decides which members of a compressed or nested tar are copied to the spool as it is listed.

Nothing is known yet of what the source will use. Images wait until the shards that need them are
planned. Label files cannot wait, since they are read many times and in any order. For a compressed
tar that copy only saves time: any member that is left can still be read from the tar itself.
"""

from functools import lru_cache

from beam_pipeline.core.names import looks_like_image
from beam_pipeline.core.vocabulary import has_mask_word

_LABEL_ENDINGS = (
    *(".txt", ".text", ".csv", ".tsv", ".json", ".jsn", ".jsonl", ".ndjson", ".xml", ".xlsx"),
    *(".yaml", ".yml", ".names", ".data", ".cls", ".parquet", ".tfrecord", ".tfrecords", ".tfrec"),
)
_SMALL_BYTES = 4096  # a file this small may hold labels, whatever its name
_BASE_BUDGET = 8 << 20
_MOST_NESTED_BYTES = 16 << 20


class CopyBudget:
    """Admits a compressed tar's label files, up to a total that is in proportion to the tar."""

    def __init__(self, compressed_size: int) -> None:
        self._left = _BASE_BUDGET + 2 * compressed_size

    def admits(self, name: str, size: int) -> bool:
        """Returns whether to copy this member, and if so counts it."""
        if size > self._left or not _may_hold_labels(name, size):
            return False
        self._left -= size
        return True


def is_needed_from_nested(name: str, size: int) -> bool:
    """Returns whether to copy a member of a tar within an archive, which has no second chance."""
    if size <= _MOST_NESTED_BYTES or looks_like_image(name):
        return True
    return name.lower().endswith((*_LABEL_ENDINGS, ".tar"))


def _may_hold_labels(name: str, size: int) -> bool:
    if looks_like_image(name):  # masks are read for their values while the source is opened
        return _is_mask_folder(name.rpartition("/")[0])
    if name.lower().endswith((".image", ".img")):  # a WebDataset's image of any format
        return False
    return size <= _SMALL_BYTES or name.lower().endswith(_LABEL_ENDINGS)


@lru_cache(maxsize=64)
def _is_mask_folder(folder: str) -> bool:
    """Returns whether a folder is named for masks.

    Only its last two steps count, since a top folder such as `seg_data` has the images too.
    """
    return any(map(has_mask_word, folder.split("/")[-2:]))
