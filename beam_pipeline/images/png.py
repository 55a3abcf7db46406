"""PNG's chunks: checks them, and keeps those that make the image."""

import re
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.images.arrays import with_channel_axis
from beam_pipeline.images.bit_depth import Samples
from beam_pipeline.images.formats import ImageHeader, check_size, exif_orientation, rejecting

PICTURE_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
_GRAY, _RGB = 0, 2
# A chunk of any other name stops a decoder that does not know it.
_SKIPPABLE = re.compile(rb"[a-z][a-zA-Z][A-Z][a-zA-Z]")


class Png(NamedTuple):
    data: bytes  # without the profiles, text and animation, over which libpng prints warnings
    orientation: int
    clear_gray: int | None  # the decoded grey value that is transparent, which OpenCV ignores
    plain_channels: int  # 1 or 3 if every decoder gives the same image, else 0
    bits: int


def read_header(data: bytes) -> ImageHeader:
    """Unchecked: `read_png` checks it."""
    return ImageHeader(*map(int.from_bytes, (data[16:20], data[20:24], data[24:25])))


def chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """Each chunk's name and whole bytes, up to the end chunk."""
    view, at, name = memoryview(data), 8, b""
    while name != b"IEND":
        end = at + 12 + int.from_bytes(view[at : at + 4])
        if end > len(data):
            raise Rejected("the PNG's data ends early: the file is cut short or damaged")
        yield (name := data[at + 4 : at + 8]), view[at:end]
        at = end


def read_png(data: bytes) -> Png:
    kept = [memoryview(data)[:8]]
    bodies: dict[bytes, memoryview] = {}
    intact, previous = data[12:16] == b"IHDR", b""
    for kind, chunk in chunks(data):
        sound = zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])
        if kind in PICTURE_CHUNKS:
            if not sound:
                raise Rejected(f"the PNG is corrupt: its {kind.decode()} chunk fails the CRC check")
            kept.append(chunk)
        intact &= sound and (kind in PICTURE_CHUNKS or bool(_SKIPPABLE.fullmatch(kind)))
        intact &= kind != b"IDAT" or previous == kind or kind not in bodies  # in one stretch
        bodies.setdefault(kind, chunk[8:-4])
        previous = kind
    if len(bodies.get(b"IHDR", b"")) != 13 or b"IDAT" not in bodies:
        raise Rejected("the PNG is corrupt: it lacks its header or its image data")
    width, height, depth, color = struct.unpack_from(">IIBB", bodies[b"IHDR"])
    check_size(width, height)
    clear_gray = None
    if color == _GRAY and b"tRNS" in bodies and depth:
        clear_gray = int.from_bytes(bodies[b"tRNS"][:2]) * max(1, 255 // (2**depth - 1))
    plain = intact and depth >= 8 and not bodies.keys() & {b"tRNS", b"acTL"}
    return Png(
        b"".join(kept),
        exif_orientation(bytes(bodies.get(b"eXIf", b""))),
        clear_gray,
        {_GRAY: 1, _RGB: 3}.get(color, 0) if plain else 0,
        depth,
    )


def read_samples(data: bytes) -> Samples:
    """Without OpenCV."""
    png = read_png(data)
    if png.bits == 16:  # Pillow cuts deep colour to 8 bits
        import imagecodecs

        with rejecting("png"):
            samples = Samples(with_channel_axis(imagecodecs.png_decode(png.data)), 65535)
    else:
        from beam_pipeline.images import pillow

        samples = pillow.read_samples(png.data)
    return with_clear_gray(samples._replace(orientation=png.orientation), png)


def with_clear_gray(samples: Samples, png: Png) -> Samples:
    """With the transparent grey as an alpha channel."""
    if png.clear_gray is None:
        return samples
    gray = samples.values[..., :1]
    alpha = (gray != png.clear_gray).astype(gray.dtype) * np.iinfo(gray.dtype).max
    return samples._replace(values=np.dstack([gray, alpha]))
