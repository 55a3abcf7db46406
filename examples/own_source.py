"""A label source and a layout of your own: python own_source.py IMAGES OUTPUT

The class is the start of each file's name, as in cat.12.jpg.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from beam_pipeline.job import Config, Feature, Layout, Row, SourceInfo, convert


class NamedFiles:
    def __init__(self, folder: str) -> None:
        self.folder = folder

    def info(self) -> SourceInfo:
        return SourceInfo(label_type="class", images=[self.folder])

    def rows(self) -> Iterator[Row]:
        for path in sorted(Path(self.folder).glob("*.jpg")):
            yield Row(path.name, label=path.name.partition(".")[0])


layout = Layout("mine", [Feature("jpeg", "image"), Feature("y", "label")])
manifest = convert(Config(NamedFiles(sys.argv[1]), sys.argv[2], layout=layout))
print(manifest.num_records, manifest.classes)
