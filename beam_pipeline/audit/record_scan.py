"""The pass over the records, in parts that any worker can read alone."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from beam_pipeline.audit.near_duplicates import PRINT_BYTES, print_of
from beam_pipeline.core.errors import Error, Rejected
from beam_pipeline.dataset.files import RecordFile
from beam_pipeline.images.arrays import Pixels
from beam_pipeline.images.decode_any import decode_upright, stored_bits
from beam_pipeline.records.framing import OVERHEAD
from beam_pipeline.sources.records.lines import Line, Outline
from beam_pipeline.sources.records.reading import Recovery
from beam_pipeline.sources.records.values import as_png
from beam_pipeline.storage import store_for
from beam_pipeline.storage.scratch import Scratch

FACTS = np.dtype(
    [
        ("file", "u4"),
        ("number", "u4"),  # in its file
        ("start", "u8"),  # of its frame, once the file is inflated
        ("size", "u4"),
        ("height", "u4"),
        ("width", "u4"),
        ("is_blank", "?"),
        ("label", "u8"),  # a digest; 0 without a label
        ("digest", "V16"),
        ("print", "u1", PRINT_BYTES),
    ]
)
_BLANK = 2  # the standard deviation of a channel, in stored values
_BUSY_PARTS, _LEAST_PART_BYTES = 16, 8 << 20


class RecordSlice(NamedTuple):
    """Every `step`th record of a file, from `first` on. Reading costs little beside decoding."""

    number: int  # of the file
    file: RecordFile
    first: int
    step: int


@dataclass
class Seen:
    facts: np.ndarray = field(default_factory=lambda: np.empty(0, FACTS))
    names: list[str] = field(default_factory=list)
    faults: list[tuple[int, str]] = field(default_factory=list)  # a record's number, and why
    classes: Counter[str] = field(default_factory=Counter)
    # For each channel: the pixels, their sum, and the sum of their squares.
    moments: np.ndarray = field(default_factory=lambda: np.zeros((3, 3)))
    channels: int = 1


def parts_of(files: Sequence[RecordFile]) -> list[RecordSlice]:
    parts = []
    for number, file in enumerate(files):
        info = store_for(file.path).info(file.path) if len(files) < _BUSY_PARTS else None
        step = max(1, min(_BUSY_PARTS // len(files), info.size // _LEAST_PART_BYTES if info else 1))
        parts += [RecordSlice(number, file, first, step) for first in range(step)]
    return parts


@dataclass(frozen=True)
class RecordScan:
    """All that the Beam graph holds of it is the name of a folder."""

    scratch: Scratch

    @classmethod
    def ask(
        cls, parts: Sequence[RecordSlice], recovery: Recovery, scratch: Scratch
    ) -> "RecordScan":
        scratch.put("count", len(parts))
        scratch.put_pieces("parts", parts)
        scratch.put("recovery", recovery)
        return cls(scratch)

    def numbers(self) -> range:
        return range(self.scratch.get("count"))

    def look(self, number: int) -> None:
        """An error is kept for the launcher to raise."""
        cv2.setNumThreads(0)  # every core has a worker already
        recovery = self.scratch.get("recovery")
        try:
            seen: Seen | Error = _look(self.scratch.get("parts", number), recovery)
        except Error as error:
            seen = error
        self.scratch.put(f"seen-{number}", seen)

    def seen(self, number: int) -> Seen:
        if isinstance(seen := self.scratch.get(f"seen-{number}"), Error):
            raise seen
        assert isinstance(seen, Seen)
        return seen


def as_plain_file(pixels: Pixels) -> bytes:
    """Raw pixels as the image file that is quickest to make and to read."""
    height, width, channels = pixels.shape
    if pixels.dtype != np.uint8 or channels not in (1, 3):
        return as_png(pixels)
    return b"P%d %d %d 255\n" % (5 + (channels == 3), width, height) + pixels.tobytes()


def decoded(picture: bytes) -> Pixels:
    """Grey or RGB. Raises Rejected."""
    pixels = decode_upright(picture, None, bits := stored_bits(picture))
    return decode_upright(picture, 3, bits) if pixels.shape[2] == 4 else pixels


def _look(part: RecordSlice, recovery: Recovery) -> Seen:
    seen, rows, end = Seen(), [], 0
    present = Counter[str | int]()
    for number, record in enumerate(part.file.records()):
        start, end = end, end + len(record) + OVERHEAD
        if number % part.step != part.first:
            continue
        try:
            line, picture, _ = recovery.recover(record, as_plain_file)
            pixels = decoded(picture)
        except Rejected as reason:
            seen.faults.append((number, str(reason)))
            continue
        is_blank = _add_moments(seen, pixels) < _BLANK
        digest = hashlib.blake2b(picture, digest_size=16).digest()
        small = np.frombuffer(print_of(pixels), np.uint8)
        place = (part.number, number, start, len(record))
        rows.append((*place, *pixels.shape[:2], is_blank, _label_digest(line), digest, small))
        seen.names.append(line.file_name)
        present.update(_present(line))
    seen.facts = np.array(rows, FACTS)
    seen.classes = _named(present, recovery.outline() if rows else Outline())
    return seen


def _add_moments(seen: Seen, pixels: Pixels) -> float:
    """Gives the greatest standard deviation of a channel."""
    mean, std = (values[:, 0] for values in cv2.meanStdDev(pixels))
    count, top = pixels.shape[0] * pixels.shape[1], np.iinfo(pixels.dtype).max
    seen.moments[0] += count
    seen.moments[1] += mean * (count / top)
    seen.moments[2] += (mean**2 + std**2) * (count / top**2)
    seen.channels = max(seen.channels, pixels.shape[2])
    return float(std.max())


def _label_digest(line: Line) -> int:
    """Of boxes, only the classes count, since a resized copy has other coordinates."""
    if line.label is None and not line.boxes:
        return 0
    text = json.dumps([line.label, sorted(box[4] for box in line.boxes)])
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def _present(line: Line) -> list[str | int]:
    """The names of its classes, or the positions of its flags."""
    if isinstance(line.label, str):
        return [line.label]
    flags: list[str | int] = [at for at, flag in enumerate(line.label or ()) if flag == 1]
    return flags if line.label else [box[4] for box in line.boxes]


def _named(present: Counter[str | int], outline: Outline) -> Counter[str]:
    if outline.label_type == "attributes":
        return Counter({name: present[at] for at, name in enumerate(outline.names)})
    return Counter({name: count for name, count in present.items() if isinstance(name, str)})
