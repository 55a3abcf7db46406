"""Small files that cost a decoder far more than their size suggests."""

import struct
import zlib

import numpy as np

from tests.support.making import encoded


def many_scans(count, side=64):
    """A progressive JPEG that libjpeg takes without complaint. Each scan has about 30 bytes."""
    data = encoded(np.full((side, side), 128, np.uint8), progressive=True)
    first = data.index(b"\xff\xda")
    start = data.index(b"\xff\xc4", first)
    scan = data[start : data.index(b"\xff\xc4", start + 2)]
    header = scan.index(b"\xff\xda")
    whole = scan[: header + 7] + b"\x01\x3f\x00" + scan[header + 10 :]  # all at full precision
    return data[:start] + whole * (count - 1) + b"\xff\xd9"


def tiff_of(width, height, rows_per_strip=None, photometric=1, compression=8, bands=1):
    """It declares that size, and holds 64 bytes of pixels."""
    pixels = zlib.compress(bytes(64)) if compression == 8 else bytes(64)
    tags = {256: width, 257: height, 258: 8, 259: compression, 262: photometric, 273: 8}
    tags |= {277: bands, 278: rows_per_strip or height, 279: len(pixels)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    start = b"II*\0" + struct.pack("<I", 8 + len(pixels))
    return start + pixels + struct.pack("<H", len(tags)) + entries + bytes(4)


def png_of(width, height, rows=None, chunks=()):
    """Black and gray. `rows` is how many its data holds."""

    def chunk(name, body):
        return struct.pack(">I", len(body)) + name + body + zlib.crc32(name + body).to_bytes(4)

    packer, row = zlib.compressobj(1), bytes(1 + width)
    data = b"".join(packer.compress(row) for _ in range(rows or height)) + packer.flush()
    header = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    parts = [(b"IHDR", header), *chunks, (b"IDAT", data), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*part) for part in parts)


def flat_jpeg(width, height):
    """A sound, gray-looking colour JPEG, made without its pixels. Sides are multiples of 16."""
    data = encoded(np.full((16, 16, 3), 128, np.uint8))
    size, scan = data.index(b"\xff\xc0") + 5, data.index(b"\xff\xda") + 14
    block = data[scan:-2]  # whole bytes, so it can be repeated
    head = data[:size] + struct.pack(">HH", height, width) + data[size + 4 : scan]
    return head + block * (width * height // 256) + b"\xff\xd9"
