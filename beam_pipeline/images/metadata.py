"""Strips the metadata from a valid JPEG or PNG, and leaves its image data as it is.

For each format it lists what stays, since makers keep inventing new places for metadata.
"""

from beam_pipeline.images import png
from beam_pipeline.images.jpeg_segments import APP0, APP2, APP14, COMMENT, segments

# The image itself, and the chunks that say how to show its colours.
_KEPT_PNG_CHUNKS = (*png.IMAGE_CHUNKS, b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"sBIT")


def without_metadata(data: bytes, file_format: str) -> bytes:
    """Returns a JPEG or PNG file without EXIF, XMP, comments, thumbnails or a trailer."""
    if file_format == "png":
        signature = data[:8]
        kept = (chunk for name, chunk in png.chunks(data) if name in _KEPT_PNG_CHUNKS)
        return b"".join([signature, *kept])
    parts: list[bytes] = []
    previous_end = 0
    for marker, start, end in segments(data):
        parts += (data[previous_end:start], _strip_segment(marker, data[start:end]))
        previous_end = end
    return b"".join(parts)


def _strip_segment(marker: int, segment: bytes) -> bytes:
    """Returns what stays of a JPEG's segment: all of it, its fixed fields, or nothing."""
    # A decoder gets the colour model from JFIF's and Adobe's segments, so their fields stay.
    if marker == APP0 and segment.startswith(b"JFIF\0", 4) and len(segment) >= 18:
        return b"\xff\xe0\x00\x10" + segment[4:16] + b"\0\0"  # a thumbnail of 0×0
    if marker == APP14 and segment.startswith(b"Adobe", 4) and len(segment) >= 16:
        return b"\xff\xee\x00\x0e" + segment[4:16]
    if marker == APP2 and segment.startswith(b"ICC_PROFILE\0", 4):
        return segment
    is_metadata = APP0 <= marker <= COMMENT
    return b"" if is_metadata else segment
