"""A further image for each row, from --pair: a target, a depth map, or another view."""

from collections.abc import Container, Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.features import PAIR, FeatureSpec
from beam_pipeline.core.geometry import SAME_SCALE, Scale, scaled_placement, scaled_size
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import printable
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.fields.batches import Column, DecodedRow, EncodeBatch
from beam_pipeline.fields.capabilities import HasStatistics, Raster
from beam_pipeline.fields.image import stored_sides
from beam_pipeline.fields.media import CompanionField, Decoder
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import Annotations
from beam_pipeline.fields.stored import StoredDataset, StoredRecord
from beam_pipeline.storage import paths

if TYPE_CHECKING:
    from numpy.typing import NDArray

_ROTATED = "whose paired image has another EXIF orientation, so that the two may not line up"


class Pair(CompanionField, HasStatistics, frozen=True, omit_defaults=True):
    """One paired image. A source gives its name and folder, and planning finds the rest."""

    contents = (PAIR,)
    is_repeatable = True

    name: str
    folder: str = ""  # where its paths start, if not with the images'
    dtype: str = "uint8"
    channels: int = 3
    scale: Scale = SAME_SCALE
    interpolation: str = "auto"

    def __repr__(self) -> str:
        """Returns the name alone: fingerprints hold this text, which must not have the folder."""
        return f"Pair({self.name!r})"

    @property
    def content(self) -> str:
        return PAIR + self.name

    def validate(self, annotations: Annotations) -> Annotations:
        if not isinstance((annotations.values or {}).get(self.content), str):
            raise ValueError(f"the path of its paired image {self.name}")
        return annotations

    def fingerprint(self) -> str:
        return repr(self.scale)

    def paths(self, rows: RowBatch, folder: str) -> list[str | None]:
        by_row = map(rows.annotations.get, range(len(rows)))
        names = ((one.values or {}).get(self.content) if one else None for one in by_row)
        return [paths.join(self.folder or folder, name) if name else None for name in names]

    def rejection(self, path: str, cause: Rejected) -> Rejected:
        return Rejected(f"its {self.name} image {printable(paths.basename(path))}: {cause}")

    def summary(self, names: Sequence[str]) -> str:
        return f"the paired image {self.name}"

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        encoding = "raw" if self._encoding(image) == "raw" else "image"
        spec = FeatureSpec(self.dtype, (None, None, self.channels), encoding, self.content)
        return {self.content: spec.with_sides(*stored_sides(image), {self.name: self.scale})}

    def _encoding(self, image: ImageOptions) -> str:
        """Returns raw, png, or auto, where a JPEG stays a JPEG."""
        asks_for_raw = image.encoding == "raw" and not image.needs_raw
        if asks_for_raw or self.dtype == "float32" or self.channels not in (1, 3):
            return "raw"
        return "auto" if image.encoding in ("auto", "jpeg") and self.dtype == "uint8" else "png"

    def keys(self, present: Container[str], prefix: str) -> dict[str, str]:
        return {self.name: self.content}

    def load(self, data: bytes, decoder: Decoder) -> Any:
        return decoder.read_paired(data).conformed(self.dtype, self.channels)

    def transform(self, row: DecodedRow) -> Any:
        placement = row.frame.placement
        if not fits(row.media.size, placement.source, self.scale):
            sizes = (row.media.size, placement.source, scaled_size(placement.source, self.scale))
            own, main, expected = (f"{width}×{height}" for width, height in sizes)
            raise Rejected(
                f"its {self.name} image is {own}, but at the scale of the others it would be "
                f"{expected} for an image of {main}"
            )
        return row.media.placed(scaled_placement(placement, self.scale), self.interpolation)

    def pixels_of(self, value: Any) -> "NDArray[Any]":
        pixels: NDArray[Any] = value.pixels
        return pixels

    def media_of(self, pixels: "NDArray[Any]", before: Any) -> Any:
        return before.with_pixels(pixels)

    def encode(self, content: str, batch: EncodeBatch) -> Column:
        encoding = self._encoding(batch.image)
        return [image.encoded(encoding, batch.image.quality) for image in batch.values]

    def notes(self, batch: EncodeBatch) -> dict[str, list[int]]:
        pairs = enumerate(zip(batch.rows, batch.values, strict=True))
        return {_ROTATED: [i for i, (row, image) in pairs if image.orientation != row.orientation]}

    @classmethod
    def describe_source(cls, dataset: StoredDataset) -> dict[str, Any] | None:
        names = dataset.manifest.pairs
        return {"fields": [cls(name) for name in names]} if names else None

    @classmethod
    def decode(cls, record: StoredRecord) -> dict[str, Any]:
        return {}  # its file travels beside the row, as `Recovered.pairs`

    @classmethod
    def rasters(cls, manifest: Manifest) -> list[Raster]:
        return [
            Raster(PAIR + name, is_mask=False, scale=scale)
            for name, scale in manifest.pairs.items()
        ]

    def with_type(self, **facts: Any) -> "Pair":
        """Returns the field with what planning has found."""
        return msgspec.structs.replace(self, **facts)


def fits(size: Sequence[int], main_size: Sequence[int], scale: Scale) -> bool:
    """Returns whether an image has this scale.

    A larger image may have a remainder that makes up no whole pixel of the smaller one.
    """
    for side, main_side, (times, over) in zip(size, main_size, scale, strict=True):
        if not 0 <= side - max(1, main_side * times // over) < max(1, times // over):
            return False
    return True
