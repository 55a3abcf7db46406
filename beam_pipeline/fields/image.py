"""The main image of a row, and the features that describe it, such as its height."""

from typing import Any

from beam_pipeline.core.features import IMAGE_CONTENTS, FeatureSpec
from beam_pipeline.core.geometry import Placement
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.fields.batches import Column, DecodedRow, EncodeBatch
from beam_pipeline.fields.capabilities import Raster
from beam_pipeline.fields.media import MediaField, MediaFile
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import Annotations
from beam_pipeline.fields.stored import StoredDataset, StoredRecord
from beam_pipeline.images.labelme import embedded_image
from beam_pipeline.storage import paths


def stored_sides(image: ImageOptions) -> tuple[int | None, int | None]:
    """Returns the height and width that all stored images have, or None where they may differ."""
    if image.tile and image.height is None:
        return image.tile_sides
    return (None, None) if image.resize == "fit" else (image.height, image.width)


class Image(MediaField, frozen=True):
    """The image whose placement every other field follows.

    Its pixels do not pass through `encode`: the encoder resizes them straight into the record.
    """

    may_substitute = True
    contents = (
        *IMAGE_CONTENTS,
        *("height", "width", "channels", "format", "format_upper", "colorspace"),
        "sha256",
    )
    in_every_source = True
    in_every_row = False

    def validate(self, annotations: Annotations) -> Annotations:
        return annotations  # only decoding can show whether the file is valid

    def paths(self, rows: RowBatch, folder: str) -> list[str]:
        if rows.folders:
            files = [
                paths.join(paths.join(folder, rows.folders.get(i, "")), name)
                for i, name in enumerate(rows.filenames)
            ]
        else:
            files = [paths.join(folder, name) for name in rows.filenames]
        for i, path in rows.found_paths.items():
            files[i] = path
        return files

    def unwrap(self, file: MediaFile) -> MediaFile:
        """Returns the image that a LabelMe file embeds, or any other file as it is."""
        if file.path.endswith(".json"):
            return file._replace(data=embedded_image(file.data))
        return file

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        shape = (*stored_sides(image), image.channels)
        dtype = image.dtype
        return {
            "image": FeatureSpec(dtype, shape, "raw" if image.encoding == "raw" else "image"),
            "raw_image": FeatureSpec(dtype, shape, "raw"),
            "float_image": FeatureSpec("float32", shape),
            **dict.fromkeys(("height", "width", "channels"), FeatureSpec("int64")),
            **dict.fromkeys(("format", "format_upper", "colorspace"), FeatureSpec("string")),
            "sha256": FeatureSpec("string"),
        }

    def transform(self, row: DecodedRow) -> Placement:
        """Returns where the pixels go, which every row's frame already says."""
        return row.frame.placement

    def encode(self, content: str, batch: EncodeBatch) -> Column:
        if content in ("width", "height"):
            axis = ("width", "height").index(content)
            return [row.frame.placement.canvas[axis] for row in batch.rows]
        if content == "sha256":
            return [row.sha256 for row in batch.rows]
        if content == "format":
            return [row.format.encode() for row in batch.rows]
        if content == "format_upper":
            return [row.format.upper().encode() for row in batch.rows]
        facts = {"channels": batch.image.channels, "colorspace": batch.image.color.upper().encode()}
        return [facts[content]] * len(batch.rows)

    @classmethod
    def describe_source(cls, dataset: StoredDataset) -> dict[str, Any]:
        return {}

    @classmethod
    def decode(cls, record: StoredRecord) -> dict[str, Any]:
        return {"image": record.image}

    @classmethod
    def rasters(cls, manifest: Manifest) -> list[Raster]:
        return [Raster(content, is_mask=False) for content in IMAGE_CONTENTS]
