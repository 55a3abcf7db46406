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


def tiff_of(width, height):
    """Uncompressed YCbCr. It declares that size, and holds 64 bytes of pixels."""
    pixels = bytes(64)
    tags = {256: width, 257: height, 258: 8, 259: 1, 262: 6, 273: 8}
    tags |= {277: 3, 278: 1, 279: len(pixels)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    start = b"II*\0" + struct.pack("<I", 8 + len(pixels))
    return start + pixels + struct.pack("<H", len(tags)) + entries + bytes(4)


def png_of(width, height, first=(), before=(), amid=()):
    """A black one in gray, with further chunks before its header, before its data, or amid that."""

    def chunk(name, body):
        return struct.pack(">I", len(body)) + name + body + zlib.crc32(name + body).to_bytes(4)

    packer, row = zlib.compressobj(1), bytes(1 + width)
    data = b"".join(packer.compress(row) for _ in range(height)) + packer.flush()
    header = struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    parts = [*first, (b"IHDR", header), *before, (b"IDAT", data[:4]), *amid, (b"IDAT", data[4:])]
    parts.append((b"IEND", b""))
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*part) for part in parts)


def flat_jpeg(width, height):
    """A sound, gray-looking colour JPEG, made without its pixels. Sides are multiples of 16."""
    data = encoded(np.full((16, 16, 3), 128, np.uint8))
    size, scan = data.index(b"\xff\xc0") + 5, data.index(b"\xff\xda") + 14
    block = data[scan:-2]  # whole bytes, so it can be repeated
    head = data[:size] + struct.pack(">HH", height, width) + data[size + 4 : scan]
    return head + block * (width * height // 256) + b"\xff\xd9"


_SABOTAGE = """
import ctypes, simplejpeg

def decode_jpeg(data, *arguments, real=simplejpeg.decode_jpeg):
    if data.endswith(b"crash"):
        ctypes.string_at(0)
    if data.endswith(b"stall"):
        open({stalled!r}, "w").close()
        sum(range(10**15))  # holds the interpreter lock, and hears no signal
    return real(data, *arguments)

simplejpeg.decode_jpeg = decode_jpeg
"""


def sabotage(folder, monkeypatch):
    """In new processes, the JPEG decoder fails on a file that ends in "crash" or "stall".

    No file is known that does so to today's decoder. Returns the file that a stall makes.
    """
    (folder / "site").mkdir()
    (folder / "site/sitecustomize.py").write_text(_SABOTAGE.format(stalled=f"{folder}/stalled"))
    monkeypatch.setenv("PYTHONPATH", str(folder / "site"), prepend=":")
    monkeypatch.syspath_prepend(folder / "site")
    return folder / "stalled"
