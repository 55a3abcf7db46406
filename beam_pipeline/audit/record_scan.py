"""Decodes and measures the image of every record, in slices that any worker can read alone."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from beam_pipeline.audit.near_duplicates import DESCRIPTOR_BYTES, descriptor_of
from beam_pipeline.audit.pixels import as_plain_file, shown_pixels
from beam_pipeline.core.errors import Error, Rejected
from beam_pipeline.dataset.files import RecordFile
from beam_pipeline.images.arrays import Pixels
from beam_pipeline.records.framing import OVERHEAD
from beam_pipeline.sources.records.lines import Line, Outline
from beam_pipeline.sources.records.recovery import Recovery
from beam_pipeline.storage import store_for
from beam_pipeline.storage.scratch import Scratch

NO_LABEL = 0
# What is kept of each image. An array of these holds millions in little memory.
FACTS = np.dtype(
    [
        ("file", "u4"),  # the file's number
        ("number", "u4"),  # the record's number in its file
        ("start", "u8"),  # the offset of the record's frame, once the file is decompressed
        ("size", "u4"),  # the record's bytes, without the frame
        ("height", "u4"),
        ("width", "u4"),
        ("is_blank", "?"),
        ("label", "u8"),  # a digest of the labels, or NO_LABEL
        ("digest", "V16"),  # of the image file
        ("descriptor", "u1", DESCRIPTOR_BYTES),
    ]
)
_BLANK_STD = 2  # in stored values; an image is blank if no channel varies this much
_ENOUGH_SLICES = 16  # to keep the workers busy
_MIN_SLICE_BYTES = 8 << 20


class RecordSlice(NamedTuple):
    """Every `step`th record of a file, from the record `first` on.

    Each slice reads the whole file, which costs little beside decoding.
    """

    file_number: int
    file: RecordFile
    first: int
    step: int


@dataclass
class SliceResult:
    """What the records of one slice held."""

    facts: np.ndarray = field(default_factory=lambda: np.empty(0, FACTS))
    file_names: list[str] = field(default_factory=list)  # of the images in `facts`
    faults: list[tuple[int, str]] = field(default_factory=list)  # a record's number, and a reason
    class_counts: Counter[str] = field(default_factory=Counter)
    # The rows are the number of pixels, the sum of their values from 0 to 1, and the sum of their
    # squares. The columns are red, green and blue, and a grey image counts in all three. In a
    # dataset of other bands there is a column for each, and floats count as they are.
    moments: np.ndarray = field(default_factory=lambda: np.zeros((3, 3)))
    channels: int = 1  # the most that an image has


def slices_of(files: Sequence[RecordFile]) -> list[RecordSlice]:
    """Returns the slices to scan: one for each file, or several if there are few large files."""
    slices = []
    for file_number, file in enumerate(files):
        step = _num_slices(file, len(files))
        slices += [RecordSlice(file_number, file, first, step) for first in range(step)]
    return slices


def _num_slices(file: RecordFile, num_files: int) -> int:
    if num_files >= _ENOUGH_SLICES:
        return 1
    info = store_for(file.path).info(file.path)
    num_bytes = info.size if info else 0
    return max(1, min(_ENOUGH_SLICES // num_files, num_bytes // _MIN_SLICE_BYTES))


@dataclass(frozen=True)
class RecordScan:
    """The task that a runner carries out for an audit: to call `scan_slice` on each of `numbers`.

    Its inputs and results are in a scratch folder, so the Beam graph holds only that folder's name.
    """

    scratch: Scratch

    @classmethod
    def create(
        cls, parts: Sequence[RecordSlice], recovery: Recovery, scratch: Scratch
    ) -> "RecordScan":
        """Puts the inputs where workers can read them, and returns the task."""
        scratch.put("count", len(parts))
        scratch.put_pieces("parts", parts)
        scratch.put("recovery", recovery)
        return cls(scratch)

    def numbers(self) -> range:
        """Returns the numbers of the slices."""
        return range(self.scratch.get("count"))

    def scan_slice(self, number: int) -> None:
        """Scans one slice on a worker, and stores the result, or an error for `result` to raise."""
        cv2.setNumThreads(0)  # every core has a worker already
        recovery = self.scratch.get("recovery")
        try:
            result: SliceResult | Error = _scan_slice(self.scratch.get("parts", number), recovery)
        except Error as error:
            result = error
        self.scratch.put(f"result-{number}", result)

    def result(self, number: int) -> SliceResult:
        """Returns a slice's result in the launcher, or raises the error that its worker met."""
        result = self.scratch.get(f"result-{number}")
        if isinstance(result, Error):
            raise result
        assert isinstance(result, SliceResult)
        return result


def _scan_slice(part: RecordSlice, recovery: Recovery) -> SliceResult:
    result = SliceResult()
    rows = []
    label_counts = Counter[str | int]()
    next_start = 0
    for number, record in enumerate(part.file.records()):
        start = next_start
        next_start += len(record) + OVERHEAD
        if number % part.step != part.first:
            continue
        try:
            recovered = recovery.recover(record, as_plain_file)
            line, image, pixels = recovered.line, recovered.image, shown_pixels(recovered)
        except Rejected as reason:
            result.faults.append((number, str(reason)))
            continue
        if recovered.bands is None:
            is_blank = _add_moments(result, pixels) < _BLANK_STD
        else:
            is_blank = _add_moments_of_bands(result, recovered.bands) == 0
        digest = hashlib.blake2b(image, digest_size=16).digest()
        descriptor = np.frombuffer(descriptor_of(pixels), np.uint8)
        location = (part.file_number, number, start, len(record))
        height, width = pixels.shape[:2]
        rows.append((*location, height, width, is_blank, _label_digest(line), digest, descriptor))
        result.file_names.append(line.file_name)
        label_counts.update(_labels_of(line))
    result.facts = np.array(rows, FACTS)
    result.class_counts = _counts_by_name(label_counts, recovery.outline() if rows else Outline())
    return result


def _add_moments(result: SliceResult, pixels: Pixels) -> float:
    """Adds an image to the moments, and returns the greatest standard deviation of its channels."""
    mean, std = (values[:, 0] for values in cv2.meanStdDev(pixels))
    height, width, channels = pixels.shape
    num_pixels, white = height * width, np.iinfo(pixels.dtype).max
    result.moments[0] += num_pixels
    result.moments[1] += mean * (num_pixels / white)
    result.moments[2] += (mean**2 + std**2) * (num_pixels / white**2)
    result.channels = max(result.channels, channels)
    return float(std.max())


def _add_moments_of_bands(result: SliceResult, bands: Pixels) -> float:
    """Does what `_add_moments` does, for any bands. It leaves out NaN and the infinities."""
    result.channels = count = bands.shape[2]
    if result.moments.shape[1] != count:
        result.moments = np.zeros((3, count))
    white = 1 if bands.dtype.kind == "f" else np.iinfo(bands.dtype).max
    greatest_std = 0.0
    for band in range(count):
        values = bands[..., band].astype(np.float64)
        values = values[np.isfinite(values)] / white
        if values.size:
            result.moments[:, band] += values.size, values.sum(), values @ values
            greatest_std = max(greatest_std, float(values.std()))
    return greatest_std


def _label_digest(line: Line) -> int:
    """Returns a number that is the same for records with the same labels.

    Of boxes, only the classes count, since a resized copy has other coordinates.
    """
    if line.label is None and not line.boxes:
        return NO_LABEL
    text = json.dumps([line.label, sorted(box_classes(line))])
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def box_classes(line: Line) -> list[str]:
    """Returns the name of each box's class."""
    return [name for _, _, _, _, name in line.boxes]


def _labels_of(line: Line) -> Sequence[str | int]:
    """Returns the record's class, the positions of its set attributes, or its boxes' classes."""
    if isinstance(line.label, str):
        return [line.label]
    if line.label:
        return [position for position, flag in enumerate(line.label) if flag == 1]
    return box_classes(line)


def _counts_by_name(label_counts: Counter[str | int], outline: Outline) -> Counter[str]:
    """Returns the counts of `_labels_of` by name. Labels that are plain numbers are left out."""
    if outline.label_type == "attributes":
        names = enumerate(outline.names)
        return Counter({name: label_counts[position] for position, name in names})
    return Counter({name: count for name, count in label_counts.items() if isinstance(name, str)})
