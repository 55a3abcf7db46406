"""The names of splits and of the files in an output folder."""

import re
import unicodedata

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.core.vocabulary import USUAL_SPLITS, stored_split_name

MANIFEST = "manifest.json"
REJECTED = "rejected.jsonl"
RECEIPTS = "receipts.jsonl"
LABEL_MAP = "label_map.pbtxt"
OFFSETS = "offsets.bin"
LEDGER = "ledger.bin"
WORK = ".work"
INDEX_FOLDER = "index"

IMAGE_EXTENSIONS = (
    *(".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif"),
    *(".ppm", ".pgm", ".avif", ".heic", ".heif"),
)
# Files with these endings are meant as images, so an unreadable one is reported and not skipped.
ANY_IMAGE_EXTENSIONS = (*IMAGE_EXTENSIONS, ".jfif", ".jpe", ".pnm", ".jp2", ".jxl", ".dcm", ".dng")

_MOST_STEPS, _MOST_BYTES = 12, 230  # of a name that is made safe, and of each of its steps
_PARTITION_CODES = dict(zip("012", USUAL_SPLITS, strict=True))


def split_name(text: str, where: str) -> str:
    """The canonical name of a split. It becomes part of a file name, so it holds no path."""
    name = re.sub(" +", "_", unicodedata.normalize("NFKC", text).strip().lower().rstrip("."))
    if not re.fullmatch(r"\w[\w.-]{0,59}", name):
        raise UsageError(
            f"{where}: {quoted(text)} cannot name a split. "
            "Use up to 60 letters, digits, '_', '.' and '-'."
        )
    return stored_split_name(name)


def partition_name(text: str, where: str) -> str:
    """As `split_name`, with CelebA's codes 0, 1 and 2."""
    return _PARTITION_CODES.get(text.strip()) or split_name(text, where)


def split_order(name: str) -> tuple[int, str]:
    return (USUAL_SPLITS.index(name) if name in USUAL_SPLITS else len(USUAL_SPLITS), name)


def shard_name(split: str, index: int, count: int, compression: str) -> str:
    return f"{split}-{index:05d}-of-{count:05d}.tfrecord{'.gz' if compression == 'gzip' else ''}"


def shard_count_in(shard: str) -> int:
    """How many shards its split began with."""
    found = re.search(r"-of-(\d+)\.tfrecord(\.gz)?$", shard)
    return int(found[1]) if found else 0


def index_name(shard: str) -> str:
    """In a folder of its own, so that a glob such as `train-*` finds shards only."""
    return f"{INDEX_FOLDER}/{shard.removesuffix('.tfrecord')}.idx"


def split_of_file(name: str) -> str:
    """The split that another tool's file seems to belong to."""
    return re.sub(r"(\.tfrecords?|\.records?|\.gz|\.zz|[-_]\d+-of-\d+|[-_]\d+$)", "", name) or name


def is_numbered_shard(name: str) -> bool:
    return re.search(r"-\d+-of-\d+$", name) is not None


def is_inside(name: str) -> bool:
    """Whether a relative name stays within its folder."""
    return all(part not in ("", ".", "..") for part in name.split("/")) and "\0" not in name


def inside_name(name: str) -> str:
    """Any text as a relative name that stays within its folder, and that a disk can hold."""
    steps = (
        step.strip() for step in re.sub(r"[\x00-\x1f]", "_", name).replace("\\", "/").split("/")
    )
    kept = [step for step in steps if step.strip(".")][-_MOST_STEPS:]
    return (
        "/".join(
            step.encode(errors="replace")[-_MOST_BYTES:].decode(errors="ignore") for step in kept
        )
        or "_"
    )


def is_litter(name: str) -> bool:
    """Hidden files and what desktops leave behind."""
    return name.startswith(".") or name.lower() in ("__macosx", "thumbs.db", "desktop.ini")


def looks_like_image(name: str) -> bool:
    return name.lower().endswith(ANY_IMAGE_EXTENSIONS)
