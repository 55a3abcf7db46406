"""Decides what both readers make of a dataset's features: their names, and how they move."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.features import PAIR
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import listed, quoted
from beam_pipeline.core.views import ViewOptions, Views
from beam_pipeline.fields.batches import ViewBatch
from beam_pipeline.fields.capabilities import HasPixels
from beam_pipeline.fields.elements import Element
from beam_pipeline.fields.registry import KINDS, element_groups, target_of

_MOST_PATCH_STEP = 16


class Shaping:
    """The part of reading that `load` and `data_source` share. It asks the fields what to do.

    Attributes:
        image: The key of the main image, whose size decides each record's view.
        images: The keys of all images, with the main one first. Resizing blends their pixels.
        masks: The keys of all masks, each with the value that pads it. They are never blended.
        pairs: The keys of the paired images, each with its scale. `images` lacks them.
        patch_step: The pixels of the main image that make a whole number of every pair's.
        size_keys: The keys of the main image's height and width, if the records hold those.
    """

    def __init__(
        self, manifest: Manifest, view: ViewOptions, as_supervised: bool, target: str | None = None
    ) -> None:
        self.manifest, self.view, self._as_supervised = manifest, view, as_supervised
        self._contents = {key: spec.content for key, spec in manifest.features.items()}
        self._keys = keys = {content: key for key, content in self._contents.items()}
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
        self._groups = element_groups(keys)
        if target is not None and not as_supervised:
            raise UsageError("target needs as_supervised=True.")
        self._targets = self._target_names(target) if as_supervised else []
        if view.moves:
            for kind in KINDS:
                kind.check_view(manifest, view)

    def _target_names(self, target: str | None) -> list[str]:
        """Returns the entries that `as_supervised` gives. Without labels, those are the pairs."""
        if target is not None:
            if PAIR + str(target) not in self._keys:
                known = listed(self.manifest.pairs) or "none"
                raise UsageError(f"target is {quoted(target)}, but the paired images are: {known}.")
            return [self._keys[PAIR + target]]
        if self._groups:
            return [element.name for element in target_of(self._groups)]
        if not self.pairs:
            raise UsageError("as_supervised=True needs labels, and this dataset has none.")
        return list(self.pairs)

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
        for group in self._groups:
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
        for group in reversed(self._groups):
            for element in group:
                parts = [stored.pop(self._keys[content]) for content in element.contents]
                named[element.name] = build(element, parts)
        return {**stored, **named}

    def finished(self, element: dict[str, Any]) -> Any:
        """Returns the dict as it is, or an (image, target) pair for `as_supervised`."""
        if not self._as_supervised:
            return element
        names = self._targets
        if len(names) == 1:
            return element["image"], element[names[0]]
        return element["image"], {name: element[name] for name in names}
