"""Turns this program's records back into rows, by asking each registered field to decode."""

from typing import Any

import msgspec

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.features import IMAGE_CONTENTS, PAIR
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.dataset.samples import paired_pixels, stored_pixels, stored_values
from beam_pipeline.fields.base import Field
from beam_pipeline.fields.layouts import first_class_of, layout_of
from beam_pipeline.fields.registry import KINDS
from beam_pipeline.fields.stored import ImageSize, StoredDataset, StoredRecord, Values
from beam_pipeline.images.bands import as_tiff
from beam_pipeline.sources.records.lines import Line, Outline, Recovered
from beam_pipeline.sources.records.values import AsFile, as_png, size_reader


class OwnRecords:
    """Recovers the images and labels of a dataset that has a manifest."""

    def __init__(self, manifest: Manifest) -> None:
        specs = {str(spec.content): spec for spec in manifest.features.values()}
        self._manifest, self._has_bands = manifest, manifest.image.needs_raw
        self._dataset = StoredDataset(manifest, specs, first_class_of(manifest))
        self._image_spec = next(specs[content] for content in IMAGE_CONTENTS if content in specs)
        self._kinds: list[type[Field]] = []  # those that the dataset has
        layout = layout_of(manifest)
        self._outline = Outline(
            layout=layout if isinstance(layout, str) else None,
            custom_layout=None if isinstance(layout, str) else layout,
            unlabelled=[name for name, split in manifest.splits.items() if split.is_unlabelled],
        )
        for kind in KINDS:
            declared = kind.describe_source(self._dataset)
            if declared is not None:
                self._kinds.append(kind)
                self._declare(declared)

    def _declare(self, declared: dict[str, Any]) -> None:
        for name, value in declared.items():
            if name == "fields":  # several kinds may add to this one
                self._outline.fields += map(msgspec.to_builtins, value)
            else:
                setattr(self._outline, name, value)

    def outline(self) -> Outline:
        """Returns what holds for all recovered lines."""
        return self._outline

    def summary_lines(self) -> list[str]:
        """Returns lines for the source summary: the options that keep the images as they are."""
        image, options = self._manifest.image, []
        if image.color != "rgb":
            options.append(f"--color {image.color}")
        if image.bands:
            options.append("--bands all")
        if image.bits != 8:
            options.append(f"--bits {image.bits}")
        if self._image_spec.encoding == "raw":
            options.append("--encoding raw")
        if not options:
            return []
        return [f"To store the images as the records do, give {' '.join(options)}."]

    def recover(self, record: bytes, as_file: AsFile = as_png) -> Recovered:
        """Returns a record's labels and files. `as_file` encodes raw pixels. Raises Rejected."""
        try:
            return self._recover(stored_values(record, self._manifest), as_file)
        except (LookupError, TypeError, ValueError) as error:
            raise Rejected(f"its values do not fit the manifest ({error})") from None

    def _recover(self, values: Values, as_file: AsFile) -> Recovered:
        bands = None
        if self._image_spec.encoding == "image":
            image = values["image"][0]
        elif self._has_bands:
            image = as_tiff(bands := stored_pixels(values, self._manifest))
        else:
            image = as_file(stored_pixels(values, self._manifest))
        image_size = size_reader(image)
        record = StoredRecord(self._dataset, values, image, image_size)
        decoded: dict[str, Any] = {}
        for kind in self._kinds:
            decoded |= kind.decode(record)
        # Files travel beside the line, which only names them once they have a place.
        image, mask = decoded.pop("image"), decoded.pop("mask", None)
        line = Line()
        line.update(decoded)
        pairs = {name: self._pair_file(values, name, image_size) for name in self._manifest.pairs}
        return Recovered(line, image, mask, pairs, bands)

    def _pair_file(self, values: Values, name: str, image_size: ImageSize) -> bytes:
        if self._dataset.specs[PAIR + name].encoding == "image":
            return bytes(values[PAIR + name][0])
        return as_tiff(paired_pixels(values, self._manifest, name, image_size()))
