"""Decides what both readers make of a dataset's features: their names, and how they move."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.views import ViewOptions, Views
from beam_pipeline.fields.batches import ViewBatch
from beam_pipeline.fields.capabilities import HasPixels
from beam_pipeline.fields.elements import Element
from beam_pipeline.fields.registry import KINDS, element_groups

_MOST_PATCH_STEP = 16


class Shaping:
    """The part of reading that `load` and `data_source` share. It asks the fields what to do.

    Attributes:
        image: The key of the main image, whose size decides each record's view.
        images: The keys of all images, with the main one first. Resizing blends their pixels.
        masks: The keys of all masks, each with the value that pads it. They are never blended.
        pairs: The keys of the paired images, each with its scale. `images` lacks them.
        patch_step: The pixels of the main image that make a whole number of every pair's.
        keys: The key of each content.
        groups: The elements that several or renamed features make up.
        size_keys: The keys of the main image's height and width, if the records hold those.
    """

    def __init__(self, manifest: Manifest, view: ViewOptions) -> None:
        self.manifest, self.view = manifest, view
        self._contents = {key: spec.content for key, spec in manifest.features.items()}
        self.keys = keys = {content: key for key, content in self._contents.items()}
        rasters = [
            raster
            for kind in KINDS
            if issubclass(kind, HasPixels)
            for raster in kind.rasters(manifest)
            if raster.content in keys
        ]
        self.pairs = {keys[raster.content]: raster.scale for raster in rasters if raster.scale}
        denominators = (over for scale in self.pairs.values() for _, over in scale)
        self.patch_step = math.lcm(*(over for over in denominators if over <= _MOST_PATCH_STEP))
        self.images = tuple(keys[one.content] for one in rasters if not (one.is_mask or one.scale))
        self.image = self.images[0]
        self.masks = {keys[raster.content]: raster.outside for raster in rasters if raster.is_mask}
        self.size_keys = tuple(keys[side] for side in ("height", "width") if side in keys)
        self.groups = element_groups(keys)
        if view.moves:
            for kind in KINDS:
                kind.check_view(manifest, view)

    def follows_image_type(self, key: str) -> bool:
        """Returns whether `dtype` and `scale` apply to a paired image: if it is stored alike."""
        return self.manifest.features[key].dtype == self.manifest.image.dtype

    def padding(self) -> dict[str, Any]:
        """Returns the value that pads each entry of an element, by name. The default is 0."""
        paddings = {}
        for key, spec in self.manifest.features.items():
            for kind in KINDS:
                if (padding := kind.padding(spec)) is not None:
                    paddings[key] = padding
        for group in self.groups:
            paddings |= {element.name: element.padding for element in group}
        return paddings

    def transform_view(
        self, views: Views, flat: dict[str, Any], rows: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Moves a batch's values with its images, by replacing the entries of `flat`.

        `flat` and `rows` are a ViewBatch's `values` and `rows`, but by key. Returns, for each list
        that may lose values, a flag for each value that says whether it stays.
        """
        contents = self._contents
        values = {contents[key]: value for key, value in flat.items()}
        rows_by_content = {contents[key]: value for key, value in rows.items()}
        batch = ViewBatch(self.manifest, self.view, views, values, rows_by_content, kept={})
        for kind in KINDS:
            kind.transform_view(batch)
        flat.update({key: values[contents[key]] for key in flat})
        return {key: batch.kept[contents[key]] for key in flat if contents[key] in batch.kept}

    def elements(
        self, stored: dict[str, Any], build: Callable[[Element, list[Any]], Any]
    ) -> dict[str, Any]:
        """Returns the features under names that are the same in every layout.

        `build` makes an Element from the values of its contents, which are taken out of `stored`.
        """
        named = {"image": stored.pop(self.image)}
        for group in reversed(self.groups):
            for element in group:
                parts = [stored.pop(self.keys[content]) for content in element.contents]
                named[element.name] = build(element, parts)
        return {**stored, **named}

    def list_entries(self) -> dict[str, int]:
        """Returns the names of the entries that are lists, each with its values for one box."""
        specs, lists = self.manifest.features, {}
        grouped = [element for group in self.groups for element in group]
        for element in grouped:
            if specs[self.keys[element.contents[0]]].is_list:
                lists[element.name] = 1
        taken = {content for element in grouped for content in element.contents}
        for key, spec in specs.items():
            if spec.is_list and spec.content not in taken:
                lists[key] = len(self.manifest.keypoints) if spec.content == "keypoint_text" else 1
        return lists
