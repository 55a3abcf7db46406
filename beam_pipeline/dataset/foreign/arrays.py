"""Turns another tool's record into NumPy values, for `data_source`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Frame, place
from beam_pipeline.core.views import ViewOptions
from beam_pipeline.core.vocabulary import is_mask_feature
from beam_pipeline.dataset.arrays import resized, to_array
from beam_pipeline.dataset.foreign.image_decoding import FeatureDecoder
from beam_pipeline.dataset.foreign.inference import ForeignSpec
from beam_pipeline.images.masks import resize_mask
from beam_pipeline.records.example import Feature, parse_record


class ForeignArrays:
    """Decodes records to dicts of arrays, with the shapes that `load_records` gives."""

    def __init__(self, specs: Mapping[str, ForeignSpec], view: ViewOptions) -> None:
        self._specs = specs
        self._view = view
        self._decoders = {
            key: FeatureDecoder(key, spec, upright=False) for key, spec in specs.items()
        }

    def __call__(self, record: bytes, rng: object) -> Any:
        """Returns the record's arrays by key, or its bytes if the records are no Examples.

        `rng` is unused, since other tools' records get no random crops or flips.
        """
        if not self._specs:
            return record
        parsed = parse_record(record)
        if parsed is None:
            raise Rejected("it is not a tf.train.Example")
        element = {}
        for key, spec in self._specs.items():
            if spec.feature_list is None:
                _, values = parsed.features.get(key, (None, ()))
                element[key] = self._feature(key, values)
            else:
                steps = parsed.feature_lists.get(spec.feature_list, ())
                element[key] = self._feature_list(key, steps)
        return element

    def _feature(self, key: str, values: Sequence[Any]) -> Any:
        spec = self._specs[key]
        if spec.encoding != "image":
            return to_array(values, spec)
        if len(spec.shape) == 3:
            (file,) = values
            return self._image(key, file)
        return self._image_list(key, values)

    def _feature_list(self, key: str, steps: Sequence[Feature]) -> Any:
        spec = self._specs[key]
        if spec.encoding == "image":
            return self._image_list(key, [file for _, (file,) in steps])
        step_spec = replace(spec, shape=spec.shape[1:])
        return _stack([to_array(values, step_spec) for _, values in steps], step_spec)

    def _image(self, key: str, file: bytes) -> Any:
        """Decodes an image, and stretches it to the view's size. A mask keeps its exact values."""
        pixels = np.array(self._decoders[key](file))
        height, width = pixels.shape[:2]
        placement = place((width, height), self._view.width, self._view.height, "stretch")
        if is_mask_feature(key):
            return resize_mask(pixels, Frame(placement))
        return resized(pixels, placement)

    def _image_list(self, key: str, files: Sequence[bytes]) -> Any:
        spec, view = self._specs[key], self._view
        _, height, width, channels = spec.shape
        image_spec = replace(spec, shape=(view.height or height, view.width or width, channels))
        return _stack([self._image(key, file) for file in files], image_spec)


def _stack(items: list[Any], item_spec: ForeignSpec) -> Any:
    """Returns the items as one array, or as the list that they are if their shapes differ."""
    dtype = object if item_spec.dtype == "string" else item_spec.dtype
    if not items:
        return np.zeros([0, *(size or 0 for size in item_spec.shape)], dtype)
    if len(set(map(np.shape, items))) > 1:
        return items
    return np.array(items, dtype)
