"""The names of a dataset's files and splits, and what the name of any other file says."""

import re
import unicodedata

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.core.system import local_paths
from beam_pipeline.core.vocabulary import USUAL_SPLITS, stored_split_name

MANIFEST = "manifest.json"
REJECTED = "rejected.jsonl"
RECEIPTS = "receipts.jsonl"
LABEL_MAP = "label_map.pbtxt"
OFFSETS = "offsets.bin"
LEDGER = "ledger.bin"
WORK = ".work"
COMMIT = ".commit"  # holds the finished files of a --sync while they replace the old ones
JOURNAL = "commit.json"  # in WORK or COMMIT, while a dataset is being published
INDEX_FOLDER = "index"

IMAGE_EXTENSIONS = (
    *(".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif"),
    *(".ppm", ".pgm", ".avif", ".heic", ".heif"),
)
DICOM_EXTENSIONS = (".dcm", ".dicom")
# Files with these endings are meant as images, so an unreadable one is reported and not skipped.
ANY_IMAGE_EXTENSIONS = (
    *(*IMAGE_EXTENSIONS, *DICOM_EXTENSIONS),
    *(".jfif", ".jpe", ".pnm", ".jp2", ".jxl", ".dng"),
)

_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "system volume information"}
_MOST_STEPS = 12  # of a path that `inside_name` makes
_MOST_STEP_BYTES = 230
_PARTITION_CODES = dict(zip("012", USUAL_SPLITS, strict=True))


def split_name(text: str, where: str) -> str:
    """Returns the name under which a split is stored.

    It becomes part of a file name, so it must not hold a path.

    Args:
        text: The split as the user or the source spells it.
        where: The option or the place in a file, for the UsageError if it is no valid name.
    """
    name = re.sub(" +", "_", unicodedata.normalize("NFKC", text).strip().lower().rstrip("."))
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):
        raise UsageError(
            f"{where}: {quoted(text)} cannot name a split. "
            "Use up to 60 letters, digits, '_', '.' and '-'."
        )
    return stored_split_name(name)


def partition_name(text: str, where: str) -> str:
    """Returns the same as `split_name`, but also takes CelebA's codes 0, 1 and 2."""
    return _PARTITION_CODES.get(text.strip()) or split_name(text, where)


def split_order(name: str) -> tuple[int, str]:
    """Returns a sort key for splits: train, validation, test, and then the others by name."""
    return (USUAL_SPLITS.index(name) if name in USUAL_SPLITS else len(USUAL_SPLITS), name)


def shard_name(split: str, index: int, count: int, compression: str) -> str:
    """Returns a shard's file name, such as `train-00003-of-00016.tfrecord`."""
    extension = ".tfrecord.gz" if compression == "gzip" else ".tfrecord"
    return f"{split}-{index:05d}-of-{count:05d}{extension}"


def shard_count_in(shard: str) -> int:
    """Returns the count in a shard's name, which is how many its split began with, or else 0."""
    match = re.search(r"-of-(\d+)\.tfrecord(\.gz)?$", shard)
    return int(match[1]) if match else 0


def index_name(shard: str) -> str:
    """Returns the name of a shard's index. Its folder keeps it out of globs such as `train-*`."""
    return f"{INDEX_FOLDER}/{shard.removesuffix('.tfrecord')}.idx"


def split_of_file(name: str) -> str:
    """Returns the split that another tool's file seems to belong to."""
    return re.sub(r"(\.tfrecords?|\.records?|\.gz|\.zz|[-_]\d+-of-\d+|[-_]\d+$)", "", name) or name


def is_numbered_shard(name: str) -> bool:
    """Returns whether a name ends like `-00003-of-00016`, without an extension."""
    return re.search(r"-\d+-of-\d+$", name) is not None


def is_inside(name: str) -> bool:
    """Returns whether a relative name stays within its folder."""
    return "\0" not in name and all(
        step not in ("", ".", "..") and local_paths.is_one_step(step) for step in name.split("/")
    )


def inside_name(name: str) -> str:
    """Turns any text into a relative path that stays in its folder, and that a disk can hold."""
    path = re.sub(r"[\x00-\x1f]", "_", name).replace("\\", "/")
    steps = [step.strip() for step in path.split("/")]
    steps = [step for step in steps if step.strip(".")]
    return "/".join(map(_shortened, steps[-_MOST_STEPS:])) or "_"


def _shortened(step: str) -> str:
    """Returns the end of a long file name, which has its extension."""
    return step.encode(errors="replace")[-_MOST_STEP_BYTES:].decode(errors="ignore")


def is_litter(name: str) -> bool:
    """Returns whether a file or a folder is hidden, or is one that desktops leave behind."""
    return name.startswith(".") or name.lower() in _LITTER


def looks_like_image(name: str) -> bool:
    """Returns whether a name has the extension of an image, even one that cannot be decoded."""
    return name.lower().endswith(ANY_IMAGE_EXTENSIONS)
