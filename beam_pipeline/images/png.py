"""Checks a PNG file's chunks, keeps those that make up the image, and decodes it without OpenCV."""

import re
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.images.arrays import with_channel_axis
from beam_pipeline.images.bit_depth import Samples
from beam_pipeline.images.exif import exif_orientation
from beam_pipeline.images.formats import ImageHeader, check_size, rejecting

IMAGE_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
GRAY, RGB, PALETTE, GRAY_ALPHA, RGBA = 0, 2, 3, 4, 6  # the header's colour types
_CHANNELS_BY_COLOR_TYPE = {GRAY: 1, RGB: 3}
_SIGNATURE_BYTES = 8
_CHUNK_OVERHEAD = 12  # the length and the name before a chunk's body, and the CRC after it
# A decoder skips an unknown chunk whose name has this form. Any other unknown chunk stops it.
_SKIPPABLE = re.compile(rb"[a-z][a-zA-Z][A-Z][a-zA-Z]")


class Png(NamedTuple):
    """A PNG file whose chunks have been checked."""

    data: bytes  # without the profiles, text and animation, over which libpng prints warnings
    orientation: int
    transparent_gray: int | None  # the decoded gray value that is transparent; OpenCV ignores it
    portable_channels: int  # 1 or 3 if every decoder gives the same image for the file, else 0
    bits: int
    color_type: int


def read_header(data: bytes) -> ImageHeader:
    """Returns the size and bit depth in a PNG's header. They are unchecked until `read_png`."""
    width, height = int.from_bytes(data[16:20]), int.from_bytes(data[20:24])
    return ImageHeader(width, height, int.from_bytes(data[24:25]))


def chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Yields each chunk's name and whole bytes, up to and including the end chunk."""
    view = memoryview(data)
    start, name = _SIGNATURE_BYTES, b""
    while name != b"IEND":
        end = start + _CHUNK_OVERHEAD + int.from_bytes(view[start : start + 4])
        if end > len(data):
            raise Rejected("the PNG's data ends early: the file is cut short or damaged")
        name = data[start + 4 : start + 8]
        yield name, view[start:end]
        start = end


def read_png(data: bytes) -> Png:
    """Checks a PNG's chunks and size, without decoding it. Raises Rejected for a damaged file."""
    kept = [memoryview(data)[:_SIGNATURE_BYTES]]
    bodies: dict[bytes, memoryview] = {}  # of the first chunk of each name
    is_well_formed = data[12:16] == b"IHDR"  # the header must come first
    previous_name = b""
    for name, chunk in chunks(data):
        has_valid_crc = zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])
        if name in IMAGE_CHUNKS:
            if not has_valid_crc:
                raise Rejected(f"the PNG is corrupt: its {name.decode()} chunk fails the CRC check")
            kept.append(chunk)
        elif not has_valid_crc or not _SKIPPABLE.fullmatch(name):
            is_well_formed = False
        if name == b"IDAT" and previous_name != b"IDAT" and b"IDAT" in bodies:
            is_well_formed = False  # another chunk interrupts the image data
        bodies.setdefault(name, chunk[8:-4])
        previous_name = name

    if len(bodies.get(b"IHDR", b"")) != 13 or b"IDAT" not in bodies:
        raise Rejected("the PNG is corrupt: it lacks its header or its image data")
    width, height, bits, color_type = struct.unpack_from(">IIBB", bodies[b"IHDR"])
    check_size(width, height)

    has_transparency, is_animated = b"tRNS" in bodies, b"acTL" in bodies
    transparent_gray = None
    if color_type == GRAY and has_transparency and bits:
        decoder_scale = max(1, 255 // (2**bits - 1))  # decoders scale fewer bits up to 8
        transparent_gray = int.from_bytes(bodies[b"tRNS"][:2]) * decoder_scale
    portable_channels = 0
    if is_well_formed and bits >= 8 and not has_transparency and not is_animated:
        portable_channels = _CHANNELS_BY_COLOR_TYPE.get(color_type, 0)
    orientation = exif_orientation(bytes(bodies.get(b"eXIf", b"")))
    return Png(b"".join(kept), orientation, transparent_gray, portable_channels, bits, color_type)


def read_samples(data: bytes) -> Samples:
    """Checks and decodes a PNG file without OpenCV."""
    png = read_png(data)
    if png.bits == 16:  # Pillow cuts 16-bit colour to 8 bits
        import imagecodecs

        with rejecting("png"):
            samples = Samples(with_channel_axis(imagecodecs.png_decode(png.data)), 65535)
    else:
        from beam_pipeline.images import pillow

        samples = pillow.read_samples(png.data)
    return with_gray_transparency(samples._replace(orientation=png.orientation), png)


def with_gray_transparency(samples: Samples, png: Png) -> Samples:
    """Adds an alpha channel to the samples of a gray PNG that declares one value transparent."""
    if png.transparent_gray is None:
        return samples
    gray = samples.values[..., :1]
    is_opaque = gray != png.transparent_gray
    alpha = is_opaque.astype(gray.dtype) * np.iinfo(gray.dtype).max
    return samples._replace(values=np.dstack([gray, alpha]))
