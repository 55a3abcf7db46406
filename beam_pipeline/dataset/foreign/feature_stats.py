"""Sums up what one feature holds over many records: kinds, lengths, image sizes and so on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import rotated_size
from beam_pipeline.dataset.foreign.image_headers import FORMATS_WITH_EXIF, ImageFacts, facts_of
from beam_pipeline.images.formats import image_format
from beam_pipeline.records.example import Feature

MAX_DISTINCT_LABELS = 1000  # a feature with more values than this is not counted further
_MAX_LABELS_OF_A_STEP = 1000
_MAX_LABEL_BYTES = 99
_ENOUGH_NON_IMAGES = 100  # after this many, and no image, a feature's bytes are not looked at


def _keep_two(seen: set[Any], value: Any) -> None:
    """Adds a value to a set that only has to show whether all values are the same."""
    if len(seen) < 2:
        seen.add(value)


@dataclass
class ImageStats:
    """What the bytes values of one feature turned out to be, when read as image files."""

    upright: bool  # whether the images will be rotated by their EXIF orientation
    num_valid: int = 0
    num_invalid: int = 0  # the values that are no valid image
    num_empty: int = 0  # the invalid ones without any bytes
    num_damaged: int = 0  # the invalid ones that start like an image file
    first_fault: str = ""
    formats: set[str] = field(default_factory=set)
    bits: set[int] = field(default_factory=set)
    sizes: set[tuple[int, int]] = field(default_factory=set)  # two at most
    channels: int = 1
    uneven: bool = False  # whether the sizes differ within a record
    has_orientation: bool = False
    has_alpha: bool = False
    has_unread_parts: bool = False

    def add(self, values: Sequence[bytes]) -> None:
        """Takes in the feature's values in one record."""
        has_any_image = self.num_valid or self.num_damaged
        if not has_any_image and self.num_invalid - self.num_empty > _ENOUGH_NON_IMAGES:
            return
        sizes_in_record = set()
        for data in values:
            try:
                facts = facts_of(data)
            except Rejected as reason:
                self._add_invalid(data, str(reason))
            else:
                sizes_in_record.add(self._add_valid(facts))
        self.uneven |= len(sizes_in_record) > 1

    def _add_invalid(self, data: bytes, reason: str) -> None:
        self.num_invalid += 1
        if not data:
            self.num_empty += 1
        elif image_format(data) is not None:
            self.num_damaged += 1
        self.first_fault = self.first_fault or reason

    def _add_valid(self, facts: ImageFacts) -> tuple[int, int]:
        """Takes in one image, and returns the height and width with which it will load."""
        self.num_valid += 1
        self.formats.add(facts.format)
        self.bits.add(facts.bits)
        self.channels = max(self.channels, facts.channels)
        self.has_orientation |= facts.format in FORMATS_WITH_EXIF and facts.orientation != 1
        self.has_alpha |= facts.has_alpha
        self.has_unread_parts |= facts.has_unread_parts
        size = facts.size
        if self.upright or facts.format not in FORMATS_WITH_EXIF:
            size = rotated_size(size, facts.orientation)
        _keep_two(self.sizes, size)
        return size

    @property
    def are_all_valid(self) -> bool:
        """Whether there are values, and all of them are valid images."""
        return self.num_valid > 0 and not self.num_invalid

    @property
    def fault(self) -> str | None:
        """Why the values cannot all be decoded, if they are meant as images."""
        # Raw pixels can start like an image file by chance, but not most of them.
        are_most_damaged = 2 * self.num_damaged > self.num_invalid - self.num_empty
        if not self.num_invalid or not (self.num_valid or are_most_damaged):
            return None
        return (
            f"{self.num_invalid:,} of {self.num_valid + self.num_invalid:,} values cannot be read "
            f"as an image (first: {self.first_fault})"
        )


@dataclass
class FeatureStats:
    """What one feature, or one feature list, held in the records so far.

    A plain feature counts as a feature list of one step. The sets of numbers keep two at most.
    """

    images: ImageStats
    counts_labels: bool  # whether to fill `label_counts`
    feature_list: str | None = None  # its key, if it is one of a SequenceExample's
    num_records: int = 0  # that have the feature
    step_counts: set[int] = field(default_factory=set)
    kinds: set[str] = field(default_factory=set)
    lengths: set[int] = field(default_factory=set)  # how many values a step has
    byte_sizes: set[int] = field(default_factory=set)  # of the steps with one bytes value
    label_counts: Counter[Any] = field(default_factory=Counter)

    def add(self, steps: Sequence[Feature]) -> None:
        """Takes in the feature's steps in one record."""
        self.num_records += 1
        _keep_two(self.step_counts, len(steps))
        files: list[bytes] = []
        for kind, values in steps:
            if kind:
                self.kinds.add(kind)
            _keep_two(self.lengths, len(values))
            if kind == "bytes":
                files += values
                if len(values) == 1:
                    _keep_two(self.byte_sizes, len(files[-1]))
            if self.counts_labels and kind != "float":
                self._count_labels(kind, values)
        if files:
            self.images.add(files)

    def _count_labels(self, kind: str | None, values: Sequence[Any]) -> None:
        if len(self.label_counts) <= MAX_DISTINCT_LABELS:
            self.label_counts.update(
                value
                for value in values[:_MAX_LABELS_OF_A_STEP]
                if kind == "int64" or len(value) <= _MAX_LABEL_BYTES
            )

    @property
    def has_nested_steps(self) -> bool:
        """Whether this is a feature list in which some step holds other than one value."""
        return self.feature_list is not None and not self.lengths <= {1}

    def why_not_images(self) -> str | None:
        """Returns why the feature cannot load as images, or None if it can or is not meant to."""
        if not self.images.are_all_valid:
            return self.images.fault
        return "its steps do not hold one image each" if self.has_nested_steps else None
