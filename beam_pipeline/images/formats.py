"""Tells image formats by their content, and checks sizes before memory is taken."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import NamedTuple

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import extra_hint
from beam_pipeline.core.names import inside_name, looks_like_image

SIGNATURE_BYTES = 32
JPEG_START, PNG_START = b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n"
NO_HEIC_DECODER = f"the file is HEIC, which needs {extra_hint('heic')}"
_BMP_HEADER_SIZES = (12, 16, 40, 52, 56, 64, 108, 124)
# The three numbers of the header, as far as a comment lets them be seen.
_NETPBM = re.compile(rb"P[2356]\s+(#|\d+\s+(#|\d+\s+(#|\d+\s)))")
_BRANDS = {
    **dict.fromkeys((b"avif", b"avis"), "avif"),
    **dict.fromkeys((b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx"), "heic"),
}
_ENDINGS: dict[str | None, list[str]] = {
    "jpeg": [".jpg", ".jpeg", ".jfif", ".jpe"],
    "tiff": [".tif", ".tiff"],
    "heic": [".heic", ".heif"],
    "netpbm": [".ppm", ".pgm", ".pnm"],
    **{kind: [f".{kind}"] for kind in ("png", "webp", "gif", "bmp", "avif")},
}


class ImageHeader(NamedTuple):
    """What a header says of its image."""

    width: int
    height: int
    bits: int = 8  # of a sample
    num_bytes: int = 0  # of all its samples, where bands or tiles can make that far more


def image_format(data: bytes) -> str | None:
    if data.startswith(JPEG_START):
        return "jpeg"
    if data.startswith(PNG_START):
        return "png"
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "webp"
    if data.startswith((b"GIF87a", b"GIF89a")):
        return "gif"
    if data.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return "tiff"
    if data.startswith(b"BM") and int.from_bytes(data[14:18], "little") in _BMP_HEADER_SIZES:
        return "bmp"
    if data[4:8] == b"ftyp":
        brands = (data[at : at + 4] for at in range(8, min(int.from_bytes(data[:4]), 256), 4))
        return next((_BRANDS[brand] for brand in brands if brand in _BRANDS), None)
    return "netpbm" if _NETPBM.match(data) else None


def image_file_name(name: str, data: bytes) -> str:
    """A name that a dataset gives, made safe, and with an extension if it has no image's."""
    name = inside_name(name)
    return name if looks_like_image(name) else name + _ENDINGS.get(image_format(data), [".jpg"])[0]


def true_name(name: str, data: bytes) -> str:
    """The same, with the extension of the format that `data` is in."""
    name, endings = image_file_name(name, data), _ENDINGS.get(image_format(data))
    if endings and not name.lower().endswith(tuple(endings)):
        return name.rpartition(".")[0] + endings[0]
    return name


def format_of(data: bytes) -> str:
    """Raises Rejected for a file that is no image."""
    if (kind := image_format(data)) is None:
        raise not_an_image(data)
    return kind


def not_an_image(data: bytes) -> Rejected:
    if not data:
        return Rejected("the file is empty")
    if data[:200].lstrip().lower().startswith((b"<!doctype html", b"<html")):
        return Rejected("the file is a web page, not an image")
    if data.startswith(b"version https://git-lfs"):
        return Rejected("the file is a Git LFS pointer, not an image; run `git lfs pull`")
    if data[4:8] == b"ftyp":
        return Rejected("the file is a video, or another kind of picture than AVIF or HEIC")
    return Rejected(
        "the file is not a JPEG, PNG, WebP, BMP, TIFF, GIF, PPM, PGM, AVIF or HEIC image"
    )


def has_heic_decoder() -> bool:
    return find_spec("pillow_heif") is not None


@contextmanager
def rejecting(kind: str) -> Iterator[None]:
    try:
        yield
    except (Rejected, MemoryError):
        raise
    except Exception as error:  # a decoder raises a dozen kinds for a damaged file
        raise Rejected(f"the {kind.upper()} cannot be decoded: {error}") from None


def check_size(width: int, height: int) -> None:
    if width * height > limits.MAX_PIXELS:
        raise Rejected(f"the image is {width}×{height}, over {limits.MAX_PIXELS:,} pixels")
    if max(width, height) > limits.MAX_IMAGE_SIDE:
        raise Rejected(f"the image is {width}×{height}, with a side over {limits.MAX_IMAGE_SIDE:,}")
    if width <= 0 or height <= 0:
        raise Rejected(f"the header gives the size {width}×{height}")


def exif_orientation(exif: bytes) -> int:
    """The orientation tag of an EXIF block; 1 if it has none that is valid.

    Pillow's parser takes ten times as long on a camera's block: more than decoding a thumbnail.
    """
    exif = exif.removeprefix(b"Exif\0\0")
    order = "<" if exif.startswith(b"II") else ">"
    try:
        (start,) = struct.unpack_from(order + "I", exif, 4)
        (count,) = struct.unpack_from(order + "H", exif, start)
        for at in range(start + 2, start + 2 + 12 * count, 12):
            tag, kind = struct.unpack_from(order + "HH", exif, at)
            if tag == 0x0112:
                (value,) = struct.unpack_from(
                    order + ("I" if kind in (4, 9) else "H"), exif, at + 8
                )
                return value if 1 <= value <= 8 else 1
    except struct.error:
        pass
    return 1
