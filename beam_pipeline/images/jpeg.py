"""JPEG, decoded strictly: damage is refused, and harmless flaws are repaired.

OpenCV and TensorFlow fill a damaged JPEG with grey and carry on. simplejpeg uses the same decoder,
libjpeg-turbo, and gives the same pixels, but passes its complaints on.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Placement
from beam_pipeline.images.formats import check_size, exif_orientation

_APP0, _APP1, _PROGRESSIVE, _SCAN, _END = 0xE0, 0xE1, 0xC2, 0xDA, 0xD9
_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL = (0xC0, 0xC1)
_ARITHMETIC = (0xC9, 0xCA)
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")  # not the restart markers within a scan
# JFIF, quantization tables, the frame, a Huffman table: what libjpeg writes. It holds no EXIF.
_USUAL_HEADER = re.compile(
    rb"\xff\xd8\xff\xe0\x00\x10.{14}(?:\xff\xdb\x00\x43.{65})+"
    rb"\xff([\xc0\xc2]\x00\x11.{6}).{9}\xff\xc4",
    re.DOTALL,
)
_ANY_MARKER = re.compile(rb"\xff[\x01-\xfe]")
_RESTART_INTERVAL, _FIRST_RESTART = 0xDD, 0xD0
_STRAY = re.compile(r"(\d+) extraneous bytes before marker 0x([0-9a-f]{2})")
_WHOLE_SCAN = b"\x00\x3f\x00"  # every coefficient, at full precision
_MOST_TRIALS = 64
_ENDS_EARLY = "the JPEG's data ends early"


class Header(NamedTuple):
    width: int
    height: int
    components: int
    frame: int
    orientation: int

    @property
    def is_portable(self) -> bool:
        """Whether every decoder reads it. Many builds lack arithmetic coding."""
        return self.frame not in _ARITHMETIC


class UnusualSampling(Exception):
    """A valid JPEG whose chroma sampling simplejpeg has no name for."""


def segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Each segment's marker, start and end, up to the end marker."""
    at = 2
    while match := _MARKER.search(data, at):
        start = match.start()
        marker = data[start + 1]
        if marker == _END:
            yield marker, start, start + 2
            return
        at = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        yield marker, start, at


def read_header(data: bytes) -> Header:
    if usual := _USUAL_HEADER.match(data):
        return _header(usual[1], 1)
    orientation = 0
    frame = b""
    for marker, start, end in segments(data):
        if marker in _FRAMES:
            frame = data[start + 1 : end]
        elif marker == _APP1 and not orientation and data.startswith(b"Exif\0", start + 4):
            orientation = exif_orientation(data[start + 10 : end])
        elif marker == _SCAN:
            break
    if len(frame) < 9:
        raise Rejected(f"{_ENDS_EARLY}, in its header")
    return _header(frame, orientation or 1)


@lru_cache(maxsize=1024)
def _header(frame: bytes, orientation: int) -> Header:
    if frame[3] != 8:
        raise Rejected(f"the JPEG has {frame[3]} bits a sample; only 8 can be read")
    if frame[0] not in (*_SEQUENTIAL, _PROGRESSIVE, *_ARITHMETIC):
        raise Rejected("the JPEG is lossless or hierarchical, which cannot be read")
    width, height = frame[6] << 8 | frame[7], frame[4] << 8 | frame[5]
    check_size(width, height)
    return Header(width, height, frame[8], frame[0], orientation)


@lru_cache(maxsize=4096)
def decoder_shrink(placement: Placement) -> int:
    """By how much a JPEG may shrink as it is decoded: 1, 2, 4 or 8.

    The decoder rounds a size up to whole pixels, and a crop then falls between pixels. Where
    that could shift the image by over a third of an output pixel, it shrinks less.
    """
    crop, target = placement.crop, placement.target
    factor = min(crop.width / target.width, crop.height / target.height)
    edges = (*placement.source, *crop)
    for shrink in (8, 4, 2):
        slack = max(-edge % shrink for edge in edges)
        if shrink <= factor and 3 * slack <= factor:
            return shrink
    return 1


def decode(
    data: bytes, header: Header, colorspace: str, shrink: int = 1, repairs: bool = True
) -> tuple[NDArray[np.uint8], bytes, str | None]:
    """The pixels at 1/`shrink` of their size, the sound bytes, and what was repaired to get them.

    Mending can take many decodes. Unless it `mends`, the decoder's ValueError is passed on.
    """
    least = (-(-header.height // shrink), -(-header.width // shrink)) if shrink > 1 else (0, 0)
    if header.frame not in _SEQUENTIAL:  # where the strict decoder takes a scan of a few bytes
        check_scans(data)
    try:
        return simplejpeg.decode_jpeg(data, colorspace, False, False, *least), data, None
    except ValueError as error:
        if not repairs:
            raise
        if "Insufficient memory" in str(error):
            raise MemoryError from None
        check_scans(data)
        if "subsampling" in str(error):
            raise UnusualSampling from None
    try:
        return _decode_flawed(data, header, colorspace, least)
    except Rejected as reason:
        # Without an end marker, what looks like markers in a trailer is taken for the JPEG's own.
        with suppress(Rejected):
            if (end := _end_of_picture(data, header)) is not None:
                return _decode_flawed(data[:end], header, colorspace, least)
        raise reason from None


def check_scans(data: bytes) -> None:
    most = limits.MAX_JPEG_SCANS
    if data.count(b"\xff\xda") > most:  # quick, but it also counts what is in metadata and trailers
        scans = (marker for marker, _, _ in segments(data) if marker == _SCAN)
        if next(islice(scans, most, None), None):
            raise Rejected(
                f"the JPEG has over {most} scans, where about 10 are usual; save it anew"
            )


def _decode_flawed(
    data: bytes, header: Header, colorspace: str, least: tuple[int, int]
) -> tuple[NDArray[np.uint8], bytes, str | None]:
    def attempt(candidate: bytes) -> NDArray[np.uint8] | str:
        try:
            return simplejpeg.decode_jpeg(candidate, colorspace, False, False, *least)
        except ValueError as error:
            return str(error)

    data, flaws = _tidy(data, header)
    outcome = attempt(data)
    trials = 0
    # The decoder stops at its first complaint, which could hide a worse one. So stray bytes
    # within the image data are taken out, and it is asked again until it has none.
    while isinstance(outcome, str) and (stray := _STRAY.search(outcome)):
        for candidate in _without_stray_bytes(data, int(stray[1]), int(stray[2], 16)):
            if (trials := trials + 1) > _MOST_TRIALS:
                raise _corrupt(outcome)
            result = attempt(candidate)
            if not isinstance(result, str) or (_STRAY.search(result) and result != outcome):
                data, outcome = candidate, result
                flaws.append("stray bytes")
                break
        else:
            raise _corrupt(outcome)
    if isinstance(outcome, str):
        raise _corrupt(outcome)
    return outcome, data, " and ".join(dict.fromkeys(flaws)) or None


def _corrupt(complaint: str) -> Rejected:
    if "remature end" in complaint:
        return Rejected(f"{_ENDS_EARLY}: the file is cut short or damaged")
    return Rejected(f"the JPEG is corrupt: {complaint.split('JPEG data: ')[-1]}")


def _tidy(data: bytes, header: Header) -> tuple[bytes, list[str]]:
    """Mend what lies outside the image data, which leaves the pixels as they are."""
    parts, flaws, scans = [data[:2]], [], []
    previous, previous_end = 0, 2
    for marker, start, end in segments(data):
        if previous == _SCAN:
            parts.append(data[previous_end:start])
        elif data[previous_end:start].strip(b"\xff"):
            flaws.append("stray bytes")
        segment = original = data[start:end]
        if marker == _SCAN:
            if header.frame in _SEQUENTIAL:  # some phones write zeros for these unused fields
                segment = segment[:-3] + _WHOLE_SCAN
            scans.append(segment)
        elif marker == _APP0 and segment[4:9] == b"JFIF\0":
            segment = segment[:9] + b"\x01" + segment[10:]
        if segment != original:
            flaws.append("a faulty header")
        parts.append(segment)
        previous, previous_end = marker, end
    if previous != _END:
        if previous != _SCAN or not header.is_portable or not _is_complete(scans, header):
            raise _corrupt("premature end")
        parts += (data[previous_end:].removesuffix(b"\xff"), b"\xff\xd9")
        flaws.append("no end marker")
    return b"".join(parts), flaws


def _end_of_picture(data: bytes, header: Header) -> int | None:
    """The first marker that cannot belong to the last scan, unless that is the end marker."""
    scans, has_restarts = [], False
    for marker, start, end in segments(data):
        segment = data[start:end]
        if marker == _RESTART_INTERVAL:
            has_restarts = any(segment[4:])
        elif marker == _SCAN:
            scans.append(segment[:-3] + _WHOLE_SCAN if header.frame in _SEQUENTIAL else segment)
            if _is_complete(scans, header):
                break
    else:
        return None
    for count, match in enumerate(_ANY_MARKER.finditer(data, end)):
        marker = match[0][1]
        if not (has_restarts and marker == _FIRST_RESTART + count % 8):
            return None if marker == _END else match.start()
    return None


def _is_complete(scans: list[bytes], header: Header) -> bool:
    """Whether the scans bring every coefficient to full precision.

    A file that is cut between two scans decodes without complaint, but blurred.
    """
    finished = {
        (component, coefficient)
        for scan in scans
        if len(scan) >= 10 and scan[-1] & 0x0F == 0
        for component in scan[5:-3:2]
        for coefficient in range(scan[-3], scan[-2] + 1)
    }
    return len(finished) >= 64 * header.components


def _without_stray_bytes(data: bytes, count: int, marker: int) -> Iterator[bytes]:
    """The file without `count` bytes before each such marker in turn."""
    first = next((end for kind, _, end in segments(data) if kind == _SCAN), len(data))
    for match in re.compile(re.escape(bytes([0xFF, marker]))).finditer(data, first + count):
        kept = data[: match.start() - count]
        # A zeroed block also leaves bytes over: zeros decode as more pixels than they replace.
        if bytes(32) not in kept[first:]:
            yield kept + data[match.start() :]
