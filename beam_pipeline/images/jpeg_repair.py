"""Repairs a JPEG's harmless flaws: stray bytes, a faulty header, or a missing end marker.

No repair changes a pixel. A file that the strict decoder still refuses afterwards is rejected.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from beam_pipeline.core.errors import Rejected
from beam_pipeline.images.jpeg_segments import (
    APP0,
    END,
    ENDS_EARLY,
    FIRST_RESTART,
    RESTART_INTERVAL,
    SCAN,
    SEQUENTIAL_FRAMES,
    Header,
    segments,
)

_ANY_MARKER = re.compile(rb"\xff[\x01-\xfe]")
_STRAY_BYTES_ERROR = re.compile(r"(\d+) extraneous bytes before marker 0x([0-9a-f]{2})")
# A scan's header ends with its first coefficient, its last one, and its precision.
_WHOLE_SCAN = b"\x00\x3f\x00"  # every coefficient, at full precision
_COEFFICIENTS_PER_BLOCK = 64
_ZEROED_BLOCK = bytes(32)
_MAX_ATTEMPTS = 64


def repair_and_decode(
    data: bytes, header: Header, colorspace: str, min_size: tuple[int, int]
) -> tuple[NDArray[np.uint8], bytes, str | None]:
    """Returns the pixels of a flawed JPEG, the repaired file, and its flaws. Raises Rejected.

    `min_size` is the least height and width to which the decoder may scale the image down.
    """
    try:
        return _repair(data, header, colorspace, min_size)
    except Rejected as reason:
        # Without an end marker, what looks like markers in a trailer is taken for the JPEG's own.
        # So try once more without the trailer.
        with suppress(Rejected):
            trailer_start = _find_trailer(data, header)
            if trailer_start is not None:
                return _repair(data[:trailer_start], header, colorspace, min_size)
        raise reason from None


def _repair(
    data: bytes, header: Header, colorspace: str, min_size: tuple[int, int]
) -> tuple[NDArray[np.uint8], bytes, str | None]:
    """Repairs the segments, and then removes stray bytes until the file decodes."""

    def pixels_or_error(candidate: bytes) -> NDArray[np.uint8] | str:
        try:
            return simplejpeg.decode_jpeg(candidate, colorspace, False, False, *min_size)
        except ValueError as error:
            return str(error)

    data, flaws = _repair_segments(data, header)
    result = pixels_or_error(data)
    attempts = 0
    # The decoder stops at its first error, which could hide a worse one. So stray bytes within
    # the image data are taken out, and it is asked again until it finds nothing wrong.
    while isinstance(result, str):
        error = result
        stray = _STRAY_BYTES_ERROR.search(error)
        if not stray:
            raise _rejection(error)
        count, marker = int(stray[1]), int(stray[2], 16)
        for candidate in _without_stray_bytes(data, count, marker):
            attempts += 1
            if attempts > _MAX_ATTEMPTS:
                raise _rejection(error)
            result = pixels_or_error(candidate)
            # The right bytes went if the file decodes, or if other stray bytes now stop it.
            if not isinstance(result, str) or (
                result != error and _STRAY_BYTES_ERROR.search(result)
            ):
                data = candidate
                flaws.append("stray bytes")
                break
        else:
            raise _rejection(error)
    return result, data, " and ".join(dict.fromkeys(flaws)) or None


def _rejection(error: str) -> Rejected:
    """Returns the rejection for one of the decoder's error messages."""
    if "remature end" in error:  # libjpeg starts it with either "p" or "P"
        return Rejected(f"{ENDS_EARLY}: the file is cut short or damaged")
    return Rejected(f"the JPEG is corrupt: {error.split('JPEG data: ')[-1]}")


def _repair_segments(data: bytes, header: Header) -> tuple[bytes, list[str]]:
    """Repairs what lies outside the compressed image data. Returns the file and its flaws."""
    parts = [data[:2]]
    flaws, scan_headers = [], []
    previous_marker, previous_end = 0, 2
    for marker, start, end in segments(data):
        gap = data[previous_end:start]
        if previous_marker == SCAN:  # the gap is the scan's image data
            parts.append(gap)
        elif gap.strip(b"\xff"):  # 0xFF is legal padding
            flaws.append("stray bytes")
        segment = original = data[start:end]
        if marker == SCAN:
            segment = _repair_scan_header(segment, header)
            scan_headers.append(segment)
        elif marker == APP0 and segment[4:9] == b"JFIF\0":
            segment = segment[:9] + b"\x01" + segment[10:]  # the only major version there is
        if segment != original:
            flaws.append("a faulty header")
        parts.append(segment)
        previous_marker, previous_end = marker, end

    if previous_marker != END:
        lacks_only_end_marker = (
            previous_marker == SCAN and header.is_portable and _is_complete(scan_headers, header)
        )
        if not lacks_only_end_marker:
            raise _rejection("premature end")
        parts += (data[previous_end:].removesuffix(b"\xff"), b"\xff\xd9")
        flaws.append("no end marker")
    return b"".join(parts), flaws


def _repair_scan_header(segment: bytes, header: Header) -> bytes:
    """Corrects the fields that a sequential JPEG does not use, where some phones write zeros."""
    return segment[:-3] + _WHOLE_SCAN if header.frame in SEQUENTIAL_FRAMES else segment


def _find_trailer(data: bytes, header: Header) -> int | None:
    """Returns the offset of the first marker that cannot belong to the image's last scan.

    Returns None if there is no such marker, or if it is the end marker.
    """
    scan_headers, has_restarts = [], False
    for marker, start, end in segments(data):
        segment = data[start:end]
        if marker == RESTART_INTERVAL:
            has_restarts = any(segment[4:])  # an interval of 0 turns them off
        elif marker == SCAN:
            scan_headers.append(_repair_scan_header(segment, header))
            if _is_complete(scan_headers, header):
                last_scan_data = end
                break
    else:
        return None
    for index, match in enumerate(_ANY_MARKER.finditer(data, last_scan_data)):
        marker = data[match.start() + 1]
        is_next_restart = has_restarts and marker == FIRST_RESTART + index % 8
        if not is_next_restart:
            return None if marker == END else match.start()
    return None


def _is_complete(scan_headers: list[bytes], header: Header) -> bool:
    """Returns whether the scans bring every coefficient to full precision.

    A file that is cut between two scans decodes without an error, but blurred.
    """
    finished = set()
    for scan in scan_headers:
        if len(scan) < 10:
            continue
        first_coefficient, last_coefficient, precision = scan[-3:]
        if precision & 0x0F:  # the number of low bits that it leaves to later scans
            continue
        for component in scan[5:-3:2]:
            for coefficient in range(first_coefficient, last_coefficient + 1):
                finished.add((component, coefficient))
    return len(finished) >= _COEFFICIENTS_PER_BLOCK * header.components


def _without_stray_bytes(data: bytes, count: int, marker: int) -> Iterator[bytes]:
    """Yields the file without the `count` bytes before `marker`, for each place where it occurs."""
    image_data_start = next((end for kind, _, end in segments(data) if kind == SCAN), len(data))
    marker_pattern = re.compile(re.escape(bytes([0xFF, marker])))
    for match in marker_pattern.finditer(data, image_data_start + count):
        before = data[: match.start() - count]
        # A zeroed block is real damage, but also leaves bytes over, because zeros decode as more
        # pixels than the data that they replaced.
        if _ZEROED_BLOCK not in before[image_data_start:]:
            yield before + data[match.start() :]
