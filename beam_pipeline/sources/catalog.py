"""What a worker needs in order to turn a block of listed rows back into entries."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any, TypeAlias

from beam_pipeline.core.rows import Annotations, Box, Entry, Schema
from beam_pipeline.storage import paths

# Some rows as columns that JSON can hold: ids, filenames and labels, and if any row has them,
# folders, problems and annotations.
Block: TypeAlias = dict[str, list[Any]]


@dataclass(frozen=True)
class Catalog:
    description: str
    images: str
    schema: Schema
    classes: tuple[str, ...]
    box_classes: tuple[str, ...]
    attributes: tuple[str, ...]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Catalog":
        names = (tuple(data[key]) for key in ("classes", "box_classes", "attributes"))
        return cls(data["description"], data["images"], Schema.from_json(data["schema"]), *names)

    def entries(self, block: Block, split: str) -> Iterator[Entry]:
        images, schema, classes = self.images, self.schema, self.classes
        sparse = (block.get(name, repeat(None)) for name in ("folders", "problems", "annotations"))
        columns = zip(block["ids"], block["filenames"], block["labels"], *sparse, strict=False)
        for number, filename, label, folder, problem, listed in columns:
            path = paths.join(paths.join(images, folder) if folder else images, filename)
            name = classes[label] if classes and label is not None else None
            found, box_names = None, []
            if listed:
                found = Annotations([Box(*box) for box in listed[0]], *listed[1:])
                box_names = [self.box_classes[int(box.label)] for box in found.boxes]
            yield Entry(
                number, filename, path, label, name, split, problem, found, box_names, schema
            )
