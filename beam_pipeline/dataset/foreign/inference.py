"""Works out the features of records that came without a manifest."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.messages import log, quoted
from beam_pipeline.dataset.foreign.image_features import SeenImages, keep_two
from beam_pipeline.records.example import Feature, parse_record

_MOST_VALUES = 1000
_DTYPES = {"bytes": "string", "float": "float32", "int64": "int64"}


@dataclass(frozen=True)
class ForeignSpec(FeatureSpec):
    """A list of images, and a feature list, have their length as a first size."""

    feature_list: str | None = None  # its key, if it is one of a SequenceExample's
    uneven: bool = False  # whether the images of one record differ in size


@dataclass
class Seen:
    """What one feature held in the records so far. Each set keeps two values at most."""

    pictures: SeenImages
    feature_list: str | None = None
    records: int = 0
    steps: set[int] = field(default_factory=set)  # a plain feature has one
    kinds: set[str] = field(default_factory=set)
    lengths: set[int] = field(default_factory=set)  # of a step
    byte_sizes: set[int] = field(default_factory=set)
    values: Counter[Any] = field(default_factory=Counter)  # kept for what may be a label

    def add(self, steps: Sequence[Feature], count_values: bool) -> None:
        self.records += 1
        keep_two(self.steps, len(steps))
        files: list[bytes] = []
        for kind, values in steps:
            self.kinds |= {kind} if kind else set()
            keep_two(self.lengths, len(values))
            if kind == "bytes":
                files += values
                if len(values) == 1:
                    keep_two(self.byte_sizes, len(files[-1]))
            if count_values and kind != "float" and len(self.values) <= _MOST_VALUES:
                self.values.update(v for v in values[:1000] if kind == "int64" or len(v) < 100)
        if files:
            self.pictures.add(files)

    @property
    def nests_images(self) -> bool:
        """Whether some step of a feature list holds other than one value."""
        return self.feature_list is not None and not self.lengths <= {1}


class Inference:
    def __init__(self, upright: bool = False) -> None:
        """`upright` tells whether images will be turned, which changes their sizes."""
        self.records = 0
        self.all_examples = True
        self._upright = upright
        self._plain: dict[str, Seen] = {}
        self._lists: dict[str, Seen] = {}

    def add(self, record: bytes) -> None:
        self.records += 1
        if (parsed := parse_record(record)) is None:
            self.all_examples = False
            return
        for key, feature in parsed.features.items():
            if key not in self._plain:
                self._plain[key] = Seen(SeenImages(self._upright))
            self._plain[key].add([feature], _is_label(key))
        for key, steps in parsed.feature_lists.items():
            if key not in self._lists:
                self._lists[key] = Seen(SeenImages(self._upright), key)
            self._lists[key].add(steps, _is_label(key))

    @property
    def seen(self) -> dict[str, Seen]:
        """By the names under which they load. A feature list gives way to a context's key."""
        lists = self._lists.items()
        named = {f"feature_lists/{key}" if key in self._plain else key: s for key, s in lists}
        return dict(sorted((self._plain | named).items()))

    def features(self) -> dict[str, ForeignSpec]:
        """Without those that TensorFlow cannot parse, since their type differs between records."""
        specs = {}
        for key, seen in self.seen.items() if self.all_examples else ():
            if len(seen.kinds) > 1:
                log.warning(f"The feature {quoted(key)} is left out: its type varies.")
            elif seen.pictures.are_all and not seen.nests_images:
                specs[key] = self.image_spec(seen)
            else:
                specs[key] = self._value_spec(seen)
                if why := why_not_images(seen):
                    log.warning(f"The feature {quoted(key)} loads as bytes: {why}.")
        return specs

    def count(self, seen: Seen) -> int | None:
        """How many values, or steps of a feature list, each record has, if that is constant."""
        counts = seen.lengths if seen.feature_list is None else seen.steps
        return _constant(counts) if seen.records == self.records else None

    def image_spec(self, seen: Seen) -> ForeignSpec:
        pictures, count = seen.pictures, self.count(seen)
        size = next(iter(pictures.sizes)) if len(pictures.sizes) == 1 else (None, None)
        first = () if count == 1 and seen.feature_list is None else (count,)
        return ForeignSpec(
            "uint16" if 16 in pictures.bits else "uint8",
            (*first, *size, pictures.channels),
            "image",
            feature_list=seen.feature_list,
            uneven=pictures.uneven,
        )

    def _value_spec(self, seen: Seen) -> ForeignSpec:
        dtype, count = _DTYPES[next(iter(seen.kinds), "bytes")], self.count(seen)
        if seen.feature_list is None:
            return ForeignSpec(dtype, () if count == 1 else (count,))
        step = () if seen.lengths <= {1} else (_constant(seen.lengths),)
        return ForeignSpec(dtype, (count, *step), feature_list=seen.feature_list)

    def balance(self) -> dict[str, Counter[Any]]:
        """How often each value of a label came up, for labels with few values."""
        labels = ((key, s.values) for key, s in self.seen.items() if not s.pictures.are_all)
        return {key: values for key, values in labels if 0 < len(values) <= _MOST_VALUES}


def why_not_images(seen: Seen) -> str | None:
    """None where the values are not even meant as images."""
    if seen.pictures.are_all:
        return "its steps do not hold one picture each" if seen.nests_images else None
    return seen.pictures.obstacle


def _is_label(key: str) -> bool:
    return "label" in key.lower() or "class" in key.lower()


def _constant(counts: set[int]) -> int | None:
    return (min(counts) or None) if len(counts) == 1 else None
