"""The image and its facts. The encoder puts the pixels themselves straight into the record."""

from beam_pipeline.core.features import IMAGE_CONTENTS, FeatureSpec
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.fields.base import Batch, Column
from beam_pipeline.fields.media import MediaField, MediaFile
from beam_pipeline.fields.rows import RowBatch
from beam_pipeline.images.embedded import embedded_image
from beam_pipeline.storage import paths


def stored_sides(image: ImageOptions) -> tuple[int | None, int | None]:
    return (None, None) if image.resize == "fit" else (image.height, image.width)


class Image(MediaField, frozen=True):
    may_substitute = True
    contents = (
        *IMAGE_CONTENTS,
        *("height", "width", "channels", "format", "format_upper", "colorspace"),
    )
    in_every_source, in_every_row = True, False

    def paths(self, rows: RowBatch, folder: str) -> list[str]:
        if not rows.folders:
            return [paths.join(folder, name) for name in rows.filenames]
        return [
            paths.join(paths.join(folder, rows.folders[i]) if i in rows.folders else folder, name)
            for i, name in enumerate(rows.filenames)
        ]

    def unwrap(self, file: MediaFile) -> MediaFile:
        """A LabelMe file may hold its image itself."""
        return (
            file._replace(data=embedded_image(file.data)) if file.path.endswith(".json") else file
        )

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        shape = (*stored_sides(image), image.channels)
        dtype = f"uint{image.bits}"
        return {
            "image": FeatureSpec(dtype, shape, "raw" if image.encoding == "raw" else "image"),
            "raw_image": FeatureSpec(dtype, shape, "raw"),
            "float_image": FeatureSpec("float32", shape),
            **dict.fromkeys(("height", "width", "channels"), FeatureSpec("int64")),
            **dict.fromkeys(("format", "format_upper", "colorspace"), FeatureSpec("string")),
        }

    def encode(self, content: str, column: Column, batch: Batch) -> Column:
        if content in ("width", "height"):
            axis = content == "height"
            return [frame.placement.canvas[axis] for frame in batch.frames]
        if content in ("format", "format_upper"):
            return [(f if content == "format" else f.upper()).encode() for f in batch.formats]
        facts = {"channels": batch.image.channels, "colorspace": batch.image.color.upper().encode()}
        return [facts[content]] * len(batch.ids)
