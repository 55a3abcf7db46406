"""Infers the type and the shape of each feature from records that came without a manifest."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.messages import log, quoted
from beam_pipeline.dataset.foreign.feature_stats import (
    MAX_DISTINCT_LABELS,
    FeatureStats,
    ImageStats,
)
from beam_pipeline.dataset.foreign.guessing import may_hold_labels
from beam_pipeline.records.example import parse_record

_DTYPES = {"bytes": "string", "float": "float32", "int64": "int64"}


@dataclass(frozen=True)
class ForeignSpec(FeatureSpec):
    """The type and shape of another tool's feature.

    The shape of a list of images, and of a feature list, starts with its length.
    """

    feature_list: str | None = None  # its key, if it is one of a SequenceExample's
    uneven: bool = False  # whether the images of one record differ in size


class Inference:
    """Takes in records one by one, and then gives a spec for each of their features."""

    def __init__(self, upright: bool = False) -> None:
        """`upright` says whether images will be rotated by EXIF, which changes their sizes."""
        self.num_records = 0
        self.are_all_examples = True  # or SequenceExamples
        self._upright = upright
        self._features: dict[str, FeatureStats] = {}
        self._feature_lists: dict[str, FeatureStats] = {}

    def add(self, record: bytes) -> None:
        """Takes in one serialized record."""
        self.num_records += 1
        parsed = parse_record(record)
        if parsed is None:
            self.are_all_examples = False
            return
        for key, feature in parsed.features.items():
            if key not in self._features:
                self._features[key] = self._new_stats(key, feature_list=None)
            self._features[key].add([feature])
        for key, steps in parsed.feature_lists.items():
            if key not in self._feature_lists:
                self._feature_lists[key] = self._new_stats(key, feature_list=key)
            self._feature_lists[key].add(steps)

    def _new_stats(self, key: str, feature_list: str | None) -> FeatureStats:
        return FeatureStats(ImageStats(self._upright), may_hold_labels(key), feature_list)

    @property
    def stats(self) -> dict[str, FeatureStats]:
        """The statistics of every feature, sorted by the name under which it loads.

        A feature list whose key is also in the context loads as `feature_lists/KEY`.
        """
        by_name = dict(self._features)
        for key, stats in self._feature_lists.items():
            by_name[f"feature_lists/{key}" if key in self._features else key] = stats
        return dict(sorted(by_name.items()))

    def specs(self) -> dict[str, ForeignSpec]:
        """Returns the spec of each feature, or none at all unless every record is an Example.

        A feature whose type differs between records is left out, as TensorFlow cannot parse it.
        """
        if not self.are_all_examples:
            return {}
        specs = {}
        for key, stats in self.stats.items():
            if len(stats.kinds) > 1:
                log.warning(f"The feature {quoted(key)} is left out: its type varies.")
            elif stats.images.are_all_valid and not stats.has_nested_steps:
                specs[key] = self.image_spec(stats)
            else:
                specs[key] = self._value_spec(stats)
                if reason := stats.why_not_images():
                    log.warning(f"The feature {quoted(key)} loads as bytes: {reason}.")
        return specs

    def fixed_length(self, stats: FeatureStats) -> int | None:
        """Returns how many values, or steps of a feature list, every record has, or None."""
        if stats.num_records != self.num_records:
            return None
        return _only_length(stats.lengths if stats.feature_list is None else stats.step_counts)

    def image_spec(self, stats: FeatureStats) -> ForeignSpec:
        """Returns the spec of a feature that holds image files."""
        images, length = stats.images, self.fixed_length(stats)
        size = next(iter(images.sizes)) if len(images.sizes) == 1 else (None, None)
        shape: tuple[int | None, ...] = (*size, images.channels)
        if length != 1 or stats.feature_list is not None:
            shape = (length, *shape)
        dtype = "uint16" if 16 in images.bits else "uint8"
        return ForeignSpec(
            dtype, shape, "image", feature_list=stats.feature_list, uneven=images.uneven
        )

    def _value_spec(self, stats: FeatureStats) -> ForeignSpec:
        """Returns the spec of a feature that holds numbers or strings."""
        dtype = _DTYPES[next(iter(stats.kinds), "bytes")]
        length = self.fixed_length(stats)
        if stats.feature_list is None:
            return ForeignSpec(dtype, () if length == 1 else (length,))
        step_shape = (_only_length(stats.lengths),) if stats.has_nested_steps else ()
        return ForeignSpec(dtype, (length, *step_shape), feature_list=stats.feature_list)

    def label_counts(self) -> dict[str, Counter[Any]]:
        """Returns how often each value came up, for each feature of labels with few values."""
        return {
            key: stats.label_counts
            for key, stats in self.stats.items()
            if 0 < len(stats.label_counts) <= MAX_DISTINCT_LABELS and not stats.images.are_all_valid
        }


def _only_length(lengths: set[int]) -> int | None:
    """Returns the length if there is just one, and it is not 0."""
    if len(lengths) != 1:
        return None
    (length,) = lengths
    return length or None
