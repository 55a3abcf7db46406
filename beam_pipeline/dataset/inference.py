"""Works out the features of records that came without a manifest."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.messages import log, quoted
from beam_pipeline.images.formats import image_format
from beam_pipeline.images.pillow import header_shape
from beam_pipeline.records.example import parse_example

_MOST_VALUES = 1000
_DTYPES = {"bytes": "string", "float": "float32", "int64": "int64"}


@dataclass
class Seen:
    """What one feature held in the records so far. Each set keeps two values at most."""

    records: int = 0
    kinds: set[str] = field(default_factory=set)
    lengths: set[int] = field(default_factory=set)
    byte_sizes: set[int] = field(default_factory=set)
    all_images: bool = True
    image_sizes: set[tuple[int, ...]] = field(default_factory=set)
    channels: int = 1
    values: Counter[Any] = field(default_factory=Counter)  # kept for what may be a label

    def add(self, kind: str | None, values: Any, count_values: bool) -> None:
        self.records += 1
        self.kinds |= {kind} if kind else set()
        _keep_two(self.lengths, len(values))
        self.all_images &= kind == "bytes" and len(values) == 1
        if kind == "bytes" and len(values) == 1:
            _keep_two(self.byte_sizes, len(data := values[0]))
            if self.all_images:
                self._add_image(data)
        if count_values and kind != "float" and len(self.values) <= _MOST_VALUES:
            self.values.update(v for v in values[:1000] if kind == "int64" or len(v) < 100)

    def _add_image(self, data: bytes) -> None:
        try:
            shape = (
                header_shape(data) if image_format(data) in ("jpeg", "png", "bmp", "webp") else ()
            )
        except Rejected:
            shape = ()
        self.all_images = bool(shape)
        if shape:
            _keep_two(self.image_sizes, shape[:2])
            self.channels = max(self.channels, shape[2])


def _keep_two(seen: set[Any], value: Any) -> None:
    if len(seen) < 2:
        seen.add(value)


class Inference:
    def __init__(self) -> None:
        self.records = 0
        self.all_examples = True
        self.seen: dict[str, Seen] = {}

    def add(self, record: bytes) -> None:
        self.records += 1
        features = parse_example(record)
        self.all_examples &= features is not None
        for key, (kind, values) in (features or {}).items():
            is_label = "label" in key.lower() or "class" in key.lower()
            self.seen.setdefault(key, Seen()).add(kind, values, is_label)

    def features(self) -> dict[str, FeatureSpec]:
        """Without those that TensorFlow cannot parse, since their type differs between records."""
        specs = {}
        for key, seen in sorted(self.seen.items()) if self.all_examples else ():
            if len(seen.kinds) <= 1:
                specs[key] = self._spec(seen)
            else:
                log.warning(f"The feature {quoted(key)} is left out: its type varies.")
        return specs

    def _spec(self, seen: Seen) -> FeatureSpec:
        dtype = _DTYPES[next(iter(seen.kinds), "bytes")]
        if seen.records < self.records or len(seen.lengths) > 1 or seen.lengths == {0}:
            return FeatureSpec(dtype, (None,))
        if seen.all_images:
            size = next(iter(seen.image_sizes)) if len(seen.image_sizes) == 1 else (None, None)
            return FeatureSpec("uint8", (*size, seen.channels), "image")
        (length,) = seen.lengths
        return FeatureSpec(dtype, () if length == 1 else (length,))

    def balance(self) -> dict[str, Counter[Any]]:
        """How often each value of a label came up, for labels with few values."""
        counts = {key: seen.values for key, seen in sorted(self.seen.items())}
        return {key: values for key, values in counts.items() if 0 < len(values) <= _MOST_VALUES}
