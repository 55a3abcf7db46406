"""Builds the dict that a `transform` gets, and turns its entries back into stored values.

The names and the values are those of `data_source`.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.messages import quoted
from beam_pipeline.dataset.arrays import to_array
from beam_pipeline.encode.row_values import Feature, RowValues
from beam_pipeline.fields.batches import DecodedRow
from beam_pipeline.fields.capabilities import HasPixels
from beam_pipeline.fields.registry import element_groups


class Entry(NamedTuple):
    """One key of a sample. Several features are stacked on its last axis."""

    name: str
    features: Sequence[Feature]
    has_points: bool = False  # whether its rows are grouped by box, as keypoints are


class SampleEntries:
    """The entries of the samples of one record format, but for the main image."""

    def __init__(self, values: RowValues) -> None:
        self._values = values
        feature_of = {feature.content: feature for feature in values.features}
        grouped = [
            Entry(
                element.name,
                [feature_of[content] for content in element.contents],
                has_points=bool(element.per_box_names),
            )
            for group in element_groups(feature_of)
            for element in group
        ]
        taken = {feature.content for entry in grouped for feature in entry.features}
        single = [Entry(one.key, [one]) for one in values.features if one.content not in taken]
        self.entries = {entry.name: entry for entry in (*single, *grouped)}
        if "filename" in feature_of:
            self.entries.setdefault("filename", Entry("filename", [feature_of["filename"]]))
        self._with_pixels = {
            one.name for one in (*single, *grouped) if self.has_pixels(one.features[0])
        }

    def has_pixels(self, feature: Feature) -> bool:
        """Returns whether a feature is an image or a mask."""
        owner = self._values.fields[feature.owner]
        return isinstance(owner, HasPixels) and len(feature.spec.shape) >= 3

    def sample(self, row: DecodedRow, moved: list[Any]) -> dict[str, Any]:
        """Returns a row's entries, from the very values that its record would store."""
        fields, batches = self._values.fields, self._values.batches([row], [moved])
        sample = {}
        for name, (_, features, has_points) in self.entries.items():
            owner: Any = fields[features[0].owner]
            batch = batches[features[0].owner]
            if name in self._with_pixels:
                sample[name] = owner.pixels_of(batch.values[0])
                continue
            parts = [_as_array(owner.encode(one.content, batch)[0], one.spec) for one in features]
            sample[name] = np.stack(parts, -1) if len(parts) > 1 else parts[0]
            if has_points:
                points = sample[name].astype(np.float32)
                sample[name] = points.reshape(-1, len(owner.names), len(parts))
        return sample


def _as_array(value: Any, spec: FeatureSpec) -> Any:
    """Returns one row's value from `Field.encode` as `data_source` gives it."""
    if spec.dtype == "int64" and not spec.shape and type(value) is int:  # the commonest, quickly
        return np.int64(value)
    if spec.kind == "float":
        return to_array(np.frombuffer(value, "<f4"), spec)
    return to_array(value if isinstance(value, list) else [value], spec)


def checked_entry(name: str, value: Any, before: Any, free_axes: Sequence[int]) -> Any:
    """Returns a replaced entry as an array like `before`, but for the sizes of `free_axes`."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise Rejected(f"transform's {quoted(name)} is not an array") from None
    shape = [None if axis in free_axes else size for axis, size in enumerate(before.shape)]
    if not array.size and shape[:1] == [None] and array.ndim < len(shape):
        return np.zeros((0, *before.shape[1:]), before.dtype)
    if array.ndim == 2 and shape == [None, None, 1]:  # OpenCV drops the axis of a gray image
        array = array[..., None]
    fits = array.ndim == len(shape) and all(
        size in (None, own) for size, own in zip(shape, array.shape, strict=True)
    )
    if not fits:
        needed = ", ".join("any" if size is None else str(size) for size in shape)
        raise Rejected(f"transform's {quoted(name)} has the shape {array.shape}, not ({needed})")
    return array


def in_dtype(name: str, array: Any, dtype: Any, is_strict: bool) -> Any:
    """Returns an entry in its stored dtype. Pixels are strict, since a cast would hide a scale."""
    if array.dtype == dtype:
        return array
    kinds = "buif" if dtype.kind == "f" or not array.size else "bui"
    if not is_strict and array.dtype.kind in kinds:
        cast = array.astype(dtype)
        if dtype.kind == "f" or np.array_equal(cast, array):
            return cast
    if is_strict and dtype.kind == array.dtype.kind == "f":
        return array.astype(dtype)
    raise Rejected(f"transform's {quoted(name)} is {array.dtype}, but must be {dtype}")


def by_content(entry: Entry, value: Any) -> Mapping[str, Any]:
    """Undoes the stacking of an entry, and returns a flat array for each of its features."""
    if len(entry.features) == 1:
        return {entry.features[0].content: value.reshape(-1)}
    return {one.content: value[..., at].reshape(-1) for at, one in enumerate(entry.features)}
