"""Decides what both readers make of a dataset's features: their names, and how they move."""

from collections.abc import Callable, Mapping
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.views import ViewOptions, Views
from beam_pipeline.fields.batches import ViewBatch
from beam_pipeline.fields.capabilities import HasPixels
from beam_pipeline.fields.elements import Element
from beam_pipeline.fields.registry import KINDS, element_groups, target_of


class Shaping:
    """The part of reading that `load` and `data_source` share. It asks the fields what to do.

    Attributes:
        image: The key of the main image, whose size decides each record's view.
        images: The keys of all images, with the main one first. Resizing blends their pixels.
        masks: The keys of all masks, each with the value that pads it. They are never blended.
        size_keys: The keys of the main image's height and width, if the records hold those.
    """

    def __init__(self, manifest: Manifest, view: ViewOptions, as_supervised: bool) -> None:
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
        self.images = tuple(keys[raster.content] for raster in rasters if not raster.is_mask)
        self.image = self.images[0]
        self.masks = {keys[raster.content]: raster.outside for raster in rasters if raster.is_mask}
        self.size_keys = tuple(keys[side] for side in ("height", "width") if side in keys)
        self._groups = element_groups(keys)
        if as_supervised and not self._groups:
            raise UsageError("as_supervised=True needs labels, and this dataset has none.")
        if view.moves:
            for kind in KINDS:
                kind.check_view(manifest, view)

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
        names = [target.name for target in target_of(self._groups)]
        if len(names) == 1:
            return element["image"], element[names[0]]
        return element["image"], {name: element[name] for name in names}
