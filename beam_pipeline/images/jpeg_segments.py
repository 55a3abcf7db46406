"""Splits a JPEG file into its segments, each of which starts with 0xFF and a marker byte."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Markers. The standard calls the first four SOS, EOI, DRI and RST0.
SCAN = 0xDA  # a scan's header, which the compressed image data follows
END = 0xD9
RESTART_INTERVAL = 0xDD
FIRST_RESTART = 0xD0  # of eight, which take turns within a scan's data
COMMENT = 0xFE
APP0, APP1, APP2, APP14 = 0xE0, 0xE1, 0xE2, 0xEE  # JFIF, EXIF, ICC profiles, and Adobe

# A frame's segment gives the image's size, and its marker says how the image is coded.
FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
SEQUENTIAL_FRAMES = (0xC0, 0xC1)
PROGRESSIVE_FRAME = 0xC2
ARITHMETIC_FRAMES = (0xC9, 0xCA)

ENDS_EARLY = "the JPEG's data ends early"

_SEGMENT_START = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")  # not the restart markers within a scan


class Header(NamedTuple):
    """What the segments before a JPEG's first scan say of its image."""

    width: int  # as stored, before the orientation is applied
    height: int
    components: int  # 1 for gray, 3 for colour, 4 for CMYK
    frame: int  # the marker of its frame
    orientation: int  # as in EXIF

    @property
    def is_portable(self) -> bool:
        """Says whether every decoder reads the file. Many builds lack arithmetic coding."""
        return self.frame not in ARITHMETIC_FRAMES


def segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Yields each segment's marker, start and end, up to and including the end marker.

    A scan's compressed data, and any stray bytes, lie between the segments.
    """
    end = 2  # of the start marker
    while match := _SEGMENT_START.search(data, end):
        start = match.start()
        marker = data[start + 1]
        if marker == END:
            yield marker, start, start + 2
            return
        length = int.from_bytes(data[start + 2 : start + 4])
        end = start + 2 + length
        yield marker, start, end
