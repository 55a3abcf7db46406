"""Takes out of a sound JPEG or PNG all that is not the image, and leaves its data as it is.

Each lists what stays, since makers keep inventing places for their notes.
"""

from beam_pipeline.images import jpeg, png

_COMMENT, _APP0, _APP2, _APP14 = 0xFE, 0xE0, 0xE2, 0xEE
_PNG_CHUNKS = (*png.PICTURE_CHUNKS, b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"sBIT")


def without_metadata(data: bytes, kind: str) -> bytes:
    if kind == "png":
        kept = (chunk for name, chunk in png.chunks(data) if name in _PNG_CHUNKS)
        return b"".join([data[:8], *kept])
    parts: list[bytes] = []
    previous_end = 0
    for marker, start, end in jpeg.segments(data):
        parts += (data[previous_end:start], _bare(marker, data[start:end]))
        previous_end = end
    return b"".join(parts)


def _bare(marker: int, segment: bytes) -> bytes:
    """JFIF's and Adobe's segments tell a decoder the colour model."""
    if marker == _APP0 and segment.startswith(b"JFIF\0", 4) and len(segment) >= 18:
        return b"\xff\xe0\x00\x10" + segment[4:16] + b"\0\0"  # a thumbnail of 0×0
    if marker == _APP14 and segment.startswith(b"Adobe", 4) and len(segment) >= 16:
        return b"\xff\xee\x00\x0e" + segment[4:16]
    if marker == _APP2 and segment.startswith(b"ICC_PROFILE\0", 4):
        return segment
    return b"" if _APP0 <= marker <= _COMMENT else segment
