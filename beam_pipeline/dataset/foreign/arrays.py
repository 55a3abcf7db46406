"""Another tool's record as NumPy values, as `load_records` gives them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Frame, place
from beam_pipeline.core.views import ViewOptions
from beam_pipeline.dataset.arrays import resized, to_array
from beam_pipeline.dataset.foreign.image_features import FeatureDecoder, is_mask
from beam_pipeline.dataset.foreign.inference import ForeignSpec
from beam_pipeline.images.masks import sampled
from beam_pipeline.records.example import parse_record


class ForeignArrays:
    def __init__(self, specs: Mapping[str, ForeignSpec], view: ViewOptions) -> None:
        self._specs, self._view = specs, view
        self._decoders = {key: FeatureDecoder(key, spec, False) for key, spec in specs.items()}

    def __call__(self, record: bytes, chance: object) -> Any:
        if not self._specs:
            return record
        if (parsed := parse_record(record)) is None:
            raise Rejected("it is not a tf.train.Example")
        element = {}
        for key, spec in self._specs.items():
            if spec.feature_list is None:
                values = parsed.features.get(key, (None, ()))[1]
                is_picture = spec.encoding == "image"
                element[key] = self._pictures(key, values) if is_picture else to_array(values, spec)
                continue
            steps = [values for _, values in parsed.feature_lists.get(spec.feature_list, ())]
            if spec.encoding == "image":
                element[key] = self._pictures(key, [file for (file,) in steps])
            else:
                step = replace(spec, shape=spec.shape[1:])
                element[key] = _stacked([to_array(values, step) for values in steps], step)
        return element

    def _pictures(self, key: str, files: Any) -> Any:
        spec, view = self._specs[key], self._view

        def one(file: bytes) -> Any:
            pixels = np.array(self._decoders[key](file))
            placement = place(pixels.shape[1::-1], view.width, view.height, "stretch")
            return sampled(pixels, Frame(placement)) if is_mask(key) else resized(pixels, placement)

        if len(spec.shape) == 3:
            (file,) = files
            return one(file)
        shape = (view.height or spec.shape[1], view.width or spec.shape[2], spec.shape[3])
        return _stacked(list(map(one, files)), replace(spec, shape=shape))


def _stacked(values: list[Any], each: ForeignSpec) -> Any:
    """A list, if their sizes differ."""
    dtype = object if each.dtype == "string" else each.dtype
    if not values:
        return np.zeros([0, *(side or 0 for side in each.shape)], dtype)
    return values if len(set(map(np.shape, values))) > 1 else np.array(values, dtype)
