"""Applies --label-type none, which drops the labels of any source."""

from collections.abc import Iterator
from dataclasses import dataclass

from beam_pipeline.fields.rows import Row, Source, SourceInfo


@dataclass(frozen=True)
class Unlabelled:
    """Wraps a source, and yields its rows without their labels and annotations."""

    source: Source

    def info(self) -> SourceInfo:
        info = self.source.info()
        return SourceInfo(description=info.description, images=info.images, reading=info.reading)

    def rows(self) -> Iterator[Row]:
        return (row._replace(label=None, annotations=None) for row in self.source.rows())
