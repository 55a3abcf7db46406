"""Detects an image file's format by its content, and holds the checks that all decoders share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import NamedTuple

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import extra_hint
from beam_pipeline.core.names import inside_name, looks_like_image
from beam_pipeline.core.other_media import VIDEO, medium_by_content

SIGNATURE_BYTES = 132  # how much of a file's start to read in order to detect its format
JPEG_START, PNG_START = b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n"
ARRAY_START = b"\x89img2tfrecord array\n"  # see `array_file`
NO_DICOM_DECODER = f"the file is DICOM, which needs {extra_hint('dicom')}"
NO_DICOM_CODEC = "pydicom has no codec for the file's"
NO_HEIC_DECODER = f"the file is HEIC, which needs {extra_hint('heic')}"
_BMP_HEADER_SIZES = (12, 16, 40, 52, 56, 64, 108, 124)
# This matches the header's three numbers, or those that come before its first comment.
_NETPBM = re.compile(rb"P[2356]\s+(#|\d+\s+(#|\d+\s+(#|\d+\s)))")
# AVIF, HEIC and MP4 share a container, whose first box lists four-letter "brands".
_FORMAT_BY_BRAND = {
    **dict.fromkeys((b"avif", b"avis"), "avif"),
    **dict.fromkeys((b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx"), "heic"),
}
# The first extension of each format is the usual one.
_EXTENSIONS: dict[str | None, list[str]] = {
    "jpeg": [".jpg", ".jpeg", ".jfif", ".jpe"],
    "tiff": [".tif", ".tiff"],
    "heic": [".heic", ".heif"],
    "dicom": [".dcm", ".dicom"],
    "netpbm": [".ppm", ".pgm", ".pnm"],
    **{kind: [f".{kind}"] for kind in ("png", "webp", "gif", "bmp", "avif")},
}


class ImageHeader(NamedTuple):
    """The size and bit depth that a file's header gives for its image."""

    width: int
    height: int
    bits: int = 8  # of a sample
    num_bytes: int = 0  # of all its samples, where bands or tiles can make that far more
    orientation: int = 1  # as in `Samples`; a PNG's header does not show it


def image_format(data: bytes) -> str | None:
    """Returns the format of a file that starts with `data`, or None if it is no known image."""
    if data.startswith(JPEG_START):
        return "jpeg"
    if data.startswith(PNG_START):
        return "png"
    if data.startswith(ARRAY_START):
        return "array"
    if data[128:132] == b"DICM":  # what comes before may look like the start of a TIFF
        return "dicom"
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "webp"
    if data.startswith((b"GIF87a", b"GIF89a")):
        return "gif"
    if data.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return "tiff"
    if data.startswith(b"BM") and int.from_bytes(data[14:18], "little") in _BMP_HEADER_SIZES:
        return "bmp"
    if data[4:8] == b"ftyp":
        return _format_by_brand(data)
    return "netpbm" if _NETPBM.match(data) else None


def _format_by_brand(data: bytes) -> str | None:
    """Returns avif or heic by the first known brand in a file's `ftyp` box, or else None."""
    box_size = min(int.from_bytes(data[:4]), 256)
    for offset in range(8, box_size, 4):
        brand = data[offset : offset + 4]
        if brand in _FORMAT_BY_BRAND:
            return _FORMAT_BY_BRAND[brand]
    return None


def image_file_name(name: str, data: bytes) -> str:
    """Makes a name from a dataset safe as a file name, and adds an image extension if needed."""
    name = inside_name(name)
    if looks_like_image(name):
        return name
    extensions = _EXTENSIONS.get(image_format(data), [".jpg"])
    return name + extensions[0]


def name_with_true_extension(name: str, data: bytes) -> str:
    """Returns `image_file_name`, with the extension corrected to the format that `data` is in."""
    name = image_file_name(name, data)
    extensions = _EXTENSIONS.get(image_format(data))
    if extensions and not name.lower().endswith(tuple(extensions)):
        stem, _, _ = name.rpartition(".")
        return stem + extensions[0]
    return name


def format_of(data: bytes) -> str:
    """Returns a file's image format. Raises Rejected for a file that is no image."""
    file_format = image_format(data)
    if file_format is None:
        raise not_an_image(data)
    return file_format


def not_an_image(data: bytes) -> Rejected:
    """Returns the rejection for a file of no image format, which says what the file is instead."""
    if not data:
        return Rejected("the file is empty")
    if data[:200].lstrip().lower().startswith((b"<!doctype html", b"<html")):
        return Rejected("the file is a web page, not an image")
    if data.startswith(b"version https://git-lfs"):
        return Rejected("the file is a Git LFS pointer, not an image; run `git lfs pull`")
    if data[4:8] == b"ftyp":
        return Rejected(f"the file is {VIDEO}, or another kind of image than AVIF or HEIC")
    if medium := medium_by_content(data):
        return Rejected(f"the file is {medium}")
    return Rejected(
        "the file is not a JPEG, PNG, WebP, BMP, TIFF, GIF, PPM, PGM, AVIF, HEIC or DICOM image"
    )


def has_heic_decoder() -> bool:
    """Returns whether the optional HEIC library is installed, without importing it."""
    return find_spec("pillow_heif") is not None


def has_dicom_decoder() -> bool:
    """Returns whether the optional DICOM library is installed, without importing it."""
    return find_spec("pydicom") is not None


@contextmanager
def rejecting(file_format: str) -> Iterator[None]:
    """Turns any error of a decoder into Rejected, except running out of memory."""
    try:
        yield
    except (Rejected, MemoryError):
        raise
    except Exception as error:  # a decoder raises a dozen kinds for a damaged file
        raise Rejected(f"the {file_format.upper()} cannot be decoded: {error}") from None


def check_size(width: int, height: int) -> None:
    """Rejects an image that is empty or too large. Decoders call it before they take memory."""
    if width * height > limits.MAX_PIXELS:
        raise Rejected(f"the image is {width}×{height}, over {limits.MAX_PIXELS:,} pixels")
    if max(width, height) > limits.MAX_IMAGE_SIDE:
        raise Rejected(f"the image is {width}×{height}, with a side over {limits.MAX_IMAGE_SIDE:,}")
    if width <= 0 or height <= 0:
        raise Rejected(f"the header gives the size {width}×{height}")
