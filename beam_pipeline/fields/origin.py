"""Which row of its source a record comes from."""

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.fields.base import Batch, Column, Field, Sketch, Values
from beam_pipeline.fields.values import shown_text, stored_text


class Origin(Field, frozen=True):
    contents = ("id", "filename", "source_id")
    in_every_source, in_every_row = True, False

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        return dict.fromkeys(self.contents, FeatureSpec("string")) | {"id": FeatureSpec("int64")}

    def encode(self, content: str, column: Column, batch: Batch) -> Column:
        if content == "id":
            return batch.ids
        if content == "filename":
            return list(map(stored_text, batch.filenames))
        rows = zip(batch.annotations, batch.ids, strict=True)
        return [stored_text(found.source_id or str(number)) for found, number in rows]

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        sketch.caption = [shown_text(n).rpartition("/")[2] for n in values.get("filename", ())]
