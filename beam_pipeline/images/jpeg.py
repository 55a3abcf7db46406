"""Decodes JPEG strictly: damage is rejected, and harmless flaws are repaired.

OpenCV and TensorFlow fill a damaged JPEG with gray and carry on. simplejpeg uses the same decoder,
libjpeg-turbo, and gives the same pixels, but raises its warnings as errors.
"""

import re
from functools import lru_cache
from itertools import islice

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Placement
from beam_pipeline.images.exif import exif_orientation
from beam_pipeline.images.formats import check_size
from beam_pipeline.images.jpeg_repair import repair_and_decode
from beam_pipeline.images.jpeg_segments import (
    APP1,
    ARITHMETIC_FRAMES,
    ENDS_EARLY,
    FRAMES,
    PROGRESSIVE_FRAME,
    SCAN,
    SEQUENTIAL_FRAMES,
    segments,
)
from beam_pipeline.images.jpeg_segments import Header as Header

MAX_SHRINK = 8  # the decoder can scale an image down by 2, 4 or 8

# This matches what libjpeg writes: JFIF, quantization tables, the frame (which it captures), and
# a Huffman table. Such a header holds no EXIF. It is a shortcut on a measured hot path.
_USUAL_HEADER = re.compile(
    rb"\xff\xd8\xff\xe0\x00\x10.{14}(?:\xff\xdb\x00\x43.{65})+"
    rb"\xff([\xc0\xc2]\x00\x11.{6}).{9}\xff\xc4",
    re.DOTALL,
)
_FRAME_BYTES = 9  # from a frame's marker to its number of components


class UnusualSampling(Exception):
    """The JPEG is valid, but simplejpeg cannot decode it, having no name for its subsampling."""


def read_header(data: bytes) -> Header:
    """Returns a JPEG's header. Raises Rejected if it is cut short, or of an unreadable image."""
    if usual := _USUAL_HEADER.match(data):
        return _parse_frame(usual[1], 1)
    orientation = 0  # until the first EXIF segment
    frame = b""
    for marker, start, end in segments(data):
        if marker in FRAMES:
            frame = data[start + 1 : end]
        elif marker == APP1 and not orientation and data.startswith(b"Exif\0", start + 4):
            orientation = exif_orientation(data[start + 10 : end])
        elif marker == SCAN:
            break
    if len(frame) < _FRAME_BYTES:
        raise Rejected(f"{ENDS_EARLY}, in its header")
    return _parse_frame(frame, orientation or 1)


@lru_cache(maxsize=1024)
def _parse_frame(frame: bytes, orientation: int) -> Header:
    """Parses and checks a frame's segment, which is given from its marker byte on."""
    marker, bits, components = frame[0], frame[3], frame[8]
    height, width = frame[4] << 8 | frame[5], frame[6] << 8 | frame[7]
    if bits != 8:
        raise Rejected(f"the JPEG has {bits} bits a sample; only 8 can be read")
    if marker not in (*SEQUENTIAL_FRAMES, PROGRESSIVE_FRAME, *ARITHMETIC_FRAMES):
        raise Rejected("the JPEG is lossless or hierarchical, which cannot be read")
    check_size(width, height)
    return Header(width, height, components, marker, orientation)


@lru_cache(maxsize=4096)
def decoder_shrink(placement: Placement) -> int:
    """Returns the factor by which a JPEG may be scaled down as it is decoded: 1, 2, 4 or 8.

    The decoder rounds a size up to whole pixels, and a crop then falls between pixels. Where
    that could shift the image by over a third of an output pixel, the factor is smaller.
    """
    crop, target = placement.crop, placement.target
    downscale = min(crop.width / target.width, crop.height / target.height)
    edges = (*placement.source, *crop)
    for shrink in (8, 4, 2):
        rounding_error = max(-edge % shrink for edge in edges)  # in source pixels
        if shrink <= downscale and 3 * rounding_error <= downscale:
            return shrink
    return 1


def decode(
    data: bytes, header: Header, colorspace: str, shrink: int = 1, repairs: bool = True
) -> tuple[NDArray[np.uint8], bytes, str | None]:
    """Decodes a JPEG, without applying its orientation. Raises Rejected or UnusualSampling.

    Args:
        data: The file's bytes.
        header: What `read_header` gave for them.
        colorspace: GRAY, RGB, BGR or CMYK.
        shrink: The factor by which to scale the image down: 1, 2, 4 or 8.
        repairs: Whether to try to repair a flawed file, which can take many decodes. If not,
            the decoder's ValueError is passed on.

    Returns:
        The pixels, the bytes of a valid file, and the flaws that were repaired to get those.
    """
    # simplejpeg takes no factor, but the least size that will do. These divisions round up.
    min_height = min_width = 0
    if shrink > 1:
        min_height, min_width = -(-header.height // shrink), -(-header.width // shrink)
    if header.frame not in SEQUENTIAL_FRAMES:
        check_scans(data)  # the decoder accepts any number of progressive scans of a few bytes
    try:
        # The two flags are `fastdct` and `fastupsample`, which would change the pixels.
        pixels = simplejpeg.decode_jpeg(data, colorspace, False, False, min_height, min_width)
        return pixels, data, None
    except ValueError as error:
        if not repairs:
            raise
        if "Insufficient memory" in str(error):
            raise MemoryError from None
        check_scans(data)
        if "subsampling" in str(error):
            raise UnusualSampling from None
    return repair_and_decode(data, header, colorspace, (min_height, min_width))


def check_scans(data: bytes) -> None:
    """Rejects a JPEG with too many scans, since each costs a pass over the whole image."""
    limit = limits.MAX_JPEG_SCANS
    # Counting bytes is quick, but also counts what looks like a scan in metadata and trailers.
    if data.count(b"\xff\xda") <= limit:
        return
    scans = (marker for marker, _, _ in segments(data) if marker == SCAN)
    if len(list(islice(scans, limit + 1))) > limit:
        raise Rejected(f"the JPEG has over {limit} scans, where about 10 are usual; save it anew")
